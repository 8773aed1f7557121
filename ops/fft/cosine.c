/* SciPy's cosine and sine transforms. With n and k counted from 0, each is
 *
 *     y[k] = 2 Σ w[n] x[n] cos(π (n + a) (k + b) / m)
 *
 * or the same with a sine, where a and b are 0, 1/2 or 1, and w is 1/2 where n + a is 0 or m. That
 * is the real or imaginary part of a Fourier transform of length 2m, between two phase factors.
 * Exchanging a and b gives the inverse, times 2m. */
#include <inttypes.h>
#include <math.h>

#include "ops/base/scaling.h"
#include "ops/fft/fft_args.h"

struct cosine_variant {
    bool is_sine, inverse;
    int rank; /* as in fft_choose_axes */
};

#define TYPE_PARAM PARAM(fft_args, type, PARAM_INT), .fallback = 2, AT_LEAST(1), .doc = "1 to 4."

static const struct param one_axis_params[] = {{SIGNAL_PARAM}, {TYPE_PARAM}, {LENGTH_PARAM},
                                               {AXIS_PARAM},   {NORM_PARAM}, {0}};
static const struct param many_axes_params[] = {{SIGNAL_PARAM}, {TYPE_PARAM}, {LENGTHS_PARAM},
                                                {AXES_PARAM},   {NORM_PARAM}, {0}};

/* The transform of one axis, in the terms above. */
struct formula {
    bool is_sine;
    int axis;
    int64_t length, m;
    double a, b;
    double scale, input_ends, output_ends; /* the last two are w, and its like for k + b */
};

static struct formula formula_for(const struct call *call, int axis, int64_t length)
{
    const struct cosine_variant *variant = call->op->variant;
    const struct fft_args *args = call->args;
    const double whole = variant->is_sine;
    const double a = args->type % 2 == 0 ? 0.5 : whole, b = args->type > 2 ? 0.5 : whole;
    const int64_t m = length + (args->type > 1 ? 0 : variant->is_sine ? 1 : -1);
    const bool is_ortho = args->norm == NORM_ORTHO;
    const bool divides = (args->norm == NORM_BACKWARD) == variant->inverse;

    return (struct formula){
        .is_sine = variant->is_sine,
        .axis = axis,
        .length = length,
        .m = m,
        .a = variant->inverse ? b : a,
        .b = variant->inverse ? a : b,
        .scale = is_ortho  ? sqrt(2.0 / (double)m)
                 : divides ? 1.0 / (double)m
                           : 2,
        .input_ends = is_ortho ? M_SQRT1_2 : 0.5,
        .output_ends = is_ortho ? M_SQRT1_2 : 1,
    };
}

/* n + shift, for each position n of the axis, shaped to broadcast against `x`. */
static struct tensor *shifted_positions(const struct tensor *x, int axis, double shift)
{
    struct tensor *n = tensor_iota(x->graph, x->shape.dims[axis], x->shape.ndim - 1 - axis);

    return tensor_with_real(EXPR_ADD, tensor_cast(n, DTYPE_FLOAT64), shift);
}

static struct tensor *weights(const struct formula *formula, struct tensor *positions, double usual,
                              double at_ends)
{
    struct graph *graph = positions->graph;
    struct tensor *is_end =
        tensor_binary(EXPR_OR, tensor_with_real(EXPR_EQUAL, positions, 0),
                      tensor_with_real(EXPR_EQUAL, positions, (double)formula->m));

    return tensor_where(is_end, tensor_real(graph, DTYPE_FLOAT64, usual * at_ends),
                        tensor_real(graph, DTYPE_FLOAT64, usual));
}

/* sizes · exp(-iπ · shift · positions / m), computed once and in double precision. */
static struct tensor *phase_factors(const struct formula *formula, struct tensor *sizes,
                                    struct tensor *positions, double shift, enum dtype dtype)
{
    struct tensor *angles =
        tensor_with_real(EXPR_MULTIPLY, positions, -M_PI * shift / (double)formula->m);
    struct tensor *units =
        tensor_binary(EXPR_COMPLEX, tensor_unary(EXPR_COS, angles), tensor_unary(EXPR_SIN, angles));

    return tensor_dense(tensor_cast(times_real(units, sizes), dtype));
}

/* `x` is real, and at most as long as the formula. A whole b only shifts the spectrum, so the
 * Fourier transform is then a real one. */
