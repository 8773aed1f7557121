/* Cholesky factors. Backends factor the row-major upper triangle, which is the form that cuSOLVER
 * does fastest; a lower factor is that of the transpose, transposed. */
#include "ops/matrix.h"
#include "ops/matrix_kernels.h"
#include "ops/rearrange.h"
#include "ops/registry.h"
#include "ops/tiling.h"

struct cholesky_args {
    struct tensor *x;
    bool upper, clean, overwrite;
    int on_error, precision;
};

static const struct param cholesky_params[] = {
    {PARAM(cholesky_args, x, PARAM_ARRAY), .required = true,
     .doc = "Shape (..., n, n). Only the named triangle is read."},
    {PARAM(cholesky_args, upper, PARAM_BOOL), .doc = "Read the upper triangle, and return U."},
    {PARAM(cholesky_args, clean, PARAM_BOOL), .fallback = true,
     .doc = "Zero the other triangle, instead of leaving it as it came."},
    {OVERWRITE_PARAM(cholesky_args)},
    {ON_ERROR_PARAM(cholesky_args)},
    {PARAM(cholesky_args, precision, PARAM_ENUM),
     .choices = (const char *const[]){"auto", "plain", "split", NULL},
     .doc = "Whether a GPU updates a large float32 matrix in split precision, on tensor cores."},
    {OPPOSITE("lower", cholesky_args, upper)},
    {0},
};

struct factor_task {
    const struct tensor *a, *info;
    enum precision precision;
    bool singly;
};

static bool run_potrf(struct task *task, struct error *err)
{
    const struct factor_task *factor = task->context;
    struct potrf_job job = {matrices_of(factor->a, matrix_batch(factor->a)),
                            tensor_data(factor->info), factor->precision};
    const int64_t jobs = factor->singly && !launch_is_preparing(&task->launch) ? job.a.batch : 1;

    if (factor->singly)
        job.a.batch = 1;
    for (int64_t i = 0; i < jobs; i++, job.info++) {
        if (!task->device->backend->potrf(&task->launch, &job, err))
            return false;
        job.a.data = (char *)job.a.data + job.a.batch_stride * (int64_t)dtype_size(job.a.dtype);
    }
    return true;
}

/* Returns which pivots failed. Only matrices that go `singly` keep their lower triangles.
 * Libraries may let NaN through with a clean status, so the factor's diagonal is looked at too. */
static struct tensor *factor_upper(struct tensor *a, enum precision precision, bool singly)
{
    struct shape shape = a->shape;

    if (a->graph->failed)
        return a;
    shape.dims[--shape.ndim - 1] = 1;
    struct tensor *info = tensor_empty(a->graph, DTYPE_INT32, &shape);
    const struct factor_task context = {a, info, precision, singly};
    struct task *task = graph_add_task(a->graph, run_potrf, &context, sizeof context);
    task_use_slot(task, a->slot);
    task_use_slot(task, info->slot);

    struct tensor *pivots = tensor_diagonal(a);
    if (dtype_is(a->dtype, KIND_COMPLEX))
        pivots = tensor_unary(EXPR_REAL, pivots);
    struct tensor *sound = tensor_binary(EXPR_AND, tensor_is_finite(pivots),
                                         tensor_binary(EXPR_LESS, tensor_zero(pivots), pivots));
    struct tensor *minors = tensor_with_int(EXPR_ADD, tensor_iota(a->graph, matrix_rows(a), 0), 1);
    return tensor_binary(EXPR_OR, tensor_not(sound), tensor_binary(EXPR_EQUAL, minors, info));
}

static struct tensor *factor_in_place(struct tensor *a, const struct cholesky_args *args)
{
    if (!args->upper)
        matrix_transpose_in_place(a);
    struct tensor *bad = factor_upper(a, args->precision, !args->clean);
    if (!args->upper)
        matrix_transpose_in_place(a);
    if (args->clean)
        tensor_assign(a, matrix_triangle(a, args->upper, tensor_zero(a)));
    return bad;
}

/* The copy that has to be made anyway does the first transposition and the cleaning. */
static struct tensor *factor_copy(struct call *call, enum dtype dtype)
{
    const struct cholesky_args *args = call->args;
    const bool single = matrix_batch(args->x) == 1;
    struct tensor *zero = tensor_real(call->graph, dtype, 0);
    struct tensor *a = tensor_cast(args->upper ? args->x : matrix_transposed(args->x), dtype);

    a = tensor_copy(single && args->clean ? matrix_triangle(a, true, zero) : a);
    matrix_report(call, factor_upper(a, args->precision, false), ERROR_NOT_POSITIVE_DEFINITE, "x");
    if (!single)
        return tensor_cast(matrix_triangle(args->upper ? a : matrix_transposed(a), args->upper,
                                           args->clean ? zero : args->x),
                           dtype);
    if (!args->upper)
        matrix_transpose_in_place(a);
    return a;
}

