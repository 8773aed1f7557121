/* The `kernel` argument of the kernel operations. */
#pragma once

#include "ops/base/op.h"

/* The numbers are lists, so that one that was left out can be told from any value. */
struct kernel_spec {
    int name;
    struct numbers sigma, nu, beta, gamma, degree;
};

extern const struct param kernel_spec_fields[];

/* For points of `dtype` with `width` coordinates. `*scales` becomes one row in main memory that
 * stands for function->scales, or NULL. */
bool call_kernel_function(struct call *call, const struct kernel_spec *spec, enum dtype dtype,
                          int64_t width, struct pairwise_function *function,
                          struct tensor **scales);
