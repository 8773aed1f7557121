/* Batches of small matrices, which one kernel factors, inverts or solves in one pass. */
#pragma once

#include "ops/linalg/matrix.h"

struct small_params {
    int32_t inverts, upper, clean; /* the last two as in small_work */
};

static inline bool matrix_is_small(const struct tensor *x)
{
    return matrix_rows(x) <= SMALL_MAX_ORDER || shape_count(&x->shape) == 0;
}

/* Gives the call its results, and its check. */
void small_infer(struct call *call, struct tensor *x, struct small_params params);
/* The same for a·x = b. They have one dtype and one batch, and are within small_solve_work's
 * limits. */
void small_infer_solve(struct call *call, struct tensor *a, struct tensor *b);
