#include "core/graph/host_copy.h"

#include <string.h>

#include "core/graph/window.h"

enum { CACHED_ELEMENTS = 1024 };

static void copy_small(const struct view *to, const struct view *from, int axis, char *to_data,
                       const char *from_data)
{
    const int64_t item = (int64_t)dtype_size(to->dtype);

    if (axis == to->shape.ndim) {
        memcpy(to_data, from_data, (size_t)item);
        return;
    }
    for (int64_t i = 0; i < to->shape.dims[axis]; i++)
        copy_small(to, from, axis + 1, to_data + i * to->strides[axis] * item,
                   from_data + i * from->strides[axis] * item);
}

/* Halves the longest axis until both sides fit in the cache, whatever their strides. */
static void copy_halves(struct view *to, const struct view *from, char *to_data,
                        const char *from_data)
{
    const int64_t item = (int64_t)dtype_size(to->dtype);
    int64_t *dims = to->shape.dims;
    int axis = 0;

    if (shape_count(&to->shape) <= CACHED_ELEMENTS) {
        copy_small(to, from, 0, to_data, from_data);
        return;
    }
    for (int i = 1; i < to->shape.ndim; i++)
        if (dims[i] > dims[axis])
            axis = i;
    const int64_t length = dims[axis], half = length / 2;
    dims[axis] = half;
    copy_halves(to, from, to_data, from_data);
    dims[axis] = length - half;
    copy_halves(to, from, to_data + half * to->strides[axis] * item,
                from_data + half * from->strides[axis] * item);
    dims[axis] = length;
}

static bool is_dense(const struct view *view)
{
    struct window window = {view->shape};

    memcpy(window.strides, view->strides, sizeof window.strides);
    return window_is_dense(&window);
}

void host_copy(const struct view *to, const struct view *from)
{
    struct view part = *to;

    if (is_dense(to) && is_dense(from))
        memcpy(to->data, from->data, shape_bytes(&to->shape, to->dtype));
    else
        copy_halves(&part, from, to->data, from->data);
}
