/* Gauss-Jordan inversion of each small matrix in place, unrolled, with partial pivoting. Rows stay
 * in their registers and are not divided by their pivots until they are written, to their permuted
 * places. */
#pragma once

#include "small_pivoting.cuh"

struct Rows : PivotedRows {
    static constexpr bool MEASURES_CONDITION = true;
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

    /* Returns whether there was a pivot. */
    bool eliminate(const Stage &stage, int k)
    {
        const int row = choose_pivot(stage, k);
        const Item one = cast<Item>(Real(1)), pivot = item_at(stage, row, k);
        const Item reciprocal = op_divide(one, pivot);
        Item multiples[SLOTS];

        note_pivot_row(k, row);
#pragma unroll
        for (int slot = 0; slot < SLOTS; slot++) {
            const bool is_pivot = stage.row(slot) == row;
            const Item multiple = op_multiply(items[slot][k], reciprocal), kept = reciprocals[slot];

            multiples[slot] = is_pivot ? Item() : multiple;
            items[slot][k] = is_pivot ? one : op_negative(multiple);
            reciprocals[slot] = is_pivot ? reciprocal : kept;
            steps[slot] = is_pivot ? k : steps[slot];
        }
#pragma unroll
        for (int column = 0; column < ORDER; column++) {
            if (column == k)
                continue;
            const Item above = item_at(stage, row, column);
#pragma unroll
            for (int slot = 0; slot < SLOTS; slot++)
                items[slot][column] = minus_product(items[slot][column], multiples[slot], above);
        }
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
