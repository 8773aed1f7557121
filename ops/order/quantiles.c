/* Medians and quantiles, from the two values on either side of each. */
#include <inttypes.h>
#include <math.h>

#include "core/graph/reduce.h"
#include "core/graph/select.h"
#include "ops/base/arguments.h"
#include "ops/base/rearrange.h"

/* What a quantile takes from the values on either side of its place. */
enum blend { LINEAR, LOWER, HIGHER, MIDPOINT, NEAREST, HIGHER_OR_MEAN, HIGHER_OR_ODD };

/* NumPy's, with the excess and shift of their rules. */
#define METHODS(X)                                                                                 \
    X(linear, LINEAR, -1, 0)                                                                       \
    X(lower, LOWER, -1, 0)                                                                         \
    X(higher, HIGHER, -1, 0)                                                                       \
    X(midpoint, MIDPOINT, -1, 0)                                                                   \
    X(nearest, NEAREST, -1, 0)                                                                     \
    X(inverted_cdf, HIGHER, 0, -1)                                                                 \
    X(averaged_inverted_cdf, HIGHER_OR_MEAN, 0, -1)                                                \
    X(closest_observation, HIGHER_OR_ODD, 0, -1.5)                                                 \
    X(interpolated_inverted_cdf, LINEAR, 0, -1)                                                    \
    X(hazen, LINEAR, 0, -0.5)                                                                      \
    X(weibull, LINEAR, 1, -1)                                                                      \
    X(median_unbiased, LINEAR, 1.0 / 3, -2.0 / 3)                                                  \
    X(normal_unbiased, LINEAR, 0.25, -0.625)

#define METHOD(name, blend, excess, shift) {blend, {excess, shift}},
static const struct method {
    enum blend blend;
    struct quantile_rule rule;
} methods[] = {METHODS(METHOD)};

#define NAME(name, ...) #name,
static const char *const method_names[] = {METHODS(NAME) NULL};

struct quantile_args {
    struct tensor *x, *q;
    struct int_list axis;
    bool keepdims;
    int method;
};

#define X_PARAM                                                                                    \
    PARAM(quantile_args, x, PARAM_ARRAY), .required = true, .kinds = KINDS_REAL,                   \
                                          .own_dtype = true, .doc = "Any array."
#define AXIS_PARAMS                                                                                \
    {PARAM(quantile_args, axis, PARAM_INTS), .doc = "An axis or a list; all by default."},         \
    {                                                                                              \
        PARAM(quantile_args, keepdims, PARAM_BOOL), .doc = "Keep the reduced axes, with length 1." \
    }

static const struct param median_params[] = {{X_PARAM}, AXIS_PARAMS, {0}};
static const struct param quantile_params[] = {
    {X_PARAM},
    {PARAM(quantile_args, q, PARAM_ARRAY), .required = true, .kinds = KINDS_REAL, .own_dtype = true,
     .doc = "Fractions from 0 to 1, in any shape. Their axes come first in the result."},
    AXIS_PARAMS,
    {PARAM(quantile_args, method, PARAM_ENUM), .choices = method_names,
     .doc = "For a quantile that lies between two values, as in NumPy."},
    {0},
};

static void explain_fraction(const struct check *check, int64_t status, struct error *err)
{
    error_record(err, ERROR_INVALID_ARGUMENT, check->param,
                 "entry %" PRId64 " of q is not between 0 and 1", status);
    error_add_detail(err, "position", status);
}

static struct tensor *checked_fractions(struct tensor *q)
{
    q = tensor_flatten(tensor_cast(q, DTYPE_FLOAT64));
    struct tensor *fits = tensor_binary(EXPR_AND, tensor_binary(EXPR_LESS_EQUAL, tensor_zero(q), q),
                                        tensor_with_real(EXPR_LESS_EQUAL, q, 1));
    tensor_check(tensor_first_true(tensor_not(fits)),
                 (struct check){.explain = explain_fraction, .param = "q"});
    return q;
}

