/* Least squares and pseudo-inverses, from singular value decompositions. */
#include <inttypes.h>

#include "core/graph/reduce.h"
#include "ops/base/rearrange.h"
#include "ops/base/scaling.h"
#include "ops/linalg/decomposition.h"
#include "ops/linalg/matmul.h"
#include "ops/linalg/svd.h"

struct lstsq_args {
    struct tensor *a, *b, *tolerance;
};

#define TOLERANCE_PARAM(key, epsilon)                                                              \
    PARAM_AS(key, lstsq_args, tolerance, PARAM_ARRAY),                                             \
        .own_dtype = true, .kinds = KINDS_REAL,                                                    \
        .doc = "Singular values up to this share of the largest count as zero. A number, or one "  \
               "for each matrix. By default, max(m, n) times the epsilon of " epsilon "."

static const struct param pinv_params[] = {
    {PARAM_AS("x", lstsq_args, a, PARAM_ARRAY), .required = true, .doc = "Shape (..., m, n)."},
    {TOLERANCE_PARAM("rtol", "the result")},
    {0},
};

static const struct param lstsq_params[] = {
    {PARAM(lstsq_args, a, PARAM_ARRAY), .required = true, .doc = "Shape (..., m, n)."},
    {PARAM(lstsq_args, b, PARAM_ARRAY), .required = true,
     .doc = "Shape (m) or (..., m, k); leading axes broadcast."},
    {TOLERANCE_PARAM("rcond", "`float64`")},
    {0},
};

static struct tensor *adjoint(struct tensor *x)
{
    return matrix_transposed(dtype_is(x->dtype, KIND_COMPLEX) ? tensor_unary(EXPR_CONJ, x) : x);
}

static bool check_tolerance(struct call *call, const char *param)
{
    const struct lstsq_args *args = call->args;
    struct shape batch = args->a->shape;

    batch.ndim -= 2;
    struct shape both = batch;
    return !args->tolerance ||
           (shape_broadcast(&both, &args->tolerance->shape) && shape_equal(&both, &batch)) ||
           call_refuse(call, param, "%s has shape %s, which does not broadcast to the batch %s",
                       param, shape_format(&args->tolerance->shape).text,
                       shape_format(&batch).text);
}

/* Which singular values count. A negative tolerance stands for epsilon, as in LAPACK. */
static struct tensor *significant(const struct lstsq_args *args, struct tensor *values)
{
    const double epsilon = 1 / condition_limit(values->dtype);
    const int last = values->shape.ndim - 1;

    if (values->graph->failed || values->shape.dims[last] == 0)
        return tensor_cast(values, DTYPE_BOOL);
    const int64_t longest = MAX(matrix_rows(args->a), matrix_columns(args->a));
    struct tensor *share =
        args->tolerance ? with_trailing_axes(tensor_cast(args->tolerance, DTYPE_FLOAT64), 1)
                        : tensor_real(values->graph, DTYPE_FLOAT64, epsilon * (double)longest);

    share = tensor_where(tensor_with_real(EXPR_LESS, share, 0),
                         tensor_real(values->graph, DTYPE_FLOAT64, epsilon), share);
    return tensor_binary(EXPR_LESS,
                         tensor_binary(EXPR_MULTIPLY, share, tensor_slice(values, last, 0, 1, 1)),
                         values);
}

/* V·Σ⁺·rows */
static struct tensor *apply_inverse(const struct svd *svd, struct tensor *counts,
                                    struct tensor *rows)
{
    struct tensor *one = tensor_real(rows->graph, svd->values->dtype, 1);
    struct tensor *reciprocals =
        tensor_where(counts, tensor_binary(EXPR_DIVIDE, one, svd->values), tensor_zero(one));

    return matmul_build(adjoint(svd->vh), times_real(rows, with_trailing_axes(reciprocals, 1)));
}

static void infer_pinv(struct call *call)
{
    const struct lstsq_args *args = call->args;

    if (!call_matrices(call, args->a, "x") || !check_tolerance(call, "rtol"))
        return;
    const struct scaled a = scaled_from(args->a, SCALED_MATRICES, "x");
    const struct svd svd = svd_factor(a.items, BASIS_REDUCED, "x");
    struct tensor *inverse = apply_inverse(&svd, significant(args, svd.values), adjoint(svd.u));

    call->results[0] = times_real(
        inverse, tensor_binary(EXPR_DIVIDE, tensor_real(call->graph, a.units->dtype, 1), a.units));
}

