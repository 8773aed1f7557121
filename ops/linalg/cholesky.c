/* Cholesky factors. Backends factor the row-major upper triangle, which is the form that cuSOLVER
 * does fastest; a lower factor is that of the transpose, transposed. */
#include "ops/base/rearrange.h"
#include "ops/linalg/blocks.h"
#include "ops/linalg/distributed.h"
#include "ops/linalg/matrix.h"
#include "ops/linalg/matrix_kernels.h"
#include "ops/linalg/small.h"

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

struct potrf_params {
    int32_t precision, singly;
};

static bool launch_potrf(struct invocation *call, struct error *err)
{
    const struct potrf_params *params = call->params;
    struct potrf_work work = {matrices_of(call->results), call->results[1].data, params->precision};
    const int64_t works = params->singly && !launch_is_preparing(&call->launch) ? work.a.batch : 1;

    if (params->singly)
        work.a.batch = 1;
    for (int64_t i = 0; i < works; i++, work.info++) {
        if (!invoke(call, KERNEL_POTRF, &work, err))
            return false;
        work.a.data = (char *)work.a.data + work.a.batch_stride * (int64_t)dtype_size(work.a.dtype);
    }
    return true;
}

static double factor_flops(const struct tensor *node)
{
    return matrix_flops(node, matrix_rows(node), 1.0 / 3) +
           (double)matrix_rows(node) * FLOPS_PER_SERIAL_STEP;
}

static const struct primitive potrf = {
    "potrf", {FORM_OVERWRITTEN}, .launch = launch_potrf, .flops = factor_flops};

/* Only matrices that go `singly` keep their lower triangles. Libraries may let NaN through with a
 * clean status, so the factor's diagonal is looked at too. */
static struct tensor *factor_upper(struct tensor *a, struct potrf_params params,
                                   struct tensor **info)
{
    struct graph *graph = a->graph;
    struct tensor_type types[] = {{a->dtype, a->shape, graph->device},
                                  {DTYPE_INT32, a->shape, graph->device}};

    *info = a;
    if (graph->failed)
        return a;
    types[1].shape.dims[--types[1].shape.ndim - 1] = 1;
    struct tensor *factor = primitive_apply(
        graph, &(struct application){&potrf, WITH_PARAMS(params), WITH_INPUTS(a), types, 2});
    struct tensor *pivots = tensor_diagonal(factor);
    if (dtype_is(a->dtype, KIND_COMPLEX))
        pivots = tensor_unary(EXPR_REAL, pivots);
    struct tensor *sound = tensor_binary(EXPR_AND, tensor_is_finite(pivots),
                                         tensor_binary(EXPR_LESS, tensor_zero(pivots), pivots));
    struct tensor *minors = tensor_with_int(EXPR_ADD, tensor_iota(graph, matrix_rows(a), 0), 1);
    *info =
        matrix_info(tensor_binary(EXPR_OR, tensor_not(sound),
                                  tensor_binary(EXPR_EQUAL, minors, primitive_result(factor, 1))));
    return factor;
}

/* The whole factorization. Its results are the factors, and an info for each. */
struct factor_params {
    int32_t upper, clean, precision;
};

static struct tensor *factor_in_place(struct tensor *a, const struct factor_params *params,
                                      struct tensor **info)
{
    if (!params->upper)
        a = matrix_transpose_in_place(a);
    a = factor_upper(a, (struct potrf_params){params->precision, !params->clean}, info);
    if (!params->upper)
        a = matrix_transpose_in_place(a);
    return params->clean ? tensor_overwrite(a, matrix_triangle(a, params->upper, tensor_zero(a)))
                         : a;
}

static bool launch_medium(struct invocation *call, struct error *err)
{
    const struct factor_params *params = call->params;
    const struct small_work work = {
        matrices_of(call->inputs[0].data ? call->inputs : call->results), call->results[0].data,
        params->upper, params->clean, call->results[1].data};

    return invoke(call, KERNEL_SMALL_CHOLESKY, &work, err);
}

