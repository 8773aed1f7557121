/* Histograms of points. */
#include <inttypes.h>

#include "ops/base/arguments.h"
#include "ops/base/rearrange.h"
#include "ops/reduce/bins.h"

struct histogramdd_args {
    struct tensor *x, *range, *weights;
    struct int_list bins;
    struct tensor_list edges;
};

static const struct param histogramdd_params[] = {
    {PARAM(histogramdd_args, x, PARAM_ARRAY), .required = true, .kinds = KINDS_REAL,
     .own_dtype = true, .doc = "(n, d): points of 1 to 16 coordinates. A vector is (n, 1)."},
    {PARAM(histogramdd_args, bins, PARAM_INTS), AT_LEAST(1),
     .doc = "How many equal bins: one number, 10 by default, or one for each coordinate."},
    {PARAM(histogramdd_args, range, PARAM_ARRAY), .kinds = KINDS_REAL, .own_dtype = true,
     .doc = "(d, 2): [low, high] of each coordinate; by default, those of the data."},
    {PARAM(histogramdd_args, weights, PARAM_ARRAY), .kinds = KINDS_REAL, .own_dtype = true,
     .doc = "One for each point. Counts are then float64 sums of these."},
    {PARAM(histogramdd_args, edges, PARAM_ARRAYS), .kinds = KINDS_REAL, .own_dtype = true,
     .doc = "A vector for each coordinate, in place of `bins` and `range`."},
    {0},
};

static bool check_arguments(struct call *call, int64_t point_count, int64_t dimension)
{
    const struct histogramdd_args *args = call->args;
    const bool has_bins = call_has(call, &args->bins), has_edges = call_has(call, &args->edges);

    if (has_edges && (has_bins || args->range))
        return call_refuse(call, "edges", "give either edges, or bins and range");
    if (has_edges && args->edges.count != dimension)
        return call_refuse(call, "edges", "edges has %d vectors, for %" PRId64 " coordinates",
                           args->edges.count, dimension);
    if (has_bins && args->bins.count != 1 && args->bins.count != dimension)
        return call_refuse(call, "bins", "bins has %d entries, for %" PRId64 " coordinates",
                           args->bins.count, dimension);
    if (args->range && !shape_equal(&args->range->shape, &(struct shape){2, {dimension, 2}}))
        return call_refuse(call, "range", "range must have shape (%" PRId64 ", 2), not %s",
                           dimension, shape_format(&args->range->shape).text);
    return !args->weights ||
           shape_equal(&args->weights->shape, &(struct shape){1, {point_count}}) ||
           call_refuse(call, "weights", "weights have shape %s, for %" PRId64 " points",
                       shape_format(&args->weights->shape).text, point_count);
}

/* NULL if they are refused. */
static struct tensor *edges_along(struct call *call, struct tensor *coordinates, int axis)
{
    const struct histogramdd_args *args = call->args;
    const int64_t count =
        args->bins.count ? args->bins.items[args->bins.count > 1 ? axis : 0] : DEFAULT_BINS;
    struct tensor *low = tensor_real(call->graph, DTYPE_FLOAT64, 0);
    struct tensor *high = tensor_real(call->graph, DTYPE_FLOAT64, 1);

    if (args->edges.count > 0)
        return bins_given_edges(call, args->edges.items[axis], coordinates->dtype, "edges");
    if (args->range)
        bins_given_range(call, tensor_flatten(tensor_slice(args->range, 0, axis, 1, 1)), &low,
                         &high);
    else if (shape_count(&coordinates->shape) > 0)
        bins_data_range(tensor_cast(coordinates, DTYPE_FLOAT64), &low, &high);
    return bins_equal_edges(tensor_cast(low, DTYPE_FLOAT64), tensor_cast(high, DTYPE_FLOAT64),
                            MIN(count, MAX_ARRAY_BYTES));
}

static void infer_histogramdd(struct call *call)
{
    const struct histogramdd_args *args = call->args;
    struct tensor *x = args->x->shape.ndim == 1 ? with_trailing_axes(args->x, 1) : args->x;
    struct tensor *edges[MAX_DIMS] = {0}, *bins = tensor_int(call->graph, 0);
    struct shape shape = {0};

    if (x->shape.ndim != 2 || x->shape.dims[1] < 1 || x->shape.dims[1] > MAX_DIMS)
        call_refuse(call, "x", "x must have shape (n, d), with d from 1 to %d, not %s", MAX_DIMS,
                    shape_format(&args->x->shape).text);
    if (call->graph->failed || !check_arguments(call, x->shape.dims[0], x->shape.dims[1]))
        return;
    for (int axis = 0; axis < x->shape.dims[1]; axis++) {
        struct tensor *coordinates = tensor_flatten(tensor_slice(x, 1, axis, 1, 1));
        struct tensor *own = edges_along(call, coordinates, axis);

        if (!own || call->graph->failed)
            return;
        const int64_t count = shape.dims[shape.ndim++] = own->shape.dims[0] - 1;
        own = tensor_dense(own);
        edges[axis] = tensor_cast(own, DTYPE_FLOAT64);
        /* A point that is outside stays at -1. */
        struct tensor *bin = bins_find(own, coordinates);
        struct tensor *is_outside =
            tensor_binary(EXPR_OR, tensor_with_int(EXPR_LESS, tensor_binary(EXPR_OR, bins, bin), 0),
                          tensor_with_int(EXPR_EQUAL, bin, count));
        bins =
            tensor_where(is_outside, tensor_int(call->graph, -1),
                         tensor_binary(EXPR_ADD, tensor_with_int(EXPR_MULTIPLY, bins, count), bin));
    }
    if (!graph_require(call->graph, shape_check(&shape, DTYPE_INT64, "bins", call->graph->err)))
        return;
    call->results[0] = tensor_reshape(bins_fill(bins, args->weights, shape_count(&shape)), &shape);
    call->results[1] = tensor_join(edges, shape.ndim, 0);
}

const struct op histogramdd_ops[] = {
    {"histogramdd",
     "Count points in a grid of bins. `edges` holds those of each coordinate, one after another.",
     "{\"x\": [[0.5, 1], [1.5, 1], [1.6, 3]], \"bins\": [2, 3]}", TAKES(histogramdd),
     RESULTS("counts", "edges"), .infer = infer_histogramdd},
    {0},
};
