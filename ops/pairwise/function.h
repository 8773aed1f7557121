/* The `kernel` argument of the kernel operations. */
#pragma once

#include "ops/base/op.h"

/* The numbers are lists, so that one that was left out can be told from any value. */
struct kernel_spec {
    int name;
    struct variable sigma, nu, beta, gamma, degree;
};

extern const struct param kernel_spec_fields[];

/* For points of `dtype` with `width` coordinates. `*settings` becomes one row that stands for
 * the function's `scales` or `coefficients`, or NULL. */
bool call_kernel_function(struct call *call, const struct kernel_spec *spec, enum dtype dtype,
                          int64_t width, struct pairwise_function *function,
                          struct tensor **settings);
