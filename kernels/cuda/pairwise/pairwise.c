/* Kernel matrices and their products. Points of few coordinates are compared directly, and a
 * product with few columns is fused with that. Everything else goes a tile of K at a time, through
 * cuBLAS. */
#include "kernels/cuda/pairwise/pairwise.h"
#include "core/base/util.h"
#include "kernels/cuda/linalg/libraries.h"
#include "kernels/cuda/linalg/linalg.h"
#include "kernels/cuda/runtime/launcher.h"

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
    [PAIRWISE_GAUSSIAN] = "Gaussian",   [PAIRWISE_LAPLACIAN] = "Laplacian",
    [PAIRWISE_MATERN_3_2] = "Matern32", [PAIRWISE_MATERN_5_2] = "Matern52",
    [PAIRWISE_LINEAR] = "Linear",       [PAIRWISE_POLYNOMIAL] = "Polynomial",
    [PAIRWISE_SIGMOID] = "Sigmoid",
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
    const struct pairwise_work *work;
    struct pairwise_arguments args; /* of the current tile */
    int held;                       /* points for each thread of a direct kernel */
    int64_t tile_rows, tile_columns;
    void *tile; /* of K, in a product */
};

static bool is_radial(const struct pairwise_work *work)
{
    return work->function.kind < PAIRWISE_LINEAR;
}

static bool is_direct(const struct pairwise_work *work)
{
    return (size_t)work->x.columns * dtype_size(work->x.dtype) <= MAX_DIRECT_BYTES;
}

static struct pairwise start(struct launch *launch, const struct pairwise_work *work)
{
    const struct pairwise_function *function = &work->function;

    return (struct pairwise){launch,
                             work,
                             {.x = {work->x.data, (int)work->x.rows},
                              .y = {work->y.data, (int)work->y.rows},
                              .dimension = (int)work->x.columns,
                              .scales = function->scales,
                              .scale = function->scale,
                              .beta = function->beta,
                              .gamma = function->gamma,
                              .degree = function->degree,
                              .coefficients = function->coefficients,
                              .out = work->out.data},
                             .held = 1};
}

/* Scaling afterwards saves a third of the work, unless squares could leave float32's range. */
static bool scales_each_difference(const struct pairwise_work *work)
{
    const struct pairwise_function *function = &work->function;

    return is_radial(work) &&
           (function->scales || function->scale < 0x1p-40 || function->scale > 0x1p40);
}

/* Sizes are rounded up, to keep the variants few. `v_columns` is 0 for the matrix itself. */
static bool bind_direct(struct pairwise *state, const struct family *family, int64_t v_columns,
                        struct error *err)
{
    const struct pairwise_work *work = state->work;
    const size_t item_bytes = dtype_size(work->x.dtype), exact = (size_t)work->x.columns;
    const size_t dimension = exact < 4 ? exact : align_up(exact, 4);
    const int64_t held_count = v_columns ? work->x.rows : work->y.rows;
    size_t columns = v_columns > 0;

    while ((int64_t)columns < v_columns)
        columns *= 2;
    const size_t point_bytes = (dimension + columns) * item_bytes + columns * sizeof(double);
    state->held = (int)MAX(1, MIN(MAX_HELD, HELD_BYTES / point_bytes));
    if (held_count < (int64_t)state->held * PAIRWISE_THREADS)
        state->held = 1;
    const struct variant variant = {family,
                                    {work->x.dtype, work->function.kind, dimension, columns,
                                     state->held, scales_each_difference(work)}};
    return launcher_bind(state->launch, &variant, err);
}

static bool bind_gram(struct pairwise *state, struct error *err)
{
    const struct variant variant = {&gram_family,
                                    {state->work->x.dtype, state->work->function.kind}};

    return launcher_bind(state->launch, &variant, err);
}

/* Splits the streamed points between blocks. The GPU has no say, so results do not depend on it. */
static struct grid share_direct(struct pairwise *state, int held_count, int streamed_count,
                                int64_t most_splits)
{
    const int64_t blocks = divide_up(held_count, (int64_t)state->held * PAIRWISE_THREADS);
    const int64_t splits = MAX(1, MIN(divide_up(WANTED_BLOCKS, blocks), most_splits));
    const int64_t tiles = divide_up(divide_up(streamed_count, PAIRWISE_TILE), splits);

    state->args.span = (int)MIN(tiles * PAIRWISE_TILE, streamed_count);
    state->args.split_count = (int)divide_up(streamed_count, state->args.span);
    return (struct grid){blocks, state->args.split_count, PAIRWISE_THREADS};
}

