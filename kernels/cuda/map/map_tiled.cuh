/* Stores an expression whose inputs are adjacent along the inner nest while the output is adjacent
 * along the outer one. A block evaluates a square of TILE items a side and turns it over in shared
 * memory. */
#pragma once

KERNEL(map_tiled, BLOCK_THREADS)
{
    constexpr int ROWS = BLOCK_THREADS / TILE, DEPTH = TILE / ROWS;
    __shared__ Item tile[TILE][TILE + 1];
    const uint32 inner_tiles = uint32((args.inner_count + TILE - 1) / TILE);
    const int64 inner = int64(blockIdx.x % inner_tiles) * TILE;
    const int64 outer = int64(blockIdx.x / inner_tiles) * TILE;
    const int inner_left = int(lesser<int64>(args.inner_count - inner, TILE));
    const int outer_left = int(lesser<int64>(args.outer_count - outer, TILE));
    const int x = threadIdx.x % TILE, y = threadIdx.x / TILE;

    /* Beyond an edge, threads repeat the last item: a test would keep loads from overlapping. */
    const Offsets from = advance<NEST_INNER>(args, {}, inner + lesser(x, inner_left - 1));
#pragma unroll
    for (int i = 0; i < DEPTH; i++) {
        const int row = y + i * ROWS;
        Operands<1> operands;

        operands.load(args, advance<NEST_OUTER>(args, from, outer + lesser(row, outer_left - 1)));
        tile[row][x] = evaluate(args, operands, 0);
    }
    __syncthreads();
    if (x >= outer_left)
        return;
    const Offsets to = advance<NEST_OUTER>(args, {}, outer + x);
#pragma unroll
    for (int i = 0; i < DEPTH; i++)
        if (y + i * ROWS < inner_left)
            store(args, advance<NEST_INNER>(args, to, inner + y + i * ROWS),
                  Pack<Item, 1>{{tile[x][y + i * ROWS]}});
}
