/* Cholesky factors and triangular solves of one matrix that is cut between members. */
#pragma once

#include "core/graph/sharding/spread.h"
#include "ops/linalg/matrix_kernels.h"

struct distributed_factoring {
    bool upper, clean;
    /* Factors the upper triangle of one block on the diagonal, and keeps or clears the rest. */
    struct tensor *(*factor)(const struct tensor *node, struct tensor *block, struct tensor **info);
};

/* These are for a primitive's `distribute`. */
bool distributed_cholesky(struct partition *partition, const struct tensor *node,
                          const struct distributed_factoring *how, struct spread *results);
bool distributed_solve(struct partition *partition, const struct tensor *node,
                       struct spread *results);
