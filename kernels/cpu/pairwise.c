/* Kernel functions of pairs of points, in double precision. */
#include <math.h>

#include "core/util.h"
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

static double squared_distance(const struct kernel_job *job, int64_t i, int64_t j)
{
    const struct kernel_function *function = &job->function;
    double sum = 0;

    for (int64_t k = 0; k < job->x.columns; k++) {
        const double scale =
            function->scales ? load(function->scales, job->x.dtype, k) : function->scale;
        const double difference = (entry(&job->x, i, k) - entry(&job->y, j, k)) * scale;

        sum += difference * difference;
    }
    return sum;
}

static double affine_product(const struct kernel_job *job, int64_t i, int64_t j)
{
    double sum = 0;

    for (int64_t k = 0; k < job->x.columns; k++)
        sum += entry(&job->x, i, k) * entry(&job->y, j, k);
    return job->function.beta + job->function.gamma * sum;
}

static double matern(double r, double quadratic)
{
    r = r > 1000 ? 1000 : r; /* where the decay is zero, the polynomial must be finite */
    return (1 + r + quadratic * r * r) * exp(-r);
}

static double evaluate(const struct kernel_job *job, int64_t i, int64_t j)
{
    switch (job->function.kind) {
    case KERNEL_GAUSSIAN:
        return exp(-squared_distance(job, i, j) / 2);
    case KERNEL_LAPLACIAN:
        return exp(-sqrt(squared_distance(job, i, j)));
    case KERNEL_MATERN_3_2:
        return matern(sqrt(3 * squared_distance(job, i, j)), 0);
    case KERNEL_MATERN_5_2:
        return matern(sqrt(5 * squared_distance(job, i, j)), 1.0 / 3);
    case KERNEL_POLYNOMIAL:
        return pow(affine_product(job, i, j), job->function.degree);
    case KERNEL_SIGMOID:
        return tanh(affine_product(job, i, j));
    case KERNEL_LINEAR:
        break;
    }
    return affine_product(job, i, j);
}

bool cpu_kernel_matrix(struct launch *launch, const struct kernel_job *job, struct error *err)
{
    (void)err;
    if (!cpu_launch_begin(launch))
        return true;
    for (int64_t i = 0; i < job->out.rows; i++)
        for (int64_t j = 0; j < job->out.columns; j++)
            set_entry(&job->out, i, j, evaluate(job, i, job->paired ? i : j));
    return true;
}

static void multiply_row(const struct kernel_job *job, int64_t i, int64_t first, int64_t count)
{
    double sums[SUMS_AT_ONCE];

    for (int64_t k = 0; k < count; k++)
        sums[k] = job->accumulate ? entry(&job->out, i, first + k) : 0;
    for (int64_t j = 0; j < job->y.rows; j++) {
        const double weight = evaluate(job, i, j);

        for (int64_t k = 0; k < count; k++)
            sums[k] += weight * entry(&job->v, j, first + k);
    }
    for (int64_t k = 0; k < count; k++)
        set_entry(&job->out, i, first + k, sums[k]);
}

bool cpu_kernel_product(struct launch *launch, const struct kernel_job *job, struct error *err)
{
    (void)err;
    if (!cpu_launch_begin(launch))
        return true;
    for (int64_t i = 0; i < job->x.rows; i++)
        for (int64_t first = 0; first < job->v.columns; first += SUMS_AT_ONCE)
            multiply_row(job, i, first, MIN(job->v.columns - first, SUMS_AT_ONCE));
    return true;
}
