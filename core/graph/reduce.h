/* Reductions, scans and scatters. An expression given to one is computed inside its kernel. */
#pragma once

#include "core/graph/storage.h"

/* The result drops the reduced axes. */
struct tensor *tensor_reduce(struct tensor *x, axis_set axes, struct reducer reducer);
/* The same, where it is the main work of a call, which its `devices` are to share. */
struct tensor *tensor_reduce_shared(struct tensor *x, axis_set axes, struct reducer reducer);
struct tensor *tensor_reduce_all(struct tensor *x, enum reducer_kind kind);
/* Whether the node is a reduction over axes, and if so which. */
bool tensor_as_reduction(const struct tensor *node, axis_set *axes, struct reducer *reducer);
/* A status word: the first flat position where `bad` is true. */
struct tensor *tensor_first_true(struct tensor *bad);

/* Whether the node is a tensor_reduce over these axes of its input, and then with what. */
bool tensor_is_reduction(const struct tensor *node, axis_set axes, struct reducer *reducer);
/* Stores an expression that has EXPR_REDUCE nodes. Its parameter is the int64 first_axis. */
extern const struct primitive primitive_row_map;

/* The function that joins two sums, products, minima or maxima. */
static inline enum expr_op reducer_function(enum reducer_kind kind)
{
    return kind == REDUCER_SUM    ? EXPR_ADD
           : kind == REDUCER_PROD ? EXPR_MULTIPLY
           : kind == REDUCER_MIN  ? EXPR_MINIMUM
                                  : EXPR_MAXIMUM;
}

/* The running total of one of those four. */
struct tensor *tensor_scan(struct tensor *x, int axis, enum reducer_kind kind);

static inline struct tensor *tensor_running_sum(struct tensor *x, int axis)
{
    return tensor_scan(x, axis, REDUCER_SUM);
}

/* Reduces runs of axis 0. `*status` becomes a status word for the offsets. */
struct tensor *tensor_segment_reduce(struct tensor *x, struct tensor *offsets,
                                     struct reducer reducer, struct tensor **status);
/* That status word alone: the first of the int64 offsets that decreases, or is not within 0 and
 * `length`. */
struct tensor *tensor_first_bad_offset(struct tensor *offsets, int64_t length);

/* The vector, which has the dtype of the values, after they have landed in it. */
struct tensor *tensor_scatter_into(struct tensor *vector, struct tensor *values,
                                   struct tensor *positions, enum scatter_mode mode);
/* The same, into `count` zeros. */
struct tensor *tensor_scatter(struct tensor *values, struct tensor *positions, int64_t count,
                              enum scatter_mode mode);

/* For these primitives. */

/* A reducer without padding. */
struct reducer_params {
    int32_t kind, skip_nan;
    double ddof;
};

static inline struct reducer_params reducer_pack(struct reducer reducer)
{
    return (struct reducer_params){reducer.kind, reducer.skip_nan, reducer.ddof};
}

static inline struct reducer reducer_unpack(const struct reducer_params *params)
{
    return (struct reducer){params->kind, params->skip_nan, params->ddof};
}

/* In the precision that kernels accumulate in, so that cutting into pieces adds no rounding. */
static inline struct tensor *tensor_for_accumulating(struct tensor *x)
{
    return dtype_is(x->dtype, KINDS_INEXACT)
               ? tensor_cast(x, dtype_promote(x->dtype, DTYPE_FLOAT64))
               : x;
}
