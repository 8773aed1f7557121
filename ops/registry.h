/* The families of operations. Each is an array that ends with a NULL name. */
#pragma once

#include "ops/base/op.h"

/* In the order of the reference page; NULL-terminated. */
extern const struct op *const op_families[];
