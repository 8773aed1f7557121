/* A map that uses reductions of its own rows. A block copies some whole rows to shared memory,
 * reduces them there in the order of reduce.cuh, and then stores the map.
 *   HELD       a bit for each input that is copied; they are dense
 *   MAP_WIDTH  the items in a pack while copying and storing
 *   SPANS_ROWS rows are so short that, for those two, the threads go through all of them together
 *   HAS_REST   a row does not end with a whole pack of WIDTH
 *   DEPTH      how many packs a thread works on at once
 * The expression comes as these types:
 *   Row        the values that are the same all along a row
 *   STAGES(X)  X(Stage) for each reduction, in order. It has Reducer; evaluate(args, operands, row,
 *              item), which is what it reduces; and finish(args, operands, row, state), which sets
 *              the Row's members that are now known
 *   Map        Item and evaluate, of the result */
#pragma once

#include "lanes.cuh"

extern __shared__ uint4 block_memory[];

/* The rows of this block. */
struct Block {
    const Arguments &args;
    int64 first;
    int count, length;
    int lane_count, lane, row; /* of this thread, whose row may be beyond the count */

    explicit Block(const Arguments &args)
        : args(args), first(int64(blockIdx.x) * args.rows.count),
          count(int(lesser<int64>(args.rows.count, args.outer_count - first))),
          length(int(args.inner_count)), lane_count(1 << args.lanes.bit_count),
          lane(threadIdx.x & (lane_count - 1)), row(threadIdx.x >> args.lanes.bit_count)
    {
    }

    Row &values(int row) const
    {
        return reinterpret_cast<Row *>(block_memory)[row];
    }

    template <class T, int OPERAND, int COUNT>
    Pack<T, COUNT> &held(int row, int column) const
    {
        char *start = reinterpret_cast<char *>(block_memory) + args.rows.starts[OPERAND];

        return *reinterpret_cast<Pack<T, COUNT> *>(start + (row * args.rows.pitch + column) *
                                                               int(sizeof(Stored<T>)));
    }

    /* The compiler drops the loads that an expression does not use. */
    template <int COUNT>
    Operands<COUNT> load(int row, int column) const
    {
        const Offsets at = skip_items(args, advance<NEST_OUTER>(args, {}, first + row), column);
        Operands<COUNT> operands;

#define X(member, operand, Type) load(operands.member, at, row, column);
        INPUTS(X)
#undef X
        return operands;
    }

    template <class T, int OPERAND, int COUNT>
    void load(Operand<T, OPERAND, COUNT> &operand, const Offsets &at, int row, int column) const
    {
        if constexpr (HELD >> OPERAND & 1)
            operand.pack = held<T, OPERAND, COUNT>(row, column);
        else
            operand.load(args, at.of[OPERAND], COUNT);
    }
};

/* The packs of MAP_WIDTH that a thread copies and stores: from `first`, at every `step`. */
struct Share {
    const Block &block;
    int first_row, first, step, count;
    int64 origin; /* of pack 0, in a dense operand */

    explicit Share(const Block &block)
        : block(block), first_row(SPANS_ROWS ? 0 : block.row),
          first(SPANS_ROWS ? threadIdx.x : block.lane),
          step(SPANS_ROWS ? blockDim.x : block.lane_count),
          count(uint32((SPANS_ROWS ? block.count : block.row < block.count) * block.length) /
                MAP_WIDTH),
          origin((block.first + first_row) * block.length)
    {
    }

    int row_of(int pack) const
    {
        return SPANS_ROWS ? __umulhi(2 * pack, block.args.rows.magic) : first_row;
    }

    int column_of(int pack) const
    {
        return pack * MAP_WIDTH - (row_of(pack) - first_row) * block.length;
    }
};

