/* Finds one place in a row's order without sorting it. Each step counts the next SELECT_BITS of the
 * keys in the bucket that holds the place, and so narrows the bucket. Once few are left, a last
 * step collects and ranks those. With TOP, the bits of positions follow those of the keys, and all
 * that come before the place are the result.
 *
 * With SPLITS, several blocks share a row. Each step is then a launch, which the last block to
 * finish concludes. */
#pragma once

#include "keys.cuh"

using Count = Either<SPLITS, uint64, uint32>;

enum Step { STEP_COUNT, STEP_COLLECT, STEP_NONE };

/* All zero is the whole row. */
struct Bucket {
    Key key;        /* the least in it */
    Count position; /* the least in it */
    int known_bits; /* of the key, and then of the position */
    Step next_step;
    Count rank, size; /* of the place within it, and of itself */
};

struct Search {
    Bucket bucket;
    Count nan_count, taken_count;
    uint32 candidate_count, arrived_blocks;
    Key gap; /* the complement of how far the next key lies beyond the bucket */
    Key keys[SELECT_CANDIDATES];
    Count positions[SELECT_CANDIDATES];
    Count bins[SELECT_BINS + WARP_THREADS];
};
static_assert(sizeof(Search) <= SEARCH_BYTES);

/* What another block may have written during this launch. */
template <class T>
T fresh(const T &value)
{
    return SPLITS ? *static_cast<const volatile T *>(&value) : value;
}

template <class T>
T low_bits(int count)
{
    return count == 8 * sizeof(T) ? ~T(0) : (T(1) << count) - 1;
}

struct Selection {
    const select_arguments &args;
    Search &search;
    const Bucket bucket;
    const Order order = {TOP && args.descending != 0};
    const int64 row = TOP ? blockIdx.x : blockIdx.x / uint32(args.fraction_count);
    const int open_key_bits = greater(KEY_BITS - bucket.known_bits, 0);
    const int open_position_bits = args.position_bits - greater(bucket.known_bits - KEY_BITS, 0);
    const Key key_span = low_bits<Key>(open_key_bits);
    /* The bits that stay open after this step, of the key while it has any. */
    const int shift =
        greater((open_key_bits ? open_key_bits : open_position_bits) - SELECT_BITS, 0);

    /* Calls visit(key, position, exists), also for some zeros beyond the end, to spare branches. */
    template <class Visit>
    void for_each_key(Visit visit) const
    {
        const int64 first = SPLITS ? blockIdx.y * args.part_length : 0;
        const Bits *in =
            static_cast<const Bits *>(args.in) + row * args.length + first + threadIdx.x;
        const int length = int(lesser(args.part_length, greater<int64>(args.length - first, 0)));

#pragma unroll 1
        for (int at = 0; at < length; at += DEPTH * BLOCK_THREADS) {
            const int left = length - at - int(threadIdx.x);
            Bits items[DEPTH];

#pragma unroll
            for (int i = 0; i < DEPTH; i++)
                items[i] = i * BLOCK_THREADS < left ? (in + at)[i * BLOCK_THREADS] : 0;
#pragma unroll
            for (int i = 0; i < DEPTH; i++) {
                if (i % 4 == 0 && i * BLOCK_THREADS >= length - at)
                    break;
                visit(order.key_of(items[i]), Count(first + at + threadIdx.x + i * BLOCK_THREADS),
                      i * BLOCK_THREADS < left);
            }
        }
    }

    /* For a key in the bucket. */
    bool holds_position(Count position) const
    {
        return !TOP || position - bucket.position <= low_bits<Count>(open_position_bits);
    }

    /* Whether this block is to conclude the step. */
    bool arrive() const
    {
        if (SPLITS)
            __threadfence();
        __syncthreads();
        if (!SPLITS)
            return true;
        const bool is_last = __syncthreads_or(
            threadIdx.x == 0 && atomicInc(&search.arrived_blocks, gridDim.y - 1) == gridDim.y - 1);
        __threadfence();
        return is_last;
    }

