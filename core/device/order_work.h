/* The work of the kernels that put real values in order. In that order -0.0 equals 0.0, equal
 * values keep their places, and NaN comes last whichever the direction. All memory is dense. */
#pragma once

#include "core/base/dtype.h"

/* Sorts each of `list_count` runs of a vector: equal rows, or with `is_ragged` those that `offsets`
 * gives. A value in no list stays where it is, and its position is -1. */
struct sort_work {
    enum dtype dtype;
    bool descending, is_ragged, has_positions;
    int64_t count, list_count;
    const void *in;
    const int64_t *offsets;
    const int64_t *status; /* of the offsets. Nothing is done unless it is STATUS_OK */
    void *values;
    int64_t *positions; /* where each value was, counted from the start of its list */
};

/* Rows that are not empty, of which only a few places in the order are wanted. */
struct select_rows {
    enum dtype dtype;
    int64_t count, length;
    const void *data;
};

/* The positions of the first `k` values of each row's order. They come in any order, which may
 * differ from run to run. */
struct top_work {
    struct select_rows rows;
    bool descending;
    int64_t k; /* from 1 to the length */
    int64_t *positions;
};

/* Among n numbers, the quantile of a fraction lies at fraction · (n + excess) + shift. */
struct quantile_rule {
    double excess, shift;
};

/* For each row and fraction, the value at quantile_rank in ascending order, and the number after
 * it, or the same again if there is none. A zero may lose its sign, and a NaN its payload. */
struct quantile_work {
    struct select_rows rows;
    struct quantile_rule rule;
    int64_t fraction_count;
    const double *fractions;
    void *neighbours; /* two for each row and fraction */
    int64_t *numbers; /* how many values of each row are not NaN */
};

/* Within the row, whatever the fraction. */
static inline int64_t quantile_rank(struct quantile_rule rule, double fraction, int64_t numbers)
{
    const double last = (double)(numbers > 0 ? numbers - 1 : 0);
    const double place = fraction * ((double)numbers + rule.excess) + rule.shift;

    return place > 0 ? (int64_t)(place < last ? place : last) : 0;
}
