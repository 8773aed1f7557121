#include "core/graph/window.h"

#include <stdlib.h>
#include <string.h>

#include "core/base/util.h"

struct window window_of(const struct shape *shape)
{
    struct window window = {*shape};

    shape_dense_strides(shape, window.strides);
    return window;
}

void window_slice(struct window *window, int axis, int64_t start, int64_t count, int64_t step)
{
    window->shape.dims[axis] = count;
    if (shape_count(&window->shape) > 0)
        window->offset += start * window->strides[axis];
    if (count > 1)
        window->strides[axis] *= step;
}

void window_permute(struct window *window, const int *order)
{
    const struct window old = *window;

    for (int i = 0; i < old.shape.ndim; i++) {
        window->shape.dims[i] = old.shape.dims[order[i]];
        window->strides[i] = old.strides[order[i]];
    }
}

void window_swap_axes(struct window *window, int a, int b)
{
    int order[MAX_DIMS];

    for (int i = 0; i < MAX_DIMS; i++)
        order[i] = i == a ? b : i == b ? a : i;
    window_permute(window, order);
}

void window_diagonal(struct window *window)
{
    const int last = --window->shape.ndim;

    window->shape.dims[last - 1] = MIN(window->shape.dims[last - 1], window->shape.dims[last]);
    window->strides[last - 1] += window->strides[last];
}

void window_broadcast(struct window *window, const struct shape *shape)
{
    const int added = shape->ndim - window->shape.ndim;

    for (int i = shape->ndim - 1; i >= 0; i--)
        window->strides[i] =
            i < added || window->shape.dims[i - added] == 1 ? 0 : window->strides[i - added];
    window->shape = *shape;
}

void window_pick(struct window *window, int axis, int64_t position)
{
    window_slice(window, axis, position, 1, 1);
    window->shape.ndim--;
    for (int i = axis; i < window->shape.ndim; i++) {
        window->shape.dims[i] = window->shape.dims[i + 1];
        window->strides[i] = window->strides[i + 1];
    }
}

bool window_is_dense(const struct window *window)
{
    int64_t stride = 1;

    for (int i = window->shape.ndim - 1; i >= 0; i--) {
        if (window->shape.dims[i] != 1 && window->strides[i] != stride)
            return shape_count(&window->shape) == 0;
        stride *= window->shape.dims[i];
    }
    return true;
}

bool window_equal(const struct window *a, const struct window *b)
{
    int64_t first[WINDOW_MAX_WORDS], second[WINDOW_MAX_WORDS];
    const size_t size_bytes = window_pack(a, first);

    return size_bytes == window_pack(b, second) && memcmp(first, second, size_bytes) == 0;
}

static void unravel(int64_t position, const struct shape *array, int64_t *coordinates)
{
    for (int i = array->ndim - 1; i >= 0; i--) {
        coordinates[i] = position % array->dims[i];
        position /= array->dims[i];
    }
}

/* The steps are read off the first element and its neighbours. They hold for all the others if
 * they keep the window's corners inside the array, since a position has one set of coordinates. */
bool window_place(const struct window *window, const struct shape *array,
                  struct placement *placement)
{
    int64_t least[MAX_DIMS], most[MAX_DIMS];

    if (shape_count(&window->shape) == 0)
        return false;
    unravel(window->offset, array, placement->starts);
    memcpy(least, placement->starts, (size_t)array->ndim * sizeof *least);
    memcpy(most, placement->starts, (size_t)array->ndim * sizeof *most);
    for (int i = 0; i < window->shape.ndim; i++) {
        const int64_t last = window->shape.dims[i] - 1;
        int64_t *steps = placement->steps[i];

        unravel(window->offset + (last ? window->strides[i] : 0), array, steps);
        for (int j = 0; j < array->ndim; j++) {
            steps[j] -= placement->starts[j];
            if (steps[j] && last > array->dims[j] / llabs(steps[j]))
                return false;
            (steps[j] < 0 ? least : most)[j] += steps[j] * last;
            if (least[j] < 0 || most[j] >= array->dims[j])
                return false;
        }
    }
    return true;
}

void window_unplace(struct window *window, const struct placement *placement, int ndim,
                    const int64_t *strides)
{
    window->offset = 0;
    for (int j = 0; j < ndim; j++)
        window->offset += placement->starts[j] * strides[j];
    for (int i = 0; i < window->shape.ndim; i++) {
        window->strides[i] = 0;
        for (int j = 0; j < ndim; j++)
            window->strides[i] += placement->steps[i][j] * strides[j];
    }
}

/* The same elements in the same order, with as few axes as can be. */
static struct window merge_axes(const struct window *window)
{
    struct window merged = {.offset = window->offset};

    for (int i = 0; i < window->shape.ndim; i++) {
        const int64_t length = window->shape.dims[i];

        if (length == 1)
            continue;
        if (merged.shape.ndim == 0 ||
            merged.strides[merged.shape.ndim - 1] != window->strides[i] * length)
            merged.shape.dims[merged.shape.ndim++] = 1;
        merged.shape.dims[merged.shape.ndim - 1] *= length;
        merged.strides[merged.shape.ndim - 1] = window->strides[i];
    }
    return merged;
}

bool window_compose(struct window *window, const struct window *inner)
{
    const struct window merged = merge_axes(inner);
    struct placement placement;

    if (shape_count(&window->shape) == 0) {
        *window = window_of(&window->shape);
        return true;
    }
    if (!window_place(window, &merged.shape, &placement))
        return false;
    window_unplace(window, &placement, merged.shape.ndim, merged.strides);
    window->offset += merged.offset;
    return true;
}

size_t window_pack(const struct window *window, int64_t words[WINDOW_MAX_WORDS])
{
    const int ndim = window->shape.ndim;
    const bool is_empty = shape_count(&window->shape) == 0;

    words[0] = ndim;
    words[1] = is_empty ? 0 : window->offset;
    for (int i = 0; i < ndim; i++) {
        words[2 + 2 * i] = window->shape.dims[i];
        words[3 + 2 * i] = is_empty || window->shape.dims[i] == 1 ? 0 : window->strides[i];
    }
    return (2 + 2 * (size_t)ndim) * sizeof *words;
}

struct window window_unpack(const int64_t *words)
{
    struct window window = {{(int)words[0]}, words[1]};

    for (int i = 0; i < window.shape.ndim; i++) {
        window.shape.dims[i] = words[2 + 2 * i];
        window.strides[i] = words[3 + 2 * i];
    }
    return window;
}
