#include "ops/fft/overlap_save.h"

#include "ops/base/rearrange.h"

enum {
    MIN_FRAME = 1024,
    MAX_FRAME = 4096,
    MAX_TAPS = MAX_FRAME / 2,
    FRAME_PER_TAP = 16,
    MIN_SIGNAL = 4 * MAX_FRAME,
    STEP_MULTIPLE = 8, /* which lets the frames' ends be written in whole vectors */
    MIN_POINTS_APART = 1 << 22,
};

static int64_t row_length(const struct shape *shape)
{
    return shape->dims[shape->ndim - 1];
}

bool overlap_save_suits(const struct transform *whole, const struct tensor *a,
                        const struct tensor *b, const struct shape *kept)
{
    const int last = kept->ndim - 1;
    bool suits = whole->axis_count == 1 && whole->axes[0] == last && kept->ndim < MAX_DIMS &&
                 MIN(row_length(&a->shape), row_length(&b->shape)) <= MAX_TAPS &&
                 row_length(kept) >= MIN_SIGNAL;

    for (int i = 0; i < last; i++)
        suits &= kept->dims[i] == MAX(a->shape.dims[i], b->shape.dims[i]);
    return suits;
}

/* Each row of a dense array as `count` frames of `length`, which start `step` apart. */
static struct window frames_of(const struct shape *shape, int64_t count, int64_t length,
                               int64_t step)
{
    struct window frames = window_of(shape);
    const int last = frames.shape.ndim++;

    frames.shape.dims[last - 1] = count;
    frames.shape.dims[last] = length;
    frames.strides[last - 1] = step;
    frames.strides[last] = 1;
    return frames;
}

/* The frames may reach beyond both ends of their row, where they are zero. */
static struct tensor *read_frames(struct tensor *signal, struct window frames)
{
    struct graph *graph = signal->graph;
    const int64_t length = row_length(&signal->shape);
    struct tensor *positions = tensor_positions(graph, &frames);

    if (shape_count(&signal->shape) == length)
        return tensor_gather(signal, positions);
    for (int i = 0; i < signal->shape.ndim - 1; i++)
        frames.strides[i] = 0;
    struct tensor *in_row = tensor_cast(tensor_positions(graph, &frames), DTYPE_UINT64);
    return tensor_gather(signal, tensor_where(tensor_with_int(EXPR_LESS, in_row, length), positions,
                                              tensor_int(graph, -1)));
}

/* The frames from `first` on, each convolved in a circle with the filter. */
static struct tensor *filter_frames(struct tensor *signal, struct window frames, int64_t first,
                                    int64_t count, struct tensor *filter)
{
    const int along = frames.shape.ndim - 1;
    const struct transform transform = {.axis_count = 1, {along}, {frames.shape.dims[along]}};

    window_slice(&frames, along - 1, first, count, 1);
    return transform_convolve(transform, read_frames(signal, frames), filter);
}

/* Puts the last `step` values of the filtered frames end to end, as far as the shape reaches.
 *
 * The kernel that filters can write them there itself, unless its last frame is wanted only in
 * part. So that one is filtered apart, where a pass over memory takes longer than its launches. */
static struct tensor *join_ends(struct tensor *signal, struct window frames, struct tensor *filter,
                                const struct shape *shape)
{
    const int along = shape->ndim, across = along - 1;
    const int64_t step = frames.strides[across], overlap = row_length(&frames.shape) - step;
    const int64_t whole = row_length(shape) / step, rest = row_length(shape) % step;
    const bool is_apart = rest > 0 && shape_count(shape) >= MIN_POINTS_APART;
    struct tensor *filtered =
        filter_frames(signal, frames, 0, frames.shape.dims[across] - is_apart, filter);
    struct tensor *joined = tensor_empty(signal->graph, signal->dtype, shape);
    struct window part = frames_of(shape, whole, step, step);

    joined = tensor_update(
        joined, &part,
        tensor_slice(tensor_slice(filtered, across, 0, whole, 1), along, overlap, step, 1));
    if (rest == 0)
        return joined;
    struct tensor *last = is_apart ? filter_frames(signal, frames, whole, 1, filter)
                                   : tensor_slice(filtered, across, whole, 1, 1);
    part = frames_of(shape, 1, rest, step);
    part.offset = whole * step;
    return tensor_update(joined, &part, tensor_slice(last, along, overlap, rest, 1));
}

/* With windows and no gather, so that a shard needs only the ends of its neighbours. */
static struct tensor *filter_shards(struct tensor *signal, const struct window *frames,
                                    struct tensor *filter, const struct shape *shape)
{
    const int along = shape->ndim, across = along - 1;
    const int64_t count = frames->shape.dims[across], length = row_length(&frames->shape);
    const int64_t step = frames->strides[across], first = MAX(frames->offset, 0);
    const struct transform transform = {.axis_count = 1, {along}, {length}};
    struct shape padded = signal->shape, joined = *shape;
    int64_t starts[MAX_DIMS] = {0};

    padded.dims[across] = (count - 1) * step + length;
    joined.dims[across] = count * step;
    starts[across] = first - frames->offset;
    signal = tensor_slice(
        signal, across, first,
        MIN(row_length(&signal->shape) - first, padded.dims[across] - starts[across]), 1);
    const struct window within = frames_of(&padded, count, length, step);
    struct tensor *filtered = transform_convolve(
        transform, tensor_window(embed(signal, starts, &padded, tensor_zero(signal)), &within),
        filter);
    return crop(tensor_reshape(tensor_slice(filtered, along, length - step, step, 1), &joined),
                NULL, shape);
}

struct tensor *overlap_save(struct tensor *a, struct tensor *b, int64_t start,
                            const struct shape *kept)
{
    if (a->graph->failed)
        return a;
    const bool is_swapped = row_length(&a->shape) < row_length(&b->shape);
    struct tensor *signal = is_swapped ? b : a, *filter = is_swapped ? a : b;
    const int64_t taps = row_length(&filter->shape);
    int64_t length = MIN_FRAME;

    while (length < MAX_FRAME && length < FRAME_PER_TAP * taps)
        length *= 2;
    /* A circular convolution wraps around into the first taps - 1 values of each frame. */
    const int64_t step = (length - taps + 1) / STEP_MULTIPLE * STEP_MULTIPLE;
    struct window frames =
        frames_of(&signal->shape, divide_up(row_length(kept), step), length, step);
    const struct shape one_frame = frames_of(&filter->shape, 1, taps, step).shape;

    frames.offset = start - (length - step);
    filter = tensor_reshape(filter, &one_frame);
    return a->graph->is_sharded ? filter_shards(signal, &frames, filter, kept)
                                : join_ends(signal, frames, filter, kept);
}
