/* NumPy's FFT functions. */
#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "ops/base/arguments.h"
#include "ops/base/rearrange.h"
#include "ops/base/scaling.h"
#include "ops/fft/transform.h"

enum norm { NORM_BACKWARD, NORM_ORTHO, NORM_FORWARD };

struct fft_variant {
    enum fft_type type;
    bool inverse;   /* by its name, which decides the scaling */
    bool hermitian; /* hfft and ihfft: the other direction, conjugated */
    int rank;       /* how many of the last axes are the default; 0 for all */
};

struct fft_args {
    struct tensor *x;
    int64_t n, axis;
    struct int_list s, axes;
    int norm;
    const char *transform; /* these three are fft_plan's */
    struct int_list shape;
    enum dtype dtype;
};

#define SIGNAL_PARAM                                                                               \
    PARAM(fft_args, x, PARAM_ARRAY), .required = true, .doc = "Single precision stays single."
#define NORM_PARAM                                                                                 \
    PARAM(fft_args, norm, PARAM_ENUM),                                                             \
        .choices = (const char *const[]){"backward", "ortho", "forward", NULL},                    \
        .doc = "Which direction divides by the length; \"ortho\" shares it."
#define LENGTH_PARAM                                                                               \
    PARAM(fft_args, n, PARAM_INT), AT_LEAST(1),                                                    \
        .no_default = true, .doc = "The transform's length; `x` is cropped or padded with zeros."
#define AXIS_PARAM PARAM(fft_args, axis, PARAM_INT), .fallback = -1, .doc = "The axis to transform."
#define LENGTHS_PARAM                                                                              \
    PARAM(fft_args, s, PARAM_INTS), AT_LEAST(-1),                                                  \
        .doc = "The length on each axis; -1 keeps that of `x`."
#define AXES_PARAM                                                                                 \
    PARAM(fft_args, axes, PARAM_INTS),                                                             \
        .doc = "Distinct axes; by default the last two, or all for the n forms."

static const struct param one_axis_params[] = {
    {SIGNAL_PARAM}, {LENGTH_PARAM}, {AXIS_PARAM}, {NORM_PARAM}, {0}};
static const struct param many_axes_params[] = {
    {SIGNAL_PARAM}, {LENGTHS_PARAM}, {AXES_PARAM}, {NORM_PARAM}, {0}};

static bool choose_axes(struct call *call, const struct fft_variant *variant,
                        struct transform *transform)
{
    const struct fft_args *args = call->args;
    const struct shape *shape = &args->x->shape;
    const bool has_lengths = call_has(call, &args->s);

