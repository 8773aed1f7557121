/* Kernel matrices and their products. Points of few coordinates are compared directly, and a
 * product with few columns is fused with that. Everything else goes a tile of K at a time, through
 * cuBLAS. */
#include "core/util.h"
#include "kernels/cuda/families.h"
#include "kernels/cuda/launcher.h"
#include "kernels/cuda/libraries.h"
#include "kernels/cuda/linalg.h"

enum { ENTRY_DIRECT, ENTRY_ADD_SPLITS, ENTRY_CENTRED };
enum {
    ENTRY_PAIRED,
    ENTRY_FIND_CENTRE,
    ENTRY_CENTRE_POINTS,
    ENTRY_APPLY_FUNCTION,
    ENTRY_MULTIPLY_VECTOR
};

enum {
    MAX_DIRECT_BYTES = 256, /* of a point */
    MAX_FUSED_COLUMNS = 16,
    MIN_CENTRED_COORDINATES = 5, /* with fewer, the exponential takes the time */
    MAX_HELD = 8,
    HELD_BYTES = 560,     /* of registers, for a thread's points and their sums */
    WANTED_BLOCKS = 8192, /* so that the last wave is a small part of the time */
    MAX_SPLITS = 1024,
    MIN_TILE_SIDE = 32,
    MAX_TILE_SIDE = 1 << 20,
    MAX_SCRATCH_BYTES = 1 << 29, /* larger tiles are no faster */
};

static const char *const kind_names[] = {
    [KERNEL_GAUSSIAN] = "Gaussian",   [KERNEL_LAPLACIAN] = "Laplacian",
    [KERNEL_MATERN_3_2] = "Matern32", [KERNEL_MATERN_5_2] = "Matern52",
    [KERNEL_LINEAR] = "Linear",       [KERNEL_POLYNOMIAL] = "Polynomial",
    [KERNEL_SIGMOID] = "Sigmoid",
};

#define DIRECT_SETTINGS                                                                            \
    {"REAL", dtype_names}, {"KIND", kind_names}, {"DIMENSION"}, {"COLUMNS"}, {"HELD"}, {"SCALED"},

static const struct family matrix_family = {
    "pairwise_direct.cuh", {"direct_matrix"}, {DIRECT_SETTINGS}};
static const struct family product_family = {
    "pairwise_direct.cuh", {"direct_product", "add_splits"}, {DIRECT_SETTINGS}};
static const struct family centred_family = {
    "pairwise_centred.cuh", {"direct_product", "add_splits", "centred_product"}, {DIRECT_SETTINGS}};
static const struct family gram_family = {
    "pairwise_gram.cuh",
    {"paired", "find_centre", "centre_points", "apply_function", "multiply_vector"},
    {{"REAL", dtype_names}, {"KIND", kind_names}}};

struct pairwise {
    struct launch *launch;
    const struct kernel_job *job;
    struct pairwise_arguments args; /* of the current tile */
    int held;                       /* points for each thread of a direct kernel */
    int64_t tile_rows, tile_columns;
    void *tile; /* of K, in a product */
};

static bool is_radial(const struct kernel_job *job)
{
    return job->function.kind < KERNEL_LINEAR;
}

static bool is_direct(const struct kernel_job *job)
{
    return (size_t)job->x.columns * dtype_size(job->x.dtype) <= MAX_DIRECT_BYTES;
}

static struct pairwise start(struct launch *launch, const struct kernel_job *job)
{
    const struct kernel_function *function = &job->function;

    return (struct pairwise){launch,
                             job,
                             {.x = {job->x.data, (int)job->x.rows},
                              .y = {job->y.data, (int)job->y.rows},
                              .dimension = (int)job->x.columns,
                              .scales = function->scales,
                              .scale = function->scale,
                              .beta = function->beta,
                              .gamma = function->gamma,
                              .degree = function->degree,
                              .out = job->out.data},
                             .held = 1};
}

