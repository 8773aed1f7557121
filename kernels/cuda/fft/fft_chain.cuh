/* Runs a chain, with a team of threads for each row: see core/device/fft_chain.h. Besides what
 * expression.cuh and stockham.cuh need, the source defines:
 *   STAGE_COUNT, STAGE_INPUTS  and for each stage, a bit for each input that it reads
 *   FIRST_IS_INVERSE, IS_REAL  of the transforms
 *   IS_PADDED, IS_CROPPED      whether the first stage and the last are short of a whole row
 *   ENDING                     and KEEPS, which says what a reduction's totals are
 *   evaluate<STAGE>(args, operands, item, transformed)
 *
 * The outer nest counts rows. Of the arguments, `inner_count` is the length of the first stage, and
 * `out_count` counts teams. Across rows, `split_count` teams share each `outer_count` rows. */
#pragma once

#include "stockham.cuh"

enum Ending { STORE, REDUCE_ALONG, REDUCE_ACROSS };
enum Keeps { SUM, LEAST, GREATEST };
constexpr int LAST = STAGE_COUNT - 1;
constexpr bool IS_BOUND_BY_ARITHMETIC = IS_REAL && sizeof(Real) == 8;

constexpr bool stage_reads(int stage, int operand)
{
    constexpr unsigned inputs[STAGE_COUNT] = {STAGE_INPUTS};
    return inputs[stage] >> operand & 1;
}

/* A stage's values lie in cells: one for each slot of its deal, and any Nyquist point after them.
 */
template <int STAGE>
struct Stage {
    static constexpr bool IS_SPECTRUM = FIRST_IS_INVERSE == (STAGE % 2 == 0);
    using Dealt = Either<IS_SPECTRUM, SpectrumDeal, SignalDeal>;
    static constexpr int ITEMS = IS_REAL && !IS_SPECTRUM ? 2 : 1; /* in a cell */
    static constexpr int CELLS = Dealt::SLOTS + (IS_REAL && IS_SPECTRUM);
    static constexpr int LENGTH = POINTS * ITEMS + (IS_REAL && IS_SPECTRUM);

    static constexpr int slot(int cell)
    {
        return cell < Dealt::SLOTS ? cell : NYQUIST;
    }

    static bool owns(int cell)
    {
        return cell < Dealt::SLOTS ? Dealt::owns(cell) : member() == 0;
    }

    static int64 position(const Arguments &args, int cell)
    {
        const int start = STAGE == LAST && IS_CROPPED ? args.chain.skipped : 0;

        if (cell >= Dealt::SLOTS)
            return POINTS - start;
        return int64(Dealt::butterfly(cell) * ITEMS) - start + Dealt::offset(cell) * ITEMS;
    }

    /* How many of the cell's items are neither padding nor cropped, if that is fewer than all. */
    static int given(const Arguments &args, int cell)
    {
        const int first = int(position(args, cell));

        if constexpr (STAGE == LAST && IS_CROPPED)
            return first < 0 ? 0 : args.chain.kept - first;
        return STAGE == 0 && IS_PADDED ? int(args.inner_count) - first : ITEMS;
    }

    static void load(const Arguments &args, const Offsets &row, int cell, Operands<ITEMS> &operands)
    {
        const int valid = given(args, cell);
        const Offsets at = skip_items(args, row, valid > 0 ? position(args, cell) : 0);

#define X(member, operand, Type)                                                                   \
    if constexpr (stage_reads(STAGE, operand))                                                     \
        operands.member.load(args, at.of[operand], greater(valid, 1));
        INPUTS(X)
#undef X
    }

    static auto value(const Arguments &args, const Operands<ITEMS> &operands, int item, Point point)
    {
        if constexpr (ITEMS == 1)
            return evaluate<STAGE>(args, operands, item, point);
        else
            return evaluate<STAGE>(args, operands, item, item == 0 ? point.re : point.im);
    }

    /* Loads are in flight together, as far as there are registers for them. */
    static constexpr int batch_cells()
    {
        int bytes = 0;

#define X(member, operand, Type)                                                                   \
    bytes += stage_reads(STAGE, operand) ? sizeof(Operand<Type, operand, ITEMS>) : 0;
        INPUTS(X)
#undef X
        return bytes <= (STAGE == 0 ? 2 * sizeof(Point) : 0) ? CELLS : bytes <= 8 ? 8 : 4;
    }

    /* Calls take(cell, item, value) for each item, in order. */
    template <class Take>
    static __forceinline__ void run(const Arguments &args, const Offsets &row, const Slots &slots,
                                    Take take)
    {
        constexpr int BATCH = batch_cells();

#pragma unroll
        for (int first = 0; first < CELLS; first += BATCH) {
            Operands<ITEMS> operands[BATCH];

#pragma unroll
            for (int i = 0; i < BATCH; i++)
                if (first + i < CELLS)
                    load(args, row, first + i, operands[i]);
#pragma unroll
            for (int i = 0; i < BATCH * ITEMS; i++) {
                const int cell = first + i / ITEMS, item = i % ITEMS;

                if (cell < CELLS)
                    take(cell, item, value(args, operands[i / ITEMS], item, slots[slot(cell)]));
            }
        }
    }
};

