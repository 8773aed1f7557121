/* Operations that select elements. */
#include <inttypes.h>

#include "ops/base/arguments.h"
#include "ops/base/rearrange.h"
#include "ops/base/selection.h"
#include "ops/base/variables.h"

struct slice_args {
    struct tensor *x;
    struct slice_list index;
};

static const struct param slice_params[] = {
    {PARAM(slice_args, x, PARAM_ARRAY), .required = true, .doc = "Any array."},
    {PARAM(slice_args, index, PARAM_SLICES), .required = true, OR_INTEGER_ARRAY,
     .doc = "For each leading axis: [start, stop, step] as in Python, null for all, or a position, "
            "which may be a 0-d array. \"...\" skips to the last axes, and \"<new>\" adds one."},
    {0},
};

static const struct param index_params[] = {
    {PARAM(slice_args, x, PARAM_ARRAY), .required = true, .doc = "Any array."},
    {PARAM(slice_args, index, PARAM_SLICES), .required = true, OR_INDEX_ARRAY,
     .doc = "As for `slice`, and any position may be an array of them: a name, a typed literal or "
            "binary data. These broadcast together, as in NumPy."},
    {0},
};

/* The elements of `x` at flat positions. A gather needs its table in memory, so this goes down an
 * expression and gathers from what that reads, through at most `*nodes_left` functions. */
static struct tensor *elements_at(struct tensor *x, struct tensor *flat, int *nodes_left)
{
    const struct window layout = tensor_layout(x);
    struct tensor *inputs[3] = {0};

    if (x->graph->failed)
        return x;
    if (x->kind == NODE_SCALAR)
        return tensor_window(x, &(struct window){0});
    if (x->kind == NODE_INDEX)
        return tensor_locate(flat, &layout);
    if (x->kind == NODE_WINDOW && x->dtype == x->inputs[0]->dtype)
        return elements_at(x->inputs[0], tensor_locate(flat, &layout), nodes_left);
    if (x->kind != NODE_ELEMENTWISE || --*nodes_left < 0)
        return tensor_gather(x, flat);
    for (int i = 0; i < x->input_count; i++)
        inputs[i] = i < tensor_argument_count(x)
                        ? elements_at(tensor_broadcast(x->inputs[i], &x->shape), flat, nodes_left)
                        : x->inputs[i];
    return tensor_like(x->graph, x, inputs);
}

/* The axes that are taken whole are a batch, which lets shards stay where they are. */
static struct tensor *select_in_batches(struct tensor *x, const struct selection *selection)
{
    const struct window whole = window_of(&x->shape);
    const struct shape *shape = &selection->shape;
    struct gather_axes batch = {0};

    for (int i = 0; i < x->shape.ndim; i++) {
        const struct selected_axis *axis = &selection->axes[i];

        if (!axis->positions && axis->becomes >= 0 && axis->step == 1 && x->shape.dims[i] > 1 &&
            shape->dims[axis->becomes] == x->shape.dims[i])
            batch.from_end[i] = (int8_t)(shape->ndim - axis->becomes);
    }
    return tensor_broadcast(
        tensor_gather_batch(x, selection_offsets(x->graph, selection, &whole), &batch), shape);
}

/* It costs as much as the selected part, or as `x` if that is less. */
static struct tensor *select_from(struct tensor *x, const struct selection *selection)
{
    const struct shape *shape = &selection->shape;
    const bool is_window =
        x->kind == NODE_WINDOW && (!selection->has_positions || tensor_base(x)->dtype == x->dtype);
    const struct window whole = is_window ? tensor_layout(x) : window_of(&x->shape);
    struct tensor *base = is_window ? tensor_base(x) : x;
    int nodes_left = shape_count(shape) <= shape_count(&x->shape) ? EXPR_MAX_NODES : 0;

