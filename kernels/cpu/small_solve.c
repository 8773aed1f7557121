/* Small systems and determinants of any dtype, in double-precision complex numbers. Unlike LAPACK,
 * this divides by the pivots, so that they may be subnormal. */
#include <complex.h>
#include <math.h>

#include "core/base/util.h"
#include "kernels/cpu/kernels.h"
#include "kernels/cpu/matrices.h"
#include "kernels/cpu/stream.h"

/* The columns are the matrix, the sides, and probes or the identity, times the matrix's norm. */
enum { PROBES = 2, PROBE_MARGIN = 1024, MOST_COLUMNS = 2 * SMALL_MAX_ORDER + SMALL_MAX_SIDES };

struct system {
    enum dtype dtype;
    int order, column_count;
    bool is_exchanged; /* an odd number of times */
    double complex rows[SMALL_MAX_ORDER][MOST_COLUMNS];
    double factors[MOST_COLUMNS]; /* by which the columns were multiplied */
};

static double magnitude(double complex z)
{
    return fabs(creal(z)) + fabs(cimag(z));
}

/* The operator would look for infinities, which is slow. */
static double complex minus_product(double complex c, double complex a, double complex b)
{
    return __builtin_complex(creal(c) - (creal(a) * creal(b) - cimag(a) * cimag(b)),
                             cimag(c) - (creal(a) * cimag(b) + cimag(a) * creal(b)));
}

static double complex quotient(double complex a, double complex pivot)
{
    return cimag(pivot) == 0 ? a / creal(pivot) : a / pivot;
}

static double complex read_item(enum dtype dtype, const void *start, int64_t index)
{
    if (dtype == DTYPE_FLOAT32)
        return ((const float *)start)[index];
    if (dtype == DTYPE_FLOAT64)
        return ((const double *)start)[index];
    if (dtype == DTYPE_COMPLEX64)
        return ((const float complex *)start)[index];
    return ((const double complex *)start)[index];
}

static void load(struct system *system, const struct strided_matrices *x, int64_t matrix, int first,
                 bool conjugates)
{
    const void *start = strided_element(x, system->dtype, matrix, 0, 0);

    for (int64_t i = 0; i < x->rows; i++)
        for (int64_t j = 0; j < x->columns; j++) {
            const double complex item =
                read_item(system->dtype, start, i * x->row_stride + j * x->column_stride);

            system->rows[i][first + j] = conjugates ? conj(item) : item;
        }
}

static void store(enum dtype dtype, void *to, int64_t index, double complex value)
{
    scalar_store(dtype, (char *)to + index * (int64_t)dtype_size(dtype),
                 (union scalar){.re = creal(value), cimag(value)});
}

static double greatest_row_sum(const struct system *system, int first, int end)
{
    double greatest = 0;

    for (int i = 0; i < system->order; i++) {
        double sum = 0;

        for (int j = first; j < end; j++)
            sum += magnitude(system->rows[i][j]);
        greatest = sum > greatest || isnan(sum) ? sum : greatest;
    }
    return greatest;
}

/* By powers of two, which keep tiny columns from losing digits and leave huge ones room to grow. */
static void scale_columns(struct system *system)
{
    for (int j = 0; j < system->column_count; j++) {
        double greatest = 0;

        for (int i = 0; i < system->order; i++)
            greatest = MAX(greatest, magnitude(system->rows[i][j]));
        system->factors[j] = greatest < 0x1p-500 ? 0x1p600 : greatest > 0x1p1016 ? 0x1p-8 : 1;
        for (int i = 0; i < system->order; i++)
            system->rows[i][j] *= system->factors[j];
    }
}

static void eliminate(struct system *system, int k)
{
    double complex *top = system->rows[k];
    int best = k;

    for (int i = k + 1; i < system->order; i++)
        if (!(magnitude(system->rows[i][k]) <= magnitude(system->rows[best][k])))
            best = i;
    system->is_exchanged ^= best != k;
    for (int j = k; j < system->column_count; j++) {
        const double complex item = top[j];

        top[j] = system->rows[best][j];
        system->rows[best][j] = item;
    }
    for (int i = k + 1; i < system->order; i++) {
        const double complex multiple = quotient(system->rows[i][k], top[k]);

        for (int j = k + 1; j < system->column_count; j++)
            system->rows[i][j] = minus_product(system->rows[i][j], multiple, top[j]);
    }
}

static void make_upper(struct system *system)
{
    system->is_exchanged = false;
    scale_columns(system);
    for (int k = 0; k < system->order; k++)
        eliminate(system, k);
}

static int32_t first_zero_pivot(const struct system *system)
{
    for (int k = 0; k < system->order; k++)
        if (system->rows[k][k] == 0)
            return k + 1;
    return 0;
}

