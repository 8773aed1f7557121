#include "core/base/util.h"
#include "kernels/cuda/order/order.h"
#include "kernels/cuda/order/order_arguments.h"
#include "kernels/cuda/runtime/launcher.h"

/* The bits of LISTS in sort.cuh. */
enum { HAS_SHORT = 1, HAS_LONG = 2, IS_RAGGED = 4 };
/* For kernels that loop over their work. */
enum { MAX_BLOCKS = 4096, COUNTING_BLOCKS = 1024 };
enum { TILE_BYTES = 40 << 10, MAX_TILE_ITEMS = 32 };

#define SETTINGS                                                                                   \
    {                                                                                              \
        {"ITEM", dtype_names}, {"POSITIONS"}, {"LISTS"}, {"WIDE"}, {"TILE"}, {"TILE_KIB"},         \
            {"ENTRY_BYTES"},                                                                       \
    }
#define RADIX_ENTRIES "count_digits", "plan_passes", "sort_by_digit"

/* Those of the radix sort come first, and those of the networks after them. */
enum { ENTRY_COUNT, ENTRY_PLAN, ENTRY_PASS, RADIX_ENTRY_COUNT };
enum { ENTRY_SHORT, ENTRY_TINY };

static const struct family families[] = {
    [HAS_SHORT] = {"sort.cuh", {"sort_short"}, SETTINGS},
    [HAS_LONG] = {"sort.cuh", {RADIX_ENTRIES}, SETTINGS},
    [IS_RAGGED | HAS_SHORT] = {"sort.cuh", {"sort_short", "sort_tiny"}, SETTINGS},
    [IS_RAGGED | HAS_SHORT |
        HAS_LONG] = {"sort.cuh", {RADIX_ENTRIES, "sort_short", "sort_tiny"}, SETTINGS},
};

struct sorter {
    const struct sort_work *work;
    struct sort_arguments args;
    unsigned lists;
    size_t item_bytes, count_bytes, entry_bytes;
    int tile, tile_kib;
    int64_t long_count, tile_count; /* the most that there can be */
    size_t cleared_bytes;           /* at the start of the scratch */
};

static void size_tiles(struct sorter *sorter, int64_t longest)
{
    const struct sort_work *work = sorter->work;

    sorter->count_bytes = longest < 1 << 30 ? sizeof(uint32_t) : sizeof(uint64_t);
    const size_t pair_bytes = sorter->item_bytes + work->has_positions * sorter->count_bytes;
    const size_t items = MIN(TILE_BYTES / BLOCK_THREADS / MAX(pair_bytes, 4), MAX_TILE_ITEMS);
    sorter->tile = (int)items * BLOCK_THREADS;
    const size_t table_bytes =
        (BLOCK_THREADS / WARP_THREADS * sizeof(uint32_t) + sorter->count_bytes) * RADIX;
    sorter->tile_kib = (int)((table_bytes + (size_t)sorter->tile * pair_bytes) / KIB + 1);
    if (!(sorter->lists & HAS_LONG))
        return;
    sorter->long_count = MIN(work->list_count, work->count / (SHORT_LENGTH + 1));
    sorter->tile_count = work->is_ragged ? work->count / sorter->tile + sorter->long_count
                                         : work->list_count * divide_up(longest, sorter->tile);
}

static struct sorter plan_sort(const struct sort_work *work)
{
    const int64_t longest = work->is_ragged ? work->count : work->count / work->list_count;
    const size_t item_bytes = dtype_size(work->dtype);
    struct sorter sorter = {
        work,
        {work->in, work->values, (long long *)work->positions, work->count, work->list_count,
         work->descending, .row_length = longest, .offsets = (const long long *)work->offsets,
         .status = (const long long *)work->status},
        .lists = longest > SHORT_LENGTH ? HAS_LONG : HAS_SHORT,
        .item_bytes = item_bytes,
        .entry_bytes = item_bytes < 4 ? 4 : item_bytes + work->has_positions * sizeof(uint32_t),
    };

    if (work->is_ragged)
        sorter.lists |= IS_RAGGED | HAS_SHORT;
    while (INT64_C(1) << sorter.args.row_class < longest)
        sorter.args.row_class++;
    size_tiles(&sorter, longest);
    return sorter;
}