    if (!selection->has_positions) {
        const struct window part = selection_window(selection, &whole);

        return tensor_window_as(base, x->dtype, &part);
    }
    if (shape_count(&x->shape) == 0)
        return tensor_broadcast(tensor_zero(x), shape);
    if (x->graph->is_sharded)
        return select_in_batches(x, selection);
    struct tensor *flat = selection_offsets(x->graph, selection, &whole);
    return tensor_broadcast(elements_at(base, flat, &nodes_left), shape);
}

static void infer_index(struct call *call)
{
    const struct slice_args *args = call->args;
    struct selection selection;

    if (!call_selection(call, &args->x->shape, &args->index, &selection))
        return;
    if (selection.mask)
        call_refuse(call, "index",
                    "a mask gives a length that depends on data; select by it with compress, or "
                    "by the positions that nonzero gives");
    else
        call->results[0] = select_from(args->x, &selection);
}

static void infer_slice(struct call *call)
{
    const struct slice_list *index = &((const struct slice_args *)call->args)->index;

    for (int i = 0; i < index->count; i++)
        if (!call_is_number(call, index->items[i].array, "index"))
            return;
    infer_index(call);
}

struct take_args {
    struct tensor *x, *indices;
    int64_t axis;
};

static const struct param take_params[] = {
    {PARAM(take_args, x, PARAM_ARRAY), .required = true, .doc = "Any array."},
    {PARAM(take_args, indices, PARAM_ARRAY), .required = true, .kinds = KINDS_INTEGER,
     .own_dtype = true, .doc = "Positions; negative ones count from the end."},
    {PARAM(take_args, axis, PARAM_INT), .no_default = true, .doc = "By default, `x` is flattened."},
    {0},
};

static struct tensor *checked_indices(struct tensor *indices, int64_t length)
{
    return positions_from_start(positions_checked(indices, length, "indices"), length);
}

static void infer_take(struct call *call)
{
    const struct take_args *args = call->args;
    struct tensor *x = args->x;
    int axis = 0;

    if (call_axis_or_flatten(call, &x, &args->axis, &axis) &&
        call_rank_fits(call, x->shape.ndim - 1 + args->indices->shape.ndim, "indices"))
        call->results[0] = take_along(x, checked_indices(args->indices, x->shape.dims[axis]), axis);
}

static const struct param along_params[] = {
    {PARAM(take_args, x, PARAM_ARRAY), .required = true, .doc = "One or more dimensions."},
    {PARAM(take_args, indices, PARAM_ARRAY), .required = true, .kinds = KINDS_INTEGER,
     .own_dtype = true, .doc = "As many dimensions as `x`. All but the axis broadcast with it."},
    {PARAM(take_args, axis, PARAM_INT), .fallback = -1, .doc = "The axis that they are along."},
    {0},
};

static void infer_take_along_axis(struct call *call)
{
    const struct take_args *args = call->args;
    struct shape lines = args->x->shape;
    int axis = 0;

    if (!call_axis(call, &lines, args->axis, "axis", &axis))
        return;
    const int64_t length = lines.dims[axis];
    lines.dims[axis] = 1;
    struct shape shape = args->indices->shape;
    if (shape.ndim != lines.ndim || !shape_broadcast(&shape, &lines))
        call_refuse(call, "indices", "indices of shape %s do not fit x of shape %s along axis %d",
                    shape_format(&args->indices->shape).text, shape_format(&args->x->shape).text,
                    axis);
    call->results[0] = tensor_gather_along(args->x, checked_indices(args->indices, length), axis);
}

struct compress_args {
    struct tensor *x, *condition;
    int64_t axis;
};

static const struct param compress_params[] = {
    {PARAM(compress_args, x, PARAM_ARRAY), .required = true, .doc = "Any array."},
    {PARAM(compress_args, condition, PARAM_ARRAY), .required = true, .own_dtype = true,
     .doc = "A vector no longer than the axis; non-zero keeps a slice."},
    {PARAM(compress_args, axis, PARAM_INT), .no_default = true,
     .doc = "By default, `x` is flattened."},
    {0},
};

static struct tensor *measure_compress(struct call *call)
{
    struct compress_args *args = call->args;
    const struct shape *shape = &args->condition->shape;
    int axis = 0;

