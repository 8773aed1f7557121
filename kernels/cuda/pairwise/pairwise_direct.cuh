/* Kernel matrices and their products, for points of at most DIMENSION coordinates. Each thread
 * holds HELD points of one set in registers, while the other set streams through shared memory.
 * SCALED variants scale each difference; the others scale the distance. */
#pragma once

#include "pairwise.cuh"

/* A point, and its row of v. With no COLUMNS, the matrix itself is wanted. */
struct alignas(VECTOR_BYTES) Streamed {
    Real values[DIMENSION + COLUMNS];
};

struct Tile {
    Streamed points[PAIRWISE_TILE];
    alignas(VECTOR_BYTES) Real scales[DIMENSION];

    /* Rows that are narrower than WIDTH are padded with zeros. */
    template <int WIDTH>
    void fill(int offset, const void *data, int width, int64 first, int count)
    {
        const Real *rows = static_cast<const Real *>(data) + first * width;

#pragma unroll 4
        for (uint32 i = threadIdx.x; i < count * WIDTH; i += PAIRWISE_THREADS)
            points[i / WIDTH].values[offset + i % WIDTH] =
                i % WIDTH < width ? rows[i / WIDTH * width + i % WIDTH] : 0;
    }

    void load(const pairwise_arguments &args, const point_set &set, int64 first, int count)
    {
        __syncthreads();
        fill<DIMENSION>(0, set.data, args.dimension, first, count);
        if constexpr (COLUMNS > 0)
            fill<COLUMNS>(DIMENSION, args.v, args.v_columns, first, count);
        if (SCALED && threadIdx.x < DIMENSION)
            scales[threadIdx.x] =
                threadIdx.x < args.dimension ? coordinate_scale(args, threadIdx.x) : 0;
        __syncthreads();
    }
};

struct Held {
    Real points[HELD][DIMENSION];
    Function function;

    static int64 index(int slot)
    {
        return (int64(blockIdx.x) * HELD + slot) * PAIRWISE_THREADS + threadIdx.x;
    }

    /* Threads beyond the end repeat the last point. */
    Held(const pairwise_arguments &args, const point_set &set)
        : function(args, SCALED ? 1 : args.scale)
    {
#pragma unroll
        for (int slot = 0; slot < HELD; slot++) {
            const Real *point = static_cast<const Real *>(set.data) +
                                lesser<int64>(index(slot), set.count - 1) * args.dimension;
#pragma unroll
            for (int k = 0; k < DIMENSION; k++)
                points[slot][k] = k < args.dimension ? point[k] : 0;
        }
    }

    void evaluate(const Tile &tile, int i, Real (&values)[HELD]) const
    {
        const Streamed other = tile.points[i];
        Real measures[HELD] = {};

#pragma unroll
        for (int k = 0; k < DIMENSION; k++)
#pragma unroll
            for (int slot = 0; slot < HELD; slot++)
                measures[slot] = add_coordinate(measures[slot], points[slot][k], other.values[k],
                                                SCALED ? tile.scales[k] : 1);
#pragma unroll
        for (int slot = 0; slot < HELD; slot++)
            values[slot] = function(measures[slot]);
    }
};

/* Enough copies of the inner loop to hide its own cost, and few enough to stay in cache. */
constexpr int UNROLL = sizeof(Real) == 4 && KIND <= Linear && HELD * DIMENSION <= 32 ? 4 : 1;

/* Calls visit(first, count) with each tile of this block's split in place. */
template <class Visit>
void stream(const pairwise_arguments &args, const point_set &set, Tile &tile, Visit visit)
{
    const int64 start = int64(blockIdx.y) * args.span;
    const int64 end = lesser<int64>(start + args.span, set.count);

    for (int64 first = start; first < end; first += PAIRWISE_TILE) {
        const int count = int(lesser<int64>(end - first, PAIRWISE_TILE));

        tile.load(args, set, first, count);
        visit(first, count);
    }
}

#if COLUMNS == 0

/* Threads hold y, so that a warp writes along a row. */
extern "C" __global__ void __launch_bounds__(PAIRWISE_THREADS)
    direct_matrix(const pairwise_arguments args)
{
    __shared__ Tile tile;
    const Held held(args, args.y);

    stream(args, args.x, tile, [&](int64 first, int count) {
        Real *out = static_cast<Real *>(args.out) + first * args.out_stride + Held::index(0);

#pragma unroll 1
        for (int i = 0; i < count; i++, out += args.out_stride) {
            Real values[HELD];

            held.evaluate(tile, i, values);
#pragma unroll
            for (int slot = 0; slot < HELD; slot++)
                if (Held::index(slot) < args.y.count)
                    out[slot * PAIRWISE_THREADS] = values[slot];
        }
    });
}

#else

inline void store_sum(const pairwise_arguments &args, int64 index, double sum)
{
    Real &out = static_cast<Real *>(args.out)[index];

    out = Real(args.accumulate ? sum + out : sum);
}

/* A tile is summed in the points' precision, and the tiles in float64. */
template <class Points>
void add_tile(const Points &held, const Tile &tile, int count, double (&totals)[HELD][COLUMNS])
{
    Real sums[HELD][COLUMNS] = {};

#pragma unroll UNROLL
    for (int i = 0; i < count; i++) {
        const Streamed other = tile.points[i];
        Real values[HELD];

        held.evaluate(tile, i, values);
#pragma unroll
        for (int slot = 0; slot < HELD; slot++)
#pragma unroll
            for (int c = 0; c < COLUMNS; c++)
                sums[slot][c] = fma(values[slot], other.values[DIMENSION + c], sums[slot][c]);
    }
#pragma unroll
    for (int slot = 0; slot < HELD; slot++)
#pragma unroll
        for (int c = 0; c < COLUMNS; c++)
            totals[slot][c] += sums[slot][c];
}

inline void store_totals(const pairwise_arguments &args, const double (&totals)[HELD][COLUMNS])
{
#pragma unroll
    for (int slot = 0; slot < HELD; slot++)
#pragma unroll
        for (int c = 0; c < COLUMNS; c++) {
            const int64 index = Held::index(slot) * args.v_columns + c;

            if (Held::index(slot) >= args.x.count || c >= args.v_columns)
                continue;
            if (args.split_count == 1)
                store_sum(args, index, totals[slot][c]);
            else
                args.partials[int64(blockIdx.y) * args.x.count * args.v_columns + index] =
                    totals[slot][c];
        }
}

extern "C" __global__ void __launch_bounds__(PAIRWISE_THREADS)
    direct_product(const pairwise_arguments args)
{
    __shared__ Tile tile;

    if (args.were_centred && args.were_centred[blockIdx.x])
        return;
    const Held held(args, args.x);
    double totals[HELD][COLUMNS] = {};

    stream(args, args.y, tile, [&](int64, int count) { add_tile(held, tile, count, totals); });
    store_totals(args, totals);
}

extern "C" __global__ void add_splits(const pairwise_arguments args)
{
    const int64 index = int64(blockIdx.x) * BLOCK_THREADS + threadIdx.x;
    const int64 count = int64(args.x.count) * args.v_columns;
    double sum = 0;

    if (index >= count)
        return;
#pragma unroll 8
    for (int split = 0; split < args.split_count; split++)
        sum += args.partials[split * count + index];
    store_sum(args, index, sum);
}

#endif
