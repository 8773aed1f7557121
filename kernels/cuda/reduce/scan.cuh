/* Running totals along the inner nest, which is one loop. With SPLITS, several blocks share a row:
 * scan_totals first reduces each one's part. */
#pragma once

#define SKIP_NAN false
#include "lanes.cuh"
#include "reducers.cuh"

/* A product of inexact values, as a fraction times 2^(600 · steps). Parts of a row are multiplied
 * on their own, and may overflow where the running product does not, as after a zero. */
template <class T>
struct Product {
    T fraction;
    int64 steps;

    static Product empty()
    {
        return {cast<T>(1), 0};
    }

    static Product of(T value, int64 steps)
    {
        const double size = largest_part(value);

        if (size > 0x1p300)
            return {scale(value, 0x1p-600), steps + 1};
        return size < 0x1p-300 ? Product{scale(value, 0x1p600), steps - 1} : Product{value, steps};
    }

    void add(Value value, int64)
    {
        merge(of(cast<T>(value), 0));
    }

    void merge(const Product &other)
    {
        *this = of(op_multiply(fraction, other.fraction), steps + other.steps);
    }

    Item result(double) const
    {
        T value = fraction;

#pragma unroll 1
        for (int i = 0; i < 3 && (i < steps || i < -steps); i++)
            value = scale(value, steps > 0 ? 0x1p600 : 0x1p-600);
        return cast<Item>(value);
    }
};

using Total = Either<is_same<Reducer, Prod> && !is_exact<Item>, Product<Wide>, Reducer>;

/* The packs of one row that fall to this block. */
struct Part {
    Lanes<BLOCK_THREADS> lanes;
    int64 row, first, end;
    Offsets origin;

    explicit Part(const Arguments &args) : lanes(args.lanes)
    {
        const int64 packs = (args.inner_count + WIDTH - 1) / WIDTH;
        const int64 share = SPLITS ? (packs / gridDim.y + lanes.count) & -lanes.count : packs;

        row = int64(blockIdx.x) * lanes.unit_count + lanes.unit;
        first = blockIdx.y * share;
        end = lesser(first + share, packs);
        origin = advance<NEST_OUTER>(args, {}, row);
    }

    /* Returns how many items it loaded. */
    int load(const Arguments &args, int64 pack, Operands<WIDTH> &operands) const
    {
        const int valid = row < args.outer_count && pack < end ? valid_items(args, pack) : 0;

        if (valid)
            operands.load(args, advance<NEST_INNER>(args, origin, pack), valid);
        return valid;
    }

    /* Calls visit(pack, valid, sums) in step with the other lanes, with the running sums within
     * each of this lane's packs. The next pack loads meanwhile. */
    template <class Visit>
    void for_each_pack(const Arguments &args, Visit visit) const
    {
        Operands<WIDTH> operands = {};
        int next_valid = load(args, first + lanes.index, operands);

#pragma unroll 1
        for (int64 round = first; round < end; round += lanes.count) {
            const int valid = next_valid;
            Total sum = Total::empty(), sums[WIDTH];

#pragma unroll
            for (int i = 0; i < WIDTH; i++) {
                if (i < valid)
                    sum.add(widen(evaluate(args, operands, i)), 0);
                sums[i] = sum;
            }
            next_valid = load(args, round + lanes.count + lanes.index, operands);
            visit(round + lanes.index, valid, sums);
        }
    }
};

KERNEL(scan, BLOCK_THREADS)
{
    const Part part(args);
    Total carry = Total::empty();

    if (SPLITS) {
        const Total *totals = static_cast<Total *>(args.partials) + part.row;
        const int earlier = part.row < args.outer_count ? blockIdx.y : 0;

        part.lanes.scan(part.lanes.share(totals, earlier, args.outer_count), carry);
    }
    part.for_each_pack(args, [&](int64 pack, int valid, const Total *sums) {
        const Total before = part.lanes.scan(sums[WIDTH - 1], carry);
        Pack<Item, WIDTH> results;

#pragma unroll
        for (int i = 0; i < WIDTH; i++)
            results.items[i] = merged(before, sums[i]).result(0);
        if (valid)
            store(args, advance<NEST_INNER>(args, part.origin, pack), results, valid);
    });
}

#if SPLITS
KERNEL(scan_totals, BLOCK_THREADS)
{
    const Part part(args);
    Total total = Total::empty();

    part.for_each_pack(args, [&](int64, int, const Total *sums) { total.merge(sums[WIDTH - 1]); });
    total = part.lanes.merge(total);
    if (part.lanes.index == 0 && part.row < args.outer_count)
        static_cast<Total *>(args.partials)[blockIdx.y * args.outer_count + part.row] = total;
}
#endif