static bool check_sides(struct call *call, const struct tensor *a, const struct tensor *b)
{
    struct shape shape = a->shape, sides = b->shape;

    if (sides.ndim == 1)
        sides.dims[sides.ndim++] = 1;
    shape.dims[shape.ndim - 1] = 1;
    return (sides.ndim >= 2 && sides.dims[sides.ndim - 2] == matrix_rows(a) &&
            shape_broadcast(&shape, &sides)) ||
           call_refuse(call, "b",
                       "b must have shape (%" PRId64 ",) or (..., %" PRId64
                       ", k) to go with shape %s, not %s",
                       matrix_rows(a), matrix_rows(a), shape_format(&a->shape).text,
                       shape_format(&b->shape).text);
}

/* x·above/below for float64 powers of two, whose quotient may be out of range. */
static struct tensor *times_ratio(struct tensor *x, struct tensor *above, struct tensor *below)
{
    enum { FRACTION_BITS = 52 };
    struct tensor *difference = tensor_binary(EXPR_SUBTRACT, tensor_bitcast(above, DTYPE_INT64),
                                              tensor_bitcast(below, DTYPE_INT64));

    return times_power_of_two(x, tensor_with_int(EXPR_SHIFT_RIGHT, difference, FRACTION_BITS));
}

/* The squared length of each column of b − a·x, from the scaled items of all three. */
static struct tensor *residuals_of(struct tensor *a, struct tensor *x, const struct scaled *b)
{
    struct tensor *misses = tensor_binary(EXPR_SUBTRACT, b->items, matmul_build(a, x));
    struct tensor *sizes = tensor_unary(EXPR_ABS, times_real(misses, b->units));

    if (a->graph->failed)
        return sizes;
    return tensor_reduce(tensor_binary(EXPR_MULTIPLY, sizes, sizes), 1U << (sizes->shape.ndim - 2),
                         (struct reducer){REDUCER_SUM});
}

static struct tensor *without_last_axes(struct tensor *x, int count)
{
    struct shape shape = x->shape;

    shape.ndim -= count;
    return x->graph->failed ? x : tensor_reshape(x, &shape);
}

/* In double precision, as NumPy's is. In single, the default tolerance would be a hundredth at
 * 100,000 rows. */
static void infer_lstsq(struct call *call)
{
    const struct lstsq_args *args = call->args;
    const bool is_vector = args->b->shape.ndim == 1;
    const enum dtype dtype = system_dtype(args->a, args->b);

    if (!call_matrices(call, args->a, "a") || !check_sides(call, args->a, args->b) ||
        !check_tolerance(call, "rcond"))
        return;
    const struct scaled a = scaled_from(
        tensor_cast(args->a, dtype_promote(args->a->dtype, DTYPE_FLOAT64)), SCALED_MATRICES, "a");
    const struct scaled b = scaled_from(
        tensor_cast(with_trailing_axes(args->b, is_vector), dtype_promote(dtype, DTYPE_FLOAT64)),
        SCALED_COLUMNS, "b");
    const struct svd svd = svd_factor(a.items, BASIS_REDUCED, "a");
    struct tensor *counts = significant(args, svd.values);
    struct tensor *x = apply_inverse(&svd, counts, matmul_build(adjoint(svd.u), b.items));

    call->results[0] =
        without_last_axes(tensor_cast(times_ratio(x, b.units, a.units), dtype), is_vector);
    call->results[1] =
        without_last_axes(tensor_cast(residuals_of(a.items, x, &b), dtype_real(dtype)), is_vector);
    call->results[2] =
        tensor_reduce(tensor_cast(counts, DTYPE_INT64), 1U << (args->a->shape.ndim - 2),
                      (struct reducer){REDUCER_SUM});
    call->results[3] = tensor_cast(scaled_restore(svd.values, a.units), dtype_real(dtype));
}

const struct op least_squares_ops[] = {
    {"lstsq", "The shortest x that minimizes the length of b − a·x, for matrices of any rank.",
     "{\"a\": [[1, 0], [1, 1], [1, 2]], \"b\": [1, 2, 2]}", TAKES(lstsq),
     RESULTS("x", "residuals", "rank", "s"), .splits = true, .infer = infer_lstsq},
    {"pinv", "The Moore-Penrose pseudo-inverse of each matrix.",
     "{\"x\": [[1, 2], [3, 4], [5, 6]]}", pinv_params, sizeof(struct lstsq_args), .splits = true,
     .infer = infer_pinv},
    {0},
};