/* Leaves the last transform in the slots. */
template <int STAGE = 0>
__forceinline__ void run_transforms(const Arguments &args, const Offsets &row, Slots &slots)
{
    using Now = Stage<STAGE>;

    Now::run(args, row, slots, [&](int cell, int item, auto value) {
        Point &point = slots[Now::slot(cell)];

        if (item >= Now::given(args, cell))
            value = {};
        if constexpr (Now::ITEMS == 1)
            point = value;
        else
            (item == 0 ? point.re : point.im) = value;
    });
    if constexpr (IS_REAL)
        transform_real<Now::IS_SPECTRUM>(slots);
    else
        transform<Now::IS_SPECTRUM>(slots);
    if constexpr (STAGE + 1 < LAST)
        run_transforms<STAGE + 1>(args, row, slots);
}

/* Calls take(cell, item, value) for the row's last stage. */
template <class Take>
__forceinline__ void run_row(const Arguments &args, const Offsets &row, Take take)
{
    Slots slots = {};

    run_transforms(args, row, slots);
    Stage<LAST>::run(args, row, slots, take);
}

/* In what follows, a team without work of its own repeats the last one's, for the sake of the
 * barriers, and writes nothing. */
template <class Last>
__forceinline__ void store_row(const Arguments &args, int64 index, bool is_active)
{
    const Offsets row = advance<NEST_OUTER>(args, {}, index);
    Pack<Item, Last::ITEMS> pack;

    run_row(args, row, [&](int cell, int item, Item value) {
        const int valid = Last::given(args, cell);

        pack.items[item] = value;
        if (item == Last::ITEMS - 1 && is_active && Last::owns(cell) && valid > 0)
            store(args, skip_items(args, row, Last::position(args, cell)), pack, valid);
    });
}

/* A small team's writes would each fill only part of a sector of memory. So the block collects its
 * short rows, and writes them in order. */
template <class Last>
constexpr bool collects_rows()
{
    const int cell_bytes = Last::ITEMS * sizeof(Item);
    const int step_bytes =
        (TEAM_THREADS | Last::Dealt::BUTTERFLIES | Last::LENGTH / Last::ITEMS) * cell_bytes;
    const int run_bytes = TEAM_THREADS * cell_bytes;
    const bool is_scattered = run_bytes < 32 || (Last::Dealt::ROUNDS > 1 && run_bytes <= 128);

    return !BY_COLUMNS && !IS_CROPPED && cell_bytes <= sizeof(Word) && !IS_BOUND_BY_ARITHMETIC &&
           is_scattered && step_bytes % 32 != 0;
}

template <class Last>
__forceinline__ void store_collected(const Arguments &args, int64 index)
{
    constexpr unsigned LENGTH = Last::LENGTH, COUNT = TEAMS * LENGTH;
    using Row = Stored<Item>[lesser<int>(LENGTH | 1, (POINTS + 1) * Last::ITEMS)];
    Row *rows = reinterpret_cast<Row *>(shared_memory);
    const Offsets own = advance<NEST_OUTER>(args, {}, index);
    Slots slots = {};

    run_transforms(args, own, slots);
    __syncthreads();
    Last::run(args, own, slots, [&](int cell, int item, Item value) {
        if (Last::owns(cell))
            rows[team()][Last::position(args, cell) + item] = value;
    });
    __syncthreads();
#pragma unroll
    for (unsigned first = 0; first < COUNT; first += THREADS) {
        const unsigned at = first + threadIdx.x, row = at / LENGTH, position = at % LENGTH;
        const int64 number = int64(blockIdx.x) * TEAMS + row;

        if (at < COUNT && number < args.out_count)
            store(args, skip_items(args, advance<NEST_OUTER>(args, {}, number), position),
                  Pack<Item, 1>{rows[row][position]});
    }
}

using Total = Either<is_complex<Item>, complex128, double>;

template <class T>
T no_total()
{
    if constexpr (KEEPS == SUM)
        return {};
    else
        return KEEPS == LEAST ? infinity<T>() : -infinity<T>();
}

template <class T>
T combine(T a, T b)
{
    if constexpr (KEEPS == SUM)
        return op_add(a, b);
    else
        return KEEPS == LEAST ? op_minimum(a, b) : op_maximum(a, b);
}

