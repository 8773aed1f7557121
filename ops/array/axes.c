/* Operations that add, drop, move or reverse axes. Each is a window on its argument. */
#include "ops/base/arguments.h"
#include "ops/base/rearrange.h"

struct axes_args {
    struct tensor *x;
    struct int_list axis;
};

#define ANY_ARRAY(type) PARAM(type, x, PARAM_ARRAY), .required = true, .doc = "Any array."

static const struct param flip_params[] = {
    {ANY_ARRAY(axes_args)},
    {PARAM(axes_args, axis, PARAM_INTS), .doc = "An axis or a list; all by default."},
    {0},
};

static void infer_flip(struct call *call)
{
    const struct axes_args *args = call->args;
    struct tensor *x = args->x;
    axis_set axes;

    if (!call_axis_set(call, &x->shape, &args->axis, "axis", &axes))
        return;
    for (int i = 0; i < args->x->shape.ndim; i++)
        if (axes >> i & 1)
            x = reversed_along(x, i);
    call->results[0] = x;
}

static const struct param squeeze_params[] = {
    {ANY_ARRAY(axes_args)},
    {PARAM(axes_args, axis, PARAM_INTS), .doc = "By default, every axis of length one."},
    {0},
};

static void infer_squeeze(struct call *call)
{
    const struct axes_args *args = call->args;
    const struct shape *old = &args->x->shape;
    struct shape shape = {0};
    axis_set axes;

    if (!call_axis_set(call, old, &args->axis, "axis", &axes))
        return;
    for (int i = 0; i < old->ndim; i++) {
        const bool is_named = axes >> i & 1;

        if (is_named && old->dims[i] != 1 && call_has(call, &args->axis))
            call_refuse(call, "axis", "axis %d of shape %s is not of length one", i,
                        shape_format(old).text);
        if (!is_named || old->dims[i] != 1)
            shape.dims[shape.ndim++] = old->dims[i];
    }
    call->results[0] = tensor_reshape(args->x, &shape);
}

static const struct param expand_params[] = {
    {ANY_ARRAY(axes_args)},
    {PARAM(axes_args, axis, PARAM_INTS), .required = true,
     .doc = "Where the new axis, or each of a list, is in the result."},
    {0},
};

static void infer_expand_dims(struct call *call)
{
    const struct axes_args *args = call->args;
    struct shape shape = {args->x->shape.ndim + args->axis.count};
    axis_set axes;

    if (!call_rank_fits(call, shape.ndim, "axis"))
        return;
    for (int i = 0; i < shape.ndim; i++)
        shape.dims[i] = i < args->x->shape.ndim ? args->x->shape.dims[i] : 1;
    if (!call_axis_set(call, &shape, &args->axis, "axis", &axes))
        return;
    for (int i = 0, old = 0; i < shape.ndim; i++)
        shape.dims[i] = axes >> i & 1 ? 1 : args->x->shape.dims[old++];
    call->results[0] = tensor_reshape(args->x, &shape);
}

struct moveaxis_args {
    struct tensor *x;
    struct int_list source, destination;
};

static const struct param moveaxis_params[] = {
    {ANY_ARRAY(moveaxis_args)},
    {PARAM(moveaxis_args, source, PARAM_INTS), .required = true, .doc = "An axis or a list."},
    {PARAM(moveaxis_args, destination, PARAM_INTS), .required = true,
     .doc = "Where each is in the result."},
    {0},
};

static void infer_moveaxis(struct call *call)
{
    const struct moveaxis_args *args = call->args;
    const struct shape *shape = &args->x->shape;
    int from[MAX_DIMS] = {0}, to[MAX_DIMS] = {0}, order[MAX_DIMS] = {0};
    axis_set moved = 0, filled = 0;

    if (args->source.count != args->destination.count)
        call_refuse(call, "destination", "source has %d axes, and destination %d",
                    args->source.count, args->destination.count);
    if (call->graph->failed || !call_axes(call, shape, &args->source, "source", from) ||
        !call_axes(call, shape, &args->destination, "destination", to))
        return;
    for (int i = 0; i < args->source.count; i++) {
        order[to[i]] = from[i];
        moved |= 1U << from[i];
        filled |= 1U << to[i];
    }
    for (int i = 0; i < shape->ndim; i++)
        if (!(filled >> i & 1)) {
            order[i] = __builtin_ctz(~moved);
            moved |= 1U << order[i];
        }
    call->results[0] = tensor_permute(args->x, order);
}

struct broadcast_args {
    struct tensor *x;
    struct int_list shape;
};

static const struct param broadcast_params[] = {
    {ANY_ARRAY(broadcast_args)},
    {PARAM(broadcast_args, shape, PARAM_INTS), .required = true, AT_LEAST(0),
     .doc = "That of the result."},
    {0},
};

static void infer_broadcast_to(struct call *call)
{
    const struct broadcast_args *args = call->args;
    struct shape shape;

    if (!call_shape(call, &args->shape, "shape", &shape))
        return;
    struct shape both = shape;
    if (!shape_broadcast(&both, &args->x->shape) || !shape_equal(&both, &shape))
        call_refuse(call, "shape", "shape %s does not broadcast to %s",
                    shape_format(&args->x->shape).text, shape_format(&shape).text);
    call->results[0] = tensor_broadcast(args->x, &shape);
}

const struct op axes_ops[] = {
    {"flip", "Reverse the order of the elements along axes.", "{\"x\": [1, 2, 3]}", flip_params,
     sizeof(struct axes_args), .infer = infer_flip},
    {"squeeze", "Drop axes of length one.", "{\"x\": [[1, 2, 3]]}", squeeze_params,
     sizeof(struct axes_args), .infer = infer_squeeze},
    {"expand_dims", "Add axes of length one.", "{\"x\": [1, 2, 3], \"axis\": -1}", expand_params,
     sizeof(struct axes_args), .infer = infer_expand_dims},
    {"moveaxis", "Move some axes, and keep the others in order.",
     "{\"x\": [[1, 2], [3, 4]], \"source\": 0, \"destination\": -1}", TAKES(moveaxis),
     .infer = infer_moveaxis},
    {"broadcast_to", "Repeat along new leading axes, and along those of length one.",
     "{\"x\": [1, 2], \"shape\": [3, 2]}", TAKES(broadcast), .infer = infer_broadcast_to},
    {0},
};
