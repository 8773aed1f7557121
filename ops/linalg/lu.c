/* What takes an LU factorization: general solves, inverses and determinants. */
#include <math.h>

#include "core/graph/reduce.h"
#include "ops/base/rearrange.h"
#include "ops/base/scaling.h"
#include "ops/linalg/lu_factors.h"
#include "ops/linalg/matrix.h"
#include "ops/linalg/small.h"
#include "ops/linalg/small_systems.h"

/* A matrix with a zero pivot is reported as singular, and needs no warning. */
static void check_condition(const struct lu *lu, struct tensor *a, struct tensor *zero_pivots)
{
    if (a->graph->failed || shape_count(&a->shape) == 0)
        return;
    struct tensor *is_sound =
        tensor_with_real(EXPR_LESS, lu_condition(lu, a), condition_limit(lu->factors->dtype));
    struct tensor *is_singular =
        tensor_reduce(zero_pivots, 1U << (a->shape.ndim - 2), (struct reducer){REDUCER_MAX});

    tensor_check(tensor_first_true(tensor_not(tensor_binary(EXPR_OR, is_sound, is_singular))),
                 (struct check){.warning = &matrix_ill_conditioned});
}

/* `sides` broadcasts to `shape`, in which each right-hand side is a row. */
static void solve(struct call *call, struct tensor *a, struct tensor *sides,
                  const struct shape *shape)
{
    const struct lu lu = lu_factor(a, sides->dtype);

    if (call->graph->failed)
        return;
    struct tensor *zero_pivots = tensor_not(tensor_diagonal(lu.factors));
    matrix_report(call, zero_pivots, ERROR_SINGULAR, call->op->params[0].name);
    check_condition(&lu, a, zero_pivots);
    call->results[0] = matrix_transposed(lu_solve(&lu, sides, shape));
}

struct solve_args {
    struct tensor *a, *b;
    int on_error;
};

static const struct param solve_params[] = {
    {PARAM(solve_args, a, PARAM_ARRAY), .required = true, .doc = "Shape (..., n, n)."},
    {RIGHT_SIDES_PARAM(solve_args)},
    {ON_ERROR_PARAM(solve_args)},
    {0},
};

static void infer_solve(struct call *call)
{
    const struct solve_args *args = call->args;
    const bool is_vector = args->b->shape.ndim == 1;
    struct shape shape;

    if (!call_system_shape(call, args->a, args->b, &shape))
        return;
    struct shape square = shape, turned = shape;
    const int last = shape.ndim - 1;
    square.dims[last] = turned.dims[last] = shape.dims[last - 1];
    turned.dims[last - 1] = shape.dims[last];
    const enum dtype dtype = system_dtype(args->a, args->b);
    struct tensor *b = tensor_cast(with_trailing_axes(args->b, is_vector), dtype);
    if (system_is_small(&shape))
        small_infer_solve(call, tensor_cast(args->a, dtype), b, &shape,
                          (struct system_params){SYSTEM_GENERAL});
    else
        solve(call, tensor_broadcast(args->a, &square), matrix_transposed(b), &turned);
    shape.ndim -= is_vector;
    if (!call->graph->failed)
        call->results[0] = tensor_reshape(call->results[0], &shape);
}

struct square_args {
    struct tensor *x;
    int on_error;
};

#define SQUARE_PARAM                                                                               \
    PARAM(square_args, x, PARAM_ARRAY), .required = true, .doc = "Shape (..., n, n)."

static const struct param inv_params[] = {{SQUARE_PARAM}, {ON_ERROR_PARAM(square_args)}, {0}};
static const struct param det_params[] = {{SQUARE_PARAM}, {0}};

static void infer_inv(struct call *call)
{
    struct tensor *x = ((const struct square_args *)call->args)->x;

    if (!call_square_matrices(call, x, "x"))
        return;
    if (matrix_is_small(x)) {
        small_infer(call, x, (struct small_params){.inverts = true});
        return;
    }
    struct tensor *identity =
        tensor_not(diagonal_numbers(call->graph, matrix_rows(x), matrix_rows(x)));
    solve(call, x, tensor_cast(identity, dtype_for_library(x->dtype)), &x->shape);
}

static struct tensor *nearest_integer(struct tensor *x)
{
    return tensor_cast(tensor_unary(EXPR_ROUND, x), DTYPE_INT64);
}

/* The product of the pivots. Each is divided by the power of two that keeps the product so far near
 * 1, which is exact, and the exponents are added on their own. */
