/* Reduces ragged lists along the inner nest, once for each column of the outer one.
 *
 * The values and the list ends, merged in order, form a path. It is cut into tiles of TILE steps,
 * so that the work is even whatever the lengths:
 *   segment_cut     finds the lists that end in each tile
 *   segment_reduce  finishes all of those but the first, which may have begun in an earlier tile
 *   segment_join    finishes the first
 *
 * Bad offsets are safe. Every cut runs the same binary search, so the tiles share out the lists
 * even if they are not sorted; and a tile whose own offsets are good lies within the values. */
#pragma once

#include "lanes.cuh"
#include "reducers.cuh"

struct Path {
    const int64 *offsets;
    int64 first, end; /* of the values in any list */

    explicit Path(const Arguments &args) : offsets(args.lists.offsets)
    {
        first = lesser(greater<int64>(offsets[0], 0), args.inner_count);
        end = lesser(greater(offsets[args.lists.count], first), args.inner_count);
    }

    /* The step at which a list ends, given the offset that ends it. */
    int64 end_step(int64 list, int64 offset) const
    {
        return lesser(greater(offset, first), end) - first + list;
    }
};

struct Tile {
    int64 index, first_step;
    int64 first_list, list_count; /* of those that end here */
    int64 first_value;
    int value_count;

    Tile(const Arguments &args, const Path &path, int64 tile) : index(tile), first_step(tile * TILE)
    {
        first_list = args.lists.ended[tile];
        list_count = args.lists.ended[tile + 1] - first_list;
        first_value = path.first + first_step - first_list;
        value_count = int(greater<int64>(lesser(TILE - list_count, path.end - first_value), 0));
    }

    Reducer &of_column(const Arguments &args, void *states, int64 column) const
    {
        return static_cast<Reducer *>(states)[column * args.lists.tile_count + index];
    }
};

inline bool check_list(const Arguments &args, int64 list, int64 start, int64 end)
{
    const bool good = start <= end && uint64(end) <= uint64(args.inner_count);

    if (!good)
        atomicMin(args.lists.status, list + 1);
    return good;
}

template <class T>
void store_result(const Arguments &args, int64 list, int64 column, T result)
{
    if constexpr (is_same<T, int64> && (is_same<Reducer, ArgMin> || is_same<Reducer, ArgMax>))
        if (result >= 0)
            result -= args.lists.offsets[list];
    static_cast<T *>(args.out)[list * args.outer_count + column] = result;
}

KERNEL(segment_cut, BLOCK_THREADS)
{
    const int64 tile = thread_in_grid();
    const Path path(args);
    int64 low = 0, high = args.lists.count;

    if (tile == 0)
        *args.lists.status = path.offsets[0] == path.first ? GREATEST_INT64 : 0;
    if (tile > args.lists.tile_count)
        return;
    while (low < high) {
        const int64 middle = (low + high) >> 1;

        if (path.end_step(middle, path.offsets[middle + 1]) < tile * TILE)
            low = middle + 1;
        else
            high = middle;
    }
    args.lists.ended[tile] = low;
}

#if BY_COLUMNS
#include "segment_columns.cuh"
#else
#include "segment_blocks.cuh"
#endif

KERNEL(segment_join, BLOCK_THREADS)
{
    constexpr int MAX_ALONE = 32; /* tails that a thread merges without the rest of its block */
    __shared__ const Reducer *shared_tails[BLOCK_THREADS];
    __shared__ int64 shared_counts[BLOCK_THREADS];
    __shared__ int owners[BLOCK_THREADS], owner_count;

    if (*args.lists.status != GREATEST_INT64)
        return;
    const int64 column = thread_in_grid() / args.lists.tile_count;
    const Path path(args);
    const Tile tile(args, path, thread_in_grid() - column * args.lists.tile_count);
    const bool has_list = column < args.outer_count && tile.list_count > 0;
    const int64 first_tile = path.end_step(tile.first_list, path.offsets[tile.first_list]) / TILE;
    const int64 count = has_list ? tile.index - first_tile : 0;
    const Reducer *tails = &tile.of_column(args, args.lists.tails, column) - count;
    Reducer state = Reducer::empty();

    if (threadIdx.x == 0)
        owner_count = 0;
    __syncthreads();
    if (count > MAX_ALONE) {
        shared_tails[threadIdx.x] = tails;
        shared_counts[threadIdx.x] = count;
        owners[atomicAdd(&owner_count, 1)] = threadIdx.x;
    } else {
#pragma unroll 1
        for (int i = 0; i < count; i++)
            state.merge(tails[i]);
    }
    __syncthreads();
#pragma unroll 1
    for (int i = 0; i < owner_count; i++) {
        const Lanes<BLOCK_THREADS> lanes({0, BLOCK_BITS});
        const int owner = owners[i];
        Reducer total = Reducer::empty();

        lanes.scan(lanes.share(shared_tails[owner], shared_counts[owner], 1), total);
        if (threadIdx.x == owner)
            state = total;
    }
    if (has_list) {
        state.merge(tile.of_column(args, args.lists.heads, column));
        store_result(args, tile.first_list, column, state.result(args.ddof));
    }
}
