/* Small systems of any dtype, in double-precision complex numbers. Unlike LAPACK's, this LU divides
 * by its pivots, so that they may be subnormal. */
#include <complex.h>
#include <math.h>

#include "kernels/cpu/kernels.h"
#include "kernels/cpu/stream.h"

/* A column that has nothing above TINY is multiplied by BOOST, which is exact. */
#define TINY 0x1p-500
#define BOOST 0x1p600

/* The columns are the matrix, the sides, and the identity times the matrix's norm. */
enum { MOST_COLUMNS = 2 * SMALL_SOLVE_MAX_ORDER + SMALL_SOLVE_MAX_SIDES };

struct system {
    int order, side_count, column_count;
    double complex rows[SMALL_SOLVE_MAX_ORDER][MOST_COLUMNS];
    double boosts[MOST_COLUMNS];
};

static double magnitude(double complex z)
{
    return fabs(creal(z)) + fabs(cimag(z));
}

static void load(struct system *system, enum dtype dtype, const char *from, int first, int count)
{
    for (int i = 0; i < system->order; i++)
        for (int j = first; j < first + count; j++, from += dtype_size(dtype)) {
            const union scalar value = scalar_load(dtype, from);

            system->rows[i][j] =
                __builtin_complex(value.re, dtype_is(dtype, KIND_COMPLEX) ? value.im : 0);
        }
}

static double greatest_row_sum(const struct system *system, int first)
{
    double greatest = 0;

    for (int i = 0; i < system->order; i++) {
        double sum = 0;

        for (int j = first; j < first + system->order; j++)
            sum += magnitude(system->rows[i][j]);
        greatest = sum > greatest || isnan(sum) ? sum : greatest;
    }
    return greatest;
}

static void complete(struct system *system)
{
    const int n = system->order, first = n + system->side_count;
    const double norm = greatest_row_sum(system, 0);

    for (int j = 0; j < system->column_count; j++) {
        bool is_tiny = true;

        for (int i = 0; i < n; i++) {
            if (j >= first)
                system->rows[i][j] = i == j - first ? norm : 0;
            is_tiny &= magnitude(system->rows[i][j]) < TINY;
        }
        system->boosts[j] = is_tiny ? BOOST : 1;
        for (int i = 0; i < n; i++)
            system->rows[i][j] *= system->boosts[j];
    }
}

/* Returns whether there was a pivot. */
static bool eliminate(struct system *system, int k)
{
    double complex *top = system->rows[k];
    int best = k;

    for (int i = k + 1; i < system->order; i++)
        if (!(magnitude(system->rows[i][k]) <= magnitude(system->rows[best][k])))
            best = i;
    for (int j = k; j < system->column_count; j++) {
        const double complex item = top[j];

        top[j] = system->rows[best][j];
        system->rows[best][j] = item;
    }
    for (int i = k + 1; i < system->order; i++) {
        const double complex multiple = system->rows[i][k] / top[k];

        for (int j = k + 1; j < system->column_count; j++)
            system->rows[i][j] -= multiple * top[j];
    }
    return top[k] != 0;
}

static void substitute(struct system *system)
{
    const int n = system->order;

    for (int side = n; side < system->column_count; side++) {
        for (int i = n - 1; i >= 0; i--) {
            for (int j = i + 1; j < n; j++)
                system->rows[i][side] -= system->rows[i][j] * system->rows[j][side];
            system->rows[i][side] /= system->rows[i][i];
        }
        for (int i = 0; i < n; i++)
            system->rows[i][side] *= system->boosts[i] / system->boosts[side];
    }
}

static int32_t solve(struct system *system, enum dtype dtype, char *to)
{
    const int n = system->order, first = n + system->side_count;
    int32_t failure = 0;

    complete(system);
    for (int k = 0; k < n; k++)
        if (!eliminate(system, k) && !failure)
            failure = k + 1;
    substitute(system);
    for (int i = 0; i < n; i++)
        for (int j = n; j < first; j++, to += dtype_size(dtype))
            scalar_store(
                dtype, to,
                (union scalar){.re = creal(system->rows[i][j]), cimag(system->rows[i][j])});
    return failure ? failure : -!(greatest_row_sum(system, first) < condition_limit(dtype));
}

bool cpu_small_solve(struct launch *launch, const struct small_solve_work *work, struct error *err)
{
    const enum dtype dtype = work->a.dtype;
    const int n = (int)work->a.rows;
    const int64_t column_bytes = n * (int64_t)dtype_size(dtype);
    struct system system = {n, work->side_count, 2 * n + work->side_count};

    (void)err;
    if (!cpu_launch_begin(launch))
        return true;
    for (int64_t m = 0; m < work->a.batch; m++) {
        const int64_t start = m * work->side_count * column_bytes;

        load(&system, dtype, (const char *)work->a.data + m * n * column_bytes, 0, n);
        load(&system, dtype, (const char *)work->sides + start, n, work->side_count);
        work->outcomes[m] = solve(&system, dtype, (char *)work->out + start);
    }
    return true;
}
