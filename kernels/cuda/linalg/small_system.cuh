/* The frame for kernels that solve with matrices of ORDER² ITEMs. A warp copies a run of them to
 * shared memory, and LANES lanes serve each. A lane takes whole right-hand sides.
 *
 * They divide where a library would multiply by a reciprocal, so a subnormal pivot does no harm. */
#pragma once

#include "lanes.cuh"
#include "matrix_run.cuh"
#include "overlap.cuh"
#include "pivots.cuh"

constexpr int WARPS = SMALL_THREADS / WARP_THREADS, WARP_MATRICES = WARP_THREADS / LANES;
using Run = MatrixRun<ORDER, ORDER, IS_TURNED, WARP_MATRICES, WARP_THREADS>;

/* A warp's shared memory. Factors may take the place of the matrices, with rows of whole packs. */
constexpr int FACTOR_PITCH = padded(ORDER);
union Room {
    Run run;
    Item factors[WARP_MATRICES][padded(ORDER * FACTOR_PITCH)];
};

/* A side lies in registers. To write out all the steps of the largest complex substitutions would
 * take many seconds to compile, so those go by blocks. */
constexpr bool IS_UNROLLED = ORDER <= (is_complex<Item> ? 16 : 32);
constexpr int BLOCK_STEPS = 8;

/* Or the compiler would keep a whole matrix in registers, for its next use. */
inline void forget_memory()
{
    asm volatile("" ::: "memory");
}

inline Real quotient(Real a, Real pivot)
{
    return a / pivot;
}

/* Complex division rounds on the way, so subnormal operands are made normal first. */
template <class T>
__noinline__ Complex<T> quotient(Complex<T> a, Complex<T> pivot)
{
    const T factor = magnitude(pivot) < LEAST_NORMAL && magnitude(a) < 1 ? 0x1p64 : 1;

    return op_divide(scale(a, factor), scale(pivot, factor));
}

/* A triangle in shared memory. `line(i)` is the address of its row i, or if BY_COLUMNS its column,
 * which is read WIDTH items at a time. */
template <bool IS_UPPER, bool BY_COLUMNS, bool IS_CONJUGATE, bool HAS_UNIT_DIAGONAL, int WIDTH>
struct Triangle {
    /* Replaces the side `x` with its solution. */
    template <class Line>
    static __forceinline__ void substitute(Item (&x)[ORDER], Line line)
    {
        if constexpr (IS_UNROLLED)
            take_lines<0>(x, line);
        else
            take_blocks<0>(x, line);
    }

  private:
    static Item value(Item stored)
    {
        return IS_CONJUGATE ? op_conj(stored) : stored;
    }

    static Item divided(Item sum, Item diagonal)
    {
        return HAS_UNIT_DIAGONAL ? sum : quotient(sum, value(diagonal));
    }

    static constexpr int position(int step)
    {
        return IS_UPPER ? ORDER - 1 - step : step;
    }

    /* Each step turns the block's own items by one place, so that it finds its own first. */
    template <int FIRST, class Line>
    static __forceinline__ void take_blocks(Item (&x)[ORDER], Line line)
    {
        constexpr int END = lesser(FIRST + BLOCK_STEPS, ORDER);

#pragma unroll 1
        for (int step = FIRST; step < END; step++) {
            const int k = position(step);
            const Item found = divided(x[position(FIRST)], line(k)[k]);
            const auto reduced = [&](Item item, int i) {
                return minus_product(item, value(BY_COLUMNS ? line(k)[i] : line(i)[k]), found);
            };

#pragma unroll
            for (int ahead = 1; ahead < END - FIRST; ahead++) {
                const Item item = x[position(FIRST + ahead)];

                x[position(FIRST + ahead - 1)] =
                    step + ahead < END ? reduced(item, position(step + ahead)) : item;
            }
            x[position(END - 1)] = found;
#pragma unroll
            for (int later = END; later < ORDER; later++)
                x[position(later)] = reduced(x[position(later)], position(later));
        }
        if constexpr (END < ORDER)
            take_blocks<END>(x, line);
    }