static void lay_out_scratch(struct launch *launch, struct sorter *sorter)
{
    const struct sort_work *work = sorter->work;
    const size_t digit_bytes = RADIX * sorter->count_bytes, long_count = (size_t)sorter->long_count;
    const size_t spare_count = long_count > 0 && sorter->item_bytes > 1 ? (size_t)work->count : 0;
    struct sort_arguments *args = &sorter->args;
    size_t used = 0;

    if (sorter->lists == HAS_SHORT)
        return;
    args->counters = launcher_take_scratch(launch, &used, sizeof *args->counters);
    args->digit_counts =
        launcher_take_scratch(launch, &used, long_count * sorter->item_bytes * digit_bytes);
    args->lookback = launcher_take_scratch(launch, &used, (size_t)sorter->tile_count * digit_bytes);
    sorter->cleared_bytes = used;
    args->passes = launcher_take_scratch(launch, &used, long_count * sizeof *args->passes);
    args->long_lists = launcher_take_scratch(launch, &used, long_count * sizeof *args->long_lists);
    args->spare_values = launcher_take_scratch(launch, &used, spare_count * sorter->item_bytes);
    args->spare_positions = launcher_take_scratch(
        launch, &used, work->has_positions * spare_count * sorter->count_bytes);
    for (int size_class = NETWORK_BITS + 1; work->is_ragged && size_class <= SHORT_BITS;
         size_class++) {
        const int64_t most = MIN(work->list_count, work->count >> (size_class - 1));

        args->queues[size_class] =
            launcher_take_scratch(launch, &used, (size_t)most * sizeof **args->queues);
    }
    if (launch_is_preparing(launch))
        launch->scratch_bytes = used;
}

static bool enqueue_networks(struct launch *launch, struct sorter *sorter, struct error *err)
{
    const struct sort_work *work = sorter->work;
    const int first = sorter->lists & HAS_LONG ? RADIX_ENTRY_COUNT : 0;
    /* Padding at most doubles a list. */
    const int64_t blocks =
        work->is_ragged ? MIN(divide_up(2 * work->count, SHORT_LENGTH), MAX_BLOCKS)
                        : divide_up(work->list_count, SHORT_LENGTH >> sorter->args.row_class);
    const struct grid networks = {blocks, 1, BLOCK_THREADS,
                                  (SHORT_LENGTH + BLOCK_THREADS) * sorter->entry_bytes};
    /* However few the lists, it may have many values outside them to copy. */
    const struct grid threads = {MAX(divide_up(work->list_count, TINY_THREADS), blocks), 1,
                                 TINY_THREADS};

    return (!work->is_ragged ||
            launcher_enqueue(launch, first + ENTRY_TINY, threads, &sorter->args, err)) &&
           launcher_enqueue(launch, first + ENTRY_SHORT, networks, &sorter->args, err);
}

static bool enqueue_radix(struct launch *launch, struct sorter *sorter, struct error *err)
{
    struct sort_arguments *args = &sorter->args;
    const int64_t tiles = sorter->tile_count;
    const struct grid grid = {sorter->work->is_ragged ? MIN(tiles, MAX_BLOCKS) : tiles, 1,
                              BLOCK_THREADS, (size_t)sorter->tile_kib * KIB};
    bool ok = launcher_enqueue(launch, ENTRY_COUNT, launcher_grid(MIN(tiles, COUNTING_BLOCKS), 1),
                               args, err) &&
              launcher_enqueue(launch, ENTRY_PLAN,
                               launcher_grid(MIN(sorter->long_count, MAX_BLOCKS), 1), args, err);

    for (args->pass = 0; ok && args->pass < (int)sorter->item_bytes; args->pass++)
        ok = launcher_enqueue(launch, ENTRY_PASS, grid, args, err);
    return ok;
}

bool cuda_sort(struct launch *launch, const struct sort_work *work, struct error *err)
{
    struct sorter sorter = plan_sort(work);
    const struct variant variant = {&families[sorter.lists],
                                    {work->dtype, work->has_positions, sorter.lists,
                                     sorter.count_bytes > sizeof(uint32_t), sorter.tile,
                                     sorter.tile_kib, sorter.entry_bytes}};

    lay_out_scratch(launch, &sorter);
    return launcher_bind(launch, &variant, err) &&
           launcher_clear_scratch(launch, sorter.cleared_bytes, err) &&
           (!(sorter.lists & HAS_SHORT) || enqueue_networks(launch, &sorter, err)) &&
           (!(sorter.lists & HAS_LONG) || enqueue_radix(launch, &sorter, err));
}