#define MEDIUM "medium_cholesky", .launch = launch_medium, .flops = factor_flops
static const struct primitive medium = {MEDIUM},
                              medium_in_place = {MEDIUM, .forms = {FORM_OVERWRITTEN}};

/* One kernel does it all, if the matrices are small enough. Returns whether they are. */
static bool expand_medium(const struct tensor *node, bool in_place, struct tensor **results)
{
    const struct factor_params *params = node->params;
    const struct tensor_type types[] = {tensor_result_type(node, 0), tensor_result_type(node, 1)};

    if (matrix_rows(node) > MEDIUM_MAX_ORDER)
        return false;
    results[0] =
        primitive_apply(node->graph, &(struct application){in_place ? &medium_in_place : &medium,
                                                           WITH_PARAMS(*params),
                                                           WITH_INPUTS(node->inputs[0]), types, 2});
    results[1] = primitive_result(results[0], 1);
    return true;
}

static void expand_in_place(const struct tensor *node, struct tensor **results)
{
    if (!expand_medium(node, true, results))
        results[0] = factor_in_place(node->inputs[0], node->params, &results[1]);
}

/* The copy that has to be made anyway does the first transposition and the cleaning. */
static void expand_copy(const struct tensor *node, struct tensor **results)
{
    /* What has to be stored for the kernel can be stored where the result goes. */
    if (expand_medium(node, !tensor_is_dense(node->inputs[0]), results))
        return;
    const struct factor_params *params = node->params;
    const bool single = matrix_batch(node) == 1;
    struct tensor *x = node->inputs[0], *zero = tensor_zero(x),
                  *a = params->upper ? x : matrix_transposed(x);

    a = factor_upper(single && params->clean ? matrix_triangle(a, true, zero) : a,
                     (struct potrf_params){params->precision}, &results[1]);
    if (single)
        results[0] = params->upper ? a : matrix_transpose_in_place(a);
    else
        results[0] = matrix_triangle(params->upper ? a : matrix_transposed(a), params->upper,
                                     params->clean ? zero : x);
}

static int factor_splits(const struct tensor *node, struct split *splits)
{
    return splits_of_batch(node, (const int[]){2}, (const int[]){2, 0}, splits);
}

/* Left-looking: wave j finishes column j of the lower factor, or row j of the upper. Chain c takes
 * tile (j + c, j) through the updates by earlier columns and its own solve, and then sees to the
 * tile opposite. So each tile is written back once. */
static struct wave factor_column(const struct tiling *tiling, int64_t wave, bool is_rehearsal)
{
    const int64_t j = wave % blocks_count(tiling);

    (void)is_rehearsal;
    return (struct wave){blocks_count(tiling) - j, j + 2};
}

/* Tile (i, j) of the lower triangle, or its mirror image in the upper. */
static struct region tile_at(const struct tile_step *step, const struct region *region, int64_t i,
                             int64_t j)
{
    return blocks_square(step, region, i, j,
                         ((const struct factor_params *)step->tiling->context)->upper);
}

static struct tensor *read_factor(struct tile_step *step, int64_t i, int64_t j)
{
    const struct region region = tile_at(step, step->tiling->results, i, j);

    return tile_read(step, &region);
}

/* The first tile that fails decides the matrix's info. */
static void report_tile(struct tile_step *step, struct tensor *own)
{
    const struct tiling *tiling = step->tiling;
    const int64_t first = step->wave % blocks_count(tiling) * tiling->lengths[0];
    const struct region region = {
        tiling->results[1].array, DTYPE_INT32, {.offset = step->wave / blocks_count(tiling)}};

    if (first > 0) {
        struct tensor *earlier = tile_current(step, &region, &region);

        own = tensor_where(earlier, earlier,
                           tensor_where(own, tensor_with_int(EXPR_ADD, own, first), own));
    }
    tile_write(step, &region, own, true);
}

static void finish_opposite(struct tile_step *step, int64_t i, int64_t j)
{
    const struct tiling *tiling = step->tiling;
    const struct region to = tile_at(step, tiling->results, j, i),
                        from = tile_at(step, tiling->inputs, j, i);

    if (((const struct factor_params *)tiling->context)->clean)
        tile_write(step, &to, tensor_real(&step->graph, to.dtype, 0), true);
    else if (from.array != to.array)
        blocks_copy(step, &to, &from);
}

