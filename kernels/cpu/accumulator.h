/* The state of one reduction, fed its items in order. */
#pragma once

#include "core/device/work.h"

struct accumulator {
    struct reducer reducer;
    enum dtype dtype; /* of the items */
    enum dtype_kind kind;
    int64_t seen, used;  /* they differ by the NaNs that were skipped */
    union scalar value;  /* the sum, product or extreme; for variance, the mean less `origin` */
    union scalar lost;   /* sums: what rounding has taken from `value` */
    int64_t position;    /* extremes: where `value` was seen */
    union scalar origin; /* variance: the first item, which keeps the mean small */
    double squares;      /* the sum of squared distances from the mean, or for a norm from 0 */
    double factor;       /* variance and norm: the power of two that items are multiplied by */
};

struct accumulator accumulator_empty(struct reducer reducer, enum dtype dtype);
/* At most BLOCK_LENGTH items. */
void accumulator_add(struct accumulator *total, const union scalar *items, int count);
/* Of reducer_dtype, but unrounded. */
union scalar accumulator_result(const struct accumulator *total);
