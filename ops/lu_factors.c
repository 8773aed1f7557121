#include "ops/lu_factors.h"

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

/* For each row: a lift that makes subnormal numbers normal, if the row has an entry whose square
 * nearly underflows and none that the lift would bring near overflow. Otherwise 1. */
static struct tensor *choose_lifts(struct tensor *rows)
{
    enum { ORDINARY, TINY, LARGE };
    struct graph *graph = rows->graph;
    struct tensor *sizes = tensor_unary(EXPR_ABS, rows);
    const bool single = sizes->dtype == DTYPE_FLOAT32;
    struct tensor *is_tiny =
        tensor_binary(EXPR_AND, tensor_cast(sizes, DTYPE_BOOL),
                      tensor_with_real(EXPR_LESS, sizes, single ? 0x1p-60 : 0x1p-500));
    struct tensor *classes =
        tensor_where(tensor_with_real(EXPR_LESS, sizes, single ? 0x1p80 : 0x1p900), is_tiny,
                     tensor_real(graph, DTYPE_INT32, LARGE));

    return tensor_dense(
        tensor_where(tensor_with_int(EXPR_EQUAL, reduce_last(classes, REDUCER_MAX), TINY),
                     tensor_real(graph, sizes->dtype, single ? 0x1p32 : 0x1p64),
                     tensor_real(graph, sizes->dtype, 1)));
}

struct lu lu_factor(struct tensor *a, enum dtype dtype)
{
    struct tensor *columns = tensor_cast(matrix_transposed(a), dtype);
    struct lu lu = {.lifts = choose_lifts(columns)};
    struct shape shape = a->shape;

    lu.factors = tensor_copy(times_real(columns, with_trailing_axes(lu.lifts, 1)));
    shape.ndim--;
    lu.pivots = tensor_empty(a->graph, DTYPE_INT32, &shape);
    shape.ndim--;
    lu.info = tensor_empty(a->graph, DTYPE_INT32, &shape);
    add_task(run_getrf, &(struct lu_task){lu});
    return lu;
}

static struct tensor *solve_lifted(const struct lu *lu, struct tensor *sides,
                                   const struct shape *shape, bool adjoint)
{
    struct tensor *b = tensor_empty(sides->graph, lu->factors->dtype, shape);

    tensor_assign(b, sides);
    add_task(run_getrs, &(struct lu_task){*lu, b, adjoint});
    return b;
}

struct tensor *lu_solve(const struct lu *lu, struct tensor *sides, const struct shape *shape)
{
    struct graph *graph = sides->graph;
    const bool single = lu->lifts->dtype == DTYPE_FLOAT32;

    /* Lifted columns make the solution smaller, so a side that is small throughout is lifted too.
     */
    sides = tensor_cast(sides, lu->factors->dtype);
    struct tensor *largest = reduce_last(tensor_unary(EXPR_ABS, sides), REDUCER_MAX);
    struct tensor *lifts = with_trailing_axes(
        tensor_where(tensor_with_real(EXPR_LESS, largest, single ? 0x1p-60 : 0x1p-500),
                     tensor_real(graph, lu->lifts->dtype, single ? 0x1p32 : 0x1p64),
                     tensor_real(graph, lu->lifts->dtype, 1)),
        1);
    struct tensor *x = solve_lifted(lu, times_real(sides, lifts), shape, false);

    return times_real(x, tensor_binary(EXPR_DIVIDE, as_rows(lu->lifts), lifts));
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
    struct tensor *signs = tensor_unary(EXPR_SIGN, solve_lifted(lu, irregular, &shape, true));
    struct tensor *sums = tensor_unary(EXPR_ABS, solve_lifted(lu, signs, &shape, false));

    struct tensor *sizes =
        tensor_cast(tensor_unary(EXPR_ABS, tensor_cast(a, lu->factors->dtype)), DTYPE_FLOAT64);
    struct tensor *norms = reduce_last(reduce_last(sizes, REDUCER_SUM), REDUCER_MAX);
    struct tensor *scales =
        tensor_binary(EXPR_MULTIPLY, with_trailing_axes(norms, 2), as_rows(lu->lifts));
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