    if (variant->rank == 1) {
        transform->axis_count = 1;
        return call_axis(call, shape, args->axis, "axis", transform->axes);
    }
    if (call_has(call, &args->axes)) {
        transform->axis_count = args->axes.count;
        if (!call_axes(call, shape, &args->axes, "axes", transform->axes))
            return false;
    } else {
        transform->axis_count = variant->rank ? variant->rank
                                : has_lengths ? args->s.count
                                              : shape->ndim;
        if (!call_min_rank(call, args->x, transform->axis_count, "x"))
            return false;
        for (int i = 0; i < transform->axis_count; i++)
            transform->axes[i] = shape->ndim - transform->axis_count + i;
    }
    if (has_lengths && args->s.count != transform->axis_count)
        return call_refuse(call, "s", "s has %d lengths for %d axes", args->s.count,
                           transform->axis_count);
    return transform->axis_count > 0 || variant->type == FFT_COMPLEX ||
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

static struct tensor *scaled(struct tensor *x, double factor)
{
    return times_real(x, tensor_real(x->graph, dtype_real(x->dtype), factor));
}

static bool describe_transform(struct call *call, const struct op *op, struct transform *transform)
{
    const struct fft_variant *variant = op->variant;
    const enum dtype dtype = ((const struct fft_args *)call->args)->x->dtype;

    *transform = (struct transform){variant->type, variant->inverse != variant->hermitian};
    if (transform->type == FFT_FROM_REAL && dtype_is(dtype, KIND_COMPLEX))
        return call_refuse(call, "x", "%s takes real input, not %s", op->name, dtype_name(dtype));
    return choose_axes(call, variant, transform) && choose_lengths(call, transform);
}

/* Whether the library would make more passes over the rows than a chain's one, to cast, pad, copy
 * or scale them. */
static bool takes_extra_pass(const struct transform *transform, const struct tensor *x,
                             bool is_scaled)
{
    const int last = x->shape.ndim - 1;
    const bool is_taken_as_is =
        transform->type == FFT_FROM_REAL
            ? x->dtype == dtype_for_library(x->dtype)
            : transform->type == FFT_COMPLEX && dtype_is(x->dtype, KIND_COMPLEX);

    return transform->axis_count == 1 && transform->axes[0] == last &&
           (is_scaled || !is_taken_as_is || transform->lengths[0] != x->shape.dims[last]);
}

static void infer_fft(struct call *call)
{
    const struct fft_variant *variant = call->op->variant;
    const struct fft_args *args = call->args;
    struct transform transform;
    struct tensor *x = args->x;

    if (!describe_transform(call, call->op, &transform))
        return;
    if (transform.axis_count == 0) {
        call->results[0] = x;
        return;
    }
    const bool divides = (args->norm == NORM_BACKWARD) == variant->inverse;
    transform.prefers_library =
        call->is_alone && !takes_extra_pass(&transform, x, divides || args->norm == NORM_ORTHO);
    if (variant->hermitian && dtype_is(x->dtype, KIND_COMPLEX))
        x = tensor_unary(EXPR_CONJ, x);
    x = transform_build(&transform, x);
    if (variant->hermitian && transform.type == FFT_FROM_REAL)
        x = tensor_unary(EXPR_CONJ, x);
    if (args->norm == NORM_ORTHO)
        x = scaled(x, 1 / sqrt(transform_size(&transform)));
    else if (divides)
        x = scaled(x, 1 / transform_size(&transform));
    call->results[0] = x;
}

static const struct param plan_params[] = {
    {PARAM(fft_args, transform, PARAM_STRING), .doc = "The operation to plan for; fft by default."},
    {PARAM(fft_args, shape, PARAM_INTS), .required = true, AT_LEAST(1), .doc = "That of its `x`."},
    {PARAM(fft_args, dtype, PARAM_DTYPE), .required = true, .doc = "That of its `x`."},
    {LENGTH_PARAM},
    {AXIS_PARAM},
    {LENGTHS_PARAM},
    {AXES_PARAM},
    {0},
};

extern const struct op fft_ops[];

static void make_plan(struct call *call)
{
    struct fft_args *args = call->args;
    const struct op *op = fft_ops;
    struct transform transform;
    struct shape shape;

    while (args->transform && op->infer == infer_fft && strcmp(op->name, args->transform) != 0)
        op++;
    if (op->infer != infer_fft)
        call_refuse(call, "transform", "\"%.40s\" is not one of the FFT operations",
                    args->transform);
    else if (op->params == one_axis_params
                 ? call_has(call, &args->s) || call_has(call, &args->axes)
                 : call_has(call, &args->n) || call_has(call, &args->axis))
        call_refuse(call, NULL, "%s takes %s", op->name,
                    op->params == one_axis_params ? "n and axis" : "s and axes");
    if (call->graph->failed || !call_shape(call, &args->shape, "shape", &shape))
        return;
    args->x = tensor_broadcast(tensor_real(call->graph, args->dtype, 0), &shape);
    const struct fft_plan *plan =
        describe_transform(call, op, &transform) && transform.axis_count > 0
            ? transform_plan(&transform, args->x)
            : NULL;
    call->memo =
        tensor_parameter(call->graph, DTYPE_INT64, (union scalar){.i = plan ? plan->id : 0});
}

static void infer_plan(struct call *call)
{
    call->results[0] = call->memo;
}

struct shift_args {
    struct tensor *x;
    struct int_list axes;
};

static const struct param shift_params[] = {
    {PARAM(shift_args, x, PARAM_ARRAY), .required = true, .doc = "Any array."},
    {PARAM(shift_args, axes, PARAM_INTS), .doc = "All by default."},
    {0},
};

static void infer_shift(struct call *call)
{
    const struct shift_args *args = call->args;
    const bool inverse = *(const bool *)call->op->variant;
    struct tensor *sources[MAX_DIMS] = {NULL};
    axis_set axes;

    if (!call_axis_set(call, &args->x->shape, &args->axes, "axes", &axes))
        return;
    for (int i = 0; i < args->x->shape.ndim; i++) {
        const int64_t length = args->x->shape.dims[i];

        if (!(axes >> i & 1))
            continue;
        struct tensor *moved = tensor_with_int(EXPR_SUBTRACT, tensor_iota(call->graph, length, 0),
                                               (length + inverse) / 2);
        sources[i] = tensor_where(tensor_with_int(EXPR_LESS, moved, 0),
                                  tensor_with_int(EXPR_ADD, moved, length), moved);
    }
    call->results[0] = remap_axes(args->x, sources);
}

/* Only complex transforms stack. A library may transform two real rows as one complex row, which
 * would let one client's rounding errors and NaNs into another's result. */
#define FFT(op_name, text, table, type, ...)                                                       \
    {                                                                                              \
        (op_name), (text), "{\"x\": [[1, 2, 3, 4], [0, 1, 0, 1]]}", table##_params,                \
            sizeof(struct fft_args), .variant = &(const struct fft_variant){type, __VA_ARGS__},    \
                                     .stacks = (type) == FFT_COMPLEX, .splits = true,              \
                                     .infer = infer_fft                                            \
    }

const struct op fft_ops[] = {
    FFT("fft", "Discrete Fourier transform.", one_axis, FFT_COMPLEX, .rank = 1),
    FFT("ifft", "Inverse of fft.", one_axis, FFT_COMPLEX, true, .rank = 1),
    FFT("rfft", "Transform of real input: n/2 + 1 bins.", one_axis, FFT_FROM_REAL, .rank = 1),
    FFT("irfft", "Inverse of rfft: n real points.", one_axis, FFT_TO_REAL, true, .rank = 1),
    FFT("hfft", "Real transform of half a Hermitian signal.", one_axis, FFT_TO_REAL, false, true,
        1),
    FFT("ihfft", "Inverse of hfft.", one_axis, FFT_FROM_REAL, true, true, 1),
    FFT("fft2", "fft over two axes.", many_axes, FFT_COMPLEX, .rank = 2),
    FFT("ifft2", "Inverse of fft2.", many_axes, FFT_COMPLEX, true, .rank = 2),
    FFT("rfft2", "fft2 of real input; the last axis is halved.", many_axes, FFT_FROM_REAL,
        .rank = 2),
    FFT("irfft2", "Inverse of rfft2.", many_axes, FFT_TO_REAL, true, .rank = 2),
    FFT("fftn", "fft over any axes.", many_axes, FFT_COMPLEX, false),
    FFT("ifftn", "Inverse of fftn.", many_axes, FFT_COMPLEX, true),
    FFT("rfftn", "fftn of real input; the last axis is halved.", many_axes, FFT_FROM_REAL, false),
    FFT("irfftn", "Inverse of rfftn.", many_axes, FFT_TO_REAL, true),
    {"fft_plan", "Make a transform's plan ahead of traffic, and return its id.",
     "{\"transform\": \"rfft\", \"shape\": [64, 1024], \"dtype\": \"float32\"}", plan_params,
     sizeof(struct fft_args), .splits = true, .prepare = make_plan, .infer = infer_plan},
    {"fftshift", "Move the zero frequency to the centre.", "{\"x\": [0, 1, 2, -2, -1]}",
     TAKES(shift), .variant = &(const bool){false}, .infer = infer_shift},
    {"ifftshift", "Inverse of fftshift.", "{\"x\": [-2, -1, 0, 1, 2]}", TAKES(shift),
     .variant = &(const bool){true}, .infer = infer_shift},
    {0},
};
