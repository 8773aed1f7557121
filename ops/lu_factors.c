#include "ops/lu_factors.h"

#include <math.h>

#include "core/tensor_kernels.h"
#include "ops/matrix.h"
#include "ops/rearrange.h"
#include "ops/scaling.h"

struct lu_task {
    struct lu lu;
    const struct tensor *b;
    bool adjoint;
};

static struct lu_job job_of(const struct lu *lu)
{
    return (struct lu_job){matrices_of(lu->factors, matrix_batch(lu->factors)),
                           tensor_data(lu->pivots), tensor_data(lu->info)};
}

static bool run_getrf(struct task *task, struct error *err)
{
    const struct lu_job job = job_of(&((const struct lu_task *)task->context)->lu);

    return task->device->backend->getrf(&task->launch, &job, err);
}

static bool run_getrs(struct task *task, struct error *err)
{
    const struct lu_task *context = task->context;
    struct lu_job job = job_of(&context->lu);

    job.b = matrices_of(context->b, job.a.batch);
    job.adjoint = context->adjoint;
    return task->device->backend->getrs(&task->launch, &job, err);
}

static void add_task(bool (*run)(struct task *, struct error *), const struct lu_task *context)
{
    const struct lu *lu = &context->lu;

    if (shape_count(&(context->b ? context->b : lu->factors)->shape) == 0)
        return;
    struct task *task = graph_add_task(lu->factors->graph, run, context, sizeof *context);
    task_use_slot(task, lu->factors->slot);
    task_use_slot(task, lu->pivots->slot);
    task_use_slot(task, lu->info->slot);
    task_use_slot(task, context->b ? context->b->slot : NULL);
}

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
    struct shape shape = a->shape;

    lu.factors = tensor_copy(shifted(columns, lu.shifts));
    shape.ndim--;
    lu.pivots = tensor_empty(a->graph, DTYPE_INT32, &shape);
    shape.ndim--;
    lu.info = tensor_empty(a->graph, DTYPE_INT32, &shape);
    add_task(run_getrf, &(struct lu_task){lu});
    return lu;
}

static struct tensor *solve_shifted(const struct lu *lu, struct tensor *sides,
                                    const struct shape *shape, bool adjoint)
{
    struct tensor *b = tensor_empty(sides->graph, lu->factors->dtype, shape);

    tensor_assign(b, sides);
    add_task(run_getrs, &(struct lu_task){*lu, b, adjoint});
    return b;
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
