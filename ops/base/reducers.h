/* The reducers that dense and ragged reductions share. */
#pragma once

#include "core/device/work.h"
#include "core/graph/storage.h"

/* Name, reducer, skip_nan, what it reads, its parameter table, and its summary. */
#define REDUCTIONS(X)                                                                              \
    X(sum, SUM, false, VALUES, total, "Sum.")                                                      \
    X(prod, PROD, false, VALUES, total, "Product.")                                                \
    X(min, MIN, false, VALUES, reduce, "Least value.")                                             \
    X(max, MAX, false, VALUES, reduce, "Greatest value.")                                          \
    X(argmin, ARGMIN, false, VALUES, reduce, "Position of the first least value.")                 \
    X(argmax, ARGMAX, false, VALUES, reduce, "Position of the first greatest value.")              \
    X(mean, MEAN, false, VALUES, reduce, "Mean.")                                                  \
    X(any, MAX, false, TRUTHS, reduce, "Whether any value is non-zero.")                           \
    X(all, MIN, false, TRUTHS, reduce, "Whether every value is non-zero.")                         \
    X(count_nonzero, SUM, false, TRUTHS, reduce, "How many values are non-zero.")                  \
    X(nansum, SUM, true, VALUES, total, "Sum, skipping NaN.")                                      \
    X(nanprod, PROD, true, VALUES, total, "Product, skipping NaN.")                                \
    X(nanmin, MIN, true, VALUES, reduce, "Least value, skipping NaN.")                             \
    X(nanmax, MAX, true, VALUES, reduce, "Greatest value, skipping NaN.")                          \
    X(nanargmin, ARGMIN, true, VALUES, reduce, "argmin, skipping NaN; -1 if all are NaN.")         \
    X(nanargmax, ARGMAX, true, VALUES, reduce, "argmax, skipping NaN; -1 if all are NaN.")         \
    X(nanmean, MEAN, true, VALUES, reduce, "Mean, skipping NaN.")                                  \
    X(var, VAR, false, VALUES, spread, "Variance.")                                                \
    X(std, STD, false, VALUES, spread, "Standard deviation.")                                      \
    X(nanvar, VAR, true, VALUES, spread, "Variance, skipping NaN.")                                \
    X(nanstd, STD, true, VALUES, spread, "Standard deviation, skipping NaN.")

enum reduction_id {
#define X(name, ...) REDUCTION_##name,
    REDUCTIONS(X)
#undef X
        REDUCTION_COUNT
};

struct reduction {
    enum reducer_kind kind;
    bool skip_nan;
    enum { READS_VALUES, READS_TRUTHS } reads;
};

extern const struct reduction reductions[REDUCTION_COUNT];

/* Converts `*x` to the dtype that NumPy reduces it in, and returns the backend's reducer. */
struct reducer reduction_prepare(const struct reduction *reduction, struct tensor **x, double ddof);
/* Whether the reducer has a ddof, and an array stands for it. Such a reduction is done with a ddof
 * of zero, and then corrected. */
bool reduction_defers_ddof(struct reducer reducer, const struct variable *ddof);
/* `counts` says how many values went into each result. */
struct tensor *reduction_apply_ddof(struct tensor *spread, struct reducer reducer,
                                    struct tensor *counts, struct tensor *ddof);
/* An int64 one for each value, and zero for each NaN. */
struct tensor *reduction_count_numbers(struct tensor *x);

/* Gives a reduction of `shape` over `axes` those axes back, with length one. */
struct tensor *reduction_keep_dims(struct tensor *result, struct shape shape, axis_set axes);
