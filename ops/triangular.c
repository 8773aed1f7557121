/* Solving with triangular matrices. */
#include "core/tensor_host.h"
#include "ops/matrix.h"
#include "ops/matrix_kernels.h"
#include "ops/rearrange.h"
#include "ops/registry.h"
#include "ops/tiling.h"

struct solve_args {
    struct tensor *a, *b;
    bool upper;
    int trans;
};

#define SIDE_PARAMS                                                                                \
    {RIGHT_SIDES_PARAM(solve_args)},                                                               \
    {                                                                                              \
        PARAM(solve_args, upper, PARAM_BOOL), .doc = "The matrix is the upper triangle."           \
    }

static const struct param cho_solve_params[] = {
    {PARAM_AS("factor", solve_args, a, PARAM_ARRAY), .required = true,
     .doc = "What `cholesky` gave."},
    SIDE_PARAMS,
    {OPPOSITE("lower", solve_args, upper)},
    {0},
};

static const struct param triangular_params[] = {
    {PARAM(solve_args, a, PARAM_ARRAY), .required = true,
     .doc = "Shape (..., n, n). Only the named triangle is read."},
    SIDE_PARAMS,
    {PARAM(solve_args, trans, PARAM_ENUM), .choices = (const char *const[]){"N", "T", "C", NULL},
     .doc = "Solve with `a`, its transpose or its conjugate transpose."},
    {OPPOSITE("lower", solve_args, upper)},
    {0},
};

/* The solves that the right-hand sides go through. */
struct passes {
    int count;
    enum transposition trans[2];
};

static struct passes passes_of(const struct call *call)
{
    const struct solve_args *args = call->args;

    if (call->op->params == triangular_params)
        return (struct passes){1, {args->trans}};
    return args->upper ? (struct passes){2, {TRANSPOSE_CONJUGATE, TRANSPOSE_NO}}
                       : (struct passes){2, {TRANSPOSE_NO, TRANSPOSE_CONJUGATE}};
}

static void check_diagonal(struct call *call, struct tensor *diagonal)
{
    matrix_check(tensor_not(diagonal), ERROR_SINGULAR, call->op->params[0].name);
}

static void infer_solve(struct call *call)
{
    const struct solve_args *args = call->args;
    const struct passes passes = passes_of(call);
    const bool is_vector = args->b->shape.ndim == 1;
    struct shape shape;

    if (!call_system_shape(call, args->a, args->b, &shape))
        return;
    struct tensor *x = tensor_empty(call->graph, system_dtype(args->a, args->b), &shape);
    tensor_assign(x, with_trailing_axes(args->b, is_vector));
    check_diagonal(call, tensor_diagonal(args->a));
    struct tensor *a = tensor_dense(tensor_cast(matrix_broadcast(args->a, x), x->dtype));
    for (int i = 0; i < passes.count; i++)
        matrix_solve_any_triangle(a, x, (struct trsm_job){.upper = args->upper, passes.trans[i]});
    shape.ndim -= is_vector;
    call->results[0] = tensor_reshape(x, &shape);
}

/* A wave finds a row of tiles of the solution, in one pass of one matrix. A chain subtracts from
 * its tile what the rows found earlier contribute, and then solves with the diagonal tile. */
struct tiled_solve {
    struct tensor *a, *b, *x;
    bool upper;
    struct passes passes;
    struct square_tiles grid;
    int64_t width;
};

static struct cut cut_solve(void *context, struct tile_size size)
{
    struct tiled_solve *tiled = context;
    const int64_t side = tiling_length(matrix_rows(tiled->x), size.side, 1);

    tiled->grid = (struct square_tiles){side, divide_up(matrix_rows(tiled->x), side)};
    tiled->width =
        tiling_length(matrix_columns(tiled->x), size.side * size.side / side, size.lanes);
    return (struct cut){matrix_batch(tiled->x) * tiled->passes.count * tiled->grid.count,
                        (size_t)(side * MAX(side, tiled->width)) * dtype_size(tiled->x->dtype)};
}

static struct wave solve_row(const void *context, int64_t wave)
{
    const struct tiled_solve *tiled = context;

    return (struct wave){divide_up(matrix_columns(tiled->x), tiled->width),
                         wave % tiled->grid.count + 1};
}

static void solve_step(const void *context, const struct tile_step *step)
{
    const struct tiled_solve *tiled = context;
    const int64_t side = tiled->grid.side, count = tiled->grid.count;
    const int64_t pass = step->wave / count % tiled->passes.count,
                  matrix = step->wave / count / tiled->passes.count;
    const enum transposition trans = tiled->passes.trans[pass];
    const bool turned = trans != TRANSPOSE_NO, upwards = tiled->upper != turned;
    const int64_t i = upwards ? count - 1 - step->wave % count : step->wave % count;
    const int64_t k = upwards ? count - 1 - step->index : step->index;
    const struct matrices x = matrix_at(tiled->x, tiled->x, matrix);
    const struct matrices start = tiling_block(pass ? x : matrix_at(tiled->b, tiled->x, matrix),
                                               side, tiled->width, i, step->chain);

    struct tensor *tile = tile_write(
        step->tiles, tiling_block(x, side, tiled->width, i, step->chain), &start, step->is_last);
    struct tensor *a =
        tile_read(step->tiles, tiling_block(matrix_at(tiled->a, tiled->x, matrix), side, side,
                                            turned ? k : i, turned ? i : k));
    if (step->is_last)
        matrix_solve_any_triangle(a, tile, (struct trsm_job){.upper = tiled->upper, trans});
    else
        matrix_multiply(tile, -1, a, trans,
                        tile_read(step->tiles, tiling_block(x, side, tiled->width, k, step->chain)),
                        TRANSPOSE_NO, 1);
}

static bool tile_solve(struct call *call)
{
    static const struct tiled_work work = {sizeof(struct tiled_solve), cut_solve, solve_row,
                                           solve_step};
    const struct solve_args *args = call->args;
    const bool is_vector = args->b->shape.ndim == 1;

    if (tile_batch(call))
        return true;
    struct tensor *diagonal = tensor_diagonal(args->a);
    check_diagonal(call,
                   tensor_to_device(diagonal->device ? diagonal : tensor_copy_to_host(diagonal),
                                    call->graph->device));
    struct tensor *const arrays[] = {args->a, with_trailing_axes(args->b, is_vector),
                                     with_trailing_axes(call->results[0], is_vector)};
    const struct tiled_solve tiled = {arrays[0], arrays[1], arrays[2], args->upper,
                                      passes_of(call)};
    return tiling_record(call, &work, &tiled, arrays, COUNT_OF(arrays));
}

const struct op triangular_ops[] = {
    {"cho_solve", "Solve A·x = b, given the Cholesky factor of A.",
     "{\"factor\": [[2, 0], [1, 1]], \"b\": [1, 0]}", cho_solve_params, sizeof(struct solve_args),
     .splits = true, .infer = infer_solve, .tile = tile_solve},
    {"solve_triangular", "Solve a·x = b for a triangular matrix.",
     "{\"a\": [[2, 0], [1, 1]], \"b\": [1, 0]}", triangular_params, sizeof(struct solve_args),
     .splits = true, .infer = infer_solve, .tile = tile_solve},
    {0},
};
