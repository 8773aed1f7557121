/* The product of a triangular matrix and its adjoint. Entry (i, j) of U·Uᴴ needs only the columns
 * of U from max(i, j) on, so columns can be replaced from left to right. Lᴴ·L is its mirror. */
#include "ops/matrix.h"
#include "ops/matrix_kernels.h"
#include "ops/rearrange.h"
#include "ops/registry.h"
#include "ops/tiling.h"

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

/* Fused multiplications can leave a rounding error in the imaginary part. */
static void make_diagonal_real(struct tensor *a)
{
    if (dtype_is(a->dtype, KIND_COMPLEX))
        tensor_assign(tensor_diagonal(a), tensor_unary(EXPR_REAL, tensor_diagonal(a)));
}

static struct tensor *window_of(struct tensor *a, int64_t row, int64_t rows, int64_t column,
                                int64_t columns)
{
    return tensor_slice(tensor_slice(a, a->shape.ndim - 2, row, rows, 1), a->shape.ndim - 1, column,
                        columns, 1);
}

/* Replaces the part of U in `width` columns from `first` on, or the rows opposite. */
static void replace_panel(struct tensor *u, int64_t first, int64_t width, bool opposite)
{
    const int64_t rest = matrix_rows(u) - first;
    struct tensor *panel =
        tensor_copy(matrix_triangle(window_of(u, first, width, first, rest), true, tensor_zero(u)));
    struct tensor *target = opposite ? matrix_transposed(u) : u;

    for (int on_diagonal = first == 0; on_diagonal < 2; on_diagonal++) {
        struct tensor *to =
            window_of(target, on_diagonal ? first : 0, on_diagonal ? width : first, first, width);
        struct tensor *product = tensor_empty(u->graph, u->dtype, &to->shape);

        matrix_multiply(product, 1, on_diagonal ? panel : window_of(u, 0, first, first, rest),
                        TRANSPOSE_NO, panel, TRANSPOSE_CONJUGATE, 0);
        if (opposite && dtype_is(u->dtype, KIND_COMPLEX))
            product = tensor_unary(EXPR_CONJ, product);
        tensor_assign(to, on_diagonal ? matrix_triangle(product, true, to) : product);
    }
}

static void infer_lauum(struct call *call)
{
    const struct lauum_args *args = call->args;

    if (!call_square_matrices(call, args->x, "x"))
        return;
    const int64_t n = matrix_rows(args->x), share = divide_up(n, PANELS);
    const int64_t width = share > MIN_PANEL_WIDTH ? (int64_t)align_up((size_t)share, 32)
                          : call->in_place        ? share
                                                  : MIN_PANEL_WIDTH;
    struct tensor *a = call_writable(call, tensor_cast(args->x, dtype_for_library(args->x->dtype)));
    struct tensor *u = args->upper ? a : matrix_transposed(a);
    for (int64_t first = 0; first < n && !call->graph->failed; first += width)
        replace_panel(u, first, MIN(width, n - first), args->write_opposite);
    make_diagonal_real(a);
    call->results[0] = a;
}

/* In terms of U, wave j gives the tiles (i, j) from the top down to the diagonal, which all of them
 * read. The last step of a chain copies the tile opposite the one that it wrote. */
struct tiled_lauum {
    const struct lauum_args *args;
    struct tensor *out;
    struct square_tiles grid;
};

static struct cut cut_lauum(void *context, struct tile_size size)
{
    struct tiled_lauum *tiled = context;

    return square_tiles_cut(&tiled->grid, tiled->out, size);
}

static struct wave lauum_column(const void *context, int64_t wave)
{
    const int64_t count = ((const struct tiled_lauum *)context)->grid.count, j = wave % count;

    return (struct wave){j + 1, count - j + 1};
}

static struct tensor *read_triangle(const struct tiled_lauum *tiled, const struct tile_step *step,
                                    int64_t i, int64_t k)
{
    const bool upper = tiled->args->upper;
    struct tensor *tile = tile_read(
        step->tiles, square_tiles_block(&tiled->grid, tiled->args->x, step, i, k, !upper));

    return i == k ? matrix_triangle(tile, upper, tensor_zero(tile)) : tile;
}

static void lauum_step(const void *context, const struct tile_step *step)
{
    const struct tiled_lauum *tiled = context;
    const struct square_tiles *grid = &tiled->grid;
    const bool upper = tiled->args->upper, writes_upper = upper != tiled->args->write_opposite;
    const int64_t i = step->chain, j = step->wave % grid->count, k = j + step->index;
    const struct matrices kept = square_tiles_block(grid, tiled->args->x, step, i, j, writes_upper);

    if (step->is_last) {
        if (i != j && tiled->out != tiled->args->x)
            tiling_fill(step, square_tiles_block(grid, tiled->out, step, i, j, writes_upper),
                        &kept);
        return;
    }
    const bool finishes = k == grid->count - 1;
    struct tensor *tile =
        tile_write(step->tiles, square_tiles_block(grid, tiled->out, step, i, j, !writes_upper),
                   NULL, finishes);
    struct tensor *left = read_triangle(tiled, step, writes_upper ? i : j, k);
    struct tensor *right = i == j ? left : read_triangle(tiled, step, writes_upper ? j : i, k);
    matrix_multiply(tile, 1, left, upper ? TRANSPOSE_NO : TRANSPOSE_CONJUGATE, right,
                    upper ? TRANSPOSE_CONJUGATE : TRANSPOSE_NO, k > j);
    if (i == j && finishes) {
        make_diagonal_real(tile);
        tensor_assign(tile, matrix_triangle(tile, writes_upper, tile_read(step->tiles, kept)));
    }
}

static bool tile_lauum(struct call *call)
{
    static const struct tiled_work work = {sizeof(struct tiled_lauum), cut_lauum, lauum_column,
                                           lauum_step};
    struct tiled_lauum tiled = {call->args, call->results[0]};
    struct tensor *const arrays[] = {tiled.args->x, tiled.out};

    return tile_batch(call) || tiling_record(call, &work, &tiled, arrays, COUNT_OF(arrays));
}

const struct op lauum_ops[] = {
    {"lauum", "Multiply triangular matrices by their adjoints: Lᴴ·L or U·Uᴴ.",
     "{\"x\": [[2, 0], [1, 3]]}", TAKES(lauum), .splits = true, .infer = infer_lauum,
     .tile = tile_lauum},
    {0},
};
