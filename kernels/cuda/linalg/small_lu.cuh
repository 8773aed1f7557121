/* LU with partial pivoting of a small matrix in the registers of its lanes. Row r stays in slot
 * r / LANES of lane r % LANES. */
#pragma once

#include "small_system.cuh"

constexpr int SLOTS = (ORDER + LANES - 1) / LANES;

/* Each step moves the rows one register to the left, so several can be passes of one loop. That
 * compiles faster, and wastes the work on the registers that have fallen idle. */
constexpr int LOOPED_STEPS = ORDER <= 8 ? 1 : ORDER <= 16 ? 2 : 4;

/* The power of two for a column or a side, given its greatest magnitude. It keeps tiny ones from
 * losing digits, and leaves huge ones room to grow. Neither pivots nor roundings change. */
inline Real range_factor(Real greatest)
{
    if constexpr (sizeof(Real) == 4)
        return greatest < 0x1p-60f ? 0x1p80f : greatest > 0x1p120f ? 0x1p-8f : 1;
    else
        return greatest < 0x1p-500 ? 0x1p600 : greatest > 0x1p1016 ? 0x1p-8 : 1;
}

struct Elimination {
    const System &system;
    Real *column_factors; /* in shared memory */
    Item items[SLOTS][ORDER];
    uint32 waiting = ~0u >> (WARP_THREADS - ORDER); /* the rows that have not been pivots */
    int failure = 0;                                /* the first zero pivot, counted from 1 */
    int exchanges = 0; /* of neighbouring rows, that would put the pivots in order */
    Real norm = 0;     /* the greatest sum of this lane's rows, as they came */

    explicit Elimination(const System &of) : system(of)
    {
        __shared__ alignas(VECTOR_BYTES) Real factors[WARPS][WARP_MATRICES][ORDER];

        column_factors = factors[system.warp][system.matrix];
        choose_column_factors();
#pragma unroll
        for (int slot = 0; slot < SLOTS; slot++)
            read_row(slot);
        __syncwarp(); /* the matrix may now be overwritten */
    }

    int row(int slot) const
    {
        return slot * LANES + system.member;
    }

    bool has_row(int slot) const
    {
        return (slot + 1) * LANES <= ORDER || row(slot) < ORDER;
    }

    /* Calls `keep(slot, k, item, pivot_row)` with each item of the factors in this lane's rows. */
    template <int FIRST = 0, class Keep>
    __forceinline__ void run(Keep keep)
    {
#pragma unroll 1
        for (int k = FIRST; k < lesser(FIRST + LOOPED_STEPS, ORDER); k++)
            eliminate<ORDER - FIRST>(k, keep);
        if constexpr (FIRST + LOOPED_STEPS < ORDER)
            run<FIRST + LOOPED_STEPS>(keep);
    }

  private:
    void choose_column_factors() const
    {
#pragma unroll 1
        for (int column = system.member; column < ORDER; column += LANES) {
            Real greatest = 0;

#pragma unroll 16
            for (int i = 0; i < ORDER; i++)
                greatest = fmax(greatest, magnitude(system.at(i, column)));
            column_factors[column] = range_factor(greatest);
        }
        __syncwarp();
    }

    /* A slot without a row holds a copy of the first. */
    __forceinline__ void read_row(int slot)
    {
        Real sum = 0;

#pragma unroll
        for (int column = 0; column < ORDER; column++) {
            const Item item = system.at(has_row(slot) ? row(slot) : 0, column);

            sum += magnitude(item);
            items[slot][column] = scale(item, column_factors[column]);
        }
        norm = fmax(norm, sum);
    }

    bool is_waiting(int slot) const
    {
        return waiting >> row(slot) & 1;
    }

    int choose_pivot() const
    {
        int best = 0;

#pragma unroll
        for (int slot = 0; slot < SLOTS; slot++)
            best = greater(best, is_waiting(slot) ? pivot_rank(items[slot][0], row(slot)) : 0);
        return ROW_MASK -
               (system.join(best, [](int a, int b) { return greater(a, b); }) & ROW_MASK);
    }

    /* Selects, because indexing registers by a variable would move them to local memory. */
    Item item_at(uint32 row, int column) const
    {
        Item item = items[0][column];

#pragma unroll
        for (int slot = 1; slot < SLOTS; slot++) {
            const Item other = items[slot][column];

            item = row >= slot * LANES ? other : item;
        }
        return LANES == 1 ? item : shuffle(item, system.lane - system.member + row % LANES);
    }

    template <int COLUMNS, class Keep>
    __forceinline__ void eliminate(int k, Keep keep)
    {
        const int pivot_row = choose_pivot();
        const Item pivot = item_at(pivot_row, 0);
        Item multiples[SLOTS];

        waiting ^= 1u << pivot_row;
        exchanges += __popc(waiting & ((1u << pivot_row) - 1));
        if (magnitude(pivot) == 0 && !failure)
            failure = k + 1;
#pragma unroll
        for (int slot = 0; slot < SLOTS; slot++) {
            const Item item = items[slot][0];

            multiples[slot] = is_waiting(slot) ? quotient(item, pivot) : Item();
            if (has_row(slot))
                keep(slot, k, is_waiting(slot) ? multiples[slot] : item, pivot_row);
        }
#pragma unroll
        for (int column = 1; column < COLUMNS; column++) {
            const Item above = item_at(pivot_row, column);

#pragma unroll
            for (int slot = 0; slot < SLOTS; slot++)
                items[slot][column - 1] =
                    minus_product(items[slot][column], multiples[slot], above);
        }
    }
};
