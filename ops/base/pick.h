/* Selection at positions that only a run knows, at the cost of the selected part alone. */
#pragma once

#include "core/graph/storage.h"

/* `x` without each axis i that has a positions[i], a 0-d int64 that counts from the end if it is
 * negative. A position outside its axis gives unspecified elements. */
struct tensor *pick(struct tensor *x, struct tensor *const *positions);