/* Scaling afterwards saves a third of the work, unless squares could leave float32's range. */
static bool scales_each_difference(const struct kernel_job *job)
{
    const struct kernel_function *function = &job->function;

    return is_radial(job) &&
           (function->scales || function->scale < 0x1p-40 || function->scale > 0x1p40);
}

/* Sizes are rounded up, to keep the variants few. `v_columns` is 0 for the matrix itself. */
static bool bind_direct(struct pairwise *work, const struct family *family, int64_t v_columns,
                        struct error *err)
{
    const struct kernel_job *job = work->job;
    const size_t item_bytes = dtype_size(job->x.dtype), exact = (size_t)job->x.columns;
    const size_t dimension = exact < 4 ? exact : align_up(exact, 4);
    const int64_t held_count = v_columns ? job->x.rows : job->y.rows;
    size_t columns = v_columns > 0;

    while ((int64_t)columns < v_columns)
        columns *= 2;
    const size_t point_bytes = (dimension + columns) * item_bytes + columns * sizeof(double);
    work->held = (int)MAX(1, MIN(MAX_HELD, HELD_BYTES / point_bytes));
    if (held_count < (int64_t)work->held * PAIRWISE_THREADS)
        work->held = 1;
    const struct variant variant = {family,
                                    {job->x.dtype, job->function.kind, dimension, columns,
                                     work->held, scales_each_difference(job)}};
    return launcher_bind(work->launch, &variant, err);
}

static bool bind_gram(struct pairwise *work, struct error *err)
{
    const struct variant variant = {&gram_family, {work->job->x.dtype, work->job->function.kind}};

    return launcher_bind(work->launch, &variant, err);
}

/* Splits the streamed points between blocks. The GPU has no say, so results do not depend on it. */
static struct grid share_direct(struct pairwise *work, int held_count, int streamed_count,
                                int64_t most_splits)
{
    const int64_t blocks = divide_up(held_count, (int64_t)work->held * PAIRWISE_THREADS);
    const int64_t splits = MAX(1, MIN(divide_up(WANTED_BLOCKS, blocks), most_splits));
    const int64_t tiles = divide_up(divide_up(streamed_count, PAIRWISE_TILE), splits);

    work->args.span = (int)MIN(tiles * PAIRWISE_TILE, streamed_count);
    work->args.split_count = (int)divide_up(streamed_count, work->args.span);
    return (struct grid){blocks, work->args.split_count, PAIRWISE_THREADS};
}

/* One flag for each block of x that there could be, or none if centring is not worth trying. */
static size_t centring_bytes(const struct kernel_job *job)
{
    const size_t flag_bytes = (size_t)divide_up(job->x.rows, PAIRWISE_THREADS);

    return job->function.kind == KERNEL_GAUSSIAN && job->x.columns >= MIN_CENTRED_COORDINATES &&
                   flag_bytes <= job->scratch_limit_bytes
               ? flag_bytes
               : 0;
}

static bool multiply_fused(struct pairwise *work, struct error *err)
{
    const struct kernel_job *job = work->job;
    struct launch *launch = work->launch;
    struct pairwise_arguments *args = &work->args;
    const int64_t out_count = job->x.rows * job->v.columns;
    const size_t split_bytes = (size_t)out_count * sizeof(double);
    const size_t flag_bytes = centring_bytes(job);
    const size_t room_bytes = job->scratch_limit_bytes - flag_bytes;

    if (!bind_direct(work, flag_bytes ? &centred_family : &product_family, job->v.columns, err))
        return false;
    const struct grid grid =
        share_direct(work, args->x.count, args->y.count,
                     (int64_t)MIN(room_bytes / MAX(split_bytes, 1), MAX_SPLITS));
    const size_t partial_bytes = grid.splits > 1 ? (size_t)grid.splits * split_bytes : 0;
    if (launch_is_preparing(launch))
        launch->scratch_bytes = partial_bytes + flag_bytes;
    else if (flag_bytes)
        args->were_centred = (unsigned char *)launch->scratch + partial_bytes;
    args->v = job->v.data;
    args->v_columns = (int)job->v.columns;
    args->accumulate = job->accumulate;
    args->partials = launch->scratch;
    return (!flag_bytes || launcher_enqueue(launch, ENTRY_CENTRED, grid, args, err)) &&
           launcher_enqueue(launch, ENTRY_DIRECT, grid, args, err) &&
           (grid.splits == 1 ||
            launcher_enqueue(launch, ENTRY_ADD_SPLITS, launcher_grid(out_count, BLOCK_THREADS),
                             args, err));
}

