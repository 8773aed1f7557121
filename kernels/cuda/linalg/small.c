#include "core/base/util.h"
#include "kernels/cuda/linalg/linalg.h"
#include "kernels/cuda/linalg/small_operand.h"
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
    "small_solve.cuh",
    {"small_solve"},
    {{"ITEM", dtype_names}, {"ORDER"}, {"LANES"}, {"IS_TURNED"}},
    .awaits_earlier_kernels = true};
static const struct family triangular_family = {
    "small_triangular.cuh",
    {"small_triangular"},
    {{"ITEM", dtype_names}, {"ORDER"}, {"LANES"}, {"IS_TURNED"}, {"UPPER"}, {"FACTORED"}},
    .awaits_earlier_kernels = true};
static const struct family determinant_family = {
    "small_determinant.cuh",
    {"small_determinant"},
    {{"ITEM", dtype_names}, {"ORDER"}, {"LANES"}, {"IS_TURNED"}},
    .awaits_earlier_kernels = true};

/* The fewer lanes share a matrix, the more matrices each shuffle serves. */
static int lanes_per_matrix(enum dtype dtype, int64_t order)
{
    const int64_t row_bytes = order * (int64_t)dtype_size(dtype);
    const int64_t most_rows = MAX(1, MIN(MAX_LANE_ROWS, MAX_LANE_BYTES / row_bytes));
    int lanes = 1;

    while (lanes * most_rows < order)
        lanes *= 2;
    return lanes;
}

static bool enqueue(struct launch *launch, const struct family *family,
                    const struct small_work *work, struct error *err)
{
    const struct matrices *a = &work->a;
    const int lanes = lanes_per_matrix(a->dtype, a->rows);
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
           launcher_enqueue(launch, 0, ((struct grid){a->batch, 1, side * side}), &args, err);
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

static bool enqueue_systems(struct launch *launch, const struct family *family,
                            const struct small_solve_work *work, struct error *err)
{
    const int lanes = lanes_per_matrix(work->dtype, work->a.rows);
    const struct variant variant = {family,
                                    {work->dtype, work->a.rows, lanes, operand_is_turned(&work->a),
                                     work->form == SYSTEM_UPPER, work->form == SYSTEM_FACTORED}};
    const struct grid grid = {divide_up(work->batch, SMALL_THREADS / lanes), 1, SMALL_THREADS};
    struct system_arguments args = {
        .a = operand_describe(&work->a),
        .b = operand_describe(&work->b),
        .out = work->out,
        .batch = work->batch,
        .outcomes = work->outcomes,
        .status = (long long *)work->status,
        .side_count = work->b.columns,
        .conjugates = work->conjugates,
    };

    return launcher_bind(launch, &variant, err) && launcher_enqueue(launch, 0, grid, &args, err);
}

bool cuda_small_solve(struct launch *launch, const struct small_solve_work *work, struct error *err)
{
    return enqueue_systems(
        launch, work->form == SYSTEM_GENERAL ? &solve_family : &triangular_family, work, err);
}

bool cuda_small_determinant(struct launch *launch, const struct small_determinant_work *work,
                            struct error *err)
{
    const struct small_solve_work without_sides = {
        work->dtype, work->batch, work->a, .out = work->fractions, .outcomes = work->exponents};

    return enqueue_systems(launch, &determinant_family, &without_sides, err);
}