    void count(uint32 *bins) const
    {
        uint32 nan_count = 0;

        for (int i = threadIdx.x; i < SELECT_BINS; i += BLOCK_THREADS)
            bins[i] = 0;
        __syncthreads();
        /* What is outside the bucket lands in the bins after its own, which the place is not in. */
        if (!TOP || open_key_bits > 0)
            for_each_key([&](Key key, Count, bool exists) {
                const Key spare = SELECT_BINS + lane_in_warp();

                nan_count += !TOP && is_float<Item> && key == LAST_KEY;
                atomicAdd(&bins[exists ? lesser<Key>((key - bucket.key) >> shift, spare) : spare],
                          1u);
            });
        else
            for_each_key([&](Key key, Count position, bool exists) {
                if (exists && key == bucket.key && holds_position(position))
                    atomicAdd(&bins[(position - bucket.position) >> shift], 1u);
            });
        if (nan_count > 0 && bucket.known_bits == 0)
            atomicAdd(&search.nan_count, Count(nan_count));
        if (!SPLITS)
            return;
        __syncthreads();
        for (int i = threadIdx.x; i < SELECT_BINS; i += BLOCK_THREADS)
            if (bins[i] != 0)
                atomicAdd(&search.bins[i], Count(bins[i]));
    }

    int64 number_count() const
    {
        return args.length - fresh(search.nan_count);
    }

    /* In the whole row, as quantile_rank on the host. */
    Count wanted_rank() const
    {
        if (TOP)
            return Count(args.k - 1);
        const double last = double(greater<int64>(number_count() - 1, 0));
        const double fraction = args.fractions[blockIdx.x % uint32(args.fraction_count)];
        const double place = fraction * (double(number_count()) + args.excess) + args.shift;
        return place > 0 ? Count(lesser(place, last)) : 0;
    }

    void enter_bin(int bin, Count rank, Count size) const
    {
        Bucket next = bucket;

        if (open_key_bits > 0)
            next.key += Key(bin) << shift;
        else
            next.position += Count(bin) << shift;
        next.known_bits += (open_key_bits ? open_key_bits : open_position_bits) - shift;
        next.rank = rank;
        next.size = size;
        if (size <= SELECT_CANDIDATES || (!TOP && next.known_bits == KEY_BITS))
            next.next_step = STEP_COLLECT;
        search.bucket = next;
    }

    void narrow() const
    {
        constexpr int SHARE = SELECT_BINS / BLOCK_THREADS;
        const Count rank = bucket.known_bits == 0 ? wanted_rank() : bucket.rank;
        Count *bins = search.bins + threadIdx.x * SHARE, total = 0;

#pragma unroll
        for (int i = 0; i < SHARE; i++)
            total += fresh(bins[i]);
        Count within = rank - sum_before(total);
        if (within < total) {
            int i = 0;

            for (; within >= fresh(bins[i]); i++)
                within -= fresh(bins[i]);
            enter_bin(threadIdx.x * SHARE + i, within, fresh(bins[i]));
        }
#pragma unroll
        for (int i = 0; SPLITS && i < SHARE; i++)
            bins[i] = 0;
    }

    __noinline__ static void add_candidate(Search &search, Key key, Count position)
    {
        const uint32 slot = atomicAdd(&search.candidate_count, 1u);

        search.keys[slot] = key;
        search.positions[slot] = position;
    }

    void collect_top() const
    {
        for_each_key([&](Key key, Count position, bool exists) {
            if (!exists | (key > bucket.key + key_span))
                return;
            if (key < bucket.key || position < bucket.position)
                args.positions[row * args.k + atomicAdd(&search.taken_count, Count(1))] = position;
            else if (holds_position(position))
                add_candidate(search, key, position);
        });
    }

