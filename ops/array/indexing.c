/* Operations that select elements. */
#include <inttypes.h>

#include "core/graph/reduce.h"
#include "ops/base/arguments.h"
#include "ops/base/pick.h"
#include "ops/base/rearrange.h"
#include "ops/base/variables.h"

struct slice_args {
    struct tensor *x;
    struct slice_list index;
};

static const struct param slice_params[] = {
    {PARAM(slice_args, x, PARAM_ARRAY), .required = true, .doc = "Any array."},
    {PARAM(slice_args, index, PARAM_SLICES), .required = true, OR_INTEGER_ARRAY,
     .doc = "For each leading axis: [start, stop, step] as in Python, null for all, or a position, "
            "which may be a 0-d array."},
    {0},
};

static int64_t clamp_bound(int64_t bound, int64_t length, bool backwards)
{
    if (bound < 0)
        return MAX(bound + length, -(int64_t)backwards);
    return MIN(bound, length - backwards);
}

static struct tensor *slice_axis(struct tensor *x, int axis, const struct slice *slice)
{
    const int64_t length = x->shape.dims[axis];
    const bool backwards = slice->step < 0;
    const int64_t step = MAX(slice->step, -INT64_MAX);
    const int64_t start = slice->has_start ? clamp_bound(slice->start, length, backwards)
                                           : (backwards ? length - 1 : 0);
    const int64_t stop =
        slice->has_stop ? clamp_bound(slice->stop, length, backwards) : (backwards ? -1 : length);
    const int64_t span = MAX(backwards ? start - stop : stop - start, 0);

    return tensor_slice(x, axis, start, divide_up(span, backwards ? -step : step), step);
}

static void explain_bad_position(const struct check *check, int64_t status, struct error *err)
{
    error_record(err, ERROR_INVALID_ARGUMENT, check->param,
                 "position %" PRId64 "%s is out of range for an axis of length %" PRId64, status,
                 status == STATUS_DOUBTFUL - 1 ? " or more" : "", check->number);
}

static struct tensor *checked_position(struct call *call, struct tensor *given, int64_t length)
{
    struct tensor *position = call_int(call, &(struct variable){.array = given}, "index");
    struct tensor *inside =
        tensor_binary(EXPR_AND, tensor_not(tensor_with_int(EXPR_LESS, position, -length)),
                      tensor_with_int(EXPR_LESS, position, length));

    tensor_require(
        inside, position,
        (struct check){.explain = explain_bad_position, .param = "index", .number = length});
    return position;
}

static void infer_slice(struct call *call)
{
    const struct slice_args *args = call->args;
    struct tensor *x = args->x, *positions[MAX_DIMS] = {0};
    struct shape shape = {0};

    if (!call_min_rank(call, x, args->index.count, "index"))
        return;
    for (int axis = 0; axis < args->x->shape.ndim; axis++) {
        const struct slice *slice = axis < args->index.count ? &args->index.items[axis] : NULL;
        const int64_t length = args->x->shape.dims[axis];

        if (!slice || !slice->is_index) {
            x = slice ? slice_axis(x, axis, slice) : x;
            shape.dims[shape.ndim++] = x->shape.dims[axis];
        } else if (slice->position) {
            positions[axis] = checked_position(call, slice->position, length);
        } else if (slice->start >= -length && slice->start < length) {
            x = tensor_slice(x, axis, slice->start + (slice->start < 0 ? length : 0), 1, 1);
        } else {
            call_refuse(call, "index",
                        "position %" PRId64 " is out of range for axis %d of shape %s",
                        slice->start, axis, shape_format(&args->x->shape).text);
        }
    }
    call->results[0] = tensor_reshape(pick(x, positions), &shape);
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

static void explain_bad_index(const struct check *check, int64_t status, struct error *err)
{
    error_record(err, ERROR_INVALID_ARGUMENT, check->param,
                 "entry %" PRId64 " of indices is out of range for an axis of length %" PRId64,
                 status, check->number);
    error_add_detail(err, "position", status);
}

static void infer_take(struct call *call)
{
    const struct take_args *args = call->args;
    struct tensor *x = args->x, *given = as_positions(args->indices);
    int axis = 0;

    if (!call_axis_or_flatten(call, &x, &args->axis, &axis) ||
        !call_rank_fits(call, x->shape.ndim - 1 + given->shape.ndim, "indices"))
        return;
    const int64_t length = x->shape.dims[axis];
    struct tensor *outside = tensor_binary(EXPR_OR, tensor_with_int(EXPR_LESS, given, -length),
                                           tensor_not(tensor_with_int(EXPR_LESS, given, length)));
    tensor_check(
        tensor_first_true(outside),
        (struct check){.explain = explain_bad_index, .param = "indices", .number = length});
    struct tensor *positions = tensor_where(tensor_with_int(EXPR_LESS, given, 0),
                                            tensor_with_int(EXPR_ADD, given, length), given);
    call->results[0] = take_along(x, positions, axis);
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
    {"take", "Select by an array of positions.", "{\"x\": [4, 5, 6], \"indices\": [2, 0]}",
     TAKES(take), .infer = infer_take},
    {"compress", "Keep the slices where a condition holds.",
     "{\"x\": [4, 5, 6], \"condition\": [true, false, true]}", TAKES(compress),
     .measure = measure_compress, .infer = infer_compress},
    {"frame", "Cut an axis into frames that may overlap. A last, partial frame is dropped.",
     "{\"x\": [1, 2, 3, 4, 5], \"length\": 3, \"step\": 2}", TAKES(frame), .infer = infer_frame},
    {0},
};
