/* Kernel functions of pairs of points, in double precision. */
#include <math.h>

#include "core/base/util.h"
#include "kernels/cpu/kernels.h"
#include "kernels/cpu/stream.h"

enum { SUMS_AT_ONCE = 64 };

static double load(const void *data, enum dtype dtype, int64_t at)
{
    return dtype == DTYPE_FLOAT32 ? ((const float *)data)[at] : ((const double *)data)[at];
}

static double entry(const struct matrices *a, int64_t row, int64_t column)
{
    return load(a->data, a->dtype, row * a->columns + column);
}

static void set_entry(const struct matrices *a, int64_t row, int64_t column, double value)
{
    if (a->dtype == DTYPE_FLOAT32)
        ((float *)a->data)[row * a->columns + column] = (float)value;
    else
        ((double *)a->data)[row * a->columns + column] = value;
}

static double squared_distance(const struct pairwise_work *work, int64_t i, int64_t j)
{
    const struct pairwise_function *function = &work->function;
    double sum = 0;

    for (int64_t k = 0; k < work->x.columns; k++) {
        const double scale =
            function->scales ? load(function->scales, work->x.dtype, k) : function->scale;
        const double difference = (entry(&work->x, i, k) - entry(&work->y, j, k)) * scale;

        sum += difference * difference;
    }
    return sum;
}

static double affine_product(const struct pairwise_work *work, int64_t i, int64_t j)
{
    double sum = 0;

    for (int64_t k = 0; k < work->x.columns; k++)
        sum += entry(&work->x, i, k) * entry(&work->y, j, k);
    return work->function.beta + work->function.gamma * sum;
}

static double matern(double r, double quadratic)
{
    r = r > 1000 ? 1000 : r; /* where the decay is zero, the polynomial must be finite */
    return (1 + r + quadratic * r * r) * exp(-r);
}

static double evaluate(const struct pairwise_work *work, int64_t i, int64_t j)
{
    switch (work->function.kind) {
    case PAIRWISE_GAUSSIAN:
        return exp(-squared_distance(work, i, j) / 2);
    case PAIRWISE_LAPLACIAN:
        return exp(-sqrt(squared_distance(work, i, j)));
    case PAIRWISE_MATERN_3_2:
        return matern(sqrt(3 * squared_distance(work, i, j)), 0);
    case PAIRWISE_MATERN_5_2:
        return matern(sqrt(5 * squared_distance(work, i, j)), 1.0 / 3);
    case PAIRWISE_POLYNOMIAL:
        return pow(affine_product(work, i, j), work->function.degree);
    case PAIRWISE_SIGMOID:
        return tanh(affine_product(work, i, j));
    case PAIRWISE_LINEAR:
        break;
    }
    return affine_product(work, i, j);
}

static struct pairwise_work with_coefficients(const struct pairwise_work *given)
{
    struct pairwise_work work = *given;
    struct pairwise_function *function = &work.function;

    if (function->coefficients) {
        function->beta = load(function->coefficients, work.x.dtype, 0);
        function->gamma = load(function->coefficients, work.x.dtype, 1);
        function->degree = load(function->coefficients, work.x.dtype, 2);
    }
    return work;
}

bool cpu_kernel_matrix(struct launch *launch, const struct pairwise_work *work, struct error *err)
{
    (void)err;
    if (!cpu_launch_begin(launch))
        return true;
    const struct pairwise_work loaded = with_coefficients(work);
    for (int64_t i = 0; i < work->out.rows; i++)
        for (int64_t j = 0; j < work->out.columns; j++)
            set_entry(&work->out, i, j, evaluate(&loaded, i, work->paired ? i : j));
    return true;
}

static void multiply_row(const struct pairwise_work *work, int64_t i, int64_t first, int64_t count)
{
    double sums[SUMS_AT_ONCE];

    for (int64_t k = 0; k < count; k++)
        sums[k] = work->accumulate ? entry(&work->out, i, first + k) : 0;
    for (int64_t j = 0; j < work->y.rows; j++) {
        const double weight = evaluate(work, i, j);

        for (int64_t k = 0; k < count; k++)
            sums[k] += weight * entry(&work->v, j, first + k);
    }
    for (int64_t k = 0; k < count; k++)
        set_entry(&work->out, i, first + k, sums[k]);
}

bool cpu_kernel_product(struct launch *launch, const struct pairwise_work *work, struct error *err)
{
    (void)err;
    if (!cpu_launch_begin(launch))
        return true;
    const struct pairwise_work loaded = with_coefficients(work);
    for (int64_t i = 0; i < work->x.rows; i++)
        for (int64_t first = 0; first < work->v.columns; first += SUMS_AT_ONCE)
            multiply_row(&loaded, i, first, MIN(work->v.columns - first, SUMS_AT_ONCE));
    return true;
}