static struct tensor *transform_real(const struct formula *formula, struct tensor *x)
{
    const int axis = formula->axis;
    const bool stays_real = formula->b != 0.5;
    const enum dtype spectral = dtype_promote(x->dtype, DTYPE_COMPLEX64);
    const struct transform fourier = {stays_real ? FFT_FROM_REAL : FFT_COMPLEX, .axis_count = 1,
                                      .axes = {axis}, .lengths = {2 * formula->m}};

    if (x->graph->failed)
        return x;
    struct tensor *w =
        weights(formula, shifted_positions(x, axis, formula->a), 1, formula->input_ends);
    x = stays_real ? tensor_binary(EXPR_MULTIPLY, x, tensor_cast(w, x->dtype))
                   : times_real(phase_factors(formula, w, shifted_positions(x, axis, 0), formula->b,
                                              spectral),
                                x);
    x = tensor_slice(transform_build(&fourier, x), axis, (int64_t)formula->b, formula->length, 1);
    if (x->graph->failed)
        return x;
    struct tensor *k = shifted_positions(x, axis, formula->b);
    w = weights(formula, k, formula->is_sine ? -formula->scale : formula->scale,
                formula->output_ends);
    x = tensor_binary(EXPR_MULTIPLY, x, phase_factors(formula, w, k, formula->a, spectral));
    return tensor_unary(formula->is_sine ? EXPR_IMAG : EXPR_REAL, x);
}

static struct tensor *transform_axes(struct call *call, const struct transform *axes,
                                     struct tensor *x)
{
    for (int i = 0; i < axes->axis_count && !call->graph->failed; i++) {
        const int axis = axes->axes[i];
        const int64_t length = axes->lengths[i];
        struct shape shape = x->shape;

        shape.dims[axis] = length;
        if (!graph_require(call->graph, shape_check(&shape, x->dtype, NULL, call->graph->err)))
            break;
        const struct formula formula = formula_for(call, axis, length);
        if (formula.m == 0)
            call_refuse(call, "x", "a cosine transform of type 1 needs at least two points");
        x = transform_real(&formula, tensor_slice(x, axis, 0, MIN(length, x->shape.dims[axis]), 1));
    }
    return x;
}

static void infer_cosine(struct call *call)
{
    const struct cosine_variant *variant = call->op->variant;
    const struct fft_args *args = call->args;
    struct tensor *x = tensor_cast(args->x, dtype_for_library(args->x->dtype));
    struct transform axes = {FFT_COMPLEX};

    if (args->type > 4)
        call_refuse(call, "type", "type must be 1, 2, 3 or 4, not %" PRId64, args->type);
    if (call->graph->failed || !fft_choose_axes(call, variant->rank, &axes))
        return;
    if (!dtype_is(x->dtype, KIND_COMPLEX)) {
        call->results[0] = transform_axes(call, &axes, x);
        return;
    }
    struct tensor *real = transform_axes(call, &axes, tensor_unary(EXPR_REAL, x));
    call->results[0] =
        tensor_binary(EXPR_COMPLEX, real, transform_axes(call, &axes, tensor_unary(EXPR_IMAG, x)));
}

#define COSINE(op_name, text, table, ...)                                                          \
    {                                                                                              \
        (op_name), (text), "{\"x\": [[1, 2, 3, 4], [0, 1, 0, 1]]}", table##_params,                \
            sizeof(struct fft_args), .variant = &(const struct cosine_variant){__VA_ARGS__},       \
                                     .infer = infer_cosine                                         \
    }

const struct op cosine_ops[] = {
    COSINE("dct", "Discrete cosine transform, as SciPy's.", one_axis, .rank = 1),
    COSINE("idct", "Inverse of dct.", one_axis, .inverse = true, .rank = 1),
    COSINE("dst", "Discrete sine transform, as SciPy's.", one_axis, .is_sine = true, .rank = 1),
    COSINE("idst", "Inverse of dst.", one_axis, .is_sine = true, .inverse = true, .rank = 1),
    COSINE("dctn", "dct over any axes.", many_axes, .inverse = false),
    COSINE("idctn", "Inverse of dctn.", many_axes, .inverse = true),
    COSINE("dstn", "dst over any axes.", many_axes, .is_sine = true),
    COSINE("idstn", "Inverse of dstn.", many_axes, .is_sine = true, .inverse = true),
    {0},
};