/* With a triangle of the matrix, or of its adjoint. */
static void substitute(struct system *system, bool upper, bool adjoint)
{
    const int n = system->order;

    for (int step = 0; step < n; step++) {
        const int i = upper ? n - 1 - step : step;
        double complex *x = system->rows[i];

        for (int j = upper ? i + 1 : 0; j < (upper ? n : i); j++) {
            const double complex item = adjoint ? conj(system->rows[j][i]) : x[j];

            for (int side = n; side < system->column_count; side++)
                x[side] = minus_product(x[side], item, system->rows[j][side]);
        }
        for (int side = n; side < system->column_count; side++)
            x[side] = quotient(x[side], adjoint ? conj(x[i]) : x[i]);
    }
}

/* The item of a probe: between -1 and 1, and in no order that a matrix is likely to have. */
static double irregular(int row, int probe)
{
    const unsigned char place[] = {(unsigned char)row, (unsigned char)probe, 0, 0};
    const uint64_t bits = hash_bytes(HASH_SEED, place, sizeof place) * 0x9e3779b97f4a7c15U;

    return (double)(int32_t)(bits >> 32) * 0x1p-31;
}

static void load_system(struct system *system, const struct small_solve_work *work, int64_t matrix)
{
    system->column_count = system->order + work->b.columns;
    load(system, &work->a, matrix, 0, work->conjugates);
    load(system, &work->b, matrix, system->order, false);
}

/* Returns the condition number if `is_exact`. Otherwise a few probes stand in for the identity,
 * which bound it from below, but for their number. */
static double solve_general(struct system *system, bool is_exact)
{
    const int n = system->order, first = system->column_count;
    const double norm = greatest_row_sum(system, 0, n);

    system->column_count += is_exact ? n : PROBES;
    for (int i = 0; i < n; i++)
        for (int j = 0; first + j < system->column_count; j++)
            system->rows[i][first + j] = norm * (is_exact ? i == j : irregular(i, j));
    make_upper(system);
    substitute(system, true, false);
    for (int i = 0; i < n; i++)
        for (int side = n; side < system->column_count; side++)
            system->rows[i][side] *= system->factors[i] / system->factors[side];
    return greatest_row_sum(system, first, system->column_count);
}

/* Returns the outcome. */
static int32_t solve(struct system *system, const struct small_solve_work *work, int64_t matrix)
{
    const int n = system->order, side_count = work->b.columns;
    const double limit = condition_limit(work->dtype);
    bool is_ill = false;

    load_system(system, work, matrix);
    if (work->form != SYSTEM_GENERAL) {
        substitute(system, work->form == SYSTEM_UPPER, false);
    } else if (!(solve_general(system, false) < limit / PROBE_MARGIN)) {
        load_system(system, work, matrix);
        is_ill = !(solve_general(system, true) < limit);
    }
    if (work->form == SYSTEM_FACTORED)
        substitute(system, true, true);
    for (int i = 0; i < n; i++)
        for (int j = 0; j < side_count; j++)
            store(work->dtype, work->out, (matrix * n + i) * side_count + j,
                  system->rows[i][n + j]);
    const int32_t failure = first_zero_pivot(system);
    return failure ? failure : -is_ill;
}

bool cpu_small_solve(struct launch *launch, const struct small_solve_work *work, struct error *err)
{
    const int n = work->a.rows;
    struct system system = {work->dtype, n};

    (void)err;
    if (!cpu_launch_begin(launch))
        return true;
    for (int64_t m = 0; m < work->batch; m++) {
        const int32_t outcome = solve(&system, work, m);

        if (work->outcomes)
            work->outcomes[m] = outcome;
        else if (outcome > 0)
            *work->status = MIN(*work->status, m * n + outcome - 1);
        if (outcome < 0)
            *work->status = MIN(*work->status, STATUS_DOUBTFUL);
    }
    return true;
}

/* Returns the fraction. So few of those cannot overflow. */
static double complex multiply_pivots(const struct system *system, int32_t *exponent)
{
    double complex fraction = system->is_exchanged ? -1 : 1;

    *exponent = 0;
    if (first_zero_pivot(system))
        return 0;
    for (int k = 0; k < system->order; k++) {
        const double re = creal(system->rows[k][k]), im = cimag(system->rows[k][k]);
        const int own = isfinite(re) && isfinite(im) ? ilogb(fmax(fabs(re), fabs(im))) : 0;

        fraction *= __builtin_complex(ldexp(re, -own), ldexp(im, -own));
        *exponent += own - ilogb(system->factors[k]);
    }
    return fraction;
}

bool cpu_small_determinant(struct launch *launch, const struct small_determinant_work *work,
                           struct error *err)
{
    struct system system = {work->dtype, work->a.rows, work->a.rows};

    (void)err;
    if (!cpu_launch_begin(launch))
        return true;
    for (int64_t m = 0; m < work->batch; m++) {
        load(&system, &work->a, m, 0, false);
        make_upper(&system);
        store(work->dtype, work->fractions, m, multiply_pivots(&system, &work->exponents[m]));
    }
    return true;
}
