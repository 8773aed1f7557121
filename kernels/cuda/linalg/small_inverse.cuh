/* Gauss-Jordan inversion of each small matrix in place, unrolled, with partial pivoting. Rows stay
 * in their registers and are not divided by their pivots until they are written, to their permuted
 * places. */
#pragma once

#include "small.cuh"

constexpr int ROW_MASK = WARP_THREADS - 1;
constexpr Real CONDITION_LIMIT = sizeof(Real) == 4 ? 0x1p23 : 0x1p52; /* as on the host */

template <class T>
T magnitude(T x)
{
    return fabs(x);
}

template <class T>
T magnitude(Complex<T> z)
{
    return fabs(z.re) + fabs(z.im);
}

/* An integer that orders candidates by the leading bits of their size, and then by row. Filling the
 * bits that are dropped first rounds a subnormal size up, which keeps it ahead of zero. */
inline int pivot_rank(Item item, int row)
{
    using Bits = Either<sizeof(Real) == 4, uint32, uint64>;
    constexpr int LOW_BITS = 8 * sizeof(Real) - 32;
    const Real size = magnitude(item) + bit_cast<Real>((Bits(WARP_THREADS) << LOW_BITS) - 1);

    return (int(bit_cast<Bits>(size) >> LOW_BITS) & 0x7fffffff & ~ROW_MASK) | (ROW_MASK - row);
}

struct Rows {
    static constexpr bool MEASURES_CONDITION = true;
    Item items[SLOTS][ORDER];
    Item reciprocals[SLOTS];                 /* of each row's pivot */
    int steps[SLOTS];                        /* at which each row was the pivot, or -1 */
    uint32 pivot_rows[(ORDER + 3) / 4] = {}; /* a byte for each step */
    Real norm = 0;                           /* the greatest row sum of the input */

    Real row_sum(int slot) const
    {
        Real sum = magnitude(items[slot][0]);

#pragma unroll
        for (int column = 1; column < ORDER; column++)
            sum += magnitude(items[slot][column]);
        return sum;
    }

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

    void read(const Stage &stage)
    {
#pragma unroll
        for (int slot = 0; slot < SLOTS; slot++) {
            steps[slot] = stage.has_row(slot) ? -1 : ORDER;
            reciprocals[slot] = Item();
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

    /* Returns whether there was a pivot. */
    bool eliminate(const Stage &stage, int k)
    {
        const int row = choose_pivot(stage, k);
        const Item one = cast<Item>(Real(1)), pivot = item_at(stage, row, k);
        const Item reciprocal = op_divide(one, pivot);
        Item multiples[SLOTS];

        pivot_rows[k / 4] |= row << k % 4 * 8;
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
                    stage.matrix[steps[slot] * PITCH + (pivot_rows[k / 4] >> k % 4 * 8 & 0xff)] =
                        op_multiply(items[slot][k], reciprocals[slot]);
    }
};

extern "C" __global__ void __launch_bounds__(SMALL_THREADS)
    small_inverse(const small_arguments args)
{
    eliminate_all<Rows>(args);
}
