#include "core/base/util.h"
#include "kernels/cuda/linalg/linalg.h"
#include "kernels/cuda/runtime/launcher.h"

enum { MAX_LANE_BYTES = 256, MAX_LANE_ROWS = 2 };

/* The order is part of the variant, since rows live in registers. */
static const struct family cholesky_family = {
    "small_cholesky.cuh",
    {"small_cholesky"},
    {{"ITEM", dtype_names}, {"ORDER"}, {"LANES"}, {"UPPER"}, {"CLEAN"}}};
static const struct family medium_family = {
    "medium_cholesky.cuh", {"medium_cholesky"}, {{"ITEM", dtype_names}, {"SIDE"}, {"TILES"}}};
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

/* The fewer threads share a matrix, the more each does with what it reads from shared memory. Each
 * needs registers for its triangle of items, and for two columns of it. */
static int threads_per_side(const struct matrices *a)
{
    enum { LEAST_SIDE = 8, MAX_THREAD_BYTES = 704 };
    const int64_t tiles = divide_up(a->rows, LEAST_SIDE);

    return tiles * (tiles + 5) / 2 * (int64_t)dtype_size(a->dtype) <= MAX_THREAD_BYTES
               ? LEAST_SIDE
               : 2 * LEAST_SIDE;
}

static bool factor_medium(struct launch *launch, const struct small_work *work, struct error *err)
{
    const struct matrices *a = &work->a;
    const int side = threads_per_side(a);
    const struct variant variant = {&medium_family, {a->dtype, side, divide_up(a->rows, side)}};
    struct medium_arguments args = {a->data,      work->out,   work->info,
                                    (int)a->rows, work->upper, work->clean};

    return launcher_bind(launch, &variant, err) &&
           launcher_enqueue(launch, 0, (struct grid){a->batch, 1, side * side}, &args, err);
}

bool cuda_small_cholesky(struct launch *launch, const struct small_work *work, struct error *err)
{
    if (work->a.rows > SMALL_MAX_ORDER)
        return factor_medium(launch, work, err);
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
