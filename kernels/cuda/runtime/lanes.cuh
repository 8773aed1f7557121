/* Threads that share one result. A block holds several such units, interleaved so that a warp reads
 * adjacent memory. Every thread of the block must call merge and scan. Both go in lane order, which
 * is what makes results repeat bit for bit. */
#pragma once

#include "arguments.h"
#include "types.cuh"

template <class State>
State shuffle(const State &state, int from_thread)
{
    struct Words {
        uint32 at[sizeof(State) / 4];
    } words = bit_cast<Words>(state);

#pragma unroll
    for (uint32 &word : words.at)
        word = __shfl_sync(~0u, word, from_thread);
    return bit_cast<State>(words);
}

template <class State>
State merged(State earlier, const State &later)
{
    earlier.merge(later);
    return earlier;
}

template <int THREADS>
struct Lanes {
    int count, index;     /* of lanes in a unit */
    int unit_count, unit; /* of units in the block */
    int stride, span;     /* in threads: between lanes, at most a warp; and over all of them */

    explicit Lanes(lane_layout layout)
    {
        const int thread = threadIdx.x;

        count = 1 << layout.bit_count;
        stride = 1 << layout.first_bit;
        span = stride << layout.bit_count;
        index = (thread & (span - 1)) >> layout.first_bit;
        unit_count = THREADS >> layout.bit_count;
        unit = (thread & (stride - 1)) | (thread & -span) >> layout.bit_count;
    }

    /* Only the first lane's answer is complete. */
    template <class State>
    State merge(State state) const
    {
        __shared__ State shared[THREADS];
        const int thread = threadIdx.x;

#pragma unroll 1
        for (int distance = stride; distance < lesser<int>(span, WARP_THREADS); distance *= 2)
            state.merge(shuffle(state, thread + distance));
        if (span <= WARP_THREADS)
            return state;
        shared[thread] = state;
        __syncthreads();
        if (index == 0) {
#pragma unroll 1
            for (int distance = WARP_THREADS; distance < span; distance += WARP_THREADS)
                state.merge(shared[thread + distance]);
        }
        __syncthreads();
        return state;
    }

    /* Returns `carry` merged with the earlier lanes' states, and merges all lanes into `carry`. */
    template <class State>
    State scan(State state, State &carry) const
    {
        __shared__ State shared[THREADS];
        const int thread = threadIdx.x, warp_span = lesser<int>(span, WARP_THREADS);
        const int place = thread & (warp_span - 1), last = thread | (warp_span - stride);

#pragma unroll 1
        for (int distance = stride; distance < warp_span; distance *= 2) {
            const State earlier = shuffle(state, thread - distance);

            if (place >= distance)
                state = merged(earlier, state);
        }
        const State in_warp = shuffle(state, thread - stride);
        State before = carry;
        if (span <= WARP_THREADS) {
            carry.merge(shuffle(state, last));
        } else {
            shared[thread] = state;
            __syncthreads();
#pragma unroll 1
            for (int warp = 0; warp < span; warp += WARP_THREADS) {
                const int source = (thread & -span) + warp + last % WARP_THREADS;

                if (source == last)
                    before = carry;
                carry.merge(shared[source]);
            }
            __syncthreads();
        }
        return place >= stride ? merged(before, in_warp) : before;
    }

    /* Merges `length` states that lie `step` apart, sharing them among the lanes. */
    template <class State>
    State share(const State *states, int64 length, int64 step) const
    {
        State state = State::empty();

#pragma unroll 4
        for (int64 i = index; i < length; i += count)
            state.merge(State(states[i * step]));
        return state;
    }
};
