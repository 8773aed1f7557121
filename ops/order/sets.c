/* Distinct values, and membership. Both start with a sort. */
#include "core/graph/reduce.h"
#include "core/graph/sort.h"
#include "ops/base/arguments.h"
#include "ops/base/rearrange.h"

struct unique_args {
    struct tensor *x;
    bool equal_nan;
};

#define UNIQUE_PARAMS(nan_is_one_value)                                                            \
    {PARAM(unique_args, x, PARAM_ARRAY), .required = true, .doc = "Any array; it is flattened."},  \
    {                                                                                              \
        PARAM(unique_args, equal_nan, PARAM_BOOL), .fallback = (nan_is_one_value),                 \
                                                   .doc = "All NaNs count as one value."           \
    }

static const struct param numpy_params[] = {UNIQUE_PARAMS(true), {0}};
static const struct param unique_params[] = {UNIQUE_PARAMS(false), {0}};

/* The results that follow `values`, in this order. */
struct extras {
    bool indices, inverse, counts;
};

/* Whether each value of the sorted vector is the first of its kind. */
static struct tensor *mark_firsts(struct tensor *sorted, bool equal_nan)
{
    struct tensor *places = tensor_iota(sorted->graph, sorted->shape.dims[0], 0);
    struct tensor *previous = tensor_gather(sorted, tensor_with_int(EXPR_SUBTRACT, places, 1));
    struct tensor *repeats = tensor_binary(EXPR_EQUAL, sorted, previous);

    if (equal_nan && dtype_is(sorted->dtype, KINDS_INEXACT))
        repeats = tensor_binary(EXPR_OR, repeats, tensor_unary(EXPR_ISNAN, previous));
    return tensor_binary(EXPR_OR, tensor_with_int(EXPR_EQUAL, places, 0), tensor_not(repeats));
}

/* Leaves `x` sorted, in its own shape, and in the memo where its values were, if that is needed. */
static struct tensor *measure_unique(struct call *call)
{
    const struct extras *extras = call->op->variant;
    struct unique_args *args = call->args;
    struct tensor *sorted =
        tensor_sort(tensor_flatten(args->x), false, extras->inverse ? &call->memo : NULL);

    if (call->graph->failed)
        return sorted;
    args->x = tensor_reshape(sorted, &args->x->shape);
    return tensor_reduce_all(tensor_cast(mark_firsts(sorted, args->equal_nan), DTYPE_INT64),
                             REDUCER_SUM);
}

static struct tensor *run_lengths(struct tensor *starts, int64_t count, int64_t size)
{
    struct tensor *next = tensor_with_int(EXPR_ADD, tensor_iota(starts->graph, count, 0), 1);
    struct tensor *ends =
        tensor_where(tensor_with_int(EXPR_LESS, next, count), tensor_gather(starts, next),
                     tensor_int(starts->graph, size));

    return tensor_binary(EXPR_SUBTRACT, ends, starts);
}

static void infer_unique(struct call *call)
{
    const struct extras *extras = call->op->variant;
    const struct unique_args *args = call->args;
    const int64_t size = shape_count(&args->x->shape);
    const int64_t count = call->length < 0 ? size : call->length;
    struct tensor *sorted = tensor_flatten(args->x), **result = call->results;
    struct tensor *is_first = mark_firsts(sorted, args->equal_nan), *ranks = mask_ranks(is_first);

    *result++ = mask_select(sorted, 0, is_first, ranks, count);
    if (extras->indices)
        *result++ = mask_select(call->memo, 0, is_first, ranks, count);
    if (extras->inverse)
        *result++ = tensor_reshape(tensor_scatter(tensor_with_int(EXPR_SUBTRACT, ranks, 1),
                                                  call->memo, size, SCATTER_STORE),
                                   &args->x->shape);
    if (extras->counts)
        *result = run_lengths(
            mask_select(tensor_iota(call->graph, size, 0), 0, is_first, ranks, count), count, size);
}

struct isin_args {
    struct tensor *x, *values;
    bool invert;
};

static const struct param isin_params[] = {
    {PARAM(isin_args, x, PARAM_ARRAY), .required = true, .own_dtype = true, .doc = "Any array."},
    {PARAM(isin_args, values, PARAM_ARRAY), .required = true, .own_dtype = true,
     .doc = "Any shape, in any order. NaN equals nothing."},
    {PARAM(isin_args, invert, PARAM_BOOL), .doc = "Whether it is not among them."},
    {0},
};

