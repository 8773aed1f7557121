#include "ops/fft/fft_args.h"

#include <inttypes.h>

static bool choose_axes(struct call *call, int rank, struct transform *transform)
{
    const struct fft_args *args = call->args;
    const struct shape *shape = &args->x->shape;
    const bool has_lengths = call_has(call, &args->s);

    if (rank == 1) {
        transform->axis_count = 1;
        return call_axis(call, shape, args->axis, "axis", transform->axes);
    }
    if (call_has(call, &args->axes)) {
        transform->axis_count = args->axes.count;
        if (!call_axes(call, shape, &args->axes, "axes", transform->axes))
            return false;
    } else {
        transform->axis_count = rank ? rank : has_lengths ? args->s.count : shape->ndim;
        if (!call_min_rank(call, args->x, transform->axis_count, "x"))
            return false;
        for (int i = 0; i < transform->axis_count; i++)
            transform->axes[i] = shape->ndim - transform->axis_count + i;
    }
    if (has_lengths && args->s.count != transform->axis_count)
        return call_refuse(call, "s", "s has %d lengths for %d axes", args->s.count,
                           transform->axis_count);
    return transform->axis_count > 0 || transform->type == FFT_COMPLEX ||
           call_refuse(call, "axes", "a real transform halves its last axis, so it needs one");
}

static bool choose_lengths(struct call *call, struct transform *transform)
{
    const struct fft_args *args = call->args;
    const bool has_lengths = call_has(call, &args->s);

    for (int i = 0; i < transform->axis_count; i++) {
        int64_t length = args->x->shape.dims[transform->axes[i]];

        if (call_has(call, &args->n))
            length = args->n;
        else if (has_lengths && args->s.items[i] != -1)
            length = args->s.items[i];
        else if (!has_lengths && transform->type == FFT_TO_REAL && i == transform->axis_count - 1)
            length = 2 * (length - 1);
        if (length < 1)
            return call_refuse(call, has_lengths ? "s" : "x",
                               "axis %d would have a transform of %" PRId64
                               " points; give a length",
                               transform->axes[i], MAX(length, 0));
        transform->lengths[i] = length;
    }
    return true;
}

bool fft_choose_axes(struct call *call, int rank, struct transform *transform)
{
    return choose_axes(call, rank, transform) && choose_lengths(call, transform);
}