/* The axes move to the end, and become one. */
static struct tensor *as_rows(struct tensor *x, axis_set axes, int kept_count)
{
    struct shape shape = {kept_count + 1};
    int order[MAX_DIMS] = {0}, kept = 0, reduced = kept_count;

    shape.dims[kept_count] = 1;
    for (int i = 0; i < x->shape.ndim; i++)
        if (axes >> i & 1) {
            order[reduced++] = i;
            shape.dims[kept_count] *= x->shape.dims[i];
        } else {
            shape.dims[kept] = x->shape.dims[i];
            order[kept++] = i;
        }
    return tensor_reshape(tensor_permute(x, order), &shape);
}

/* In float64. Going from the nearer end keeps it between the two, and in order with its neighbours.
 */
static struct tensor *interpolate(struct tensor *low, struct tensor *high, struct tensor *weight)
{
    low = tensor_cast(low, DTYPE_FLOAT64);
    high = tensor_cast(high, DTYPE_FLOAT64);
    struct tensor *rest =
        tensor_binary(EXPR_SUBTRACT, tensor_real(low->graph, DTYPE_FLOAT64, 1), weight);
    struct tensor *gap = tensor_binary(EXPR_SUBTRACT, high, low);
    struct tensor *from_an_end =
        tensor_where(tensor_with_real(EXPR_LESS, weight, 0.5),
                     tensor_binary(EXPR_ADD, low, tensor_binary(EXPR_MULTIPLY, gap, weight)),
                     tensor_binary(EXPR_SUBTRACT, high, tensor_binary(EXPR_MULTIPLY, gap, rest)));
    struct tensor *mixed = tensor_binary(EXPR_ADD, tensor_binary(EXPR_MULTIPLY, low, rest),
                                         tensor_binary(EXPR_MULTIPLY, high, weight));
    struct tensor *is_inside = tensor_binary(EXPR_AND, tensor_is_finite(gap),
                                             tensor_not(tensor_with_real(EXPR_EQUAL, weight, 0.5)));
    struct tensor *is_low = tensor_binary(EXPR_OR, tensor_with_real(EXPR_EQUAL, weight, 0),
                                          tensor_binary(EXPR_EQUAL, low, high));

    return tensor_where(is_low, low, tensor_where(is_inside, from_an_end, mixed));
}

/* `place` is the quantile's position in the order. One before the first value gives that. */
static struct tensor *between(struct tensor *low, struct tensor *high, struct tensor *place,
                              enum blend blend)
{
    struct tensor *rank = tensor_unary(EXPR_FLOOR, place);
    struct tensor *weight = tensor_binary(EXPR_SUBTRACT, place, rank);

    high = tensor_where(tensor_with_real(EXPR_LESS, place, 0), low, high);
    switch (blend) {
    case LINEAR:
        break;
    case LOWER:
        return low;
    case HIGHER:
        return tensor_where(weight, high, low);
    case MIDPOINT:
        weight = tensor_with_real(EXPR_MULTIPLY, tensor_unary(EXPR_CEIL, weight), 0.5);
        break;
    case NEAREST:
        return tensor_where(tensor_binary(EXPR_EQUAL, tensor_unary(EXPR_ROUND, place), rank), low,
                            high);
    case HIGHER_OR_MEAN:
        low = tensor_where(weight, high, low);
        weight = tensor_real(low->graph, DTYPE_FLOAT64, 0.5);
        break;
    case HIGHER_OR_ODD:
        return tensor_where(
            tensor_with_real(EXPR_EQUAL, tensor_with_real(EXPR_REMAINDER, place, 2), 1), low, high);
    }
    return tensor_cast(interpolate(low, high, weight),
                       dtype_is(low->dtype, KIND_FLOAT) ? low->dtype : DTYPE_FLOAT64);
}