static void infer_cholesky(struct call *call)
{
    const struct cholesky_args *args = call->args;
    const enum dtype dtype = dtype_for_library(args->x->dtype);

    if (!call_square_matrices(call, args->x, "x"))
        return;
    if (matrix_is_small(args->x)) {
        matrix_run_small(call, args->x, ERROR_NOT_POSITIVE_DEFINITE,
                         (struct small_job){.upper = args->upper, .clean = args->clean});
    } else if (call->in_place && args->x->dtype == dtype) {
        matrix_report(call, factor_in_place(args->x, args), ERROR_NOT_POSITIVE_DEFINITE, "x");
        call->results[0] = args->x;
    } else {
        call->results[0] = factor_copy(call, dtype);
    }
}

/* Left-looking: wave j finishes column j of the lower factor, or row j of the upper. Chain c takes
 * tile (j + c, j) through the updates by earlier columns and its own solve, and then sees to the
 * tile opposite. So each tile is written back once. */
struct tiled_factor {
    const struct cholesky_args *args;
    struct tensor *factor, *info;
    struct square_tiles grid;
};

static struct cut cut_factor(void *context, struct tile_size size)
{
    struct tiled_factor *tiled = context;

    return square_tiles_cut(&tiled->grid, tiled->factor, size);
}

static struct wave factor_column(const void *context, int64_t wave)
{
    const struct tiled_factor *tiled = context;
    const int64_t j = wave % tiled->grid.count;

    return (struct wave){tiled->grid.count - j, j + 2};
}

/* Tile (i, j) of the lower triangle, or its mirror image in the upper. */
static struct matrices block_of(const struct tiled_factor *tiled, const struct tensor *x,
                                const struct tile_step *step, int64_t i, int64_t j)
{
    return square_tiles_block(&tiled->grid, x, step, i, j, tiled->args->upper);
}

static void report_tile(const struct tiled_factor *tiled, const struct tile_step *step,
                        struct tensor *bad)
{
    const int64_t matrix = step->wave / tiled->grid.count, n = matrix_rows(tiled->factor);
    const int64_t first = step->wave % tiled->grid.count * tiled->grid.side;

    if (!tiled->info) {
        matrix_check(bad, ERROR_NOT_POSITIVE_DEFINITE, "x");
        if (step->graph->checks) {
            step->graph->checks->number = n;
            step->graph->checks->origin = matrix * n + first;
        }
        return;
    }
    const struct matrices block = {
        (int32_t *)tensor_data(tiled->info) + matrix, DTYPE_INT32, 1, 1, 1, 0, 1};
    struct tensor *info = tile_write(step->tiles, block, first ? &block : NULL, true);
    struct tensor *own = matrix_info(bad);
    own = tensor_where(own, tensor_with_int(EXPR_ADD, own, first), own);
    tensor_assign(info, first ? tensor_where(info, info, own) : own);
}

static void factor_step(const void *context, const struct tile_step *step)
{
    const struct tiled_factor *tiled = context;
    const struct cholesky_args *args = tiled->args;
    const int64_t j = step->wave % tiled->grid.count, i = j + step->chain, k = step->index;

    if (step->is_last) {
        const struct matrices opposite = block_of(tiled, args->x, step, j, i);

        if (i != j && (args->clean || tiled->factor != args->x))
            tiling_fill(step, block_of(tiled, tiled->factor, step, j, i),
                        args->clean ? NULL : &opposite);
        return;
    }
    const struct matrices input = block_of(tiled, args->x, step, i, j);
    struct tensor *tile =
        tile_write(step->tiles, block_of(tiled, tiled->factor, step, i, j), &input, k == j);
    if (i == j && k == j) {
        report_tile(tiled, step, factor_in_place(tile, args));
        return;
    }
    struct tensor *jk = tile_read(step->tiles, block_of(tiled, tiled->factor, step, j, k));
    if (k == j) {
        matrix_solve_triangle(
            jk, tile, (struct trsm_job){.upper = args->upper, TRANSPOSE_CONJUGATE, !args->upper});
    } else if (i == j) {
        matrix_subtract_gram(tile, jk, args->upper);
    } else {
        struct tensor *ik = tile_read(step->tiles, block_of(tiled, tiled->factor, step, i, k));

        if (args->upper)
            matrix_multiply(tile, -1, jk, TRANSPOSE_CONJUGATE, ik, TRANSPOSE_NO, 1);
        else
            matrix_multiply(tile, -1, ik, TRANSPOSE_NO, jk, TRANSPOSE_CONJUGATE, 1);
    }
}

static bool tile_cholesky(struct call *call)
{
    static const struct tiled_work work = {sizeof(struct tiled_factor), cut_factor, factor_column,
                                           factor_step};
    struct tiled_factor tiled = {call->args, call->results[0], call->results[1]};
    struct tensor *const arrays[] = {tiled.args->x, tiled.factor, tiled.info};

    return tile_batch(call) || tiling_record(call, &work, &tiled, arrays, COUNT_OF(arrays));
}

const struct op cholesky_ops[] = {
    {"cholesky", "Factor Hermitian positive-definite matrices as L·Lᴴ or Uᴴ·U.",
     "{\"x\": [[4, 2], [2, 3]]}", TAKES(cholesky), .results = {"factor", "info"}, .splits = true,
     .infer = infer_cholesky, .tile = tile_cholesky},
    {0},
};
