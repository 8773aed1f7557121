/* Matrix products, for the operations that are made of them. */
#pragma once

#include "core/graph/storage.h"

/* Of shapes (..., m, k) and (..., k, n), of any dtypes. Leading axes must broadcast, and leave room
 * for one more. */
struct tensor *matmul_build(struct tensor *a, struct tensor *b);