/* One flag for each block of x that there could be, or none if centring is not worth trying. */
static size_t centring_bytes(const struct pairwise_work *work)
{
    const size_t flag_bytes = (size_t)divide_up(work->x.rows, PAIRWISE_THREADS);

    return work->function.kind == PAIRWISE_GAUSSIAN && work->x.columns >= MIN_CENTRED_COORDINATES &&
                   flag_bytes <= work->scratch_limit_bytes
               ? flag_bytes
               : 0;
}

static bool multiply_fused(struct pairwise *state, struct error *err)
{
    const struct pairwise_work *work = state->work;
    struct launch *launch = state->launch;
    struct pairwise_arguments *args = &state->args;
    const int64_t out_count = work->x.rows * work->v.columns;
    const size_t split_bytes = (size_t)out_count * sizeof(double);
    const size_t flag_bytes = centring_bytes(work);
    const size_t room_bytes = work->scratch_limit_bytes - flag_bytes;

    if (!bind_direct(state, flag_bytes ? &centred_family : &product_family, work->v.columns, err))
        return false;
    const struct grid grid =
        share_direct(state, args->x.count, args->y.count,
                     (int64_t)MIN(room_bytes / MAX(split_bytes, 1), MAX_SPLITS));
    const size_t partial_bytes = grid.splits > 1 ? (size_t)grid.splits * split_bytes : 0;
    if (launch_is_preparing(launch))
        launch->scratch_bytes = partial_bytes + flag_bytes;
    else if (flag_bytes)
        args->were_centred = (unsigned char *)launch->scratch + partial_bytes;
    args->v = work->v.data;
    args->v_columns = (int)work->v.columns;
    args->accumulate = work->accumulate;
    args->partials = launch->scratch;
    return (!flag_bytes || launcher_enqueue(launch, ENTRY_CENTRED, grid, args, err)) &&
           launcher_enqueue(launch, ENTRY_DIRECT, grid, args, err) &&
           (grid.splits == 1 ||
            launcher_enqueue(launch, ENTRY_ADD_SPLITS, launcher_grid(out_count, BLOCK_THREADS),
                             args, err));
}

static bool enqueue_warps(struct pairwise *state, int entry, int64_t warp_count, int64_t splits,
                          struct error *err)
{
    struct grid grid = launcher_grid(warp_count, BLOCK_THREADS / WARP_THREADS);

    grid.splits = (int)splits;
    return launcher_enqueue(state->launch, entry, grid, &state->args, err);
}

static struct matrices rows_of(const struct matrices *a, int64_t first, int64_t count)
{
    char *data = (char *)a->data + first * a->columns * (int64_t)dtype_size(a->dtype);

    return (struct matrices){data, a->dtype, 1, count, a->columns, 0, a->columns};
}

/* With a `vector_out`, the tile goes straight into that product instead. */
static bool fill_tile(struct pairwise *state, struct matrices x, struct matrices y,
                      const struct matrices *tile, struct error *err)
{
    struct pairwise_arguments *args = &state->args;

    args->x.data = x.data;
    args->x.count = (int)x.rows;
    args->y.data = y.data;
    args->y.count = (int)y.rows;
    args->out = tile->data;
    args->out_stride = tile->row_stride;
    if (is_direct(state->work))
        return launcher_enqueue(state->launch, ENTRY_DIRECT,
                                share_direct(state, args->y.count, args->x.count, WANTED_BLOCKS),
                                args, err);
    if (is_radial(state->work)) {
        if (!enqueue_warps(state, ENTRY_CENTRE_POINTS, x.rows + y.rows, 1, err))
            return false;
        x.data = args->x.centred;
        y.data = args->y.centred;
    }
    const struct gemm_work products = {x, y, *tile, TRANSPOSE_NO, TRANSPOSE_YES, 1, 0};
    if (!cuda_gemm(state->launch, &products, err))
        return false;
    if (args->vector_out)
        return launcher_enqueue(state->launch, ENTRY_MULTIPLY_VECTOR, launcher_grid(x.rows, 1),
                                args, err);
    return enqueue_warps(state, ENTRY_APPLY_FUNCTION, x.rows, divide_up(y.rows, GRAM_RUN), err);
}

