/* The product of a triangular matrix and its adjoint. Entry (i, j) of U·Uᴴ needs only the columns
 * of U from max(i, j) on, so columns can be replaced from left to right. Lᴴ·L is its mirror. */
#include "ops/base/rearrange.h"
#include "ops/linalg/blocks.h"
#include "ops/linalg/matrix.h"
#include "ops/linalg/matrix_kernels.h"

/* A panel and its product are all the memory that is added: a quarter of the matrix. */
enum { PANELS = 8, MIN_PANEL_WIDTH = 256 };

struct lauum_args {
    struct tensor *x;
    bool upper, write_opposite, overwrite;
};

static const struct param lauum_params[] = {
    {PARAM(lauum_args, x, PARAM_ARRAY), .required = true,
     .doc = "Shape (..., n, n). Only the named triangle is read."},
    {PARAM(lauum_args, upper, PARAM_BOOL), .doc = "Give U·Uᴴ, instead of Lᴴ·L."},
    {PARAM(lauum_args, write_opposite, PARAM_BOOL),
     .doc =
         "Write to the diagonal and the other triangle. The triangle not written is as it came."},
    {OVERWRITE_PARAM(lauum_args)},
    {OPPOSITE("lower", lauum_args, upper)},
    {0},
};

struct product_params {
    int32_t upper, writes_opposite, is_in_place;
};

/* Fused multiplications can leave a rounding error in the imaginary part. */
static struct tensor *with_real_diagonal(struct tensor *a)
{
    struct window diagonal = window_of(&a->shape);

    if (a->graph->failed || !dtype_is(a->dtype, KIND_COMPLEX))
        return a;
    window_diagonal(&diagonal);
    return tensor_update(a, &diagonal, tensor_unary(EXPR_REAL, tensor_window(a, &diagonal)));
}

/* A part of the matrices, or with `turned` of their transposes. */
static struct window part_of(const struct shape *shape, bool turned, int64_t row, int64_t rows,
                             int64_t column, int64_t columns)
{
    struct window part = window_of(shape);

    if (turned)
        window_swap_axes(&part, shape->ndim - 2, shape->ndim - 1);
    window_slice(&part, shape->ndim - 2, row, rows, 1);
    window_slice(&part, shape->ndim - 1, column, columns, 1);
    return part;
}

/* Replaces the part of U in `width` columns from `first` on, or the rows opposite. */
static struct tensor *replace_panel(struct tensor *a, const struct product_params *params,
                                    int64_t first, int64_t width)
{
    const struct shape shape = a->shape;
    const int64_t rest = matrix_rows(a) - first;
    const struct window rows = part_of(&shape, !params->upper, first, width, first, rest);
    const struct window above = part_of(&shape, !params->upper, 0, first, first, rest);
    struct tensor *panel =
        tensor_copy(matrix_triangle(tensor_window(a, &rows), true, tensor_zero(a)));

    for (int on_diagonal = first == 0; on_diagonal < 2; on_diagonal++) {
        const struct window to =
            part_of(&shape, params->upper == params->writes_opposite, on_diagonal ? first : 0,
                    on_diagonal ? width : first, first, width);
        struct tensor *product = matrix_multiply(tensor_empty(a->graph, a->dtype, &to.shape), 1,
                                                 on_diagonal ? panel : tensor_window(a, &above),
                                                 TRANSPOSE_NO, panel, TRANSPOSE_CONJUGATE, 0);

        if (params->writes_opposite && dtype_is(a->dtype, KIND_COMPLEX))
            product = tensor_unary(EXPR_CONJ, product);
        a = tensor_update(
            a, &to, on_diagonal ? matrix_triangle(product, true, tensor_window(a, &to)) : product);
    }
    return a;
}

static void expand_lauum(const struct tensor *node, struct tensor **results)
{
    const struct product_params *params = node->params;
    const int64_t n = matrix_rows(node), share = divide_up(n, PANELS);
    const int64_t width = share > MIN_PANEL_WIDTH ? (int64_t)align_up((size_t)share, 32)
                          : params->is_in_place   ? share
                                                  : MIN_PANEL_WIDTH;
    struct tensor *a = tensor_dense(node->inputs[0]);

    for (int64_t first = 0; first < n && !node->graph->failed; first += width)
        a = replace_panel(a, params, first, MIN(width, n - first));
    results[0] = with_real_diagonal(a);
}

