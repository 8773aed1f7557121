/* One kernel serves every layout. What differs is the direction of its packs, and how many threads
 * and blocks share a result:
 *   whole array, long rows  packs along the row; a block or many for each result
 *   shorter rows            packs along the row; some lanes of a warp
 *   rows of a few items     one thread for several rows
 *   columns, middle axes    packs across results; the lanes of a result lie in different warps
 *   few columns             the same, with several rows to a warp */
#include "kernels/cuda/reduce/reduce.h"
#include "core/base/util.h"
#include "kernels/cuda/runtime/launcher.h"
#include "kernels/cuda/runtime/layout.h"

enum { SET_REDUCER, SET_SKIP_NAN, SET_PACKS_KEPT, SET_BATCH, SET_DEPTH, SET_SPLITS };
enum { ENTRY_REDUCE, ENTRY_PARTIALS };
enum { WANTED_BLOCKS = 2048, SECTOR_BYTES = 32 };

const char *const cuda_reducer_names[] = {
    [REDUCER_SUM] = "Sum",   [REDUCER_PROD] = "Prod",       [REDUCER_MIN] = "Min",
    [REDUCER_MAX] = "Max",   [REDUCER_ARGMIN] = "ArgMin",   [REDUCER_ARGMAX] = "ArgMax",
    [REDUCER_MEAN] = "Mean", [REDUCER_VAR] = "Var",         [REDUCER_STD] = "Std",
    [REDUCER_NORM] = "Norm", [REDUCER_MOMENTS] = "Moments",
};

#define SETTINGS                                                                                   \
    {                                                                                              \
        {"REDUCER", cuda_reducer_names}, {"SKIP_NAN"}, {"PACKS_KEPT"}, {"BATCH"}, {"DEPTH"},       \
            {"SPLITS"},                                                                            \
    }
static const struct family whole_family = {"reduce.cuh", {"reduce"}, SETTINGS};
static const struct family split_family = {"reduce.cuh", {"reduce", "reduce_partials"}, SETTINGS};

struct strategy {
    struct layout layout;
    bool kept_is_nearer; /* in the lead input's memory, than what is reduced */
    bool packs_kept;
    int batch, depth;
    int64_t out_count;
    struct teamwork team;
};

static struct nest *kept_nest(struct strategy *strategy)
{
    return &strategy->layout.nests[strategy->packs_kept ? NEST_INNER : NEST_OUTER];
}

static struct nest *reduced_nest(struct strategy *strategy)
{
    return &strategy->layout.nests[strategy->packs_kept ? NEST_OUTER : NEST_INNER];
}

static void make_nests(struct strategy *strategy, const struct reduce_work *work)
{
    const struct shape *shape = &work->expr->shape;
    const int lead = layout_lead_input(work->expr);
    int64_t out_strides[MAX_DIMS] = {0};
    struct nest kept, reduced;

    strategy->out_count = 1;
    for (int axis = shape->ndim - 1; axis >= 0; axis--)
        if (!(work->axes >> axis & 1)) {
            out_strides[axis] = strategy->out_count;
            strategy->out_count *= shape->dims[axis];
        }
    expr_nest(work->expr, ~work->axes, out_strides, &kept);
    expr_nest(work->expr, work->axes, NULL, &reduced);
    nest_sort(&kept, lead);
    /* Positions count in the order of the axes. */
    if (work->reducer.kind != REDUCER_ARGMIN && work->reducer.kind != REDUCER_ARGMAX)
        nest_sort(&reduced, lead);
    strategy->kept_is_nearer = nest_distance(&kept, 0, lead) < nest_distance(&reduced, 0, lead);
    strategy->packs_kept = strategy->kept_is_nearer && !strategy->layout.is_general;
    *kept_nest(strategy) = kept;
    *reduced_nest(strategy) = reduced;
}

static int choose_width(const struct strategy *strategy, size_t item_bytes)
{
    const struct nest *packed = &strategy->layout.nests[NEST_INNER];
    const int64_t length = nest_inner_length(packed);
    /* Across results, each item of a pack needs a reducer's registers. */
    int width = (int)MIN(VECTOR_BYTES / item_bytes, strategy->packs_kept ? 4 : MAX_WIDTH);

    if (!strategy->packs_kept && packed->rank == 1 && length >= 16 * (int64_t)width)
        return width; /* a few items may be left over */
    while (length % width != 0)
        width /= 2;
    return width;
}

static int choose_depth(const struct strategy *strategy, enum reducer_kind kind, size_t item_bytes)
{
    const int width = strategy->layout.width;
    /* Four of these reducers and four packs take so many registers that fewer blocks run. */
    const bool is_crowded = strategy->packs_kept && width == 4 && reducer_spreads(kind);

    return layout_depth(width, item_bytes) * (is_crowded ? 1 : 2);
}

