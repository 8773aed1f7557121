/* Transposes square matrices of ITEM_BYTES-byte items in place. */
#pragma once

#include "arguments.h"
#include "types.cuh"

using Item = Either<ITEM_BYTES == 4, uint32, Either<ITEM_BYTES == 8, uint64, complex128>>;
static_assert(sizeof(Item) == ITEM_BYTES);

/* For matrices too small to fill a tile: a thread for each item. */
extern "C" __global__ void transpose_items(const transpose_arguments args)
{
    const int64 thread = int64(blockIdx.x) * BLOCK_THREADS + threadIdx.x;
    const int area = args.order * args.order;
    const int64 matrix = thread / area;
    const int item = int(thread - matrix * area), row = item / args.order;
    const int column = item - row * args.order;

    if (matrix >= args.batch || column <= row)
        return;
    Item *data = static_cast<Item *>(args.data) + matrix * args.batch_stride;
    Item &above = data[row * args.row_stride + column];
    Item &below = data[column * args.row_stride + row];
    const Item moved = above;
    above = below;
    below = moved;
}

constexpr int ROWS = BLOCK_THREADS / TILE;

struct Square {
    Item items[TILE][TILE + 1];

    /* Beyond an edge, threads repeat the last item: a test would keep loads from overlapping. */
    void load(const transpose_arguments &args, const Item *data, int top, int left)
    {
        const int x = threadIdx.x % TILE, y = threadIdx.x / TILE;
        const Item *column = data + lesser(left + x, args.order - 1);

#pragma unroll
        for (int i = 0; i < TILE; i += ROWS)
            items[y + i][x] = column[lesser(top + y + i, args.order - 1) * args.row_stride];
    }

    void store_turned(const transpose_arguments &args, Item *data, int top, int left) const
    {
        const int x = threadIdx.x % TILE, y = threadIdx.x / TILE;
        Item *first = data + (top + y) * args.row_stride + left + x;

#pragma unroll
        for (int i = 0; i < TILE; i += ROWS)
            if (top + y + i < args.order && left + x < args.order)
                first[i * args.row_stride] = items[x][y + i];
    }
};

/* A block exchanges a tile with its mirror image. Rows r and n - 1 - r of the triangle of tiles
 * hold n + 1 of them together, which makes the grid a rectangle. */
extern "C" __global__ void __launch_bounds__(BLOCK_THREADS)
    transpose_tiles(const transpose_arguments args)
{
    __shared__ Square below, above;
    const uint32 side = (args.order + TILE - 1) / TILE, pairs = (side + 1) / 2;
    const uint32 place = blockIdx.x % (side + 1), pair = blockIdx.x / (side + 1) % pairs;
    const bool is_folded = place > pair;
    const int top = TILE * (is_folded ? side - 1 - pair : pair);
    const int left = TILE * (is_folded ? place - pair - 1 : place);
    const uint32 matrix = blockIdx.x / (side + 1) / pairs;
    Item *data = static_cast<Item *>(args.data) + matrix * args.batch_stride;

    if (is_folded && side - 1 - pair == pair)
        return;
    below.load(args, data, top, left);
    above.load(args, data, left, top);
    __syncthreads();
    above.store_turned(args, data, top, left);
    if (top != left)
        below.store_turned(args, data, left, top);
}