/* For each element, 0 if the real vector lacks it, or else a number up to the vector's length that
 * only its equals share. */
static struct tensor *code_of(struct tensor *x, struct tensor *values)
{
    struct tensor *table = tensor_sort(values, false, NULL), *count = tensor_search(table, x);
    struct tensor *nearest = tensor_gather(table, tensor_with_int(EXPR_SUBTRACT, count, 1));

    return tensor_where(tensor_binary(EXPR_EQUAL, nearest, x), count, tensor_zero(count));
}

/* One integer for the codes of both parts, which is 0 if either is. */
static struct tensor *complex_code_of(struct tensor *x, struct tensor *values)
{
    struct tensor *real = code_of(tensor_unary(EXPR_REAL, x), tensor_unary(EXPR_REAL, values));
    struct tensor *imag = code_of(tensor_unary(EXPR_IMAG, x), tensor_unary(EXPR_IMAG, values));
    struct tensor *both = tensor_binary(EXPR_OR, tensor_with_int(EXPR_SHIFT_LEFT, real, 32), imag);

    return tensor_where(tensor_binary(EXPR_MINIMUM, real, imag), both, tensor_zero(both));
}

static void infer_isin(struct call *call)
{
    const struct isin_args *args = call->args;
    const enum dtype common = dtype_promote(args->x->dtype, args->values->dtype);
    /* Signed integers meet uint64 as int64, where they agree on all that is not negative. */
    const bool mixes_signs = dtype_is(args->x->dtype, KINDS_INTEGER) &&
                             dtype_is(args->values->dtype, KINDS_INTEGER) &&
                             dtype_is(common, KIND_FLOAT);
    const enum dtype dtype = mixes_signs            ? DTYPE_INT64
                             : common == DTYPE_BOOL ? DTYPE_UINT8
                                                    : common;
    struct tensor *x = tensor_cast(args->x, dtype);
    struct tensor *values = tensor_flatten(tensor_cast(args->values, dtype));
    const bool is_complex = dtype_is(dtype, KIND_COMPLEX);

    if (is_complex && shape_count(&values->shape) > INT32_MAX)
        graph_fail(call->graph, ERROR_TOO_LARGE, "values", "isin takes at most %d complex values",
                   INT32_MAX);
    if (is_complex) {
        x = complex_code_of(x, values);
        values = complex_code_of(values, values);
    }
    struct tensor *found = tensor_cast(code_of(x, values), DTYPE_BOOL);
    if (is_complex || mixes_signs)
        found = tensor_binary(EXPR_AND, found,
                              tensor_not(tensor_with_int(EXPR_LESS, x, is_complex ? 1 : 0)));
    call->results[0] = args->invert ? tensor_not(found) : found;
}

#define UNIQUE(...)                                                                                \
    .example = "{\"x\": [3, 1, 3, 2]}", .args_bytes = sizeof(struct unique_args),                  \
    .variant = &(const struct extras){__VA_ARGS__}, .measure = measure_unique,                     \
    .infer = infer_unique

const struct op set_ops[] = {
    {"unique", "The distinct values, sorted.", .params = numpy_params, UNIQUE(false)},
    {"unique_values", "As `unique`, but by default each NaN is distinct.", .params = unique_params,
     UNIQUE(false)},
    {"unique_counts", "The distinct values, sorted, and how often each occurs.",
     .params = unique_params, RESULTS("values", "counts"), UNIQUE(.counts = true)},
    {"unique_inverse", "The distinct values, sorted, and which of them each element is.",
     .params = unique_params, RESULTS("values", "inverse_indices"), UNIQUE(.inverse = true)},
    {"unique_all",
     "The distinct values, sorted; where each first occurs; which each element is; and the counts.",
     .params = unique_params, RESULTS("values", "indices", "inverse_indices", "counts"),
     UNIQUE(true, true, true)},
    {"isin", "Whether each element is among some values.", "{\"x\": [1, 2, 3], \"values\": [3, 1]}",
     TAKES(isin), .infer = infer_isin},
    {0},
};