static struct determinants find_determinants(struct tensor *x)
{
    if (shape_count(&x->shape) > 0 && matrix_is_small(x))
        return small_determinants(x);
    const int axis = x->shape.ndim - 2;
    const struct lu lu = lu_factor(x, dtype_for_library(x->dtype));
    struct tensor *pivots = tensor_dense(lu_signed_pivots(&lu));
    struct tensor *logs = tensor_unary(EXPR_LOG2, tensor_unary(EXPR_ABS, pivots));
    logs = tensor_where(tensor_is_finite(logs), logs, tensor_zero(logs));
    struct tensor *so_far = tensor_running_sum(logs, axis);
    struct tensor *exponents =
        tensor_dense(tensor_binary(EXPR_SUBTRACT, nearest_integer(so_far),
                                   nearest_integer(tensor_binary(EXPR_SUBTRACT, so_far, logs))));
    struct tensor *product =
        tensor_reduce(times_power_of_two(pivots, tensor_unary(EXPR_NEGATIVE, exponents)),
                      1U << axis, (struct reducer){REDUCER_PROD});
    struct tensor *exponent = tensor_reduce(tensor_binary(EXPR_SUBTRACT, exponents, lu.shifts),
                                            1U << axis, (struct reducer){REDUCER_SUM});

    return (struct determinants){product, exponent};
}

/* Adding zero turns a negative zero into NumPy's positive one. */
static struct tensor *as_result(struct tensor *x, enum dtype dtype)
{
    return tensor_cast(tensor_with_real(EXPR_ADD, x, 0), dtype);
}

static void infer_det(struct call *call)
{
    struct tensor *x = ((const struct square_args *)call->args)->x;

    if (!call_square_matrices(call, x, "x"))
        return;
    const struct determinants found = find_determinants(x);
    call->results[0] = as_result(times_power_of_two(found.fractions, found.exponents),
                                 dtype_for_library(x->dtype));
}

/* log |x·2^exponents| */
static struct tensor *log_magnitude(struct tensor *x, struct tensor *exponents)
{
    return tensor_binary(
        EXPR_ADD, tensor_unary(EXPR_LOG, tensor_unary(EXPR_ABS, x)),
        tensor_with_real(EXPR_MULTIPLY, tensor_cast(exponents, DTYPE_FLOAT64), M_LN2));
}

static void infer_slogdet(struct call *call)
{
    struct tensor *x = ((const struct square_args *)call->args)->x, *sign, *logarithm;

    if (!call_square_matrices(call, x, "x"))
        return;
    const enum dtype dtype = dtype_for_library(x->dtype);
    if (shape_count(&x->shape) > 0 && matrix_is_small(x)) {
        const struct determinants found = small_determinants(x);

        sign = tensor_unary(EXPR_SIGN, found.fractions);
        logarithm = log_magnitude(found.fractions, found.exponents);
    } else {
        const axis_set last = 1U << (x->shape.ndim - 2);
        const struct lu lu = lu_factor(x, dtype);
        struct tensor *pivots = lu_signed_pivots(&lu);

        sign = tensor_reduce(tensor_unary(EXPR_SIGN, pivots), last, (struct reducer){REDUCER_PROD});
        logarithm = tensor_reduce(log_magnitude(pivots, tensor_unary(EXPR_NEGATIVE, lu.shifts)),
                                  last, (struct reducer){REDUCER_SUM});
    }
    call->results[0] = as_result(sign, dtype);
    call->results[1] = tensor_cast(logarithm, dtype_real(dtype));
}

const struct op lu_ops[] = {
    {"solve", "Solve a·x = b for general square matrices.",
     "{\"a\": [[1, 2], [3, 4]], \"b\": [1, 0]}", TAKES(solve), RESULTS("solution", "info"),
     .splits = true, .infer = infer_solve},
    {"inv", "Invert matrices.", "{\"x\": [[1, 2], [3, 4]]}", inv_params, sizeof(struct square_args),
     RESULTS("inverse", "info"), .splits = true, .infer = infer_inv},
    {"slogdet", "The sign and the logarithm of the magnitude of each determinant.",
     "{\"x\": [[1, 2], [3, 4]]}", det_params, sizeof(struct square_args),
     RESULTS("sign", "logabsdet"), .splits = true, .infer = infer_slogdet},
    {"det", "The determinant of each matrix.", "{\"x\": [[1, 2], [3, 4]]}", det_params,
     sizeof(struct square_args), .splits = true, .infer = infer_det},
    {0},
};
