#include "core/graph/sharding/box.h"

struct box box_cut(struct box box, int axis, int64_t start, int64_t stop)
{
    if (axis >= 0) {
        box.starts[axis] = start;
        box.shape.dims[axis] = stop - start;
    }
    return box;
}

struct box box_collapse(struct box box, axis_set axes)
{
    for (int i = 0; i < box.shape.ndim; i++)
        if (axes >> i & 1)
            box = box_cut(box, i, 0, MIN(box.shape.dims[i], 1));
    return box;
}

struct box box_of_argument(const struct box *box, const struct shape *argument)
{
    const int added = box->shape.ndim - argument->ndim;
    struct box needed = box_of(argument);

    for (int i = 0; i < argument->ndim; i++)
        if (argument->dims[i] != 1 || box->shape.dims[added + i] == 0) {
            needed.starts[i] = argument->dims[i] == 1 ? 0 : box->starts[added + i];
            needed.shape.dims[i] = box->shape.dims[added + i];
        }
    return needed;
}

static int64_t stop_of(const struct box *box, int axis)
{
    return box->starts[axis] + box->shape.dims[axis];
}

bool box_meet(const struct box *a, const struct box *b, struct box *common)
{
    common->shape.ndim = a->shape.ndim;
    for (int i = 0; i < a->shape.ndim; i++) {
        common->starts[i] = MAX(a->starts[i], b->starts[i]);
        common->shape.dims[i] = MIN(stop_of(a, i), stop_of(b, i)) - common->starts[i];
        if (common->shape.dims[i] <= 0)
            return false;
    }
    return true;
}

bool box_holds(const struct box *outer, const struct box *inner)
{
    for (int i = 0; i < outer->shape.ndim; i++)
        if (inner->starts[i] < outer->starts[i] || stop_of(inner, i) > stop_of(outer, i))
            return false;
    return true;
}

struct window box_window(const struct box *outer, const struct box *inner)
{
    struct window window = window_of(&outer->shape);

    for (int i = 0; i < outer->shape.ndim; i++)
        window_slice(&window, i, inner->starts[i] - outer->starts[i], inner->shape.dims[i], 1);
    return window;
}

struct tensor *box_crop(struct tensor *x, const struct box *outer, const struct box *inner)
{
    for (int i = 0; i < outer->shape.ndim; i++)
        x = tensor_slice(x, i, inner->starts[i] - outer->starts[i], inner->shape.dims[i], 1);
    return x;
}

axis_set window_repeats(const struct window *window)
{
    axis_set axes = 0;

    for (int i = 0; i < window->shape.ndim; i++)
        axes |= (axis_set)(window->strides[i] == 0 && window->shape.dims[i] > 1) << i;
    return axes;
}

struct box box_behind(const struct box *box, const struct placement *placement, int ndim)
{
    struct box behind = {{ndim}};

    for (int j = 0; j < ndim; j++) {
        int64_t least = placement->starts[j], most = least;

        for (int i = 0; i < box->shape.ndim; i++) {
            const int64_t first = placement->steps[i][j] * box->starts[i];
            const int64_t last = placement->steps[i][j] * (stop_of(box, i) - 1);

            least += MIN(first, last);
            most += MAX(first, last);
        }
        behind = box_cut(behind, j, least, most + 1);
    }
    return behind;
}

struct window box_window_within(const struct box *box, const struct placement *placement,
                                const struct box *behind)
{
    const struct window dense = window_of(&behind->shape);
    struct placement shifted = *placement;
    struct window window = {box->shape};

    for (int j = 0; j < behind->shape.ndim; j++) {
        shifted.starts[j] -= behind->starts[j];
        for (int i = 0; i < box->shape.ndim; i++)
            shifted.starts[j] += placement->steps[i][j] * box->starts[i];
    }
    window_unplace(&window, &shifted, behind->shape.ndim, dense.strides);
    return window;
}

enum clipping box_clip(const struct box *of_array, const struct shape *window,
                       const struct placement *placement, struct box *of_window)
{
    const int ndim = of_array->shape.ndim;

    *of_window = box_of(window);
    for (int j = 0; j < ndim; j++) {
        int driver = -1, count = 0;

        for (int i = 0; i < window->ndim; i++)
            if (placement->steps[i][j] != 0) {
                driver = i;
                count++;
            }
        if (count != 1 || placement->steps[driver][j] < 0)
            continue;
        const int64_t step = placement->steps[driver][j], origin = placement->starts[j];
        const int64_t start =
            MAX(divide_up(MAX(of_array->starts[j] - origin, 0), step), of_window->starts[driver]);
        const int64_t stop =
            MIN(divide_up(MAX(stop_of(of_array, j) - origin, 0), step), stop_of(of_window, driver));
        if (start >= stop)
            return CLIP_NOTHING;
        *of_window = box_cut(*of_window, driver, start, stop);
    }
    const struct box behind = box_behind(of_window, placement, ndim);
    struct box common;
    if (box_holds(of_array, &behind))
        return CLIP_BOX;
    return box_meet(of_array, &behind, &common) ? CLIP_IRREGULAR : CLIP_NOTHING;
}
