/* Lists of up to SHORT_LENGTH. Each is padded to a power of two, and a block sorts as many of one
 * size as fill its network. */
#pragma once

#include "network.cuh"

static_assert(BLOCK_THREADS * NETWORK_ITEMS == SHORT_LENGTH);

/* A gap after each thread's run keeps the runs in different banks. */
inline Entry &slot_at(int slot)
{
    return reinterpret_cast<Entry *>(block_memory)[slot + slot / NETWORK_ITEMS];
}

inline Entry *slots_of(int thread)
{
    return reinterpret_cast<Entry *>(block_memory) + thread * (NETWORK_ITEMS + 1);
}

inline void put_run(const Run &run)
{
#pragma unroll
    for (int i = 0; i < NETWORK_ITEMS; i++)
        slots_of(threadIdx.x)[i] = run.at[i];
}

/* Compares with the run of the thread whose index differs in `bits`, backwards if MIRRORS. */
template <bool MIRRORS>
void compare_across(Run &run, int bits)
{
    constexpr int LAST = NETWORK_ITEMS - 1;
    const int partner = threadIdx.x ^ bits;
    const bool is_lower = threadIdx.x < partner;

    if (bits < WARP_THREADS) {
#pragma unroll
        for (int i = 0; i < NETWORK_ITEMS / 2; i++) {
            const Entry front = shuffle(run.at[i], partner);
            const Entry back = shuffle(run.at[LAST - i], partner);

            run.at[i] = either(run.at[i], MIRRORS ? back : front, is_lower);
            run.at[LAST - i] = either(run.at[LAST - i], MIRRORS ? front : back, is_lower);
        }
        return;
    }
    put_run(run);
    __syncthreads();
#pragma unroll
    for (int i = 0; i < NETWORK_ITEMS; i++)
        run.at[i] = either(run.at[i], slots_of(partner)[MIRRORS ? LAST - i : i], is_lower);
    __syncthreads();
}

/* Sorts each group of `size` slots. */
inline void sort_slots(int size)
{
    Run run;

#pragma unroll
    for (int i = 0; i < NETWORK_ITEMS; i++)
        run.at[i] = slots_of(threadIdx.x)[i];
    run.sort(size);
#pragma unroll 1
    for (int team = 2; team * NETWORK_ITEMS <= size; team *= 2) {
        compare_across<true>(run, team - 1);
#pragma unroll 1
        for (int distance = team / 4; distance > 0; distance /= 2)
            compare_across<false>(run, distance);
        run.settle<NETWORK_ITEMS>();
    }
    put_run(run);
}

struct Span {
    int64 start;
    int length;
};

/* span_of(i) gives the block's i-th list, which is empty if there is none. */
template <class Spans>
void sort_lists(const sort_arguments &args, int size_class, Spans span_of)
{
    constexpr int DEPTH = 8;
    const Order order = {args.descending != 0};
    const Bits *in = static_cast<const Bits *>(args.in);
    const int size = 1 << size_class;

#pragma unroll 1
    for (int first = threadIdx.x; first < SHORT_LENGTH; first += DEPTH * BLOCK_THREADS) {
        Bits items[DEPTH];
        bool exists[DEPTH];

#pragma unroll
        for (int i = 0; i < DEPTH; i++) {
            const int slot = first + i * BLOCK_THREADS, place = slot & (size - 1);
            const Span span = span_of(slot >> size_class);

            exists[i] = place < span.length;
            items[i] = exists[i] ? in[span.start + place] : 0;
        }
#pragma unroll
        for (int i = 0; i < DEPTH; i++) {
            const int slot = first + i * BLOCK_THREADS;

            slot_at(slot) =
                exists[i] ? Entry::of(order.key_of(items[i]), slot & (size - 1)) : padding();
        }
    }
    __syncthreads();
    sort_slots(size);
    __syncthreads();
#pragma unroll 2
    for (int slot = threadIdx.x; slot < SHORT_LENGTH; slot += BLOCK_THREADS) {
        const int place = slot & (size - 1);
        const Span span = span_of(slot >> size_class);
        const Entry entry = slot_at(slot);

        if (place >= span.length)
            continue;
        static_cast<Bits *>(args.values)[span.start + place] =
            bits_of(entry, order, in + span.start);
        if (POSITIONS)
            args.positions[span.start + place] = entry.position();
    }
}

#if RAGGED
extern "C" __global__ void __launch_bounds__(BLOCK_THREADS)
    sort_short(const __grid_constant__ sort_arguments args)
{
    __shared__ uint64 queued[BLOCK_THREADS];

#pragma unroll 1
    for (int size_class = NETWORK_BITS + 1; size_class <= SHORT_BITS; size_class++) {
        const int64 count = args.counters->queued[size_class], share = SHORT_LENGTH >> size_class;

#pragma unroll 1
        for (int64 first = blockIdx.x * share; first < count; first += gridDim.x * share) {
            const int64 list = first + threadIdx.x;

            queued[threadIdx.x] =
                threadIdx.x < share && list < count ? args.queues[size_class][list] : 0;
            __syncthreads();
            sort_lists(args, size_class, [&](int i) {
                return Span{int64(queued[i] / (2 * SHORT_LENGTH)),
                            int(queued[i] % (2 * SHORT_LENGTH))};
            });
            __syncthreads();
        }
    }
}
#else
extern "C" __global__ void __launch_bounds__(BLOCK_THREADS)
    sort_short(const __grid_constant__ sort_arguments args)
{
    const int length = int(args.row_length), share = SHORT_LENGTH >> args.row_class;
    const int64 first = int64(blockIdx.x) * share, start = first * length;
    const int count = int(lesser<int64>(share, args.list_count - first));

    sort_lists(args, args.row_class, [&](int i) {
        return Span{start + i * length, i < count ? length : 0};
    });
}
#endif
