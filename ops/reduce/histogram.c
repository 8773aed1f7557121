/* Histograms. */
#include <math.h>

#include "core/graph/reduce.h"
#include "ops/base/arguments.h"
#include "ops/reduce/bins.h"

struct histogram_args {
    struct tensor *x, *bins, *weights;
    struct variable range;
};

static const struct param histogram_params[] = {
    {PARAM(histogram_args, x, PARAM_ARRAY), .required = true, .kinds = KINDS_REAL,
     .own_dtype = true, .doc = "Any shape. Values outside the bins are not counted."},
    {PARAM(histogram_args, bins, PARAM_ARRAY), .kinds = KINDS_REAL, .own_dtype = true,
     .doc = "A number of equal bins, 10 by default, or a vector of edges."},
    {PARAM(histogram_args, range, PARAM_NUMBERS), OR_REAL_ARRAY,
     .doc = "[low, high] of equal bins; by default, those of the data."},
    {PARAM(histogram_args, weights, PARAM_ARRAY), .kinds = KINDS_REAL, .own_dtype = true,
     .doc = "Shaped as `x`. Counts are then float64 sums of these."},
    {0},
};

/* The ends have the dtype that NumPy spaces the edges in. */
static bool find_range(struct call *call, struct tensor *x, struct tensor **low,
                       struct tensor **high)
{
    const struct histogram_args *args = call->args;
    enum dtype dtype = DTYPE_FLOAT64;
    double ends[] = {0, 1};

    if (args->range.array)
        return bins_given_range(call, args->range.array, low, high);
    if (call_has(call, &args->range)) {
        const bool is_pair =
            args->range.numbers.shape.ndim == 1 && args->range.numbers.shape.dims[0] == 2;

        for (int i = 0; is_pair && i < 2; i++)
            ends[i] = numbers_at(&args->range.numbers, i, DTYPE_FLOAT64).re;
        if (!is_pair || !(ends[0] <= ends[1]) || !isfinite(ends[1] - ends[0])) {
            call_refuse(call, "range", BAD_RANGE);
            return false;
        }
        if (dtype_is(args->range.numbers.dtype, KIND_FLOAT))
            dtype = args->range.numbers.dtype;
    } else if (shape_count(&x->shape) > 0) {
        bins_data_range(x, low, high);
        return true;
    }
    *low = tensor_real(call->graph, dtype, ends[0]);
    *high = tensor_real(call->graph, dtype, ends[1]);
    return true;
}

/* The number that the call spelt out, or zero. */
static int64_t bin_count(struct tensor *bins)
{
    if (!bins)
        return DEFAULT_BINS;
    const void *bytes = tensor_has_value(bins) ? NULL : tensor_request_bytes(bins);
    if (!tensor_has_value(bins) && !bytes)
        return 0;
    const union scalar value = bytes ? scalar_load(bins->dtype, bytes) : bins->value;
    return scalar_fits(value, bins->dtype, DTYPE_INT64)
               ? MIN(scalar_cast(value, bins->dtype, DTYPE_INT64).i, MAX_ARRAY_BYTES)
               : 0;
}

/* NumPy's edges, which have the precision of the data, so that a value on an edge is on it in that
 * precision too. Where that would leave a bin with no width, NumPy refuses, and these are float64.
 */
static struct tensor *equal_edges(struct call *call)
{
    const struct histogram_args *args = call->args;
    const int64_t count = bin_count(args->bins);
    struct tensor *x =
        dtype_is(args->x->dtype, KIND_FLOAT) ? args->x : tensor_cast(args->x, DTYPE_FLOAT64);
    struct tensor *low = NULL, *high = NULL;

    if (count < 1) {
        call_refuse(call, "bins", "bins must be a positive integer, or at least two edges");
        return NULL;
    }
    if (!find_range(call, x, &low, &high))
        return NULL;
    struct tensor *wide =
        bins_equal_edges(tensor_cast(low, DTYPE_FLOAT64), tensor_cast(high, DTYPE_FLOAT64), count);
    if (x->dtype == DTYPE_FLOAT64 && low->dtype == DTYPE_FLOAT64)
        return wide;
    const enum dtype dtype =
        low->dtype == DTYPE_FLOAT64 ? x->dtype : dtype_promote(x->dtype, low->dtype);
    struct tensor *edges = tensor_dense(tensor_cast(bins_equal_edges(low, high, count), dtype));
    struct tensor *lower = tensor_slice(edges, 0, 0, count, 1);
    struct tensor *upper = tensor_slice(edges, 0, 1, count, 1);
    struct tensor *has_width =
        tensor_binary(EXPR_AND, tensor_binary(EXPR_LESS, lower, upper),
                      tensor_binary(EXPR_AND, tensor_is_finite(lower), tensor_is_finite(upper)));
    return tensor_where(tensor_reduce_all(has_width, REDUCER_MIN), edges, wide);
}

static void infer_histogram(struct call *call)
{
    const struct histogram_args *args = call->args;
    struct tensor *x = args->x;
    struct tensor *edges = !args->bins || shape_count(&args->bins->shape) == 1
                               ? equal_edges(call)
                               : bins_given_edges(call, args->bins, x->dtype, "bins");

    if (args->weights && !shape_equal(&args->weights->shape, &x->shape))
        call_refuse(call, "weights", "weights have shape %s, and x has shape %s",
                    shape_format(&args->weights->shape).text, shape_format(&x->shape).text);
    if (!edges || call->graph->failed)
        return;
    edges = tensor_dense(edges);
    call->results[0] = bins_fill(bins_find(edges, x), args->weights, edges->shape.dims[0] - 1);
    call->results[1] = tensor_cast(edges, DTYPE_FLOAT64);
}

const struct op histogram_ops[] = {
    {"histogram", "Count values in bins. The last bin includes its upper edge.",
     "{\"x\": [0.5, 1.5, 1.6], \"bins\": 2, \"range\": [0, 2]}", TAKES(histogram),
     RESULTS("counts", "edges"), .infer = infer_histogram},
    {0},
};
