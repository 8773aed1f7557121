/* Evaluates an expression from its first element to its last, a block at a time. Blocks run across
 * the ends of rows, so short rows cost little more than long ones. One thread at a time. */
#pragma once

#include "core/device/expr.h"
#include "kernels/cpu/block.h"

struct walk {
    struct expr expr; /* with its axes in the order of the walk */
    struct nest nest;
    int64_t remaining; /* elements not yet evaluated */
    int64_t index[MAX_DIMS];
    int64_t row_offsets[EXPR_OUTPUT + 1]; /* of each operand, where the innermost loop starts */
    bool has_output;

    /* The current block. */
    int count, taken;
    int64_t offsets[EXPR_OUTPUT + 1][BLOCK_LENGTH];
    union scalar values[EXPR_MAX_NODES][BLOCK_LENGTH];
};

/* The order is row-major, after moving `inner_axes` to the end. `output_strides` may be NULL. */
void walk_begin(struct walk *walk, const struct expr *expr, axis_set inner_axes,
                const int64_t *output_strides);

/* Evaluates the next block; false at the end. */
bool walk_next(struct walk *walk);

static inline union scalar *walk_results(struct walk *walk)
{
    return walk->values[walk->expr.node_count - 1];
}

/* For callers with runs of their own, in place of walk_next: points at the next results and
 * returns how many there are, from 1 to `limit`. There must be at least one left. */
int walk_take(struct walk *walk, int64_t limit, const union scalar **results);
