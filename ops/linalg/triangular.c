/* Solving with triangular matrices. */
#include "ops/base/rearrange.h"
#include "ops/linalg/blocks.h"
#include "ops/linalg/distributed.h"
#include "ops/linalg/matrix.h"
#include "ops/linalg/matrix_kernels.h"
#include "ops/linalg/small_systems.h"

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

static void expand_solve(const struct tensor *node, struct tensor **results)
{
    results[0] = matrix_solve_any_triangle(node->inputs[0], node->inputs[1],
                                           *(const struct triangle_params *)node->params);
}

static int solve_splits(const struct tensor *node, struct split *splits)
{
    const int batch = splits_of_batch(node, (const int[]){2, 2}, (const int[]){2}, splits);

    splits[batch] = split_new(matrix_columns(node), false);
    splits[batch].inputs[1] = splits[batch].results[0] = (signed char)(batch + 1);
    return batch + 1;
}

static double solve_flops(const struct tensor *node)
{
    return matrix_flops(node, matrix_rows(node), 1);
}

static int64_t side_count(const struct tiling *tiling)
{
    const struct shape *shape = &tiling->results->window.shape;

    return shape->dims[shape->ndim - 1];
}

static void cut_solve(struct tiling *tiling, int64_t side)
{
    tiling->lengths[0] = blocks_length(blocks_order(tiling), side, 1);
    tiling->lengths[1] =
        blocks_length(side_count(tiling), side * side / tiling->lengths[0], tiling->devices.count);
    blocks_count_waves(tiling);
}

/* A wave finds a row of tiles of the solution of one matrix. A chain subtracts from its tile what
 * the rows found earlier contribute, and then solves with the diagonal tile. */
static struct wave solve_row(const struct tiling *tiling, int64_t wave, bool is_rehearsal)
{
    (void)is_rehearsal;
    return (struct wave){divide_up(side_count(tiling), tiling->lengths[1]),
                         wave % blocks_count(tiling) + 1};
}

static void solve_step(struct tile_step *step)
{
    const struct tiling *tiling = step->tiling;
    const struct triangle_params *how = tiling->context;
    const int64_t count = blocks_count(tiling), matrix = step->wave / count;
    const int64_t square[] = {tiling->lengths[0], tiling->lengths[0]};
    const bool turned = how->trans != TRANSPOSE_NO, upwards = how->upper != turned;
    const int64_t i = upwards ? count - 1 - step->wave % count : step->wave % count;
    const int64_t k = upwards ? count - 1 - step->index : step->index;
    const struct region to =
        blocks_tile(tiling, tiling->results, matrix, tiling->lengths, i, step->chain);
    const struct region from =
        blocks_tile(tiling, &tiling->inputs[1], matrix, tiling->lengths, i, step->chain);
    const struct region found =
        blocks_tile(tiling, tiling->results, matrix, tiling->lengths, k, step->chain);
    const struct region triangle =
        blocks_tile(tiling, &tiling->inputs[0], matrix, square, turned ? k : i, turned ? i : k);
    struct tensor *tile = tile_current(step, &to, step->index == 0 ? &from : NULL),
                  *a = tile_read(step, &triangle);

    tile = step->is_last
               ? matrix_solve_any_triangle(a, tile, *how)
               : matrix_multiply(tile, -1, a, how->trans, tile_read(step, &found), TRANSPOSE_NO, 1);
    tile_write(step, &to, tile, step->is_last);
}

/* Its inputs are the triangles and the right-hand sides, which have the shape of the result. */
static const struct primitive triangular = {
    "solve_triangular",
    .expand = expand_solve,
    .flops = solve_flops,
    .splits = solve_splits,
    .blocked = &(const struct tiled_work){cut_solve, solve_row, solve_step},
    .shares_devices = true,
    .distribute = distributed_solve};

/* The first pass says which way round the kernel is to see the triangle. */
static void solve_small(struct call *call, struct tensor *a, struct tensor *b,
                        const struct shape *shape)
{
    const struct solve_args *args = call->args;
    const struct passes passes = passes_of(call);
    const bool is_turned = passes.trans[0] != TRANSPOSE_NO;
    const int32_t triangle = args->upper != is_turned ? SYSTEM_UPPER : SYSTEM_LOWER;

    small_infer_solve(call, is_turned ? matrix_transposed(a) : a, b, shape,
                      (struct system_params){passes.count > 1 ? SYSTEM_FACTORED : triangle,
                                             passes.trans[0] == TRANSPOSE_CONJUGATE});
}

static struct tensor *solve_in_passes(struct call *call, struct tensor *a, struct tensor *b,
                                      const struct shape *shape)
{
    const struct solve_args *args = call->args;
    const struct passes passes = passes_of(call);
    const struct tensor_type type = {b->dtype, *shape, call->graph->device};
    struct tensor *x = tensor_broadcast(b, shape);

    for (int i = 0; i < passes.count; i++) {
        const struct triangle_params how = {args->upper, passes.trans[i]};

        x = primitive_apply(call->graph,
                            &(struct application){&triangular, WITH_PARAMS(how), WITH_INPUTS(a, x),
                                                  WITH_RESULT(type)});
    }
    return x;
}

static void infer_solve(struct call *call)
{
    const struct solve_args *args = call->args;
    const bool is_vector = args->b->shape.ndim == 1;
    const enum dtype dtype = system_dtype(args->a, args->b);
    struct shape shape;

    if (!call_system_shape(call, args->a, args->b, &shape))
        return;
    const int64_t count = matrix_batch(args->a);
    /* An error counts the matrices of `a`, and the small kernel's own check those of the result. */
    if (!system_is_small(&shape) || (count > 1 && count < shape_span(&shape, 0, shape.ndim - 2)))
        matrix_check(tensor_not(tensor_diagonal(args->a)), ERROR_SINGULAR,
                     call->op->params[0].name);
    struct tensor *a = tensor_cast(args->a, dtype);
    struct tensor *b = tensor_cast(with_trailing_axes(args->b, is_vector), dtype);
    if (system_is_small(&shape))
        solve_small(call, a, b, &shape);
    else
        call->results[0] = solve_in_passes(call, a, b, &shape);
    shape.ndim -= is_vector;
    call->results[0] = tensor_reshape(call->results[0], &shape);
}

const struct op triangular_ops[] = {
    {"cho_solve", "Solve A·x = b, given the Cholesky factor of A.",
     "{\"factor\": [[2, 0], [1, 1]], \"b\": [1, 0]}", cho_solve_params, sizeof(struct solve_args),
     .splits = true, .infer = infer_solve},
    {"solve_triangular", "Solve a·x = b for a triangular matrix.",
     "{\"a\": [[2, 0], [1, 1]], \"b\": [1, 0]}", triangular_params, sizeof(struct solve_args),
     .splits = true, .infer = infer_solve},
    {0},
};
