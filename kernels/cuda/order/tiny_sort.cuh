/* The first kernel of a ragged sort. A thread takes one list, and sorts it if it fits in its
 * registers. Any other it queues by its size, in an order that has no bearing on the result. */
#pragma once

#include "network.cuh"

inline void queue_list(const sort_arguments &args, int64 start, int64 length)
{
    const bool is_short = length > NETWORK_ITEMS && length <= SHORT_LENGTH;
    const int size_class = is_short ? 32 - __clz(int(length) - 1) : 0;
    const uint32 peers = __match_any_sync(~0u, size_class);
    const int leader = __ffs(peers) - 1;
    uint64 first = 0;

    if (is_short && lane_in_warp() == leader)
        first = atomicAdd(&args.counters->queued[size_class], uint64(__popc(peers)));
    first = shuffle(first, leader);
    if (is_short)
        args.queues[size_class][first + __popc(peers & earlier_lanes())] =
            start * (2 * SHORT_LENGTH) + length;
    if (length > SHORT_LENGTH) {
        const uint64 before =
            atomicAdd(&args.counters->long_lists, uint64(1) << 32 | (length + TILE - 1) / TILE);

        args.long_lists[before >> 32] = {start, length, int64(uint32(before))};
    }
}

inline void sort_in_thread(const Bits *list, int length, Order order, Bits *values,
                           int64 *positions)
{
    Bits items[NETWORK_ITEMS];
    Run run;

#pragma unroll
    for (int i = 0; i < NETWORK_ITEMS; i++)
        items[i] = i < length ? list[i] : 0;
#pragma unroll
    for (int i = 0; i < NETWORK_ITEMS; i++)
        run.at[i] = i < length ? Entry::of(order.key_of(items[i]), i) : padding();
    run.sort(NETWORK_ITEMS);
#pragma unroll
    for (int i = 0; i < NETWORK_ITEMS; i++) {
        if (i >= length)
            break;
        values[i] = bits_of(run.at[i], order, list);
        if (POSITIONS)
            positions[i] = run.at[i].position();
    }
}

inline void copy_unlisted(const sort_arguments &args)
{
    const int64 first = args.offsets[0], listed = args.offsets[args.list_count] - first;

#pragma unroll 1
    for (int64 i = int64(blockIdx.x) * TINY_THREADS + threadIdx.x; i < args.count - listed;
         i += int64(gridDim.x) * TINY_THREADS) {
        const int64 at = i < first ? i : i + listed;

        static_cast<Bits *>(args.values)[at] = static_cast<const Bits *>(args.in)[at];
        if (POSITIONS)
            args.positions[at] = -1;
    }
}

/* Where a warp's lists lie close together, they leave through shared memory, in whole lines. What
 * that writes in the place of a queued list, a later kernel replaces. */
extern "C" __global__ void __launch_bounds__(TINY_THREADS)
    sort_tiny(const __grid_constant__ sort_arguments args)
{
    constexpr int ROOM = WARP_THREADS * NETWORK_ITEMS, WARPS = TINY_THREADS / WARP_THREADS;
    __shared__ Bits staged_values[WARPS][ROOM];
    __shared__ int64 staged_positions[WARPS][POSITIONS ? ROOM : 1];
    const int64 list = int64(blockIdx.x) * TINY_THREADS + threadIdx.x;
    const int warp = threadIdx.x / WARP_THREADS;
    Bits *values = static_cast<Bits *>(args.values);

    if (*args.status != GREATEST_INT64)
        return;
    const int64 start = args.offsets[lesser(list, args.list_count)];
    const int64 end = args.offsets[lesser(list + 1, args.list_count)];
    const int64 first = shuffle(start, 0), span = shuffle(end, WARP_THREADS - 1) - first;
    const int length = end - start <= NETWORK_ITEMS ? int(end - start) : 0;
    const bool is_staged = span <= ROOM;

    copy_unlisted(args);
    if (__any_sync(~0u, end - start > NETWORK_ITEMS))
        queue_list(args, start, end - start);
    if (!__any_sync(~0u, length > 0))
        return;
    sort_in_thread(static_cast<const Bits *>(args.in) + start, length, {args.descending != 0},
                   is_staged ? staged_values[warp] + (start - first) : values + start,
                   is_staged ? staged_positions[warp] + (start - first) : args.positions + start);
    __syncwarp();
#pragma unroll 1
    for (int i = lane_in_warp(); is_staged && i < span; i += WARP_THREADS) {
        values[first + i] = staged_values[warp][i];
        if (POSITIONS)
            args.positions[first + i] = staged_positions[warp][i];
    }
}
