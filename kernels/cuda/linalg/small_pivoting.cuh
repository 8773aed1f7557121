/* Partial pivoting of a small matrix whose rows stay in their registers. */
#pragma once

#include "pivots.cuh"
#include "small.cuh"

struct PivotedRows {
    Item items[SLOTS][ORDER];
    int steps[SLOTS];                        /* at which each row was the pivot, or -1 */
    uint32 pivot_rows[(ORDER + 3) / 4] = {}; /* a byte for each step */
    Real norm = 0;                           /* the greatest row sum of the input */

    int pivot_row(int k) const
    {
        return pivot_rows[k / 4] >> k % 4 * 8 & 0xff;
    }

    void note_pivot_row(int k, int row)
    {
#pragma unroll
        for (int word = 0; word < (ORDER + 3) / 4; word++)
            pivot_rows[word] |= word == k / 4 ? row << k % 4 * 8 : 0;
    }

    Real row_sum(int slot) const
    {
        Real sum = magnitude(items[slot][0]);

#pragma unroll
        for (int column = 1; column < ORDER; column++)
            sum += magnitude(items[slot][column]);
        return sum;
    }

    void read(const Stage &stage)
    {
#pragma unroll
        for (int slot = 0; slot < SLOTS; slot++) {
            steps[slot] = stage.has_row(slot) ? -1 : ORDER;
#pragma unroll
            for (int column = 0; column < ORDER; column++)
                items[slot][column] =
                    stage.has_row(slot) ? stage.matrix[stage.row(slot) * PITCH + column] : Item();
            norm = fmax(norm, row_sum(slot));
        }
#pragma unroll
        for (int distance = 1; distance < LANES; distance *= 2)
            norm = fmax(norm, shuffle(norm, stage.lane ^ distance));
    }

    int choose_pivot(const Stage &stage, int k) const
    {
        int best = 0;

#pragma unroll
        for (int slot = 0; slot < SLOTS; slot++)
            best = greater(best, steps[slot] < 0 ? pivot_rank(items[slot][k], stage.row(slot)) : 0);
#pragma unroll
        for (int distance = 1; distance < LANES; distance *= 2)
            best = greater(best, shuffle(best, stage.lane ^ distance));
        return ROW_MASK - (best & ROW_MASK);
    }

    /* Selects, because indexing registers by a variable would move them to local memory. */
    Item item_at(const Stage &stage, int row, int column) const
    {
        Item item = items[0][column];

#pragma unroll
        for (int slot = 1; slot < SLOTS; slot++) {
            const Item other = items[slot][column];

            item = row >= slot * LANES ? other : item;
        }
        return stage.from_holder(item, row);
    }
};