/* Valid in the first member. A few members combine the others' values, and then one theirs. */
template <class T>
__forceinline__ T reduce_team(T total)
{
    constexpr int LEADERS = lesser(TEAM_THREADS, 16);
    const auto share = [](unsigned first, int offset) -> T & {
        return place<TEAM_THREADS, T>(first, offset);
    };

    __syncthreads();
    share(member(), 0) = total;
    __syncthreads();
    if constexpr (LEADERS < TEAM_THREADS) {
        if (member() < LEADERS) {
#pragma unroll
            for (int offset = LEADERS; offset < TEAM_THREADS; offset += LEADERS)
                if (member() + offset < TEAM_THREADS)
                    total = combine(total, share(member(), offset));
            share(member(), 0) = total;
        }
        synchronize<BLOCKS == 1>();
    }
    if (member() == 0) {
#pragma unroll
        for (int offset = 1; offset < LEADERS; offset++)
            total = combine(total, place<TEAM_THREADS, T, BLOCKS == 1>(0, offset));
    }
    /* A block's memory ends with it. */
    if constexpr (BLOCKS > 1)
        synchronize<false>();
    return total;
}

template <class Last, class T>
__forceinline__ void reduce_along_row(const Arguments &args, int64 index, bool is_active)
{
    T total = no_total<T>();

    run_row(args, advance<NEST_OUTER>(args, {}, index), [&](int cell, int, Item value) {
        if (Last::owns(cell))
            total = combine(total, cast<T>(value));
    });
    total = reduce_team(total);
    if (is_active && member() == 0)
        static_cast<T *>(args.out)[index] = total;
}

template <class Last, class T>
__forceinline__ void reduce_across_rows(const Arguments &args, int64 index, bool is_active)
{
    const int64 group = index / args.split_count, part = index - group * args.split_count;
    T totals[Last::CELLS][Last::ITEMS];

#pragma unroll
    for (int i = 0; i < Last::CELLS * Last::ITEMS; i++)
        totals[i / Last::ITEMS][i % Last::ITEMS] = no_total<T>();
#pragma unroll 1
    for (int64 first = 0; first < args.outer_count; first += args.split_count) {
        const bool exists = first + part < args.outer_count;
        const int64 row = group * args.outer_count + (exists ? first + part : part);

        run_row(args, advance<NEST_OUTER>(args, {}, row), [&](int cell, int item, Item value) {
            if (exists)
                totals[cell][item] = combine(totals[cell][item], cast<T>(value));
        });
    }
    T *out = static_cast<T *>(args.out) + index * Last::LENGTH;
#pragma unroll
    for (int i = 0; i < Last::CELLS * Last::ITEMS; i++)
        if (is_active && Last::owns(i / Last::ITEMS))
            out[Last::position(args, i / Last::ITEMS) + i % Last::ITEMS] =
                totals[i / Last::ITEMS][i % Last::ITEMS];
}

/* A block waits for its loads before it computes, so memory is busy only if several are resident.
 * This holds the compiler to about the registers that the slots, their twiddles and any totals
 * take.
 */
constexpr int resident_blocks()
{
    const int threads = (THREADS + WARP_THREADS - 1) / WARP_THREADS * WARP_THREADS;
    const int total_bytes = ENDING == REDUCE_ACROSS ? Stage<LAST>::ITEMS * sizeof(Total) : 0;
    const int spare =
        IS_BOUND_BY_ARITHMETIC && LAST == 1 && ENDING == STORE ? 40 : 12 * sizeof(Real);
    const int registers = NYQUIST * (sizeof(Point) + total_bytes) / 4 + spare +
                          (ENDING == REDUCE_ACROSS || (IS_REAL && PASSES > 3) ? 16 : 0);
    const int blocks = 65536 / (threads * registers);

    /* A second block is worth a few spills. */
    if (blocks < 2)
        return 2 * threads * registers <= 65536 * 5 / 4 && 2 * threads <= 1024 ? 2 : 1;
    return lesser(blocks, 1024 / threads);
}

template <Ending HOW>
__forceinline__ void run_chain(const Arguments &args, int64 index, bool is_active)
{
    if constexpr (HOW == STORE && collects_rows<Stage<LAST>>())
        store_collected<Stage<LAST>>(args, index);
    else if constexpr (HOW == STORE)
        store_row<Stage<LAST>>(args, index, is_active);
    else if constexpr (HOW == REDUCE_ALONG)
        reduce_along_row<Stage<LAST>, Total>(args, index, is_active);
    else
        reduce_across_rows<Stage<LAST>, Total>(args, index, is_active);
}

#define BOUNDS THREADS, resident_blocks()

KERNEL(fft_chain, BOUNDS)
{
    const unsigned group = blockIdx.x / BLOCKS,
                   line = BY_COLUMNS ? group / args.chain.line_groups : 0;
    const int64 wanted = int64(group - line * args.chain.line_groups) * TEAMS + team();
    const bool is_active = TEAMS == 1 || wanted < args.chain.line_rows;
    const int64 index =
        line * args.chain.line_rows + (is_active ? wanted : args.chain.line_rows - 1);

    run_chain<ENDING>(args, index, is_active);
}
