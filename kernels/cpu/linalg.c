/* Dense linear algebra through OpenBLAS and LAPACKE, one matrix of a batch at a time. */
#include <cblas.h>
#include <complex.h>
#include <float.h>
#include <lapacke.h>
#include <string.h>

#include "core/base/util.h"
#include "kernels/cpu/kernels.h"
#include "kernels/cpu/matrices.h"
#include "kernels/cpu/memory.h"
#include "kernels/cpu/stream.h"

static void swap(void *a, void *b, size_t size_bytes)
{
    union scalar held;

    memcpy(&held, a, size_bytes);
    memcpy(a, b, size_bytes);
    memcpy(b, &held, size_bytes);
}

bool cpu_transpose(struct launch *launch, const struct matrices *a, struct error *err)
{
    enum { BAND_ROWS = 16 }; /* so that each cache line of the far side is visited once */
    const size_t size_bytes = dtype_size(a->dtype);

    (void)err;
    if (!cpu_launch_begin(launch))
        return true;
    for (int64_t m = 0; m < a->batch; m++)
        for (int64_t band = 0; band < a->rows; band += BAND_ROWS)
            for (int64_t j = band + 1; j < a->rows; j++)
                for (int64_t i = band; i < MIN(j, band + BAND_ROWS); i++)
                    swap(element(a, m, i, j), element(a, m, j, i), size_bytes);
    return true;
}

/* LAPACK's lower factor of the transpose is the row-major upper factor, so nothing is copied. */
bool cpu_potrf(struct launch *launch, const struct potrf_work *work, struct error *err)
{
    const struct matrices *a = &work->a;

    (void)err;
    if (!cpu_launch_begin(launch))
        return true;
    for (int64_t m = 0; m < a->batch; m++) {
        work->info[m] = CALL_LAPACK(a->dtype, potrf, 'L', (int)a->rows, element(a, m, 0, 0),
                                    leading_dimension(a));
        if (a->batch > 1 && cpu_stream_is_strict(launch->stream))
            for (int64_t row = 1; row < a->rows; row++)
                cpu_memory_poison(element(a, m, row, 0), (size_t)row * dtype_size(a->dtype));
    }
    return true;
}

bool cpu_getrf(struct launch *launch, const struct lu_work *work, struct error *err)
{
    const struct matrices *a = &work->a;
    const int n = (int)a->rows;

    (void)err;
    if (!cpu_launch_begin(launch))
        return true;
    for (int64_t m = 0; m < a->batch; m++)
        work->info[m] =
            CALL_LAPACK(a->dtype, getrf, n, n, element(a, m, 0, 0), n, work->pivots + m * n);
    return true;
}

bool cpu_getrs(struct launch *launch, const struct lu_work *work, struct error *err)
{
    const struct matrices *a = &work->a, *b = &work->b;
    const int n = (int)a->rows;

    (void)err;
    if (!cpu_launch_begin(launch))
        return true;
    for (int64_t m = 0; m < a->batch; m++)
        CALL_LAPACK(a->dtype, getrs, work->adjoint ? 'C' : 'N', n, (int)b->rows,
                    element(a, m, 0, 0), n, work->pivots + m * n, element(b, m, 0, 0), n);
    return true;
}

bool cpu_herk(struct launch *launch, const struct herk_work *work, struct error *err)
{
    const enum CBLAS_UPLO triangle = work->upper ? CblasUpper : CblasLower;
    const enum CBLAS_TRANSPOSE trans = work->upper ? CblasConjTrans : CblasNoTrans;
    const int n = (int)work->c.rows, k = (int)(work->upper ? work->a.rows : work->a.columns);
    const int lda = leading_dimension(&work->a), ldc = leading_dimension(&work->c);
    void *a = work->a.data, *c = work->c.data;

    (void)err;
    if (!cpu_launch_begin(launch))
        return true;
    if (work->c.dtype == DTYPE_FLOAT32)
        cblas_ssyrk(CblasRowMajor, triangle, trans, n, k, -1, a, lda, 1, c, ldc);
    else if (work->c.dtype == DTYPE_FLOAT64)
        cblas_dsyrk(CblasRowMajor, triangle, trans, n, k, -1, a, lda, 1, c, ldc);
    else if (work->c.dtype == DTYPE_COMPLEX64)
        cblas_cherk(CblasRowMajor, triangle, trans, n, k, -1, a, lda, 1, c, ldc);
    else
        cblas_zherk(CblasRowMajor, triangle, trans, n, k, -1, a, lda, 1, c, ldc);
    return true;
}

