#include "ops/linalg/lu_factors.h"

#include <math.h>

#include "core/graph/reduce.h"
#include "ops/base/rearrange.h"
#include "ops/base/scaling.h"
#include "ops/linalg/matrix.h"
#include "ops/linalg/matrix_kernels.h"

/* Its results are the factors, the pivots and the info. */
static bool launch_getrf(struct invocation *call, struct error *err)
{
    const struct lu_work work = {matrices_of(call->results), call->results[1].data,
                                 call->results[2].data};

    return invoke(call, KERNEL_GETRF, &work, err);
}

static int getrf_splits(const struct tensor *node, struct split *splits)
{
    return splits_of_batch(node, (const int[]){2}, (const int[]){2, 1, 0}, splits);
}

static double getrf_flops(const struct tensor *node)
{
    return matrix_flops(node, matrix_rows(node), 2.0 / 3) +
           (double)matrix_rows(node) * FLOPS_PER_SERIAL_STEP;
}

static const struct primitive getrf = {"getrf",
                                       {FORM_OVERWRITTEN},
                                       .launch = launch_getrf,
                                       .flops = getrf_flops,
                                       .splits = getrf_splits,
                                       .shares_devices = true};

/* Its inputs are those three and the right-hand sides, and its parameter whether it is `adjoint`.
 */
static bool launch_getrs(struct invocation *call, struct error *err)
{
    const struct view *inputs = call->inputs;
    const struct lu_work work = {matrices_of(inputs), inputs[1].data, inputs[2].data,
                                 matrices_of(call->results), *(const bool *)call->params};

    return invoke(call, KERNEL_GETRS, &work, err);
}

static int getrs_splits(const struct tensor *node, struct split *splits)
{
    return splits_of_batch(node, (const int[]){2, 1, 0, 2}, (const int[]){2}, splits);
}

static double getrs_flops(const struct tensor *node)
{
    return matrix_flops(node, matrix_columns(node), 2) +
           (double)matrix_columns(node) * FLOPS_PER_SERIAL_STEP / 8;
}

static const struct primitive getrs = {"getrs",
                                       {[3] = FORM_OVERWRITTEN},
                                       .launch = launch_getrs,
                                       .flops = getrs_flops,
                                       .splits = getrs_splits,
                                       .shares_devices = true};

static struct tensor *reduce_last(struct tensor *x, enum reducer_kind kind)
{
    return x->graph->failed ? x
                            : tensor_reduce(x, 1U << (x->shape.ndim - 1), (struct reducer){kind});
}

/* Vectors of shape (..., n) as matrices of one row. */
static struct tensor *as_rows(struct tensor *x)
{
    return matrix_transposed(with_trailing_axes(x, 1));
}

static struct tensor *exponent_of(struct tensor *sizes, struct tensor *has_one)
{
    return tensor_cast(tensor_where(has_one, tensor_unary(EXPR_LOG2, sizes), tensor_zero(sizes)),
                       DTYPE_INT64);
}

/* How far an exponent is below a limit. */
static struct tensor *room(struct tensor *exponents, int64_t limit)
{
    return tensor_binary(EXPR_SUBTRACT, tensor_int(exponents->graph, limit), exponents);
}

/* For each row, the exponent of a power of two to multiply it by. It is the nearest to zero that
 * brings the entries to where their squares are in range. If they are too far apart for that, the
 * largest come first, but the smallest are kept clear of underflow while the largest allow it. */
static struct tensor *choose_shifts(struct tensor *rows)
{
    static const struct window {
        int squarable, least, greatest;
    } windows[] = {{30, -100, 96}, {250, -960, 900}};
    const struct window *window = &windows[dtype_real(rows->dtype) == DTYPE_FLOAT64];
    struct tensor *sizes = tensor_unary(EXPR_ABS, rows);
    struct tensor *largest = reduce_last(sizes, REDUCER_MAX);
    struct tensor *smallest = reduce_last(
        tensor_where(sizes, sizes, tensor_real(rows->graph, sizes->dtype, INFINITY)), REDUCER_MIN);
    struct tensor *has_size =
        tensor_binary(EXPR_AND, tensor_is_finite(largest), tensor_cast(largest, DTYPE_BOOL));
    struct tensor *high = exponent_of(largest, has_size), *low = exponent_of(smallest, has_size);

    struct tensor *wanted =
        tensor_binary(EXPR_MINIMUM, tensor_with_int(EXPR_MAXIMUM, room(low, -window->squarable), 0),
                      room(high, window->squarable));
    struct tensor *needed =
        tensor_binary(EXPR_MINIMUM, room(low, window->least),
                      tensor_with_int(EXPR_MAXIMUM, room(high, window->greatest), 0));
    return tensor_dense(tensor_binary(EXPR_MAXIMUM, wanted, needed));
}

