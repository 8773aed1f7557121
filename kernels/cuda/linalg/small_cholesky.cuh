/* A right-looking Cholesky of each small matrix, unrolled. An UPPER factor is the transposed lower
 * factor of the transpose. The other triangle is zeroed if CLEAN, and otherwise passes through. */
#pragma once

#include "small.cuh"

/* Items to the right of the diagonal are computed with the rest, but never reach one that counts.
 */
struct Rows {
    static constexpr bool MEASURES_CONDITION = false;
    static constexpr int UNROLLED_STEPS = ORDER;
    Item items[SLOTS][ORDER];

    static constexpr bool holds(int slot, int column)
    {
        return column < (slot + 1) * LANES;
    }

    static Item &staged(const Stage &stage, int row, int column)
    {
        return stage.matrix[UPPER ? column * PITCH + row : row * PITCH + column];
    }

    void read(const Stage &stage)
    {
#pragma unroll
        for (int slot = 0; slot < SLOTS; slot++)
#pragma unroll
            for (int column = 0; column < ORDER; column++)
                if (holds(slot, column))
                    items[slot][column] =
                        stage.has_row(slot) ? staged(stage, stage.row(slot), column) : Item();
    }

    /* Returns whether the pivot was sound. */
    bool eliminate(const Stage &stage, int k)
    {
        const Real pivot = stage.from_holder(cast<Real>(items[k / LANES][k]), k);
        const Real root = sqrt(pivot), reciprocal = 1 / root;

#pragma unroll
        for (int slot = 0; slot < SLOTS; slot++)
            if (holds(slot, k))
                items[slot][k] = slot == k / LANES && stage.row(slot) == k
                                     ? cast<Item>(root)
                                     : scale(items[slot][k], reciprocal);
#pragma unroll
        for (int column = 0; column < ORDER; column++) {
            if (column <= k)
                continue;
            const Item mirrored = op_conj(stage.from_holder(items[column / LANES][k], column));
#pragma unroll
            for (int slot = 0; slot < SLOTS; slot++)
                if (holds(slot, column))
                    items[slot][column] =
                        minus_product(items[slot][column], items[slot][k], mirrored);
        }
        return pivot > 0 && pivot < infinity<Real>();
    }

    void write(const Stage &stage) const
    {
#pragma unroll
        for (int slot = 0; slot < SLOTS; slot++)
#pragma unroll
            for (int column = 0; column < ORDER; column++) {
                const bool is_factor = holds(slot, column) && column <= stage.row(slot);

                if (stage.has_row(slot) && (is_factor || CLEAN))
                    staged(stage, stage.row(slot), column) =
                        is_factor ? items[slot][column] : Item();
            }
    }
};

extern "C" __global__ void __launch_bounds__(SMALL_THREADS)
    small_cholesky(const small_arguments args)
{
    eliminate_all<Rows>(args);
}