static void solve(const struct trsm_work *work, const void *a, void *b)
{
    const enum CBLAS_TRANSPOSE trans = blas_transposition(work->trans);
    const enum CBLAS_SIDE side = work->right ? CblasRight : CblasLeft;
    const enum CBLAS_UPLO triangle = work->upper ? CblasUpper : CblasLower;
    const int m = (int)work->b.rows, n = (int)work->b.columns;
    const int lda = leading_dimension(&work->a), ldb = leading_dimension(&work->b);

    if (work->a.dtype == DTYPE_FLOAT32)
        cblas_strsm(CblasRowMajor, side, triangle, trans, CblasNonUnit, m, n, 1, a, lda, b, ldb);
    else if (work->a.dtype == DTYPE_FLOAT64)
        cblas_dtrsm(CblasRowMajor, side, triangle, trans, CblasNonUnit, m, n, 1, a, lda, b, ldb);
    else if (work->a.dtype == DTYPE_COMPLEX64)
        cblas_ctrsm(CblasRowMajor, side, triangle, trans, CblasNonUnit, m, n, (const float[]){1, 0},
                    a, lda, b, ldb);
    else
        cblas_ztrsm(CblasRowMajor, side, triangle, trans, CblasNonUnit, m, n,
                    (const double[]){1, 0}, a, lda, b, ldb);
}

/* The range of long double leaves no quotient of doubles to overflow on the way. */
static long double complex load(enum dtype dtype, const void *from)
{
    const union scalar value = scalar_load(dtype, from);

    return __builtin_complex(value.re, dtype_is(dtype, KIND_COMPLEX) ? value.im : 0);
}

static bool has_subnormal_pivot(const struct matrices *a, int64_t m)
{
    const double least_normal = dtype_real(a->dtype) == DTYPE_FLOAT32 ? FLT_MIN : DBL_MIN;

    for (int64_t i = 0; i < a->rows; i++)
        if (cabs((double complex)load(a->dtype, element(a, m, i, i))) < least_normal)
            return true;
    return false;
}

static long double complex coefficient(const struct trsm_work *work, int64_t m, int64_t i,
                                       int64_t j)
{
    const bool turned = work->trans != TRANSPOSE_NO;
    const long double complex value =
        load(work->a.dtype, element(&work->a, m, turned ? j : i, turned ? i : j));

    return work->trans == TRANSPOSE_CONJUGATE ? conjl(value) : value;
}

static void substitute(const struct trsm_work *work, int64_t m, int64_t column)
{
    const struct matrices *b = &work->b;
    const bool upwards = work->upper != (work->trans != TRANSPOSE_NO);

    for (int64_t step = 0; step < b->rows; step++) {
        const int64_t i = upwards ? b->rows - 1 - step : step;
        char *to = element(b, m, i, column);
        long double complex x =
            load(b->dtype, (const char *)work->original + (to - (char *)b->data));

        for (int64_t j = upwards ? i + 1 : 0; j < (upwards ? b->rows : i); j++)
            x -= coefficient(work, m, i, j) * load(b->dtype, element(b, m, j, column));
        x /= coefficient(work, m, i, i);
        scalar_store(b->dtype, to,
                     (union scalar){.re = (double)creall(x), .im = (double)cimagl(x)});
    }
}

bool cpu_trsm(struct launch *launch, const struct trsm_work *work, struct error *err)
{
    (void)err;
    if (!cpu_launch_begin(launch))
        return true;
    for (int64_t m = 0; m < work->b.batch; m++)
        if (!work->repairs)
            solve(work, element(&work->a, m, 0, 0), element(&work->b, m, 0, 0));
        else if (has_subnormal_pivot(&work->a, m))
            for (int64_t column = 0; column < work->b.columns; column++)
                substitute(work, m, column);
    return true;
}
