/* Differences between neighbours. */
#include <inttypes.h>

#include "ops/base/arguments.h"
#include "ops/base/rearrange.h"

/* The graph grows with the order. After this many, float64 has no correct digit left. */
enum { MAX_ORDER = 64 };
/* Order k reads k + 1 windows, and computes about k² / 2 differences for each element. */
enum { ORDERS_PER_KERNEL = 4 };

struct diff_args {
    struct tensor *x, *prepend, *append;
    int64_t n, axis;
};

static const struct param diff_params[] = {
    {PARAM(diff_args, x, PARAM_ARRAY), .required = true, .doc = "One or more dimensions."},
    {PARAM(diff_args, n, PARAM_INT), .fallback = 1, AT_LEAST(0),
     .doc = "How many times, up to 64."},
    {PARAM(diff_args, axis, PARAM_INT), .fallback = -1, .doc = "The axis that gets shorter."},
    {PARAM(diff_args, prepend, PARAM_ARRAY),
     .doc = "Goes before `x` first: one value, or an array that joins it along the axis."},
    {PARAM(diff_args, append, PARAM_ARRAY), .doc = "The same, after `x`."},
    {0},
};

static struct tensor *fit_end(struct call *call, struct tensor *end, int axis, const char *param)
{
    const struct shape *whole = &((const struct diff_args *)call->args)->x->shape;
    struct shape shape = *whole;

    shape.dims[axis] = end->shape.ndim == shape.ndim ? end->shape.dims[axis] : 1;
    if (end->shape.ndim > 0 && !shape_equal(&end->shape, &shape))
        call_refuse(call, param, "%s of shape %s does not join x of shape %s along axis %d", param,
                    shape_format(&end->shape).text, shape_format(whole).text, axis);
    return tensor_broadcast(end, &shape);
}

static struct tensor *with_ends(struct call *call, int axis)
{
    const struct diff_args *args = call->args;
    struct tensor *parts[3];
    int count = 0;

    if (args->prepend)
        parts[count++] = fit_end(call, args->prepend, axis, "prepend");
    parts[count++] = args->x;
    if (args->append)
        parts[count++] = fit_end(call, args->append, axis, "append");
    return tensor_join(parts, count, axis);
}

static void infer_diff(struct call *call)
{
    const struct diff_args *args = call->args;
    int axis = 0;

    if (args->n > MAX_ORDER)
        call_refuse(call, "n", "n is %" PRId64 ", and the most is %d", args->n, MAX_ORDER);
    if (!call_min_rank(call, args->x, 1, "x") ||
        !call_axis(call, &args->x->shape, args->axis, "axis", &axis))
        return;
    struct tensor *x = args->n > 0 ? with_ends(call, axis) : args->x;
    for (int order = 0; order < args->n && x->shape.dims[axis] > 0; order++) {
        const int64_t length = x->shape.dims[axis] - 1;

        if (order > 0 && order % ORDERS_PER_KERNEL == 0)
            x = tensor_dense(x);
        x = tensor_binary(x->dtype == DTYPE_BOOL ? EXPR_XOR : EXPR_SUBTRACT,
                          tensor_slice(x, axis, 1, length, 1), tensor_slice(x, axis, 0, length, 1));
    }
    call->results[0] = x;
}

const struct op diff_ops[] = {
    {"diff", "Each element less the one before it. For bools, whether they differ.",
     "{\"x\": [1, 4, 9, 16]}", TAKES(diff), .infer = infer_diff},
    {0},
};
