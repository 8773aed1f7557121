#include "core/graph/block.h"

#include <stdlib.h>

#include "core/base/util.h"

/* A gap is spanned only between runs this close, and at this much waste. */
enum { MAX_GAP_STRIDE_BYTES = 64, MAX_GAP_RATIO = 4 };

/* Builds the runs from the innermost axis outwards, so their axes are in reverse at first. */
struct builder {
    struct window runs;
    int64_t count; /* in the tile so far */
};

static struct builder begin(int64_t offset)
{
    return (struct builder){{{1, {1}}, offset, {1}}, 1};
}

/* Returns the axis's stride in the tile. */
static int64_t add_axis(struct builder *builder, int64_t length, int64_t stride, bool joins_run)
{
    struct window *runs = &builder->runs;
    const int64_t count = builder->count;
    const int last = runs->shape.ndim - 1;

    if (joins_run) {
        builder->count = runs->shape.dims[0] += (length - 1) * stride;
        return stride;
    }
    if (stride == runs->shape.dims[last] * runs->strides[last]) {
        runs->shape.dims[last] *= length;
    } else {
        runs->shape.dims[last + 1] = length;
        runs->strides[runs->shape.ndim++] = stride;
    }
    builder->count *= length;
    return count;
}

static struct window finish(struct builder *builder)
{
    int order[MAX_DIMS];

    for (int i = 0; i < builder->runs.shape.ndim; i++)
        order[i] = builder->runs.shape.ndim - 1 - i;
    window_permute(&builder->runs, order);
    return builder->runs;
}

struct block block_exact(const struct window *window)
{
    struct builder builder = begin(window->offset);

    for (int i = window->shape.ndim - 1; i >= 0; i--)
        if (window->shape.dims[i] != 1)
            add_axis(&builder, window->shape.dims[i], window->strides[i], false);
    return (struct block){finish(&builder), window_of(&window->shape)};
}

/* The axes that select anything, from the least stride to the greatest. */
static int sort_axes(const struct window *window, int *axes)
{
    int count = 0;

    for (int axis = window->shape.ndim - 1; axis >= 0; axis--) {
        int at = count;

        if (window->shape.dims[axis] == 1 || window->strides[axis] == 0)
            continue;
        for (count++; at > 0 && llabs(window->strides[axes[at - 1]]) > llabs(window->strides[axis]);
             at--)
            axes[at] = axes[at - 1];
        axes[at] = axis;
    }
    return count;
}

struct block block_for_reading(const struct window *window, size_t item_bytes, bool spans_gaps)
{
    struct builder builder = begin(window->offset);
    struct window view = {window->shape};
    int axes[MAX_DIMS];
    const int count = sort_axes(window, axes);

    for (int i = 0; i < count; i++) {
        const int axis = axes[i];
        const int64_t length = window->shape.dims[axis], stride = llabs(window->strides[axis]);
        const bool is_close = spans_gaps && stride <= MAX_GAP_RATIO * builder.count &&
                              stride * (int64_t)item_bytes <= MAX_GAP_STRIDE_BYTES;
        const bool joins_run = builder.runs.shape.ndim == 1 &&
                               (stride <= builder.count || is_close || count - i == MAX_DIMS);

        view.strides[axis] = add_axis(&builder, length, stride, joins_run);
        if (window->strides[axis] < 0) {
            builder.runs.offset -= (length - 1) * stride;
            view.offset += (length - 1) * view.strides[axis];
            view.strides[axis] *= -1;
        }
    }
    return (struct block){finish(&builder), view};
}

/* The backend copies in two dimensions: the runs along the longest of the other axes. */
bool block_copy(const struct backend *backend, struct backend_stream *stream,
                const struct window *runs, size_t item_bytes, char *array, char *tile,
                bool to_array, struct error *err)
{
    const struct window packed = window_of(&runs->shape);
    const int last = runs->shape.ndim - 1;
    const size_t row_bytes = (size_t)runs->shape.dims[last] * item_bytes;
    struct shape outer = runs->shape;
    int longest = 0;

    outer.dims[last] = 1;
    for (int i = 1; i < last; i++)
        longest = outer.dims[i] > outer.dims[longest] ? i : longest;
    const size_t rows = (size_t)outer.dims[longest];
    const size_t array_pitch = rows > 1 ? (size_t)runs->strides[longest] * item_bytes : row_bytes;
    const size_t tile_pitch = rows > 1 ? (size_t)packed.strides[longest] * item_bytes : row_bytes;
    outer.dims[longest] = 1;
    for (int64_t index = 0; index < shape_count(&outer); index++) {
        char *in_array = array + runs->offset * (int64_t)item_bytes, *in_tile = tile;

        for (int64_t i = last, rest = index; i >= 0; rest /= outer.dims[i--]) {
            in_array += rest % outer.dims[i] * runs->strides[i] * (int64_t)item_bytes;
            in_tile += rest % outer.dims[i] * packed.strides[i] * (int64_t)item_bytes;
        }
        const struct copy_work work =
            to_array
                ? (struct copy_work){in_array, in_tile, row_bytes, rows, array_pitch, tile_pitch}
                : (struct copy_work){in_tile, in_array, row_bytes, rows, tile_pitch, array_pitch};
        if (!backend->copy(stream, &work, err))
            return false;
    }
    return true;
}
