/* Reduces one nest of an expression and keeps the other.
 *   PACKS_KEPT  a pack holds one item of WIDTH results, instead of WIDTH items of one
 *   BATCH       how many units a thread works on at once
 *   DEPTH       how many packs of each it loads at once
 *   SPLITS      several blocks share a result, and reduce_partials finishes it */
#pragma once

#include "lanes.cuh"
#include "reducers.cuh"

constexpr int KEPT = PACKS_KEPT ? NEST_INNER : NEST_OUTER;
constexpr int REDUCED = PACKS_KEPT ? NEST_OUTER : NEST_INNER;
constexpr int RESULTS = PACKS_KEPT ? WIDTH : 1; /* of a unit */

template <int NEST>
int64 whole_steps(const Arguments &args)
{
    return NEST == NEST_INNER ? int64(uint64(args.inner_count) / WIDTH) : args.outer_count;
}

struct Unit {
    Offsets origin;
    Reducer states[RESULTS];

    void add_pack(const Arguments &args, const Operands<WIDTH> &operands, int64 step)
    {
#pragma unroll
        for (int i = 0; i < WIDTH; i++)
            states[i % RESULTS].add(widen(evaluate(args, operands, i)),
                                    PACKS_KEPT ? step : step * WIDTH + i);
    }

    /* The items after a row's last whole pack. */
    void add_rest(const Arguments &args, const Lanes<BLOCK_THREADS> &lanes)
    {
        const int64 first = whole_steps<NEST_INNER>(args) * WIDTH;

#pragma unroll 1
        for (int64 i = first + lanes.index; i < args.inner_count; i += lanes.count) {
            Operands<1> operands;

            operands.load(args, skip_items(args, origin, i));
            states[0].add(widen(evaluate(args, operands, 0)), i);
        }
    }

    void finish(const Arguments &args) const
    {
        Reducer *partials = static_cast<Reducer *>(args.partials) + blockIdx.y * args.out_count;
        Pack<Result, RESULTS> results;

#pragma unroll
        for (int i = 0; i < RESULTS; i++)
            if (SPLITS)
                partials[skip_items(args, origin, i).of[OPERAND_OUTPUT]] = states[i];
            else
                results.items[i] = states[i].result(args.ddof);
        if (!SPLITS)
            store(args, origin, results);
    }
};

inline void add_packs(const Arguments &args, const Lanes<BLOCK_THREADS> &lanes, Unit *units)
{
    const int64 count = whole_steps<REDUCED>(args);
    const int round = DEPTH * lanes.count;

#pragma unroll 1
    for (int64 first = blockIdx.y * round + lanes.index; first < count;
         first += gridDim.y * round) {
        Operands<WIDTH> operands[DEPTH][BATCH];

#pragma unroll
        for (int i = 0; i < DEPTH; i++) {
            const int64 step = first + i * lanes.count;
#pragma unroll
            for (int u = 0; u < BATCH; u++)
                if (WIDTH == 1) /* with a test on each, the compiler would not overlap so many */
                    operands[i][u].load(
                        args, advance<REDUCED>(args, units[u].origin, lesser(step, count - 1)));
                else if (i == 0 || step < count)
                    operands[i][u].load(args, advance<REDUCED>(args, units[u].origin, step));
        }
#pragma unroll
        for (int i = 0; i < DEPTH; i++) {
            const int64 step = first + i * lanes.count;
#pragma unroll
            for (int u = 0; u < BATCH; u++)
                if (i == 0 || step < count)
                    units[u].add_pack(args, operands[i][u], step);
        }
    }
}

KERNEL(reduce, BLOCK_THREADS)
{
    /* Rows so short that they come in batches have one lane, and nothing to merge. */
    const Lanes<BLOCK_THREADS> lanes(BATCH > 1 ? lane_layout{} : args.lanes);
    const int64 first = int64(blockIdx.x) * (BATCH * lanes.unit_count) + lanes.unit;
    const int64 last = whole_steps<KEPT>(args) - 1;
    Unit units[BATCH];

#pragma unroll
    for (int u = 0; u < BATCH; u++) {
        /* Spare threads repeat the last unit, which spares every load a test. */
        units[u].origin = advance<KEPT>(args, {}, lesser(first + u * lanes.unit_count, last));
#pragma unroll
        for (Reducer &state : units[u].states)
            state = Reducer::empty();
    }
    add_packs(args, lanes, units);
    if (!PACKS_KEPT && WIDTH > 1 && BATCH == 1 && blockIdx.y == 0)
        units[0].add_rest(args, lanes);
#pragma unroll
    for (int u = 0; u < BATCH; u++) {
#pragma unroll
        for (Reducer &state : units[u].states)
            state = lanes.merge(state);
        if (lanes.index == 0 && first + u * lanes.unit_count <= last)
            units[u].finish(args);
    }
}

#if SPLITS
KERNEL(reduce_partials, BLOCK_THREADS)
{
    const Lanes<BLOCK_THREADS> lanes(args.lanes);
    const int64 unit = int64(blockIdx.x) * lanes.unit_count + lanes.unit;
    const int count = unit < args.out_count ? args.split_count : 0;
    const Reducer state = lanes.merge(
        lanes.share(static_cast<Reducer *>(args.partials) + unit, count, args.out_count));

    if (lanes.index == 0 && count)
        static_cast<Result *>(args.out)[unit] = state.result(args.ddof);
}
#endif