static void choose_strategy(struct strategy *strategy, const struct reduce_work *work)
{
    const size_t item_bytes = layout_input_item_bytes(work->expr);
    struct layout *layout = &strategy->layout;

    layout_init(layout, work->expr, work->out,
                reducer_dtype(work->reducer.kind, expr_dtype(work->expr)));
    make_nests(strategy, work);
    strategy->batch = strategy->depth = 1;
    if (!layout->is_general) {
        layout->width = choose_width(strategy, item_bytes);
        strategy->depth = choose_depth(strategy, work->reducer.kind, item_bytes);
    }
    const struct nest *kept = kept_nest(strategy), *reduced = reduced_nest(strategy);
    /* Or the one block would wait for memory at each of its rounds. */
    if (layout->is_general && reduced->count > 2 * (int64_t)BLOCK_THREADS)
        strategy->depth = 4;
    const int results = strategy->packs_kept ? layout->width : 1;
    const int64_t unit_count = kept->count / results;

    if (!layout->is_general && results == 1 && reduced->count * item_bytes <= SECTOR_BYTES) {
        strategy->batch = layout_depth(layout->width, item_bytes);
        strategy->depth = 1;
        strategy->team = (struct teamwork){
            .blocks = divide_up(unit_count, (int64_t)BLOCK_THREADS * strategy->batch), .splits = 1};
        return;
    }
    /* Runs that are shorter than a sector share it with the next result's. */
    const bool has_short_runs =
        reduced->rank > 1 && nest_inner_length(reduced) * item_bytes <= SECTOR_BYTES;
    strategy->team = layout_share(&(struct workload){
        .unit_count = unit_count,
        .step_count = reduced->count * results / layout->width,
        .adjacent_units =
            strategy->kept_is_nearer || has_short_runs ? nest_inner_length(kept) / results : 1,
        .depth = strategy->depth,
        .wanted_blocks = layout->is_general ? 1 : WANTED_BLOCKS,
    });
}

struct row_order cuda_row_order(int64_t row_count, int64_t length, enum dtype dtype)
{
    const struct expr rows = {.shape = {2, {row_count, length}},
                              .node_count = 1,
                              .input_count = 1,
                              .nodes = {{EXPR_INPUT, dtype}},
                              .inputs = {{.strides = {length, 1}}}};
    struct strategy strategy;

    choose_strategy(&strategy, &(struct reduce_work){&rows, 2, {REDUCER_SUM}});
    return (struct row_order){strategy.layout.width, strategy.team.lanes.bit_count};
}

static bool merge_partials(struct launch *launch, struct kernel_arguments *args, struct error *err)
{
    const struct teamwork team = layout_share(&(struct workload){
        .unit_count = args->out_count,
        .step_count = args->split_count,
        .adjacent_units = args->split_count > BLOCK_THREADS ? 1 : args->out_count,
        .depth = 4,
    });

    args->lanes = team.lanes;
    return launcher_enqueue(launch, ENTRY_PARTIALS, launcher_grid(team.blocks, 1), args, err);
}

bool cuda_reduce(struct launch *launch, const struct reduce_work *work, struct error *err)
{
    struct kernel_arguments args;
    struct strategy strategy;
    struct variant variant;

    choose_strategy(&strategy, work);
    const struct teamwork team = strategy.team;
    const bool splits = team.splits > 1;
    layout_describe(&strategy.layout, splits ? &split_family : &whole_family, &variant, &args);
    variant.settings[SET_REDUCER] = work->reducer.kind;
    variant.settings[SET_SKIP_NAN] =
        work->reducer.skip_nan && dtype_is(expr_dtype(work->expr), KINDS_INEXACT);
    variant.settings[SET_PACKS_KEPT] = strategy.packs_kept;
    variant.settings[SET_BATCH] = strategy.batch;
    variant.settings[SET_DEPTH] = strategy.depth;
    variant.settings[SET_SPLITS] = splits;
    args.out_count = strategy.out_count;
    args.ddof = work->reducer.ddof;
    args.lanes = team.lanes;
    args.split_count = team.splits;
    args.partials = launch->scratch;
    if (launch_is_preparing(launch))
        launch->scratch_bytes =
            splits ? (size_t)(team.splits * args.out_count) * REDUCER_MAX_BYTES : 0;
    return launcher_bind(launch, &variant, err) &&
           launcher_enqueue(launch, ENTRY_REDUCE,
                            ((struct grid){team.blocks, team.splits, BLOCK_THREADS}), &args, err) &&
           (!splits || merge_partials(launch, &args, err));
}
