/* Solves each small system by LU with partial pivoting. The lanes of a matrix factor it together
 * and put the factors in shared memory. Then each lane takes whole right-hand sides, and after
 * those the columns of the identity, which give the condition number.
 *
 * It divides where a library would multiply by a reciprocal, so a subnormal pivot does no harm. */
#pragma once

#include "small_pivoting.cuh"

/* A column or a side that has nothing above TINY is multiplied by BOOST, which is exact. */
constexpr Real TINY = sizeof(Real) == 4 ? 0x1p-60 : 0x1p-500;
constexpr Real BOOST = sizeof(Real) == 4 ? 0x1p80 : 0x1p600;

struct Factors : PivotedRows {
    uint32 large_columns = 0;

    void boost_columns(const Stage &stage)
    {
#pragma unroll
        for (int i = 0; i < SLOTS * ORDER; i++)
            large_columns |= uint32(!(magnitude(items[i / ORDER][i % ORDER]) < TINY)) << i % ORDER;
#pragma unroll
        for (int distance = 1; distance < LANES; distance *= 2)
            large_columns |= shuffle(large_columns, stage.lane ^ distance);
#pragma unroll
        for (int i = 0; i < SLOTS * ORDER; i++)
            items[i / ORDER][i % ORDER] =
                scale(items[i / ORDER][i % ORDER], large_columns >> i % ORDER & 1 ? 1 : BOOST);
    }

    /* Returns whether there was a pivot. */
    bool eliminate(const Stage &stage, int k)
    {
        const int row = choose_pivot(stage, k);
        const Item pivot = item_at(stage, row, k);

        note_pivot_row(k, row);
#pragma unroll
        for (int slot = 0; slot < SLOTS; slot++) {
            steps[slot] = stage.row(slot) == row ? k : steps[slot];
            if (steps[slot] < 0)
                items[slot][k] = op_divide(items[slot][k], pivot);
        }
#pragma unroll
        for (int column = k + 1; column < ORDER; column++) {
            const Item above = item_at(stage, row, column);
#pragma unroll
            for (int slot = 0; slot < SLOTS; slot++)
                if (steps[slot] < 0)
                    items[slot][column] = minus_product(items[slot][column], items[slot][k], above);
        }
        return magnitude(pivot) != 0;
    }

    void write(const Stage &stage) const
    {
        __syncwarp(); /* the rows go where other lanes have read */
#pragma unroll
        for (int i = 0; i < SLOTS * ORDER; i++)
            if (stage.has_row(i / ORDER))
                stage.matrix[steps[i / ORDER] * PITCH + i % ORDER] = items[i / ORDER][i % ORDER];
        __syncwarp();
    }

    /* `x` starts as a side, in the order of the pivot rows. */
    void substitute(const Stage &stage, Item (&x)[ORDER]) const
    {
        bool is_large = false;

#pragma unroll
        for (int i = 0; i < ORDER; i++)
            is_large |= !(magnitude(x[i]) < TINY);
#pragma unroll
        for (int i = 0; i < ORDER; i++) {
            x[i] = scale(x[i], is_large ? 1 : BOOST);
#pragma unroll
            for (int j = 0; j < i; j++)
                x[i] = minus_product(x[i], stage.matrix[i * PITCH + j], x[j]);
        }
#pragma unroll
        for (int i = ORDER - 1; i >= 0; i--) {
#pragma unroll
            for (int j = ORDER - 1; j > i; j--)
                x[i] = minus_product(x[i], stage.matrix[i * PITCH + j], x[j]);
            x[i] = op_divide(x[i], stage.matrix[i * PITCH + i]);
        }
#pragma unroll
        for (int i = 0; i < ORDER; i++)
            if (bool(large_columns >> i & 1) != is_large)
                x[i] = scale(x[i], is_large ? BOOST : 1 / BOOST);
    }

    /* Returns whether the matrix is ill-conditioned, as NaN is. The identity is multiplied by the
     * norm, which keeps its solutions in range. */
    bool solve(const Stage &stage, const Item *sides, Item *out, int side_count) const
    {
        Real row_sums[ORDER] = {};
        bool is_ill = false;

#pragma unroll 1
        for (int side = stage.member; side < side_count + ORDER; side += LANES) {
            Item x[ORDER];

            /* Or the compiler would keep all the factors in registers for the next side. */
            asm volatile("" ::: "memory");
#pragma unroll
            for (int i = 0; i < ORDER; i++)
                x[i] = side < side_count ? sides[pivot_row(i) * side_count + side]
                                         : cast<Item>(pivot_row(i) == side - side_count ? norm : 0);
            substitute(stage, x);
#pragma unroll
            for (int i = 0; i < ORDER; i++)
                if (side < side_count)
                    out[i * side_count + side] = x[i];
                else
                    row_sums[i] += magnitude(x[i]);
        }
#pragma unroll
        for (int i = 0; i < ORDER; i++) {
#pragma unroll
            for (int distance = 1; distance < LANES; distance *= 2)
                row_sums[i] += shuffle(row_sums[i], stage.lane ^ distance);
            is_ill |= !(row_sums[i] < CONDITION_LIMIT);
        }
        return is_ill;
    }
};

extern "C" __global__ void __launch_bounds__(SMALL_THREADS) small_solve(const small_arguments args)
{
    const Stage stage(args);
    Factors factors;
    int failure = 0;

    if (stage.count <= 0)
        return;
    stage.load(args);
    factors.read(stage);
    factors.boost_columns(stage);
#pragma unroll
    for (int k = 0; k < ORDER; k++)
        if (!factors.eliminate(stage, k) && !failure)
            failure = k + 1;
    factors.write(stage);
    const int64 index = stage.first + stage.lane / LANES, start = index * ORDER * args.side_count;
    const bool is_ill = factors.solve(stage, static_cast<const Item *>(args.sides) + start,
                                      static_cast<Item *>(args.out) + start,
                                      index < args.batch ? args.side_count : 0);
    if (stage.member == 0 && index < args.batch)
        args.info[index] = failure ? failure : -int(is_ill);
}