static struct tensor *update_tile(struct tile_step *step, struct tensor *tile, int64_t i, int64_t j,
                                  int64_t k)
{
    const struct factor_params *params = step->tiling->context;
    struct tensor *info;

    if (i == j && k == j) {
        tile = factor_in_place(tile, params, &info);
        report_tile(step, info);
        return tile;
    }
    struct tensor *jk = read_factor(step, j, k);
    if (k == j)
        return matrix_solve_triangle(
            jk, tile, (struct triangle_params){params->upper, TRANSPOSE_CONJUGATE, !params->upper});
    if (i == j)
        return matrix_subtract_gram(tile, jk, params->upper);
    struct tensor *ik = read_factor(step, i, k);
    return params->upper ? matrix_multiply(tile, -1, jk, TRANSPOSE_CONJUGATE, ik, TRANSPOSE_NO, 1)
                         : matrix_multiply(tile, -1, ik, TRANSPOSE_NO, jk, TRANSPOSE_CONJUGATE, 1);
}

static void factor_step(struct tile_step *step)
{
    const struct tiling *tiling = step->tiling;
    const int64_t j = step->wave % blocks_count(tiling), i = j + step->chain, k = step->index;
    const struct region to = tile_at(step, tiling->results, i, j),
                        from = tile_at(step, tiling->inputs, i, j);

    if (!step->is_last)
        tile_write(step, &to,
                   update_tile(step, tile_current(step, &to, k == 0 ? &from : NULL), i, j, k),
                   k == j);
    else if (i != j)
        finish_opposite(step, i, j);
}

static const struct tiled_work blocked = {blocks_cut_square, factor_column, factor_step};

static struct tensor *factor_block(const struct tensor *node, struct tensor *block,
                                   struct tensor **info)
{
    struct factor_params params = *(const struct factor_params *)node->params;

    params.upper = true;
    return factor_in_place(block, &params, info);
}

static bool distribute(struct partition *partition, const struct tensor *node,
                       struct spread *results)
{
    const struct factor_params *params = node->params;

    return distributed_cholesky(
        partition, node,
        &(struct distributed_factoring){params->upper, params->clean, factor_block}, results);
}

#define CHOLESKY                                                                                   \
    "cholesky", .flops = factor_flops, .splits = factor_splits, .blocked = &blocked,               \
                .shares_devices = true, .distribute = distribute
static const struct primitive cholesky = {CHOLESKY, .expand = expand_copy};
static const struct primitive cholesky_in_place = {CHOLESKY, .expand = expand_in_place,
                                                   .blocked_in_place = true};

static void infer_cholesky(struct call *call)
{
    const struct cholesky_args *args = call->args;
    const struct factor_params params = {args->upper, args->clean, args->precision};
    struct graph *graph = call->graph;

    if (!call_square_matrices(call, args->x, "x"))
        return;
    if (matrix_is_small(args->x)) {
        small_infer(call, args->x,
                    (struct small_params){.upper = args->upper, .clean = args->clean});
        return;
    }
    struct tensor *x = tensor_cast(args->x, dtype_for_library(args->x->dtype));
    struct tensor_type types[] = {{x->dtype, args->x->shape, graph->device},
                                  {DTYPE_INT32, args->x->shape, graph->device}};
    types[1].shape.ndim -= 2;
    call->results[0] = primitive_apply(
        graph, &(struct application){call->in_place ? &cholesky_in_place : &cholesky,
                                     WITH_PARAMS(params), WITH_INPUTS(x), types, 2});
    matrix_report_info(call, primitive_result(call->results[0], 1), ERROR_NOT_POSITIVE_DEFINITE,
                       "x");
}

const struct op cholesky_ops[] = {
    {"cholesky", "Factor Hermitian positive-definite matrices as L·Lᴴ or Uᴴ·U.",
     "{\"x\": [[4, 2], [2, 3]]}", TAKES(cholesky), RESULTS("factor", "info"), .splits = true,
     .infer = infer_cholesky},
    {0},
};
