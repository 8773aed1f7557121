/* Gauss-Jordan inversion of each small matrix in place, with partial pivoting. Rows stay
 * in their registers and are not divided by their pivots until they are written, to their permuted
 * places. */
#pragma once

#include "small_pivoting.cuh"

struct Rows : PivotedRows {
    static constexpr bool MEASURES_CONDITION = true;
    /* Larger ones would take seconds to compile if all their steps were written out. */
    static constexpr int UNROLLED_STEPS = ORDER * sizeof(Item) <= 64 ? ORDER : 2;
    Item reciprocals[SLOTS] = {}; /* of each row's pivot */

    /* By this lane's rows of the inverse. NaN counts as ill-conditioned. */
    bool is_ill_conditioned(const Stage &stage) const
    {
        bool is_ill = false;

#pragma unroll
        for (int slot = 0; slot < SLOTS; slot++)
            is_ill |= stage.has_row(slot) &&
                      !(norm * magnitude(reciprocals[slot]) * row_sum(slot) < CONDITION_LIMIT);
        return is_ill;
    }

    /* Returns whether there was a pivot. Each step turns the columns by one place, so that it
     * finds its own first, and no register is named by `k`. */
    bool eliminate(const Stage &stage, int k)
    {
        const int row = choose_pivot(stage, 0);
        const Item one = cast<Item>(Real(1)), pivot = item_at(stage, row, 0);
        const Item reciprocal = op_divide(one, pivot);
        Item multiples[SLOTS], lasts[SLOTS];

        note_pivot_row(k, row);
#pragma unroll
        for (int slot = 0; slot < SLOTS; slot++) {
            const bool is_pivot = stage.row(slot) == row;
            const Item multiple = op_multiply(items[slot][0], reciprocal), kept = reciprocals[slot];

            multiples[slot] = is_pivot ? Item() : multiple;
            lasts[slot] = is_pivot ? one : op_negative(multiple);
            reciprocals[slot] = is_pivot ? reciprocal : kept;
            steps[slot] = is_pivot ? k : steps[slot];
        }
#pragma unroll
        for (int column = 1; column < ORDER; column++) {
            const Item above = item_at(stage, row, column);
#pragma unroll
            for (int slot = 0; slot < SLOTS; slot++)
                items[slot][column - 1] =
                    minus_product(items[slot][column], multiples[slot], above);
        }
#pragma unroll
        for (int slot = 0; slot < SLOTS; slot++)
            items[slot][ORDER - 1] = lasts[slot];
        return magnitude(pivot) != 0;
    }

    void write(const Stage &stage) const
    {
        __syncwarp(); /* the rows go where other lanes have read */
#pragma unroll
        for (int slot = 0; slot < SLOTS; slot++)
#pragma unroll
            for (int k = 0; k < ORDER; k++)
                if (stage.has_row(slot))
                    stage.matrix[steps[slot] * PITCH + pivot_row(k)] =
                        op_multiply(items[slot][k], reciprocals[slot]);
    }
};

extern "C" __global__ void __launch_bounds__(SMALL_THREADS)
    small_inverse(const small_arguments args)
{
    eliminate_all<Rows>(args);
}