static bool do_tile(struct pairwise *state, int64_t top, int64_t left, struct error *err)
{
    const struct pairwise_work *work = state->work;
    const struct matrices x = rows_of(&work->x, top, MIN(state->tile_rows, work->x.rows - top));
    const struct matrices y =
        rows_of(&work->y, left, MIN(state->tile_columns, work->y.rows - left));
    const struct matrices out = rows_of(&work->out, top, x.rows);
    struct matrices tile = {state->tile, x.dtype, 1, x.rows, y.rows, 0, state->tile_columns};

    if (!state->tile) {
        tile.data = (char *)out.data + left * (int64_t)dtype_size(out.dtype);
        tile.row_stride = out.row_stride;
        return fill_tile(state, x, y, &tile, err);
    }
    const struct gemm_work product = {tile, rows_of(&work->v, left, y.rows), out, .alpha = 1,
                                      .beta = work->accumulate || left > 0};
    if (!is_direct(work) && out.columns == 1) {
        state->args.v = product.b.data;
        state->args.vector_out = out.data;
        state->args.accumulate = product.beta != 0;
        return fill_tile(state, x, y, &tile, err);
    }
    return fill_tile(state, x, y, &tile, err) && cuda_gemm(state->launch, &product, err);
}

/* Returns the bytes that it takes. */
static size_t lay_out_scratch(struct pairwise *state, bool multiplies)
{
    const struct launch *launch = state->launch;
    struct pairwise_arguments *args = &state->args;
    const size_t item_bytes = dtype_size(state->work->x.dtype);
    const size_t point_bytes = (size_t)args->dimension * item_bytes;
    const size_t rows = (size_t)state->tile_rows, columns = (size_t)state->tile_columns;
    size_t used_bytes = 0;

    if (multiplies)
        state->tile = launcher_take_scratch(launch, &used_bytes, rows * columns * item_bytes);
    if (!is_direct(state->work) && is_radial(state->work)) {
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
static size_t choose_tile(struct pairwise *state, bool multiplies)
{
    const struct pairwise_work *work = state->work;

    state->tile_rows = MIN(work->x.rows, MAX_TILE_SIDE);
    state->tile_columns =
        (int64_t)align_up((size_t)MIN(work->y.rows, MAX_TILE_SIDE), MIN_TILE_SIDE);
    for (;;) {
        const size_t size_bytes = lay_out_scratch(state, multiplies);
        int64_t *side =
            state->tile_rows > state->tile_columns ? &state->tile_rows : &state->tile_columns;

        if (size_bytes <= MIN(work->scratch_limit_bytes, MAX_SCRATCH_BYTES) ||
            *side <= MIN_TILE_SIDE)
            return size_bytes;
        *side = (int64_t)align_up((size_t)divide_up(*side, 2), MIN_TILE_SIDE);
    }
}

static bool do_tiles(struct pairwise *state, bool multiplies, struct error *err)
{
    const struct pairwise_work *work = state->work;
    const size_t scratch_bytes = choose_tile(state, multiplies);
    bool ok = is_direct(work) ? bind_direct(state, &matrix_family, 0, err) : bind_gram(state, err);

    if (launch_is_preparing(state->launch)) {
        state->launch->scratch_bytes = scratch_bytes;
        return ok && ((is_direct(work) && !multiplies) || library_blas(state->launch, err));
    }
    if (ok && state->args.centre)
        ok = enqueue_warps(state, ENTRY_FIND_CENTRE, work->x.columns, 1, err);
    for (int64_t top = 0; top < work->x.rows; top += state->tile_rows)
        for (int64_t left = 0; ok && left < work->y.rows; left += state->tile_columns)
            ok = do_tile(state, top, left, err);
    return ok;
}

bool cuda_pairwise_matrix(struct launch *launch, const struct pairwise_work *work,
                          struct error *err)
{
    struct pairwise state = start(launch, work);

    if (work->paired)
        return bind_gram(&state, err) && enqueue_warps(&state, ENTRY_PAIRED, work->x.rows, 1, err);
    return do_tiles(&state, false, err);
}

bool cuda_pairwise_product(struct launch *launch, const struct pairwise_work *work,
                           struct error *err)
{
    struct pairwise state = start(launch, work);

    if (is_direct(work) && work->v.columns <= MAX_FUSED_COLUMNS)
        return multiply_fused(&state, err);
    return do_tiles(&state, true, err);
}