/* Each row times two to the power of its shift, which the dtype holds. */
static struct tensor *shifted(struct tensor *rows, struct tensor *shifts)
{
    struct tensor *factors =
        tensor_cast(times_power_of_two(tensor_real(rows->graph, DTYPE_FLOAT64, 1), shifts),
                    dtype_real(rows->dtype));

    return times_real(rows, with_trailing_axes(factors, 1));
}

struct lu lu_factor(struct tensor *a, enum dtype dtype)
{
    struct tensor *columns = tensor_cast(matrix_transposed(a), dtype);
    struct lu lu = {.shifts = choose_shifts(columns)};
    struct device *device = a->graph->device;
    struct tensor_type types[] = {{dtype, a->shape, device},
                                  {DTYPE_INT32, a->shape, device},
                                  {DTYPE_INT32, a->shape, device}};

    types[1].shape.ndim -= 1;
    types[2].shape.ndim -= 2;
    columns = shifted(columns, lu.shifts);
    lu.factors =
        primitive_apply(a->graph, &(struct application){&getrf, WITH_INPUTS(columns), types, 3});
    lu.pivots = primitive_result(lu.factors, 1);
    lu.info = primitive_result(lu.factors, 2);
    return lu;
}

static struct tensor *solve_shifted(const struct lu *lu, struct tensor *sides,
                                    const struct shape *shape, bool adjoint)
{
    const struct tensor_type type = {lu->factors->dtype, *shape, sides->graph->device};

    sides = tensor_broadcast(tensor_cast(sides, type.dtype), shape);
    return primitive_apply(
        sides->graph, &(struct application){&getrs, WITH_PARAMS(adjoint),
                                            WITH_INPUTS(lu->factors, lu->pivots, lu->info, sides),
                                            WITH_RESULT(type)});
}

struct tensor *lu_solve(const struct lu *lu, struct tensor *sides, const struct shape *shape)
{
    const enum dtype dtype = lu->factors->dtype;

    /* The sides are shifted too, which keeps the solution in range until it is shifted back. */
    sides = tensor_cast(sides, dtype);
    struct tensor *shifts = choose_shifts(sides);
    struct tensor *x = solve_shifted(lu, shifted(sides, shifts), shape, false);
    struct tensor *back =
        tensor_binary(EXPR_SUBTRACT, as_rows(lu->shifts), with_trailing_axes(shifts, 1));

    return tensor_cast(
        times_power_of_two(tensor_cast(x, dtype_promote(dtype, DTYPE_FLOAT64)), back), dtype);
}

/* One step of Hager's method. Where the inverse is nearly of rank one, solving with the adjoint
 * turns almost any vector into the signs of the inverse's rows. */
struct tensor *lu_condition(const struct lu *lu, struct tensor *a)
{
    struct shape shape = a->shape;

    shape.dims[shape.ndim - 2] = 1;
    struct tensor *counts = tensor_cast(
        tensor_with_int(EXPR_ADD, tensor_iota(a->graph, matrix_rows(a), 0), 1), DTYPE_FLOAT64);
    struct tensor *irregular = tensor_unary(EXPR_SIN, tensor_binary(EXPR_MULTIPLY, counts, counts));
    struct tensor *signs = tensor_unary(EXPR_SIGN, solve_shifted(lu, irregular, &shape, true));
    struct tensor *sums = tensor_unary(EXPR_ABS, solve_shifted(lu, signs, &shape, false));

    struct tensor *sizes =
        tensor_cast(tensor_unary(EXPR_ABS, tensor_cast(a, lu->factors->dtype)), DTYPE_FLOAT64);
    struct tensor *norms = reduce_last(reduce_last(sizes, REDUCER_SUM), REDUCER_MAX);
    struct tensor *scales = times_power_of_two(with_trailing_axes(norms, 2), as_rows(lu->shifts));
    struct tensor *largest = reduce_last(tensor_binary(EXPR_MULTIPLY, scales, sums), REDUCER_MAX);

    shape.ndim -= 2;
    return tensor_reshape(largest, &shape);
}

struct tensor *lu_signed_pivots(const struct lu *lu)
{
    struct graph *graph = lu->factors->graph;

    if (graph->failed)
        return lu->factors;
    struct tensor *pivots =
        tensor_cast(tensor_diagonal(lu->factors), dtype_promote(lu->factors->dtype, DTYPE_FLOAT64));
    struct tensor *unmoved = tensor_binary(
        EXPR_EQUAL, lu->pivots,
        tensor_with_int(EXPR_ADD, tensor_iota(graph, matrix_rows(lu->factors), 0), 1));

    return tensor_where(unmoved, pivots, tensor_unary(EXPR_NEGATIVE, pivots));
}
