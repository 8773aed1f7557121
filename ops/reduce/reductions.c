/* Reductions over axes, and running totals. */
#include <math.h>

#include "core/graph/reduce.h"
#include "ops/base/arguments.h"
#include "ops/base/casts.h"
#include "ops/base/reducers.h"
#include "ops/base/variables.h"

const struct reduction reductions[REDUCTION_COUNT] = {
#define X(name, kind, skip_nan, reads, ...) {REDUCER_##kind, skip_nan, READS_##reads},
    REDUCTIONS(X)
#undef X
};

struct reducer reduction_prepare(const struct reduction *reduction, struct tensor **x, double ddof)
{
    const enum reducer_kind kind = reduction->kind;

    if (reduction->reads == READS_TRUTHS)
        *x = tensor_cast(*x, DTYPE_BOOL);
    if (dtype_is((*x)->dtype, KINDS_INEXACT))
        return (struct reducer){kind, reduction->skip_nan, ddof};
    if (kind == REDUCER_SUM || kind == REDUCER_PROD)
        *x = tensor_cast(*x, dtype_is((*x)->dtype, KIND_UNSIGNED) ? DTYPE_UINT64 : DTYPE_INT64);
    else if (kind == REDUCER_MEAN || kind == REDUCER_VAR || kind == REDUCER_STD)
        *x = tensor_cast(*x, DTYPE_FLOAT64);
    return (struct reducer){kind, false, ddof};
}

bool reduction_defers_ddof(struct reducer reducer, const struct variable *ddof)
{
    return ddof->array && (reducer.kind == REDUCER_VAR || reducer.kind == REDUCER_STD);
}

struct tensor *reduction_apply_ddof(struct tensor *spread, struct reducer reducer,
                                    struct tensor *counts, struct tensor *ddof)
{
    struct tensor *freedom = tensor_binary(EXPR_SUBTRACT, counts, ddof);
    struct tensor *none = tensor_real(ddof->graph, DTYPE_FLOAT64, reducer.skip_nan ? NAN : 0);
    struct tensor *factor =
        tensor_binary(EXPR_DIVIDE, counts,
                      tensor_where(tensor_with_real(EXPR_LESS_EQUAL, freedom, 0), none, freedom));

    if (reducer.kind == REDUCER_STD)
        factor = tensor_unary(EXPR_SQRT, factor);
    return tensor_cast(tensor_binary(EXPR_MULTIPLY, spread, factor), spread->dtype);
}

struct tensor *reduction_count_numbers(struct tensor *x)
{
    return tensor_cast(tensor_not(tensor_unary(EXPR_ISNAN, x)), DTYPE_INT64);
}

struct tensor *reduction_keep_dims(struct tensor *result, struct shape shape, axis_set axes)
{
    for (int i = 0; i < shape.ndim; i++)
        if (axes >> i & 1)
            shape.dims[i] = 1;
    return tensor_reshape(result, &shape);
}

struct reduce_args {
    struct tensor *x;
    struct int_list axis;
    bool keepdims;
    struct variable ddof;
    enum dtype dtype;
};

#define REDUCE_PARAMS                                                                              \
    {PARAM(reduce_args, x, PARAM_ARRAY), .required = true, .doc = "Any array."},                   \
        {PARAM(reduce_args, axis, PARAM_INTS), .doc = "An axis or a list; all by default."},       \
    {                                                                                              \
        PARAM(reduce_args, keepdims, PARAM_BOOL), .doc = "Keep the reduced axes, with length 1."   \
    }

static const struct param reduce_params[] = {REDUCE_PARAMS, {0}};
#define DTYPE_PARAM(type)                                                                          \
    PARAM(type, dtype, PARAM_DTYPE), .no_default = true,                                           \
                                     .doc = "That of the result, to which `x` is converted first."

static const struct param total_params[] = {REDUCE_PARAMS, {DTYPE_PARAM(reduce_args)}, {0}};
static const struct param spread_params[] = {
    REDUCE_PARAMS,
    {PARAM(reduce_args, ddof, PARAM_REAL), OR_REAL_ARRAY,
     .doc = "The divisor is the count less this."},
    {0},
};

/* In the dtype that `member` of the arguments asks for, if it was given. */
static struct tensor *as_asked(struct call *call, struct tensor *x, const enum dtype *member)
{
    return call_has(call, member) ? cast_explicitly(x, *member) : x;
}

/* For a sum or a product. */
static struct tensor *without_nan(struct tensor *x, enum reducer_kind kind)
{
    return tensor_where(tensor_unary(EXPR_ISNAN, x),
                        tensor_real(x->graph, x->dtype, kind == REDUCER_PROD), x);
}

/* NaN has to be skipped before a conversion to integers hides it. */
static struct tensor *terms_of(struct call *call, struct tensor *x, const enum dtype *member)
{
    const struct reduction *reduction = call->op->variant;

    if (call_has(call, member) && reduction->skip_nan && dtype_is(x->dtype, KINDS_INEXACT))
        x = without_nan(x, reduction->kind);
    return as_asked(call, x, member);
}

static struct tensor *count_reduced(struct tensor *x, axis_set axes, struct reducer reducer)
{
    double count = 1;

