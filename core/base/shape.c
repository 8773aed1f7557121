#include "core/base/shape.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "core/base/util.h"

bool shape_check(const struct shape *shape, enum dtype dtype, const char *param, struct error *err)
{
    int64_t size_bytes = (int64_t)dtype_size(dtype);

    for (int i = 0; i < shape->ndim; i++)
        if (shape->dims[i] < 0)
            return error_invalid(err, param, "shape %s has a negative length",
                                 shape_format(shape).text);
    for (int i = 0; i < shape->ndim; i++)
        if (__builtin_mul_overflow(size_bytes, MAX(shape->dims[i], 1), &size_bytes))
            return error_invalid(err, param, "shape %s is too large: its size overflows 64 bits",
                                 shape_format(shape).text);
    if (size_bytes > MAX_ARRAY_BYTES)
        return error_set(err, ERROR_OUT_OF_MEMORY, param,
                         "a %s array of shape %s is larger than any memory", dtype_name(dtype),
                         shape_format(shape).text);
    return true;
}

int64_t shape_span(const struct shape *shape, int first, int end)
{
    int64_t count = 1;

    for (int i = first; i < end; i++)
        count *= shape->dims[i];
    return count;
}

int64_t shape_count(const struct shape *shape)
{
    return shape_span(shape, 0, shape->ndim);
}

size_t shape_bytes(const struct shape *shape, enum dtype dtype)
{
    return (size_t)shape_count(shape) * dtype_size(dtype);
}

bool shape_equal(const struct shape *a, const struct shape *b)
{
    return a->ndim == b->ndim && memcmp(a->dims, b->dims, (size_t)a->ndim * sizeof *a->dims) == 0;
}

void shape_dense_strides(const struct shape *shape, int64_t *strides)
{
    int64_t stride = 1;

    for (int i = shape->ndim - 1; i >= 0; i--) {
        strides[i] = stride;
        stride *= MAX(shape->dims[i], 1);
    }
}

struct shape shape_reversed(const struct shape *shape)
{
    struct shape reversed = {.ndim = shape->ndim};

    for (int i = 0; i < shape->ndim; i++)
        reversed.dims[i] = shape->dims[shape->ndim - 1 - i];
    return reversed;
}

axis_set shape_all_axes(const struct shape *shape)
{
    return (1U << shape->ndim) - 1;
}

bool shape_broadcast(struct shape *shape, const struct shape *other)
{
    struct shape both = {.ndim = MAX(shape->ndim, other->ndim)};

    for (int back = 1; back <= both.ndim; back++) {
        const int64_t a = back <= shape->ndim ? shape->dims[shape->ndim - back] : 1;
        const int64_t b = back <= other->ndim ? other->dims[other->ndim - back] : 1;

        if (a != b && a != 1 && b != 1)
            return false;
        both.dims[both.ndim - back] = a == 1 ? b : a;
    }
    *shape = both;
    return true;
}

bool shape_axis(const struct shape *shape, int64_t given, const char *param, int *axis,
                struct error *err)
{
    if (given < -shape->ndim || given >= shape->ndim)
        return error_invalid(err, param, "axis %" PRId64 " is out of range for shape %s", given,
                             shape_format(shape).text);
    *axis = (int)(given < 0 ? given + shape->ndim : given);
    return true;
}

struct shape_text shape_format(const struct shape *shape)
{
    struct shape_text out = {"("};
    size_t used = 1;

    for (int i = 0; i < shape->ndim; i++)
        used += (size_t)snprintf(out.text + used, sizeof out.text - used, "%s%" PRId64,
                                 i ? ", " : "", shape->dims[i]);
    stpcpy(out.text + used, shape->ndim == 1 ? ",)" : ")");
    return out;
}
