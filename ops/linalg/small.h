/* Batches of small matrices, which one kernel factors or inverts in one pass. */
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