    if (reducer.skip_nan)
        return tensor_reduce(reduction_count_numbers(x), axes, (struct reducer){REDUCER_SUM});
    for (int i = 0; i < x->shape.ndim; i++)
        count *= axes >> i & 1 ? (double)x->shape.dims[i] : 1;
    return tensor_real(x->graph, DTYPE_FLOAT64, count);
}

static void infer_reduce(struct call *call)
{
    const struct reduce_args *args = call->args;
    struct tensor *x = terms_of(call, args->x, &args->dtype);
    axis_set axes;

    if (!call_axis_set(call, &x->shape, &args->axis, "axis", &axes))
        return;
    const struct reducer reducer = reduction_prepare(call->op->variant, &x, args->ddof.real);
    struct tensor *result = as_asked(call, tensor_reduce(x, axes, reducer), &args->dtype);
    if (reduction_defers_ddof(reducer, &args->ddof))
        result = reduction_apply_ddof(result, reducer, count_reduced(x, axes, reducer),
                                      call_real(call, &args->ddof, "ddof"));
    call->results[0] = args->keepdims ? reduction_keep_dims(result, x->shape, axes) : result;
}

/* Taking out the largest real part keeps the exponentials from overflowing. */
static void infer_logsumexp(struct call *call)
{
    const struct reduce_args *args = call->args;
    struct tensor *x = tensor_cast(args->x, dtype_for_library(args->x->dtype));
    axis_set axes;

    if (!call_axis_set(call, &x->shape, &args->axis, "axis", &axes))
        return;
    struct tensor *real = dtype_is(x->dtype, KIND_COMPLEX) ? tensor_unary(EXPR_REAL, x) : x;
    struct tensor *top = tensor_reduce(real, axes, (struct reducer){REDUCER_MAX});
    top = tensor_where(tensor_is_finite(top), top, tensor_zero(top));
    struct tensor *terms = tensor_unary(
        EXPR_EXP, tensor_binary(EXPR_SUBTRACT, x, reduction_keep_dims(top, x->shape, axes)));
    struct tensor *sum = tensor_reduce(terms, axes, (struct reducer){REDUCER_SUM});
    struct tensor *result = tensor_binary(EXPR_ADD, tensor_unary(EXPR_LOG, sum), top);
    if (args->x->dtype == DTYPE_FLOAT16)
        result = tensor_cast(result, DTYPE_FLOAT16);
    call->results[0] = args->keepdims ? reduction_keep_dims(result, x->shape, axes) : result;
}

struct scan_args {
    struct tensor *x;
    int64_t axis;
    enum dtype dtype;
};

static const struct param scan_params[] = {
    {PARAM(scan_args, x, PARAM_ARRAY), .required = true, .doc = "Any array."},
    {PARAM(scan_args, axis, PARAM_INT), .no_default = true, .doc = "By default, `x` is flattened."},
    {DTYPE_PARAM(scan_args)},
    {0},
};

static void infer_scan(struct call *call)
{
    const struct scan_args *args = call->args;
    struct tensor *x = terms_of(call, args->x, &args->dtype);
    int axis = 0;

    if (!call_axis_or_flatten(call, &x, &args->axis, &axis))
        return;
    const struct reducer reducer = reduction_prepare(call->op->variant, &x, 0);
    if (reducer.skip_nan)
        x = without_nan(x, reducer.kind);
    call->results[0] = as_asked(call, tensor_scan(x, axis, reducer.kind), &args->dtype);
}

const struct op reduction_ops[] = {
#define X(op_name, kind, skip_nan, reads, table, text)                                             \
    {#op_name,                                                                                     \
     text,                                                                                         \
     "{\"x\": [[1, 2], [3, 4]], \"axis\": 0}",                                                     \
     table##_params,                                                                               \
     sizeof(struct reduce_args),                                                                   \
     .variant = &reductions[REDUCTION_##op_name],                                                  \
     .infer = infer_reduce},
    REDUCTIONS(X)
#undef X
        {"logsumexp", "log(sum(exp(x))), without overflow.",
         "{\"x\": [[1, 2], [3, 4]], \"axis\": 0}", TAKES(reduce), .infer = infer_logsumexp},
    {"cumsum", "Running sum.", "{\"x\": [1, 2, 3]}", TAKES(scan),
     .variant = &reductions[REDUCTION_sum], .infer = infer_scan},
    {"nancumsum", "Running sum, skipping NaN.", "{\"x\": [1, \"NaN\", 3]}", TAKES(scan),
     .variant = &reductions[REDUCTION_nansum], .infer = infer_scan},
    {"cumprod", "Running product.", "{\"x\": [1, 2, 3]}", TAKES(scan),
     .variant = &reductions[REDUCTION_prod], .infer = infer_scan},
    {"nancumprod", "Running product, skipping NaN.", "{\"x\": [2, \"NaN\", 3]}", TAKES(scan),
     .variant = &reductions[REDUCTION_nanprod], .infer = infer_scan},
    {"cummin", "Least value so far. It is NaN from the first NaN on.", "{\"x\": [2, 3, 1]}",
     TAKES(scan), .variant = &reductions[REDUCTION_min], .infer = infer_scan},
    {"cummax", "Greatest value so far. It is NaN from the first NaN on.", "{\"x\": [2, 1, 3]}",
     TAKES(scan), .variant = &reductions[REDUCTION_max], .infer = infer_scan},
    {0},
};