template <class T, int OPERAND>
void hold(const Block &block, const Share &share)
{
    if constexpr (HELD >> OPERAND & 1) {
        constexpr int COPIES = sizeof(Pack<T, MAP_WIDTH>) < VECTOR_BYTES ? 16 : 8;
        const auto *from = reinterpret_cast<const Pack<T, MAP_WIDTH> *>(
            static_cast<const Stored<T> *>(block.args.inputs[OPERAND]) + share.origin);

#pragma unroll 1
        for (int first = share.first; first < share.count; first += COPIES * share.step) {
            Pack<T, MAP_WIDTH> packs[COPIES];

#pragma unroll
            for (int i = 0; i < COPIES; i++)
                if (first + i * share.step < share.count)
                    packs[i] = from[first + i * share.step];
#pragma unroll
            for (int i = 0; i < COPIES; i++) {
                const int pack = first + i * share.step;

                if (pack >= share.count)
                    break;
                block.held<T, OPERAND, MAP_WIDTH>(share.row_of(pack), share.column_of(pack)) =
                    packs[i];
            }
        }
    }
}

/* As Lanes::merge, for adjacent lanes, and in far less shared memory. */
template <class Stage>
void merge_lanes(typename Stage::Reducer &state, int lane, int lane_count)
{
    __shared__ typename Stage::Reducer of_warps[BLOCK_THREADS / WARP_THREADS];
    const int warp = threadIdx.x / WARP_THREADS;

#pragma unroll 1
    for (int distance = 1; distance < lesser<int>(lane_count, WARP_THREADS); distance *= 2)
        state.merge(shuffle(state, threadIdx.x + distance));
    if (lane_count <= WARP_THREADS)
        return;
    if (lane % WARP_THREADS == 0)
        of_warps[warp] = state;
    __syncthreads();
#pragma unroll 1
    for (int i = 1; lane == 0 && i < lane_count / WARP_THREADS; i++)
        state.merge(of_warps[warp + i]);
}

template <class Stage, int COUNT>
void add_pack(const Block &block, typename Stage::Reducer &state, int row, int column)
{
    const Operands<COUNT> operands = block.load<COUNT>(row, column);

#pragma unroll
    for (int i = 0; i < COUNT; i++)
        state.add(widen(Stage::evaluate(block.args, operands, block.values(row), i)), column + i);
}

template <class Stage>
void reduce_rows(const Block &block)
{
    const int lane_count = block.lane_count, lane = block.lane, row = block.row;
    /* The threads that have no row still take part in merging. */
    const int length = row < block.count ? block.length : 0, packed = length & -WIDTH;
    typename Stage::Reducer state = Stage::Reducer::empty();

#pragma unroll DEPTH
    for (int column = lane * WIDTH; column < packed; column += lane_count * WIDTH)
        add_pack<Stage, WIDTH>(block, state, row, column);
#pragma unroll 1
    for (int column = packed + lane; HAS_REST && column < length; column += lane_count)
        add_pack<Stage, 1>(block, state, row, column);
    merge_lanes<Stage>(state, lane, lane_count);
    if (lane == 0 && length > 0)
        Stage::finish(block.args, block.load<1>(row, 0), block.values(row), state);
    __syncthreads();
}

inline void store_map(const Block &block, const Share &share)
{
#pragma unroll 1
    for (int first = share.first; first < share.count; first += DEPTH * share.step) {
        Operands<MAP_WIDTH> operands[DEPTH];

#pragma unroll
        for (int i = 0; i < DEPTH; i++) {
            const int pack = lesser(first + i * share.step, share.count - 1);

            operands[i] = block.load<MAP_WIDTH>(share.row_of(pack), share.column_of(pack));
        }
#pragma unroll
        for (int i = 0; i < DEPTH; i++) {
            const int pack = first + i * share.step;
            Pack<Map::Item, MAP_WIDTH> results;
            Offsets at = {};

            if (pack >= share.count)
                break;
#pragma unroll
            for (int item = 0; item < MAP_WIDTH; item++)
                results.items[item] =
                    Map::evaluate(block.args, operands[i], block.values(share.row_of(pack)), item);
            at.of[OPERAND_OUTPUT] = share.origin + pack * MAP_WIDTH;
            store(block.args, at, results);
        }
    }
}

KERNEL(row_map, BLOCK_THREADS)
{
    const Block block(args);
    const Share share(block);

#define X(member, operand, Type) hold<Type, operand>(block, share);
    INPUTS(X)
#undef X
    __syncthreads();
#define X(Stage) reduce_rows<Stage>(block);
    STAGES(X)
#undef X
    store_map(block, share);
}