    if (!call_axis_or_flatten(call, &args->x, &args->axis, &axis))
        return args->x;
    if (shape->ndim != 1 || shape->dims[0] > args->x->shape.dims[axis]) {
        call_refuse(call, "condition",
                    "condition must be a vector of at most %" PRId64 " values, not shape %s",
                    args->x->shape.dims[axis], shape_format(shape).text);
        return args->x;
    }
    args->axis = axis;
    args->condition = tensor_cast(args->condition, DTYPE_BOOL);
    call->memo = mask_ranks(args->condition);
    return mask_total(call->memo);
}

static void infer_compress(struct call *call)
{
    const struct compress_args *args = call->args;

    call->results[0] = mask_select(args->x, (int)args->axis, args->condition, call->memo,
                                   call->length < 0 ? call->memo->shape.dims[0] : call->length);
}

struct frame_args {
    struct tensor *x;
    int64_t length, step, axis;
};

static const struct param frame_params[] = {
    {PARAM(frame_args, x, PARAM_ARRAY), .required = true, .doc = "Any array."},
    {PARAM(frame_args, length, PARAM_INT), .required = true, AT_LEAST(1),
     .doc = "The length of a frame."},
    {PARAM(frame_args, step, PARAM_INT), .fallback = 1, AT_LEAST(1),
     .doc = "The distance between the starts of frames."},
    {PARAM(frame_args, axis, PARAM_INT), .fallback = -1,
     .doc = "This axis becomes two: (frames, length)."},
    {0},
};

static void infer_frame(struct call *call)
{
    const struct frame_args *args = call->args;
    struct shape shape = args->x->shape;
    int axis = 0;

    if (!call_axis(call, &shape, args->axis, "axis", &axis) ||
        !call_rank_fits(call, ++shape.ndim, "x"))
        return;
    const int64_t available = shape.dims[axis];
    struct window frames = window_of(&args->x->shape);
    for (int i = frames.shape.ndim++; i > axis; i--) {
        frames.shape.dims[i] = frames.shape.dims[i - 1];
        frames.strides[i] = frames.strides[i - 1];
    }
    frames.shape.dims[axis] =
        available < args->length ? 0 : (available - args->length) / args->step + 1;
    frames.shape.dims[axis + 1] = args->length;
    frames.strides[axis] *= frames.shape.dims[axis] > 1 ? args->step : 1;
    call->results[0] = tensor_window(args->x, &frames);
}

const struct op indexing_ops[] = {
    {"slice", "Select by ranges and positions.",
     "{\"x\": [[1, 2, 3], [4, 5, 6]], \"index\": [0, [1, null, 1]]}", TAKES(slice),
     .infer = infer_slice},
    {"index", "Select by ranges, positions and arrays of positions, as NumPy's x[index] does.",
     "{\"x\": [[1, 2, 3], [4, 5, 6]], \"index\": [\"...\", {\"dtype\": \"int64\", \"data\": [2, "
     "0]}]}",
     index_params, sizeof(struct slice_args), .infer = infer_index},
    {"take", "Select by an array of positions.", "{\"x\": [4, 5, 6], \"indices\": [2, 0]}",
     TAKES(take), .infer = infer_take},
    {"take_along_axis", "Select from each line of an axis by its own positions.",
     "{\"x\": [[1, 2], [3, 4]], \"indices\": [[1], [0]]}", along_params, sizeof(struct take_args),
     .infer = infer_take_along_axis},
    {"compress", "Keep the slices where a condition holds.",
     "{\"x\": [4, 5, 6], \"condition\": [true, false, true]}", TAKES(compress),
     .measure = measure_compress, .infer = infer_compress},
    {"frame", "Cut an axis into frames that may overlap. A last, partial frame is dropped.",
     "{\"x\": [1, 2, 3, 4, 5], \"length\": 3, \"step\": 2}", TAKES(frame), .infer = infer_frame},
    {0},
};
