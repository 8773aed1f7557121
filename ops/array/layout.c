/* Operations that change where an array lives, or how its bytes are read. */
#include <inttypes.h>

#include "ops/base/arguments.h"
#include "ops/base/casts.h"

struct move_args {
    struct tensor *x;
};

static const struct param move_params[] = {
    {PARAM(move_args, x, PARAM_ARRAY), .required = true, .stays = true, .doc = "Any array."},
    {0},
};

static bool goes_to_host(const struct call *call, struct tensor *x)
{
    return call->placed == PLACED_ON_HOST ||
           (call->placed == PLACED_FREELY && !x->device && !tensor_request_bytes(tensor_base(x)));
}

static void infer_put(struct call *call)
{
    struct tensor *x = ((const struct move_args *)call->args)->x;

    call->results[0] = tensor_to_device(x, goes_to_host(call, x) ? NULL : call->graph->device);
}

static void infer_copy(struct call *call)
{
    struct tensor *x = ((const struct move_args *)call->args)->x;
    struct device *device = goes_to_host(call, x) ? NULL : call->graph->device;

    call->results[0] = x->device == device ? tensor_copy(x) : tensor_to_device(x, device);
}

struct retype_args {
    struct tensor *x;
    enum dtype dtype;
};

static const struct param retype_params[] = {
    {PARAM(retype_args, x, PARAM_ARRAY), .required = true, .doc = "Any array."},
    {PARAM(retype_args, dtype, PARAM_DTYPE), .required = true, .doc = "The result's dtype."},
    {0},
};

static void infer_astype(struct call *call)
{
    const struct retype_args *args = call->args;

    call->results[0] = cast_explicitly(args->x, args->dtype);
}

static void infer_view(struct call *call)
{
    const struct retype_args *args = call->args;
    const int64_t from = (int64_t)dtype_size(args->x->dtype), to = (int64_t)dtype_size(args->dtype);
    struct shape shape = args->x->shape;

    if (from != to) {
        if (shape.ndim == 0 || shape.dims[shape.ndim - 1] * from % to != 0) {
            call_refuse(call, "dtype", "the last axis of %s %s is not a whole number of %s",
                        dtype_name(args->x->dtype), shape_format(&shape).text,
                        dtype_name(args->dtype));
            return;
        }
        shape.dims[shape.ndim - 1] = shape.dims[shape.ndim - 1] * from / to;
    }
    struct tensor *dense = tensor_dense(args->x);
    struct window window = window_of(&shape);
    window.offset = tensor_layout(dense).offset * from / to;
    call->results[0] = tensor_window_as(tensor_base(dense), args->dtype, &window);
}

struct reshape_args {
    struct tensor *x;
    struct int_list shape;
};

static const struct param reshape_params[] = {
    {PARAM(reshape_args, x, PARAM_ARRAY), .required = true, .stays = true, .doc = "Any array."},
    {PARAM(reshape_args, shape, PARAM_INTS), .required = true, AT_LEAST(-1),
     .doc = "The new shape; one length may be -1."},
    {0},
};

static void infer_reshape(struct call *call)
{
    const struct reshape_args *args = call->args;
    const int64_t count = shape_count(&args->x->shape);
    struct shape asked, shape;
    struct error too_large;
    int unknown = -1;

    if (!call_shape(call, &args->shape, "shape", &asked))
        return;
    shape = asked;
    for (int i = 0; i < shape.ndim && unknown < 0; i++)
        if (shape.dims[i] == -1)
            shape.dims[unknown = i] = 1;
    bool fits = shape_check(&shape, args->x->dtype, NULL, &too_large);
    if (fits && unknown >= 0) {
        fits = shape_count(&shape) > 0;
        shape.dims[unknown] = fits ? count / shape_count(&shape) : 0;
    }
    if (!fits || shape_count(&shape) != count) {
        call_refuse(call, "shape", "the %" PRId64 " elements of shape %s cannot take shape %s",
                    count, shape_format(&args->x->shape).text, shape_format(&asked).text);
        return;
    }
    struct tensor *x = args->x;
    if (!goes_to_host(call, x))
        x = tensor_to_device(x, call->graph->device);
    call->results[0] = tensor_reshape(x, &shape);
}

struct transpose_args {
    struct tensor *x;
    struct int_list axes;
};

static const struct param transpose_params[] = {
    {PARAM(transpose_args, x, PARAM_ARRAY), .required = true, .doc = "Any array."},
    {PARAM(transpose_args, axes, PARAM_INTS), .doc = "The new order; reversed by default."},
    {0},
};

static void infer_transpose(struct call *call)
{
    const struct transpose_args *args = call->args;
    int order[MAX_DIMS];

    if (!call_has(call, &args->axes))
        call->results[0] = tensor_reverse_axes(args->x);
    else if (args->axes.count != args->x->shape.ndim)
        call_refuse(call, "axes", "axes must list all %d axes of shape %s", args->x->shape.ndim,
                    shape_format(&args->x->shape).text);
    else if (call_axes(call, &args->x->shape, &args->axes, "axes", order))
        call->results[0] = tensor_permute(args->x, order);
}

const struct op layout_ops[] = {
    {"put", "Keep an array under a name, on a device or on \"host\".",
     "{\"x\": [1, 2, 3], \"out\": \"x\"}", TAKES(move), .runs_on_host = true, .needs_out = true,
     .infer = infer_put},
    {"copy", "Copy an array, to `device` or \"host\" if that is given.", "{\"x\": [1, 2, 3]}",
     TAKES(move), .runs_on_host = true, .infer = infer_copy},
    {"astype", "Convert values. Floats beyond an integer's range give a warning.",
     "{\"x\": [1.5, 2], \"dtype\": \"int32\"}", TAKES(retype), .infer = infer_astype},
    {"view", "Read the same bytes as another dtype, rescaling the last axis.",
     "{\"x\": [1.0, 2.0], \"dtype\": \"complex128\"}", TAKES(retype), .infer = infer_view},
    {"reshape", "Give the same elements another shape, sharing their memory.",
     "{\"x\": [1, 2, 3, 4], \"shape\": [2, -1]}", TAKES(reshape), .infer = infer_reshape},
    {"transpose", "Reorder the axes.", "{\"x\": [[1, 2], [3, 4]]}", TAKES(transpose),
     .infer = infer_transpose},
    {0},
};
