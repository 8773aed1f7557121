/* A Gaussian's exponent takes half the instructions as x·y − ‖x‖²/2 − ‖y‖²/2, but those terms
 * cancel far from the origin. So a block moves the origin among its points of x, and takes this
 * route only if they are all within a few σ of it. The points of y need no such test: one that is
 * far from the origin is then as far from every x, and nothing cancels.
 *
 * direct_product follows, and does the blocks that declined. */
#pragma once

#include "pairwise_direct.cuh"

/* Coordinates from the block's centre, in units that make the exponent one of 2. */
struct Frame {
    alignas(VECTOR_BYTES) Real centre[DIMENSION];
    alignas(VECTOR_BYTES) Real scales[DIMENSION];
    Real terms[PAIRWISE_TILE]; /* of the tile's points */

    /* Only speed depends on the centre, so a sample will do. */
    void place(const pairwise_arguments &args)
    {
        constexpr int SAMPLES = 32, BLOCK_POINTS = HELD * PAIRWISE_THREADS;
        constexpr double ROOT_OF_LOG2_E = 1.2011224087864498;
        const int64 first = int64(blockIdx.x) * BLOCK_POINTS;
        const int count = int(lesser<int64>(args.x.count - first, BLOCK_POINTS));
        const Real *points = static_cast<const Real *>(args.x.data) + first * args.dimension;
        const int k = threadIdx.x;
        Real sum = 0;

        if (k < args.dimension)
            for (int i = 0; i < SAMPLES; i++)
                sum += points[i * count / SAMPLES * args.dimension + k];
        if (k < DIMENSION) {
            centre[k] = sum / SAMPLES;
            scales[k] = k < args.dimension ? Real(coordinate_scale(args, k) * ROOT_OF_LOG2_E) : 0;
        }
        __syncthreads();
    }

    /* Returns the point's own term of the exponent. */
    Real enter(Real *point) const
    {
        Real square = 0;

#pragma unroll
        for (int k = 0; k < DIMENSION; k++) {
            point[k] = (point[k] - centre[k]) * scales[k];
            square = fma(point[k], point[k], square);
        }
        return square / -2;
    }

    void enter(Tile &tile, int count)
    {
        if (threadIdx.x < count) {
            Streamed &point = tile.points[threadIdx.x];
            const Real term = enter(point.values);

            /* An infinite distance gives zero, which infinite products would turn into NaN. */
            if (term == -infinity<Real>())
                for (int k = 0; k < DIMENSION; k++)
                    point.values[k] = 0;
            terms[threadIdx.x] = term;
        }
        __syncthreads();
    }
};

static_assert(PAIRWISE_TILE <= PAIRWISE_THREADS && DIMENSION <= PAIRWISE_THREADS);

struct Centred : Held {
    const Frame &frame;
    Real terms[HELD];

    Centred(const pairwise_arguments &args, const Frame &frame) : Held(args, args.x), frame(frame)
    {
#pragma unroll
        for (int slot = 0; slot < HELD; slot++)
            terms[slot] = frame.enter(points[slot]);
    }

    /* By the whole block. In float32 the limit is 2.9σ, where a value is good to about 1e-6. */
    bool are_all_near() const
    {
        constexpr Real LEAST_TERM = sizeof(Real) == 4 ? -6 : -64;
        bool near = true;

#pragma unroll
        for (int slot = 0; slot < HELD; slot++)
            near &= terms[slot] >= LEAST_TERM;
        return __syncthreads_and(near);
    }

    void evaluate(const Tile &tile, int i, Real (&values)[HELD]) const
    {
        const Streamed other = tile.points[i];

#pragma unroll
        for (int slot = 0; slot < HELD; slot++)
            values[slot] = terms[slot] + frame.terms[i];
#pragma unroll
        for (int k = 0; k < DIMENSION; k++)
#pragma unroll
            for (int slot = 0; slot < HELD; slot++)
                values[slot] = fma(points[slot][k], other.values[k], values[slot]);
#pragma unroll
        for (int slot = 0; slot < HELD; slot++)
            values[slot] = quick_exp2(values[slot]);
    }
};

/* Left alone, the compiler would spend registers on the set-up that cost each SM its third block.
 */
constexpr int LEAST_BLOCKS = sizeof(Real) == 4 && DIMENSION > 12 ? 3 : 0;

extern "C" __global__ void __launch_bounds__(PAIRWISE_THREADS, LEAST_BLOCKS)
    centred_product(const pairwise_arguments args)
{
    __shared__ Tile tile;
    __shared__ Frame frame;

    frame.place(args);
    const Centred held(args, frame);
    const bool near = held.are_all_near();
    double totals[HELD][COLUMNS] = {};

    if (threadIdx.x == 0 && blockIdx.y == 0)
        args.were_centred[blockIdx.x] = near;
    if (!near)
        return;
    stream(args, args.y, tile, [&](int64, int count) {
        frame.enter(tile, count);
        add_tile(held, tile, count, totals);
    });
    store_totals(args, totals);
}
