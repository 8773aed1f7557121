/* Operations that make an array larger. */
#include "ops/base/arguments.h"
#include "ops/base/casts.h"
#include "ops/base/rearrange.h"

struct join_args {
    struct tensor_list arrays;
    int64_t axis;
};

static const struct param join_params[] = {
    {PARAM(join_args, arrays, PARAM_ARRAYS), .required = true, .doc = "At least one array."},
    {PARAM(join_args, axis, PARAM_INT), .doc = "The result's axis to join along."},
    {0},
};

static bool has_arrays(struct call *call)
{
    return ((const struct join_args *)call->args)->arrays.count > 0 ||
           call_refuse(call, "arrays", "%s needs at least one array", call->op->name);
}

static bool refuse_shapes(struct call *call, const struct tensor_list *arrays, int other)
{
    return call_refuse(call, "arrays", "arrays 0 and %d do not join: their shapes are %s and %s",
                       other, shape_format(&arrays->items[0]->shape).text,
                       shape_format(&arrays->items[other]->shape).text);
}

static enum dtype common_dtype(const struct tensor_list *arrays)
{
    enum dtype dtype = DTYPE_BOOL;

    for (int i = 0; i < arrays->count; i++)
        dtype = dtype_promote(dtype, arrays->items[i]->dtype);
    return dtype;
}

static void infer_concatenate(struct call *call)
{
    const struct join_args *args = call->args;
    const struct tensor_list *arrays = &args->arrays;
    int axis = 0;

    if (!has_arrays(call) || !call_axis(call, &arrays->items[0]->shape, args->axis, "axis", &axis))
        return;
    struct shape shape = arrays->items[0]->shape;
    for (int i = 0; i < arrays->count; i++) {
        shape.dims[axis] = arrays->items[i]->shape.dims[axis];
        if (!shape_equal(&shape, &arrays->items[i]->shape) && !refuse_shapes(call, arrays, i))
            return;
    }
    call->results[0] = tensor_join(arrays->items, arrays->count, axis);
}

static void infer_stack(struct call *call)
{
    const struct join_args *args = call->args;
    const struct tensor_list *arrays = &args->arrays;
    int axis = 0;

    if (!has_arrays(call) || !call_rank_fits(call, arrays->items[0]->shape.ndim + 1, "arrays"))
        return;
    const struct shape piece = arrays->items[0]->shape;
    struct shape shape = piece;
    shape.dims[shape.ndim++] = arrays->count;
    if (!call_axis(call, &shape, args->axis, "axis", &axis))
        return;
    for (int i = 0; i < shape.ndim; i++)
        shape.dims[i] = i == axis ? arrays->count : piece.dims[i - (i > axis)];
    if (arrays->count == 1) {
        call->results[0] = tensor_reshape(arrays->items[0], &shape);
        return;
    }
    struct tensor *result = tensor_empty(call->graph, common_dtype(arrays), &shape);
    for (int i = 0; i < arrays->count && !call->graph->failed; i++) {
        struct window part = window_of(&shape);

        if (!shape_equal(&piece, &arrays->items[i]->shape) && !refuse_shapes(call, arrays, i))
            return;
        window_pick(&part, axis, i);
        result = tensor_update(result, &part, arrays->items[i]);
    }
    call->results[0] = result;
}

enum pad_mode { PAD_CONSTANT, PAD_EDGE, PAD_REFLECT, PAD_SYMMETRIC, PAD_WRAP };

struct pad_args {
    struct tensor *x, *constant_values;
    struct numbers pad_width;
    int mode;
};

static const struct param pad_params[] = {
    {PARAM(pad_args, x, PARAM_ARRAY), .required = true, .doc = "Any array."},
    {PARAM(pad_args, pad_width, PARAM_NUMBERS), .required = true,
     .doc = "One width, [before, after], or such a pair for each axis."},
    {PARAM(pad_args, mode, PARAM_ENUM),
     .choices = (const char *const[]){"constant", "edge", "reflect", "symmetric", "wrap", NULL},
     .doc = "Where the new values come from."},
    {PARAM(pad_args, constant_values, PARAM_ARRAY), .doc = "One value; zero by default."},
    {0},
};