static int lauum_splits(const struct tensor *node, struct split *splits)
{
    return splits_of_batch(node, (const int[]){2}, (const int[]){2}, splits);
}

/* In terms of U, wave j gives the tiles (i, j) from the top down to the diagonal, which all of them
 * read. The last step of a chain copies the tile opposite the one that it wrote. */
static struct wave lauum_column(const struct tiling *tiling, int64_t wave, bool is_rehearsal)
{
    const int64_t count = blocks_count(tiling), j = wave % count;

    (void)is_rehearsal;
    return (struct wave){j + 1, count - j + 1};
}

static struct tensor *read_triangle(struct tile_step *step, int64_t i, int64_t k)
{
    const bool upper = ((const struct product_params *)step->tiling->context)->upper;
    const struct region region = blocks_square(step, step->tiling->inputs, i, k, !upper);
    struct tensor *tile = tile_read(step, &region);

    return i == k ? matrix_triangle(tile, upper, tensor_zero(tile)) : tile;
}

static void lauum_step(struct tile_step *step)
{
    const struct tiling *tiling = step->tiling;
    const struct product_params *params = tiling->context;
    const bool upper = params->upper, writes_upper = params->upper != params->writes_opposite;
    const int64_t i = step->chain, j = step->wave % blocks_count(tiling), k = j + step->index;
    const struct region kept = blocks_square(step, tiling->inputs, i, j, writes_upper);
    const struct region to =
        blocks_square(step, tiling->results, i, j, step->is_last == writes_upper);

    if (step->is_last) {
        if (i != j && to.array != kept.array)
            blocks_copy(step, &to, &kept);
        return;
    }
    const bool finishes = k == blocks_count(tiling) - 1;
    struct tensor *tile = k > j ? tile_current(step, &to, NULL)
                                : tensor_empty(&step->graph, to.dtype, &to.window.shape);
    struct tensor *left = read_triangle(step, writes_upper ? i : j, k);
    struct tensor *right = i == j ? left : read_triangle(step, writes_upper ? j : i, k);
    tile = matrix_multiply(tile, 1, left, upper ? TRANSPOSE_NO : TRANSPOSE_CONJUGATE, right,
                           upper ? TRANSPOSE_CONJUGATE : TRANSPOSE_NO, k > j);
    if (i == j && finishes) {
        tile = with_real_diagonal(tile);
        tile = tensor_overwrite(tile, matrix_triangle(tile, writes_upper, tile_read(step, &kept)));
    }
    tile_write(step, &to, tile, finishes);
}

static const struct tiled_work blocked = {blocks_cut_square, lauum_column, lauum_step};

#define LAUUM                                                                                      \
    "lauum", .expand = expand_lauum, .splits = lauum_splits, .blocked = &blocked,                  \
             .shares_devices = true
static const struct primitive lauum = {LAUUM}, lauum_in_place = {LAUUM, .blocked_in_place = true};

static void infer_lauum(struct call *call)
{
    const struct lauum_args *args = call->args;
    const struct product_params params = {args->upper, args->write_opposite, call->in_place};

    if (!call_square_matrices(call, args->x, "x"))
        return;
    struct tensor *x = tensor_cast(args->x, dtype_for_library(args->x->dtype));
    const struct tensor_type type = {x->dtype, x->shape, call->graph->device};
    call->results[0] = primitive_apply(
        call->graph, &(struct application){call->in_place ? &lauum_in_place : &lauum,
                                           WITH_PARAMS(params), WITH_INPUTS(x), WITH_RESULT(type)});
}

const struct op lauum_ops[] = {
    {"lauum", "Multiply triangular matrices by their adjoints: Lᴴ·L or U·Uᴴ.",
     "{\"x\": [[2, 0], [1, 3]]}", TAKES(lauum), .splits = true, .infer = infer_lauum},
    {0},
};