static bool enqueue_warps(struct pairwise *work, int entry, int64_t warp_count, int64_t splits,
                          struct error *err)
{
    struct grid grid = launcher_grid(warp_count, BLOCK_THREADS / WARP_THREADS);

    grid.splits = (int)splits;
    return launcher_enqueue(work->launch, entry, grid, &work->args, err);
}

static struct matrices rows_of(const struct matrices *a, int64_t first, int64_t count)
{
    char *data = (char *)a->data + first * a->columns * (int64_t)dtype_size(a->dtype);

    return (struct matrices){data, a->dtype, 1, count, a->columns, 0, a->columns};
}

/* With a `vector_out`, the tile goes straight into that product instead. */
static bool fill_tile(struct pairwise *work, struct matrices x, struct matrices y,
                      const struct matrices *tile, struct error *err)
{
    struct pairwise_arguments *args = &work->args;

    args->x.data = x.data;
    args->x.count = (int)x.rows;
    args->y.data = y.data;
    args->y.count = (int)y.rows;
    args->out = tile->data;
    args->out_stride = tile->row_stride;
    if (is_direct(work->job))
        return launcher_enqueue(work->launch, ENTRY_DIRECT,
                                share_direct(work, args->y.count, args->x.count, WANTED_BLOCKS),
                                args, err);
    if (is_radial(work->job)) {
        if (!enqueue_warps(work, ENTRY_CENTRE_POINTS, x.rows + y.rows, 1, err))
            return false;
        x.data = args->x.centred;
        y.data = args->y.centred;
    }
    const struct gemm_job products = {x, y, *tile, TRANSPOSE_NO, TRANSPOSE_YES, 1, 0};
    if (!cuda_gemm(work->launch, &products, err))
        return false;
    if (args->vector_out)
        return launcher_enqueue(work->launch, ENTRY_MULTIPLY_VECTOR, launcher_grid(x.rows, 1), args,
                                err);
    return enqueue_warps(work, ENTRY_APPLY_FUNCTION, x.rows, divide_up(y.rows, GRAM_RUN), err);
}

static bool do_tile(struct pairwise *work, int64_t top, int64_t left, struct error *err)
{
    const struct kernel_job *job = work->job;
    const struct matrices x = rows_of(&job->x, top, MIN(work->tile_rows, job->x.rows - top));
    const struct matrices y = rows_of(&job->y, left, MIN(work->tile_columns, job->y.rows - left));
    const struct matrices out = rows_of(&job->out, top, x.rows);
    struct matrices tile = {work->tile, x.dtype, 1, x.rows, y.rows, 0, work->tile_columns};

    if (!work->tile) {
        tile.data = (char *)out.data + left * (int64_t)dtype_size(out.dtype);
        tile.row_stride = out.row_stride;
        return fill_tile(work, x, y, &tile, err);
    }
    const struct gemm_job product = {tile, rows_of(&job->v, left, y.rows), out, .alpha = 1,
                                     .beta = job->accumulate || left > 0};
    if (!is_direct(job) && out.columns == 1) {
        work->args.v = product.b.data;
        work->args.vector_out = out.data;
        work->args.accumulate = product.beta != 0;
        return fill_tile(work, x, y, &tile, err);
    }
    return fill_tile(work, x, y, &tile, err) && cuda_gemm(work->launch, &product, err);
}