    /* A bucket that is still large has one key, so it needs no candidates. Keys before the bucket
     * wrap around, and so seem farther than any after it. */
    void collect_neighbours() const
    {
        const bool has_few = bucket.size <= SELECT_CANDIDATES;
        const Key beyond = bucket.key + key_span + 1;
        Key gap = ~Key(0);

        if (has_few || bucket.rank + 1 == bucket.size)
            for_each_key([&](Key key, Count position, bool exists) {
                gap = exists ? lesser<Key>(gap, key - beyond) : gap;
                if (exists & has_few & (key - bucket.key <= key_span))
                    add_candidate(search, key, position);
            });
#pragma unroll
        for (int distance = 1; distance < WARP_THREADS; distance *= 2)
            gap = lesser(gap, shuffle(gap, threadIdx.x ^ distance));
        if (lane_in_warp() == 0)
            atomicMax(&search.gap, ~gap);
    }

    /* Given a key of the bucket and its rank there. */
    void report_neighbour(Key key, Count rank) const
    {
        Bits *pair = static_cast<Bits *>(args.neighbours) + 2 * int64(blockIdx.x);
        const bool has_next = int64(wanted_rank()) + 1 < number_count();

        if (rank == bucket.rank + 1 && has_next)
            pair[1] = order.bits_of(key);
        if (rank != bucket.rank)
            return;
        pair[0] = order.bits_of(key);
        if (!has_next)
            pair[1] = order.bits_of(key);
        else if (rank + 1 == bucket.size)
            pair[1] = order.bits_of(bucket.key + key_span + 1 + ~fresh(search.gap));
        if (blockIdx.x % uint32(args.fraction_count) == 0)
            args.numbers[row] = number_count();
    }

    void conclude() const
    {
        const int count = int(lesser<Count>(bucket.size, SELECT_CANDIDATES + 1));

        if (threadIdx.x == 0)
            search.bucket.next_step = STEP_NONE;
        if (count > SELECT_CANDIDATES && threadIdx.x < 2 && bucket.rank + threadIdx.x < bucket.size)
            report_neighbour(bucket.key, bucket.rank + threadIdx.x);
        if (count > SELECT_CANDIDATES || threadIdx.x >= count)
            return;
        const Key key = fresh(search.keys[threadIdx.x]);
        const Count position = fresh(search.positions[threadIdx.x]);
        Count rank = 0;
#pragma unroll 4
        for (int i = 0; i < count; i++) {
            const Key other = fresh(search.keys[i]);

            rank += (other < key) | ((other == key) & (fresh(search.positions[i]) < position));
        }
        if (!TOP && rank - bucket.rank < 2)
            report_neighbour(key, rank);
        else if (TOP && rank <= bucket.rank)
            args.positions[(row + 1) * args.k - 1 - rank] = position;
    }

    void step(uint32 *bins) const
    {
        if (bucket.next_step == STEP_COUNT)
            count(bins);
        else if (TOP)
            collect_top();
        else
            collect_neighbours();
        if (!arrive())
            return;
        if (bucket.next_step == STEP_COUNT)
            narrow();
        else
            conclude();
    }
};

extern "C" __global__ void __launch_bounds__(BLOCK_THREADS)
    select_place(const __grid_constant__ select_arguments args)
{
#if SPLITS
    __shared__ uint32 bins[SELECT_BINS + WARP_THREADS];
    Search &search = *reinterpret_cast<Search *>(static_cast<char *>(args.searches) +
                                                 int64(blockIdx.x) * SEARCH_BYTES);

    if (search.bucket.next_step != STEP_NONE)
        Selection{args, search, search.bucket}.step(bins);
#else
    __shared__ Search search;

    if (threadIdx.x == 0) {
        search.bucket = {};
        search.nan_count = search.taken_count = search.candidate_count = 0;
        search.gap = 0;
    }
#pragma unroll 1
    for (bool is_done = false; !is_done;) {
        __syncthreads();
        const Selection selection = {args, search, search.bucket};

        selection.step(search.bins);
        is_done = selection.bucket.next_step == STEP_COLLECT;
    }
#endif
}
