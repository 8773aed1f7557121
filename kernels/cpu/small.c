/* Small matrices of any dtype go through LAPACK as double-precision complex ones, and
 * medium ones as they are. */
#include <complex.h>
#include <lapacke.h>
#include <math.h>
#include <string.h>

#include "core/base/util.h"
#include "kernels/cpu/kernels.h"
#include "kernels/cpu/matrices.h"
#include "kernels/cpu/stream.h"

/* Column-major, as LAPACK wants it. */
struct small {
    int n;
    bool is_ill_conditioned;
    double complex columns[SMALL_MAX_ORDER][SMALL_MAX_ORDER];
};

static int32_t factor(struct small *a, const struct small_work *work)
{
    const int32_t info = LAPACKE_zpotrf_work(LAPACK_COL_MAJOR, work->upper ? 'U' : 'L', a->n,
                                             a->columns[0], SMALL_MAX_ORDER);

    for (int i = 0; i < (info ? info : a->n); i++)
        if (!isfinite(creal(a->columns[i][i])))
            return i + 1;
    for (int j = 0; work->clean && j < a->n; j++)
        for (int i = 0; i < j; i++)
            *(work->upper ? &a->columns[i][j] : &a->columns[j][i]) = 0;
    return info;
}

static double norm(const struct small *a)
{
    double row_sums[SMALL_MAX_ORDER];

    return LAPACKE_zlange_work(LAPACK_COL_MAJOR, 'I', a->n, a->n, a->columns[0], SMALL_MAX_ORDER,
                               row_sums);
}

static int32_t invert(struct small *a, const struct small_work *work)
{
    int32_t pivots[SMALL_MAX_ORDER];
    double complex scratch[SMALL_MAX_ORDER];
    const double size = norm(a);
    const int32_t info =
        LAPACKE_zgetrf_work(LAPACK_COL_MAJOR, a->n, a->n, a->columns[0], SMALL_MAX_ORDER, pivots);

    if (info)
        return info;
    LAPACKE_zgetri_work(LAPACK_COL_MAJOR, a->n, a->columns[0], SMALL_MAX_ORDER, pivots, scratch,
                        SMALL_MAX_ORDER);
    a->is_ill_conditioned = !(size * norm(a) < condition_limit(work->a.dtype));
    return 0;
}

static void load(struct small *a, enum dtype dtype, const char *from)
{
    for (int i = 0; i < a->n; i++)
        for (int j = 0; j < a->n; j++, from += dtype_size(dtype)) {
            const union scalar value = scalar_load(dtype, from);

            a->columns[j][i] =
                __builtin_complex(value.re, dtype_is(dtype, KIND_COMPLEX) ? value.im : 0);
        }
}

static void store(const struct small *a, bool failed, enum dtype dtype, char *to)
{
    for (int i = 0; i < a->n; i++)
        for (int j = 0; j < a->n; j++, to += dtype_size(dtype)) {
            const double complex value =
                failed ? __builtin_complex((double)NAN, (double)NAN) : a->columns[j][i];

            scalar_store(dtype, to, (union scalar){.re = creal(value), .im = cimag(value)});
        }
}

static void apply(const struct small_work *work,
                  int32_t (*function)(struct small *, const struct small_work *))
{
    struct small a = {(int)work->a.rows};
    const int64_t matrix_bytes = work->a.rows * work->a.rows * (int64_t)dtype_size(work->a.dtype);
    int64_t status = STATUS_OK;

    for (int64_t m = 0; m < work->a.batch; m++) {
        load(&a, work->a.dtype, (const char *)work->a.data + m * matrix_bytes);
        const int32_t info = function(&a, work);
        store(&a, info != 0, work->a.dtype, (char *)work->out + m * matrix_bytes);
        if (work->info)
            work->info[m] = info;
        else if (info)
            status = MIN(status, m * a.n + info - 1);
        if (a.is_ill_conditioned)
            status = MIN(status, STATUS_DOUBTFUL);
    }
    if (work->status)
        *work->status = status;
}

static int32_t factor_medium(const struct small_work *work, const struct matrices *out, int64_t m)
{
    const size_t item_bytes = dtype_size(out->dtype);
    const int n = (int)out->rows;

    memmove(element(out, m, 0, 0), element(&work->a, m, 0, 0), (size_t)n * n * item_bytes);
    /* LAPACK sees the transpose, whose factor is the transposed one of the other triangle. */
    const int32_t info =
        CALL_LAPACK(out->dtype, potrf, work->upper ? 'L' : 'U', n, element(out, m, 0, 0), n);

    for (int i = 0; i < (info ? info : n); i++)
        if (!isfinite(scalar_load(out->dtype, element(out, m, i, i)).re))
            return i + 1;
    for (int i = 0; work->clean && i < n; i++)
        memset(element(out, m, i, work->upper ? 0 : i + 1), 0,
               (size_t)(work->upper ? i : n - 1 - i) * item_bytes);
    return info;
}

bool cpu_small_cholesky(struct launch *launch, const struct small_work *work, struct error *err)
{
    struct matrices out = work->a;

    (void)err;
    if (!cpu_launch_begin(launch))
        return true;
    out.data = work->out;
    if (out.rows <= SMALL_MAX_ORDER)
        apply(work, factor);
    else
        for (int64_t m = 0; m < out.batch; m++)
            work->info[m] = factor_medium(work, &out, m);
    return true;
}

bool cpu_small_inverse(struct launch *launch, const struct small_work *work, struct error *err)
{
    (void)err;
    if (cpu_launch_begin(launch))
        apply(work, invert);
    return true;
}
