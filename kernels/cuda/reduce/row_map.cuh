/* A map that uses reductions of its own rows. A block copies some whole rows to shared memory,
 * reduces them there in the order of reduce.cuh, and then stores the map.
 *   HELD       a bit for each input that is copied; they are dense
 *   MAP_WIDTH  the items in a pack while copying and storing, which run through all the rows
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

    explicit Block(const Arguments &args)
        : args(args), first(int64(blockIdx.x) * args.rows.count),
          count(int(lesser<int64>(args.rows.count, args.outer_count - first))),
          length(int(args.inner_count))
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

    /* These count packs of MAP_WIDTH, from the start of the block's first row. */
    int pack_count() const
    {
        return uint32(count * length) / MAP_WIDTH;
    }

    int row_of(int pack) const
    {
        return __umulhi(2 * pack, args.rows.magic);
    }

    int column_of(int pack) const
    {
        return pack * MAP_WIDTH - row_of(pack) * length;
    }
};

template <class T, int OPERAND>
void hold(const Block &block)
{
    if constexpr (HELD >> OPERAND & 1) {
        constexpr int COPIES = DEPTH == 1 ? 4 : 4 * DEPTH;
        const auto *from = reinterpret_cast<const Pack<T, MAP_WIDTH> *>(
            static_cast<const Stored<T> *>(block.args.inputs[OPERAND]) +
            block.first * block.length);
        const int count = block.pack_count(), threads = blockDim.x;

#pragma unroll 1
        for (int first = threadIdx.x; first < count; first += COPIES * threads) {
            Pack<T, MAP_WIDTH> packs[COPIES];

#pragma unroll
            for (int i = 0; i < COPIES; i++)
                if (first + i * threads < count)
                    packs[i] = from[first + i * threads];
#pragma unroll
            for (int i = 0; i < COPIES; i++) {
                const int pack = first + i * threads;

                if (pack >= count)
                    break;
                block.held<T, OPERAND, MAP_WIDTH>(block.row_of(pack), block.column_of(pack)) =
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
    const int lane_count = 1 << block.args.lanes.bit_count;
    const int lane = threadIdx.x & (lane_count - 1),
              row = threadIdx.x >> block.args.lanes.bit_count;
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

inline void store_map(const Block &block)
{
    const int count = block.pack_count(), threads = blockDim.x;

#pragma unroll 1
    for (int first = threadIdx.x; first < count; first += DEPTH * threads) {
        Operands<MAP_WIDTH> operands[DEPTH];

#pragma unroll
        for (int i = 0; i < DEPTH; i++) {
            const int pack = lesser(first + i * threads, count - 1);

            operands[i] = block.load<MAP_WIDTH>(block.row_of(pack), block.column_of(pack));
        }
#pragma unroll
        for (int i = 0; i < DEPTH; i++) {
            const int pack = first + i * threads;
            Pack<Map::Item, MAP_WIDTH> results;
            Offsets at = {};

            if (pack >= count)
                break;
#pragma unroll
            for (int item = 0; item < MAP_WIDTH; item++)
                results.items[item] =
                    Map::evaluate(block.args, operands[i], block.values(block.row_of(pack)), item);
            at.of[OPERAND_OUTPUT] = block.first * block.length + pack * MAP_WIDTH;
            store(block.args, at, results);
        }
    }
}

KERNEL(row_map, BLOCK_THREADS)
{
    const Block block(args);

#define X(member, operand, Type) hold<Type, operand>(block);
    INPUTS(X)
#undef X
    __syncthreads();
#define X(Stage) reduce_rows<Stage>(block);
    STAGES(X)
#undef X
    store_map(block);
}