/* Returns the bytes that it takes. */
static size_t lay_out_scratch(struct pairwise *work, bool multiplies)
{
    const struct launch *launch = work->launch;
    struct pairwise_arguments *args = &work->args;
    const size_t item_bytes = dtype_size(work->job->x.dtype);
    const size_t point_bytes = (size_t)args->dimension * item_bytes;
    const size_t rows = (size_t)work->tile_rows, columns = (size_t)work->tile_columns;
    size_t used_bytes = 0;

    if (multiplies)
        work->tile = launcher_take_scratch(launch, &used_bytes, rows * columns * item_bytes);
    if (!is_direct(work->job) && is_radial(work->job)) {
        args->centre = launcher_take_scratch(launch, &used_bytes, point_bytes);
        args->x.centred = launcher_take_scratch(launch, &used_bytes, rows * point_bytes);
        args->y.centred = launcher_take_scratch(launch, &used_bytes, columns * point_bytes);
        args->x.squares = launcher_take_scratch(launch, &used_bytes, rows * item_bytes);
        args->y.squares = launcher_take_scratch(launch, &used_bytes, columns * item_bytes);
    }
    return used_bytes;
}

/* Halves the longer side until the tile fits, and returns its scratch bytes. Sides stay multiples
 * of the least, since cuBLAS is slower on rows that are not aligned. */
static size_t choose_tile(struct pairwise *work, bool multiplies)
{
    const struct kernel_job *job = work->job;

    work->tile_rows = MIN(job->x.rows, MAX_TILE_SIDE);
    work->tile_columns = (int64_t)align_up((size_t)MIN(job->y.rows, MAX_TILE_SIDE), MIN_TILE_SIDE);
    for (;;) {
        const size_t size_bytes = lay_out_scratch(work, multiplies);
        int64_t *side =
            work->tile_rows > work->tile_columns ? &work->tile_rows : &work->tile_columns;

        if (size_bytes <= MIN(job->scratch_limit_bytes, MAX_SCRATCH_BYTES) ||
            *side <= MIN_TILE_SIDE)
            return size_bytes;
        *side = (int64_t)align_up((size_t)divide_up(*side, 2), MIN_TILE_SIDE);
    }
}

static bool do_tiles(struct pairwise *work, bool multiplies, struct error *err)
{
    const struct kernel_job *job = work->job;
    const size_t scratch_bytes = choose_tile(work, multiplies);
    bool ok = is_direct(job) ? bind_direct(work, &matrix_family, 0, err) : bind_gram(work, err);

    if (launch_is_preparing(work->launch)) {
        work->launch->scratch_bytes = scratch_bytes;
        return ok && ((is_direct(job) && !multiplies) || library_blas(work->launch, err));
    }
    if (ok && work->args.centre)
        ok = enqueue_warps(work, ENTRY_FIND_CENTRE, job->x.columns, 1, err);
    for (int64_t top = 0; top < job->x.rows; top += work->tile_rows)
        for (int64_t left = 0; ok && left < job->y.rows; left += work->tile_columns)
            ok = do_tile(work, top, left, err);
    return ok;
}

bool cuda_kernel_matrix(struct launch *launch, const struct kernel_job *job, struct error *err)
{
    struct pairwise work = start(launch, job);

    if (job->paired)
        return bind_gram(&work, err) && enqueue_warps(&work, ENTRY_PAIRED, job->x.rows, 1, err);
    return do_tiles(&work, false, err);
}

bool cuda_kernel_product(struct launch *launch, const struct kernel_job *job, struct error *err)
{
    struct pairwise work = start(launch, job);

    if (is_direct(job) && job->v.columns <= MAX_FUSED_COLUMNS)
        return multiply_fused(&work, err);
    return do_tiles(&work, true, err);
}
