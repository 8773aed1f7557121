/* NumPy's FFT functions. */
#include <math.h>
#include <string.h>

#include "ops/base/scaling.h"
#include "ops/fft/fft_args.h"

struct fft_variant {
    enum fft_type type;
    bool inverse;   /* by its name, which decides the scaling */
    bool hermitian; /* hfft and ihfft: the other direction, conjugated */
    int rank;       /* as in fft_choose_axes */
};

static const struct param one_axis_params[] = {
    {SIGNAL_PARAM}, {LENGTH_PARAM}, {AXIS_PARAM}, {NORM_PARAM}, {0}};
static const struct param many_axes_params[] = {
    {SIGNAL_PARAM}, {LENGTHS_PARAM}, {AXES_PARAM}, {NORM_PARAM}, {0}};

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
    return fft_choose_axes(call, variant->rank, transform);
}

/* Whether the library would make more passes over memory than a chain's one. It does to cast, pad,
 * copy or scale rows, for real ones of most lengths, and for most long columns. */
static bool takes_extra_pass(const struct transform *transform, const struct tensor *x,
                             bool is_scaled)
{
    const int last = x->shape.ndim - 1;
    const int64_t length = transform->lengths[0];
    const bool is_taken_as_is =
        transform->type == FFT_FROM_REAL
            ? x->dtype == dtype_for_library(x->dtype) && (length & (length - 1)) == 0
            : transform->type == FFT_COMPLEX && dtype_is(x->dtype, KIND_COMPLEX);

    if (transform->axis_count != 1)
        return false;
    if (transform->axes[0] != last)
        return length >= CHAIN_BLOCK_COLUMN_POINTS;
    return is_scaled || !is_taken_as_is || length != x->shape.dims[last];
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
    {0},
};