    /* A row gathers what was found before, and a column hands on what is found now. */
    template <int STEP, class Line>
    static __forceinline__ void take_lines(Item (&x)[ORDER], Line line)
    {
        constexpr int I = position(STEP);
        constexpr int FIRST = IS_UPPER == BY_COLUMNS ? 0 : I,
                      LAST = IS_UPPER == BY_COLUMNS ? I : ORDER - 1;
        const auto *packs = reinterpret_cast<const Items<WIDTH> *>(line(I));
        const auto diagonal = packs[I / WIDTH].items[I % WIDTH];

        if (BY_COLUMNS)
            x[I] = divided(x[I], diagonal);
#pragma unroll
        for (int n = 0; n <= LAST / WIDTH - FIRST / WIDTH; n++) {
            /* Towards the diagonal, since the nearest items of `x` are the last to be known. */
            const int p = FIRST < I ? n : LAST / WIDTH - n;
            const Items<WIDTH> pack = packs[p];

#pragma unroll
            for (int j = p * WIDTH; j < (p + 1) * WIDTH; j++)
                if (j >= FIRST && j <= LAST && j != I)
                    x[BY_COLUMNS ? j : I] = minus_product(
                        x[BY_COLUMNS ? j : I], value(pack.items[j % WIDTH]), x[BY_COLUMNS ? I : j]);
        }
        if (!BY_COLUMNS)
            x[I] = divided(x[I], diagonal);
        if constexpr (STEP + 1 < ORDER)
            take_lines<STEP + 1>(x, line);
    }
};

/* The calling thread's view of its matrix. Lanes beyond the end of the batch get a copy. */
struct System {
    const system_arguments &args;
    const uint32 warp = threadIdx.x / WARP_THREADS, lane = threadIdx.x % WARP_THREADS;
    const uint32 matrix = lane / LANES, member = lane % LANES; /* in the run, and among its lanes */
    const int64 first = (int64(blockIdx.x) * WARPS + warp) * WARP_MATRICES, index = first + matrix;

    Room &room() const
    {
        __shared__ Room rooms[WARPS];

        return rooms[warp];
    }

    /* Returns whether the warp has any work. */
    bool load() const
    {
        await_earlier_kernels();
        if (first >= args.batch)
            return false;
        room().run.start_load(args.a, first, args.batch, lane);
        await_copies();
        __syncwarp();
        return true;
    }

    Item at(int row, int column) const
    {
        return room().run.at(matrix, row, column);
    }

    bool exists() const
    {
        return index < args.batch;
    }

    bool speaks() const
    {
        return member == 0 && exists();
    }

    /* The first item of a side, and of its solution. */
    const Item *side(int column) const
    {
        return matrix_at(args.b, index) + int64(column) * args.b.column_stride;
    }

    Item *solution(int column) const
    {
        return static_cast<Item *>(args.out) + index * ORDER * args.side_count + column;
    }

    /* Gives all the lanes of the matrix their values joined. */
    template <class T, class Join>
    T join(T value, Join both) const
    {
#pragma unroll
        for (int distance = 1; distance < LANES; distance *= 2)
            value = both(value, shuffle(value, lane ^ distance));
        return value;
    }

    /* `failure` is 0, or the first pivot that is zero, counted from 1. */
    void report(int failure, bool is_doubtful) const
    {
        const uint32 failed = __ballot_sync(~0u, speaks() && failure && !args.outcomes);
        const uint32 doubtful = __ballot_sync(~0u, speaks() && !failure && is_doubtful);
        const int64 status = failed ? index * ORDER + failure - 1 : GREATEST_INT64 - 1;

        if (args.outcomes && speaks())
            args.outcomes[index] = failure ? failure : -int(is_doubtful);
        /* The status may be in main memory, where atomics are slow, so few threads try. */
        if (lane + 1 == __ffs(failed ? failed : doubtful) &&
            status < *static_cast<volatile int64 *>(args.status))
            atomicMin(args.status, status);
    }
};