/* Each row becomes its quantiles. */
static struct tensor *quantiles_of(struct call *call, struct tensor *rows, struct tensor *fractions)
{
    const struct method *method = &methods[((const struct quantile_args *)call->args)->method];
    const bool skips_nan = *(const bool *)call->op->variant;
    const int axis = rows->shape.ndim - 1;
    const int64_t length = rows->shape.dims[axis], count = fractions->shape.dims[0];
    struct tensor *numbers = NULL;

    if (length == 0) {
        struct shape shape = rows->shape;

        shape.dims[axis] = count;
        const enum dtype dtype = dtype_is(rows->dtype, KIND_FLOAT) ? rows->dtype : DTYPE_FLOAT64;
        return tensor_broadcast(tensor_real(call->graph, dtype, NAN), &shape);
    }
    struct tensor *pairs = tensor_quantile_neighbours(rows, fractions, method->rule, &numbers);
    if (call->graph->failed)
        return pairs;
    numbers = with_trailing_axes(numbers, 1);
    struct tensor *place = tensor_quantile_places(numbers, fractions, method->rule);
    struct tensor *result =
        between(tensor_slice(pairs, axis, 0, count, 2),
                tensor_slice(pairs, axis, count > 0, count, 2), place, method->blend);
    if (!dtype_is(rows->dtype, KIND_FLOAT))
        return result;
    /* Adding zero makes -0.0 plain, whichever way it was found. */
    return tensor_where(tensor_with_int(EXPR_LESS, numbers, skips_nan ? 1 : length),
                        tensor_real(call->graph, rows->dtype, NAN),
                        tensor_with_real(EXPR_ADD, result, 0));
}

static void infer_quantile(struct call *call)
{
    const struct quantile_args *args = call->args;
    const struct shape *given = &args->x->shape;
    struct shape shape = args->q ? args->q->shape : (struct shape){0};
    int order[MAX_DIMS] = {0};
    axis_set axes;

    if (!call_axis_set(call, given, &args->axis, "axis", &axes))
        return;
    const int kept_count = given->ndim - __builtin_popcount(axes);
    if (!call_rank_fits(call, kept_count + 1, "axis") ||
        !call_rank_fits(call, shape.ndim + (args->keepdims ? given->ndim : kept_count), "q"))
        return;
    struct tensor *fractions = args->q
                                   ? checked_fractions(args->q)
                                   : tensor_flatten(tensor_real(call->graph, DTYPE_FLOAT64, 0.5));
    struct tensor *rows = as_rows(args->x, axes, kept_count);
    if (call->graph->failed)
        return;
    for (int i = 0; i < given->ndim; i++)
        if (args->keepdims || !(axes >> i & 1))
            shape.dims[shape.ndim++] = axes >> i & 1 ? 1 : given->dims[i];
    for (int i = 0; i <= kept_count; i++)
        order[i] = i == 0 ? kept_count : i - 1;
    if (graph_require(call->graph, shape_check(&shape, DTYPE_FLOAT64, "q", call->graph->err)))
        call->results[0] =
            tensor_reshape(tensor_permute(quantiles_of(call, rows, fractions), order), &shape);
}

#define QUANTILE(table, skips_nan)                                                                 \
    table, sizeof(struct quantile_args), .variant = &(const bool){skips_nan},                      \
                                         .infer = infer_quantile

const struct op quantile_ops[] = {
    {"median", "The middle value, or the mean of the middle two.", "{\"x\": [5, 1, 2]}",
     QUANTILE(median_params, false)},
    {"nanmedian", "Median, skipping NaN.", "{\"x\": [5, \"NaN\", 2]}",
     QUANTILE(median_params, true)},
    {"quantile", "The values below which given fractions of the data lie.",
     "{\"x\": [5, 1, 2], \"q\": [0.25, 0.75]}", QUANTILE(quantile_params, false)},
    {"nanquantile", "Quantiles, skipping NaN.", "{\"x\": [5, \"NaN\", 2], \"q\": 0.25}",
     QUANTILE(quantile_params, true)},
    {0},
};
