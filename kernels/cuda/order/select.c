#include "core/base/util.h"
#include "kernels/cuda/order/order.h"
#include "kernels/cuda/order/order_arguments.h"
#include "kernels/cuda/runtime/launcher.h"

/* Sharing a row costs a launch for each step, so it is only for a GPU that would idle. */
enum { WANTED_BLOCKS = 512, LEAST_SHARED_LENGTH = 1 << 16 };
enum { LEAST_PART_LENGTH = 1 << 13, MOST_PART_LENGTH = 1 << 30, PART_ALIGNMENT = 256 };

static const struct family family = {
    "select.cuh", {"select_place"}, {{"ITEM", dtype_names}, {"TOP"}, {"SPLITS"}, {"DEPTH"}}};

static int count_splits(int64_t search_count, int64_t length)
{
    const int64_t wanted = length < LEAST_SHARED_LENGTH
                               ? 1
                               : MIN(WANTED_BLOCKS / search_count, length / LEAST_PART_LENGTH);

    return (int)MAX(wanted, divide_up(length, MOST_PART_LENGTH));
}

static bool search(struct launch *launch, const struct select_rows *rows, int64_t search_count,
                   struct select_arguments *args, struct error *err)
{
    const int splits = count_splits(search_count, rows->length);
    const int key_bits = 8 * (int)dtype_size(rows->dtype);
    const size_t scratch_bytes = splits > 1 ? (size_t)search_count * SEARCH_BYTES : 0;
    const int depth = key_bits < 64 && rows->length > 8 * (int64_t)BLOCK_THREADS ? 16 : 8;
    const struct variant variant = {&family, {rows->dtype, args->k > 0, splits > 1, depth}};

    args->in = rows->data;
    args->length = rows->length;
    args->part_length = (int64_t)align_up((size_t)divide_up(rows->length, splits), PART_ALIGNMENT);
    args->searches = launch->scratch;
    while (args->k > 0 && INT64_C(1) << args->position_bits < rows->length)
        args->position_bits++;
    if (launch_is_preparing(launch))
        launch->scratch_bytes = scratch_bytes;

    const int64_t most_steps =
        divide_up(key_bits, SELECT_BITS) + divide_up(args->position_bits, SELECT_BITS) + 1;
    bool ok =
        launcher_bind(launch, &variant, err) && launcher_clear_scratch(launch, scratch_bytes, err);
    for (int i = 0; ok && i < (splits > 1 ? most_steps : 1); i++)
        ok = launcher_enqueue(launch, 0, ((struct grid){search_count, splits, BLOCK_THREADS}), args,
                              err);
    return ok;
}

bool cuda_top(struct launch *launch, const struct top_work *work, struct error *err)
{
    struct select_arguments args = {
        .descending = work->descending, .k = work->k, .positions = (long long *)work->positions};

    return search(launch, &work->rows, work->rows.count, &args, err);
}

bool cuda_quantile(struct launch *launch, const struct quantile_work *work, struct error *err)
{
    struct select_arguments args = {.fraction_count = work->fraction_count,
                                    .fractions = work->fractions,
                                    .excess = work->rule.excess,
                                    .shift = work->rule.shift,
                                    .neighbours = work->neighbours,
                                    .numbers = (long long *)work->numbers};

    return search(launch, &work->rows, work->rows.count * work->fraction_count, &args, err);
}
