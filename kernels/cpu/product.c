/* Matrix products through OpenBLAS, one matrix of a batch at a time. */
#include <cblas.h>
#include <string.h>

#include "core/base/util.h"
#include "kernels/cpu/kernels.h"
#include "kernels/cpu/matrices.h"
#include "kernels/cpu/stream.h"

/* OpenBLAS has no float16, so tiles of this order are widened in scratch memory. */
enum { HALF_TILE = 512 };

static int64_t depth_of(const struct gemm_work *work)
{
    return work->trans_a == TRANSPOSE_NO ? work->a.columns : work->a.rows;
}

static void multiply(const struct gemm_work *work, int64_t matrix)
{
    const enum CBLAS_TRANSPOSE trans_a = blas_transposition(work->trans_a);
    const enum CBLAS_TRANSPOSE trans_b = blas_transposition(work->trans_b);
    const int m = (int)work->c.rows, n = (int)work->c.columns, k = (int)depth_of(work);
    const void *a = element(&work->a, matrix, 0, 0), *b = element(&work->b, matrix, 0, 0);
    void *c = element(&work->c, matrix, 0, 0);
    const int lda = leading_dimension(&work->a), ldb = leading_dimension(&work->b),
              ldc = leading_dimension(&work->c);
    const double alpha[2] = {work->alpha}, beta[2] = {work->beta};
    const float single_alpha[2] = {(float)work->alpha}, single_beta[2] = {(float)work->beta};

    if (work->c.dtype == DTYPE_FLOAT32)
        cblas_sgemm(CblasRowMajor, trans_a, trans_b, m, n, k, *single_alpha, a, lda, b, ldb,
                    *single_beta, c, ldc);
    else if (work->c.dtype == DTYPE_FLOAT64)
        cblas_dgemm(CblasRowMajor, trans_a, trans_b, m, n, k, *alpha, a, lda, b, ldb, *beta, c,
                    ldc);
    else if (work->c.dtype == DTYPE_COMPLEX64)
        cblas_cgemm(CblasRowMajor, trans_a, trans_b, m, n, k, single_alpha, a, lda, b, ldb,
                    single_beta, c, ldc);
    else
        cblas_zgemm(CblasRowMajor, trans_a, trans_b, m, n, k, alpha, a, lda, b, ldb, beta, c, ldc);
}

/* The part of op(a) that starts at `row` and `column`, as it is stored. */
static struct matrices tile_of(const struct matrices *a, enum transposition trans, int64_t matrix,
                               int64_t row, int64_t column)
{
    const int64_t top = trans == TRANSPOSE_NO ? row : column;
    const int64_t left = trans == TRANSPOSE_NO ? column : row;

    return (struct matrices){element(a, matrix, top, left),
                             a->dtype,
                             1,
                             MIN(a->rows - top, HALF_TILE),
                             MIN(a->columns - left, HALF_TILE),
                             .row_stride = a->row_stride};
}

static int64_t tile_area(const struct matrices *a)
{
    return MIN(a->rows, HALF_TILE) * MIN(a->columns, HALF_TILE);
}

static void convert(const struct matrices *to, const struct matrices *from)
{
    for (int64_t i = 0; i < to->rows; i++)
        for (int64_t j = 0; j < to->columns; j++)
            scalar_store(to->dtype, element(to, 0, i, j),
                         scalar_load(from->dtype, element(from, 0, i, j)));
}

static struct matrices widened(struct matrices tile, void *room, bool is_read)
{
    const struct matrices wide = {room,      DTYPE_FLOAT32, 1,
                                  tile.rows, tile.columns,  .row_stride = tile.columns};

    if (is_read)
        convert(&wide, &tile);
    return wide;
}

static void multiply_half_tile(const struct gemm_work *work, float *scratch, int64_t matrix,
                               int64_t row, int64_t column)
{
    const struct matrices c = tile_of(&work->c, TRANSPOSE_NO, matrix, row, column);
    float *a_room = scratch + tile_area(&work->c), *b_room = a_room + tile_area(&work->a);
    struct gemm_work wide = *work;

    wide.c = widened(c, scratch, work->beta != 0);
    for (int64_t k = 0; k < depth_of(work); k += HALF_TILE) {
        wide.a = widened(tile_of(&work->a, work->trans_a, matrix, row, k), a_room, true);
        wide.b = widened(tile_of(&work->b, work->trans_b, matrix, k, column), b_room, true);
        multiply(&wide, 0);
        wide.beta = 1;
    }
    convert(&c, &wide.c);
}

static void multiply_halves(const struct gemm_work *work, float *scratch, int64_t matrix)
{
    for (int64_t row = 0; row < work->c.rows; row += HALF_TILE)
        for (int64_t column = 0; column < work->c.columns; column += HALF_TILE)
            multiply_half_tile(work, scratch, matrix, row, column);
}

bool cpu_gemm(struct launch *launch, const struct gemm_work *work, struct error *err)
{
    const bool is_half = work->a.dtype == DTYPE_FLOAT16;

    (void)err;
    if (!cpu_launch_begin(launch)) {
        if (is_half)
            launch->scratch_bytes =
                sizeof(float) *
                (size_t)(tile_area(&work->a) + tile_area(&work->b) + tile_area(&work->c));
        return true;
    }
    for (int64_t m = 0; m < work->c.batch; m++)
        if (is_half)
            multiply_halves(work, launch->scratch, m);
        else
            multiply(work, m);
    return true;
}

/* One matrix as OpenBLAS can read it: where it lies, or else copied to `room`. */
static struct matrices small_operand(const struct strided_matrices *x, enum dtype dtype,
                                     int64_t matrix, void *room, enum transposition *trans)
{
    void *start = (void *)strided_element(x, dtype, matrix, 0, 0);
    const struct matrices copy = {room, dtype, 1, x->rows, x->columns, .row_stride = x->columns};

    *trans = TRANSPOSE_NO;
    if (x->column_stride == 1 && x->row_stride >= x->columns)
        return (struct matrices){start, dtype, 1, x->rows, x->columns, .row_stride = x->row_stride};
    if (x->row_stride == 1 && x->column_stride >= x->rows) {
        *trans = TRANSPOSE_YES;
        return (struct matrices){start,      dtype,   1,
                                 x->columns, x->rows, .row_stride = x->column_stride};
    }
    for (int i = 0; i < x->rows; i++)
        for (int j = 0; j < x->columns; j++)
            memcpy(element(&copy, 0, i, j), strided_element(x, dtype, matrix, i, j),
                   dtype_size(dtype));
    return copy;
}

bool cpu_small_product(struct launch *launch, const struct small_product_work *work,
                       struct error *err)
{
    const int64_t rows = work->a.rows, columns = work->b.columns;
    union scalar rooms[2][SMALL_MAX_ORDER * SMALL_MAX_ORDER];
    struct gemm_work each = {
        .c = {work->out, work->dtype, work->batch, rows, columns, rows * columns, columns},
        .alpha = 1};

    (void)err;
    if (!cpu_launch_begin(launch))
        return true;
    for (int64_t m = 0; m < work->batch; m++) {
        each.a = small_operand(&work->a, work->dtype, m, rooms[0], &each.trans_a);
        each.b = small_operand(&work->b, work->dtype, m, rooms[1], &each.trans_b);
        multiply(&each, m);
    }
    return true;
}
