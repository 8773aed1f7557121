#include "core/base/util.h"
#include "kernels/cuda/reduce/reduce.h"
#include "kernels/cuda/runtime/launcher.h"
#include "kernels/cuda/runtime/layout.h"

enum { SET_REDUCER, SET_SKIP_NAN, SET_BY_COLUMNS, SET_TILE, SET_UNROLLS };
enum { ENTRY_CUT, ENTRY_REDUCE, ENTRY_JOIN };
enum { MANY_COLUMNS = 8, COLUMN_TILE = 256 };
/* With more of them the time goes to arithmetic, and unrolling only delays the compiler. */
enum { MAX_UNROLLED_LONG_FUNCTIONS = 2 };

static const struct family family = {
    "segment.cuh",
    {"segment_cut", "segment_reduce", "segment_join"},
    {{"REDUCER", cuda_reducer_names}, {"SKIP_NAN"}, {"BY_COLUMNS"}, {"TILE"}, {"UNROLLS"}},
};

/* As many as let a tile fit in 16 KiB of shared memory. */
static int steps_per_thread(const struct layout *layout)
{
    const size_t item_bytes = MAX(dtype_size(expr_dtype(layout->expr)), layout->out_item_bytes);

    return (int)(128 / MAX(item_bytes, 4)) - 1;
}

static void lay_out_scratch(struct launch *launch, struct kernel_arguments *args)
{
    struct list_arguments *lists = &args->lists;
    const size_t state_bytes = (size_t)(lists->tile_count * args->outer_count) * REDUCER_MAX_BYTES;
    char *scratch = launch->scratch;

    if (launch_is_preparing(launch)) {
        launch->scratch_bytes =
            2 * state_bytes + (size_t)(lists->tile_count + 1) * sizeof *lists->ended;
        return;
    }
    lists->heads = scratch;
    lists->tails = scratch + state_bytes;
    lists->ended = (long long *)(scratch + 2 * state_bytes);
}

static bool enqueue(struct launch *launch, struct kernel_arguments *args, bool by_columns,
                    struct error *err)
{
    const int64_t tile_count = args->lists.tile_count, pieces = tile_count * args->outer_count;
    const struct grid thread_each = launcher_grid(pieces, BLOCK_THREADS);
    const struct grid block_each = {pieces, 1, SEGMENT_THREADS};

    return launcher_enqueue(launch, ENTRY_CUT, launcher_grid(tile_count + 1, BLOCK_THREADS), args,
                            err) &&
           launcher_enqueue(launch, ENTRY_REDUCE, by_columns ? thread_each : block_each, args,
                            err) &&
           launcher_enqueue(launch, ENTRY_JOIN, thread_each, args, err);
}

bool cuda_segment(struct launch *launch, const struct segment_work *work, struct error *err)
{
    const enum dtype dtype = expr_dtype(work->expr);
    struct kernel_arguments args;
    struct variant variant;
    struct layout layout;

    layout_init(&layout, work->expr, work->out, reducer_dtype(work->reducer.kind, dtype));
    expr_nest(work->expr, 1, NULL, &layout.nests[NEST_INNER]);
    expr_nest(work->expr, ~(axis_set)1, NULL, &layout.nests[NEST_OUTER]);
    layout_describe(&layout, &family, &variant, &args);

    const bool by_columns = args.outer_count >= MANY_COLUMNS;
    const int tile = by_columns ? COLUMN_TILE : steps_per_thread(&layout) * SEGMENT_THREADS;
    variant.settings[SET_REDUCER] = work->reducer.kind;
    variant.settings[SET_SKIP_NAN] = work->reducer.skip_nan && dtype_is(dtype, KINDS_INEXACT);
    variant.settings[SET_BY_COLUMNS] = by_columns;
    variant.settings[SET_TILE] = tile;
    variant.settings[SET_UNROLLS] =
        !layout.is_general &&
        variant_count_long_functions(&variant, variant.node_count) <= MAX_UNROLLED_LONG_FUNCTIONS;
    args.ddof = work->reducer.ddof;
    args.lists = (struct list_arguments){
        .offsets = (const long long *)work->offsets,
        .count = work->list_count,
        .tile_count = divide_up(args.inner_count + work->list_count, tile),
        .status = (long long *)work->status,
    };
    lay_out_scratch(launch, &args);
    return launcher_bind(launch, &variant, err) && enqueue(launch, &args, by_columns, err);
}
