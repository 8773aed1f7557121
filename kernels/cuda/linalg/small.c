#include "core/base/util.h"
#include "kernels/cuda/linalg/linalg.h"
#include "kernels/cuda/runtime/launcher.h"

enum { MAX_LANE_BYTES = 256, MAX_LANE_ROWS = 2 };

/* The order is part of the variant, since rows live in registers. */
static const struct family cholesky_family = {
    "small_cholesky.cuh",
    {"small_cholesky"},
    {{"ITEM", dtype_names}, {"ORDER"}, {"LANES"}, {"UPPER"}, {"CLEAN"}}};
static const struct family inverse_family = {
    "small_inverse.cuh", {"small_inverse"}, {{"ITEM", dtype_names}, {"ORDER"}, {"LANES"}}};
static const struct family solve_family = {
    "small_solve.cuh", {"small_solve"}, {{"ITEM", dtype_names}, {"ORDER"}, {"LANES"}}};

/* The fewer lanes share a matrix, the more matrices each shuffle serves. */
static int lanes_per_matrix(const struct matrices *a)
{
    const int64_t row_bytes = a->rows * (int64_t)dtype_size(a->dtype);
    const int64_t most_rows = MAX(1, MIN(MAX_LANE_ROWS, MAX_LANE_BYTES / row_bytes));
    int lanes = 1;

    while (lanes * most_rows < a->rows)
        lanes *= 2;
    return lanes;
}

static bool enqueue(struct launch *launch, const struct family *family,
                    const struct small_work *work, struct error *err)
{
    const struct matrices *a = &work->a;
    const int lanes = lanes_per_matrix(a);
    const bool factors = family == &cholesky_family;
    const struct variant variant = {
        family, {a->dtype, a->rows, lanes, factors && work->upper, factors && work->clean}};
    const struct grid grid = {divide_up(a->batch, SMALL_THREADS / lanes), 1, SMALL_THREADS};
    struct small_arguments args = {a->data, work->out, a->batch, work->info,
                                   (long long *)work->status};

    return launcher_bind(launch, &variant, err) && launcher_enqueue(launch, 0, grid, &args, err);
}

bool cuda_small_cholesky(struct launch *launch, const struct small_work *work, struct error *err)
{
    return enqueue(launch, &cholesky_family, work, err);
}

bool cuda_small_inverse(struct launch *launch, const struct small_work *work, struct error *err)
{
    return enqueue(launch, &inverse_family, work, err);
}

bool cuda_small_solve(struct launch *launch, const struct small_solve_work *work, struct error *err)
{
    const struct matrices *a = &work->a;
    const int lanes = lanes_per_matrix(a);
    const struct variant variant = {&solve_family, {a->dtype, a->rows, lanes}};
    const struct grid grid = {divide_up(a->batch, SMALL_THREADS / lanes), 1, SMALL_THREADS};
    struct small_arguments args = {a->data, work->out,   a->batch,        work->outcomes,
                                   NULL,    work->sides, work->side_count};

    return launcher_bind(launch, &variant, err) && launcher_enqueue(launch, 0, grid, &args, err);
}
