/* Convolution through the FFT, as SciPy's fftconvolve. */
#include <stdlib.h>

#include "ops/base/arguments.h"
#include "ops/base/rearrange.h"
#include "ops/fft/overlap_save.h"
#include "ops/fft/transform.h"

enum mode { MODE_FULL, MODE_SAME, MODE_VALID };

struct convolve_args {
    struct tensor *a, *b;
    int mode;
    struct int_list axes;
};

static const struct param convolve_params[] = {
    {PARAM(convolve_args, a, PARAM_ARRAY), .required = true, .doc = "Any array."},
    {PARAM(convolve_args, b, PARAM_ARRAY), .required = true, .doc = "As many dimensions as `a`."},
    {PARAM(convolve_args, mode, PARAM_ENUM),
     .choices = (const char *const[]){"full", "same", "valid", NULL},
     .doc = "Every overlap, the middle with the shape of `a`, or only complete overlaps."},
    {PARAM(convolve_args, axes, PARAM_INTS), .doc = "All by default. The others broadcast."},
    {0},
};

/* The least length from `least` on with no prime factor above 7, which the libraries do fastest. */
static int64_t fast_length(int64_t least)
{
    int64_t best = INT64_MAX;

    for (int64_t sevens = 1; sevens < 7 * least; sevens *= 7)
        for (int64_t fives = sevens; fives < 5 * least; fives *= 5)
            for (int64_t odd = fives; odd < 3 * least; odd *= 3) {
                int64_t length = odd;

                while (length < least)
                    length *= 2;
                best = MIN(best, length);
            }
    return best;
}

/* An axis of length one needs no transform: convolving along it is broadcasting. */
static bool plan_shapes(struct call *call, struct transform *transform, struct shape *full,
                        struct shape *kept)
{
    const struct convolve_args *args = call->args;
    const struct shape *a = &args->a->shape, *b = &args->b->shape;
    bool a_covers = true, b_covers = true, agree = a->ndim == b->ndim;
    axis_set axes;

    if (!call_axis_set(call, a, &args->axes, "axes", &axes))
        return false;
    *full = *kept = *a;
    for (int i = 0; agree && i < a->ndim; i++) {
        const int64_t m = a->dims[i], n = b->dims[i];
        const bool convolved = axes >> i & 1 && m != 1 && n != 1;

        agree = convolved || m == n || m == 1 || n == 1;
        full->dims[i] = convolved ? m + n - 1 : MAX(m, n);
        if (args->mode != MODE_SAME)
            kept->dims[i] =
                convolved && args->mode == MODE_VALID ? llabs(m - n) + 1 : full->dims[i];
        if (convolved) {
            a_covers &= m >= n;
            b_covers &= n >= m;
            transform->axes[transform->axis_count] = i;
            transform->lengths[transform->axis_count++] = fast_length(full->dims[i]);
        }
    }
    if (!agree || (args->mode == MODE_VALID && !a_covers && !b_covers))
        return call_refuse(call, "b", "shapes %s and %s cannot be convolved: %s",
                           shape_format(a).text, shape_format(b).text,
                           agree ? "for \"valid\", one must cover the other on every axis"
                                 : "they need the same rank, and other axes that broadcast");
    return true;
}

static void infer_convolve(struct call *call)
{
    const struct convolve_args *args = call->args;
    const enum dtype dtype =
        dtype_promote(dtype_for_library(args->a->dtype), dtype_for_library(args->b->dtype));
    struct transform transform = {0};
    struct shape full = {0}, kept = {0};
    int64_t starts[MAX_DIMS] = {0};

    if (shape_count(&args->a->shape) == 0 || shape_count(&args->b->shape) == 0) {
        call->results[0] = tensor_empty(call->graph, dtype, &(struct shape){1, {0}});
        return;
    }
    if (!plan_shapes(call, &transform, &full, &kept))
        return;
    for (int i = 0; i < full.ndim; i++)
        starts[i] = (full.dims[i] - kept.dims[i]) / 2;
    struct tensor *a = tensor_cast(args->a, dtype), *b = tensor_cast(args->b, dtype);
    if (transform.axis_count == 0)
        call->results[0] = crop(tensor_binary(EXPR_MULTIPLY, a, b), starts, &kept);
    else if (overlap_save_suits(&transform, a, b, &kept))
        call->results[0] = overlap_save(a, b, starts[transform.axes[0]], &kept);
    else
        call->results[0] = crop(transform_convolve(transform, a, b), starts, &kept);
}

const struct op convolve_ops[] = {
    {"fftconvolve", "Convolve two arrays through the FFT.",
     "{\"a\": [1, 2, 3], \"b\": [0, 1, 0.5]}", TAKES(convolve), .infer = infer_convolve},
    {0},
};