static bool read_widths(struct call *call, int64_t *before, struct shape *padded)
{
    const struct pad_args *args = call->args;
    const struct shape *given = &args->pad_width.shape;
    const struct shape pairs = {2, {args->x->shape.ndim, 2}};
    struct shape both = pairs;

    if (!dtype_is(args->pad_width.dtype, KINDS_INTEGER) || !shape_broadcast(&both, given) ||
        !shape_equal(&both, &pairs))
        return call_refuse(call, "pad_width",
                           "pad_width must be an integer, a pair of them, or %d such pairs",
                           args->x->shape.ndim);
    const int64_t columns = given->ndim ? given->dims[given->ndim - 1] : 1;
    const int64_t row_step = given->ndim == 2 && given->dims[0] > 1 ? columns : 0;
    *padded = args->x->shape;
    for (int i = 0; i < padded->ndim; i++) {
        const int64_t after =
            numbers_at(&args->pad_width, i * row_step + columns - 1, DTYPE_INT64).i;

        before[i] = numbers_at(&args->pad_width, i * row_step, DTYPE_INT64).i;
        if (MIN(before[i], after) < 0 || MAX(before[i], after) > MAX_ARRAY_BYTES)
            return call_refuse(call, "pad_width", "pad_width is negative or too large on axis %d",
                               i);
        padded->dims[i] += before[i] + after;
    }
    return true;
}

/* Folds positions that lie outside an axis back into it. */
static struct tensor *fold(struct tensor *positions, int64_t length, enum pad_mode mode)
{
    if (mode == PAD_EDGE || length == 1)
        return tensor_with_int(EXPR_MINIMUM, tensor_with_int(EXPR_MAXIMUM, positions, 0),
                               length - 1);
    if (mode == PAD_WRAP)
        return tensor_with_int(EXPR_REMAINDER, positions, length);
    const int64_t period = mode == PAD_REFLECT ? 2 * length - 2 : 2 * length;
    struct tensor *phase = tensor_with_int(EXPR_REMAINDER, positions, period);
    struct tensor *turn = tensor_int(positions->graph, period - (mode == PAD_SYMMETRIC));
    return tensor_binary(EXPR_MINIMUM, phase, tensor_binary(EXPR_SUBTRACT, turn, phase));
}

static void infer_pad(struct call *call)
{
    const struct pad_args *args = call->args;
    struct tensor *x = args->x, *positions[MAX_DIMS] = {NULL};
    int64_t before[MAX_DIMS] = {0};
    struct shape padded = {0};

    if (!read_widths(call, before, &padded))
        return;
    if (args->mode == PAD_CONSTANT) {
        call->results[0] =
            embed(x, before, &padded,
                  call_single_value(call, args->constant_values, x->dtype, "constant_values"));
        return;
    }
    if (args->constant_values)
        call_refuse(call, "constant_values", "constant_values needs the mode \"constant\"");
    for (int i = 0; i < padded.ndim; i++) {
        if (padded.dims[i] == x->shape.dims[i])
            continue;
        if (x->shape.dims[i] == 0)
            call_refuse(call, "x", "axis %d is empty, so only a constant can pad it", i);
        struct tensor *all = tensor_iota(call->graph, padded.dims[i], 0);
        positions[i] =
            fold(tensor_with_int(EXPR_SUBTRACT, all, before[i]), x->shape.dims[i], args->mode);
    }
    call->results[0] = remap_axes(x, positions);
}

const struct op joining_ops[] = {
    {"concatenate", "Join arrays along an existing axis.", "{\"arrays\": [[1, 2], [3]]}",
     TAKES(join), .infer = infer_concatenate},
    {"stack", "Join arrays of one shape along a new axis.", "{\"arrays\": [[1, 2], [3, 4]]}",
     TAKES(join), .infer = infer_stack},
    {"pad", "Extend each axis at both ends.", "{\"x\": [1, 2, 3], \"pad_width\": [1, 2]}",
     TAKES(pad), .infer = infer_pad},
    {0},
};
