/* The steps around the matrix products of a split-precision Cholesky, on a row-major upper
 * triangle.
 *
 * Tensor cores multiply float16 and truncate as they accumulate, which biases a long sum. So the
 * high part of each value is rounded to a grid, 2⁻¹² of the length of its column in the panel. By
 * Cauchy-Schwarz every partial sum of high·high then fits in 24 bits, and there is nothing to
 * truncate. With x = high + low,
 *
 *     x·y = x·low(y) + low(x)·high(y) + high(x)·high(y),
 *
 * where the first two terms are small enough to take float16 operands, and are summed first. */
#pragma once

#include "arguments.h"
#include "types.cuh"

constexpr int WARPS = BLOCK_THREADS / WARP_THREADS;

inline float *row_of(const split_arguments &args, int row)
{
    return args.data + row * args.row_stride;
}

inline bool is_sound(float pivot)
{
    return pivot > 0 && pivot < infinity<float>();
}

/* Powers of two that bring the diagonal to [2²⁸, 2³⁰). No entry of the factor is then too large for
 * float16, and none that matters too small, however the matrix was scaled. */
extern "C" __global__ void find_scales(const split_arguments args)
{
    const int row = blockIdx.x * BLOCK_THREADS + threadIdx.x;

    if (row >= args.order)
        return;
    const float diagonal = row_of(args, row)[row];
    args.scales[row] = is_sound(diagonal) ? ldexpf(1, 14 - (ilogbf(diagonal) >> 1)) : 1;
}

/* A block takes a row. Updates also write the part of it that lies between the edge of its strip
 * and the diagonal, so that part is put by. */
template <bool UNDO>
void rescale_row(const split_arguments &args)
{
    constexpr int DEPTH = 8;
    const int row = blockIdx.x, edge = row / SPLIT_STRIP * SPLIT_STRIP;
    float *items = row_of(args, row), *saved = args.saved + int64(row) * SPLIT_STRIP;
    const float row_scale = args.scales[row];

    for (int column = edge + threadIdx.x; column < row; column += BLOCK_THREADS)
        if (UNDO)
            items[column] = saved[column - edge];
        else
            saved[column - edge] = items[column];
    for (int first = row + threadIdx.x; first < args.order; first += DEPTH * BLOCK_THREADS) {
        float values[DEPTH], scales[DEPTH];

#pragma unroll
        for (int i = 0; i < DEPTH; i++) {
            const int column = lesser(first + i * BLOCK_THREADS, args.order - 1);

            values[i] = items[first + i * BLOCK_THREADS < args.order ? column : first];
            scales[i] = args.scales[column];
        }
#pragma unroll
        for (int i = 0; i < DEPTH; i++)
            if (first + i * BLOCK_THREADS < args.order)
                items[first + i * BLOCK_THREADS] =
                    UNDO ? values[i] * (1 / scales[i]) : values[i] * row_scale * scales[i];
    }
}

extern "C" __global__ void __launch_bounds__(BLOCK_THREADS) scale(const split_arguments args)
{
    rescale_row<false>(args);
}

extern "C" __global__ void __launch_bounds__(BLOCK_THREADS) unscale(const split_arguments args)
{
    rescale_row<true>(args);
}

/* The spacing of the high parts in a column whose rows the block's warps share. */
inline float grid_spacing(const float *__restrict__ column, int64 row_stride)
{
    __shared__ float squares[WARPS][WARP_THREADS];
    const int lane = threadIdx.x % WARP_THREADS, warp = threadIdx.x / WARP_THREADS;
    float sum = 0;

#pragma unroll 16
    for (int i = 0; i < SPLIT_PANEL; i += WARPS) {
        const float value = column[(i + warp) * row_stride];

        sum = fma(value, value, sum);
    }
    squares[warp][lane] = sum;
    __syncthreads();
    sum = 0x1p-26f; /* float16 has no finer grid than this leads to */
    for (int i = 0; i < WARPS; i++)
        sum += squares[i][lane];
    return bit_cast<float>(bit_cast<uint32>(sqrt(sum)) & 0x7f800000) * 0x1p-11f;
}

/* Writes the panel to the right of its diagonal block four times over: whole, low, high, high. */
extern "C" __global__ void __launch_bounds__(BLOCK_THREADS) split_panel(const split_arguments args)
{
    constexpr int DEPTH = 8;
    const int left = args.first + SPLIT_PANEL, warp = threadIdx.x / WARP_THREADS;
    const int place = blockIdx.x * WARP_THREADS + threadIdx.x % WARP_THREADS;
    const float *column = row_of(args, args.first) + lesser(left + place, args.order - 1);
    const float spacing = grid_spacing(column, args.row_stride), density = 1 / spacing;
    const int64 part_items = SPLIT_PANEL * args.part_stride;

    for (int first = warp; first < SPLIT_PANEL; first += DEPTH * WARPS) {
        float values[DEPTH];

#pragma unroll
        for (int i = 0; i < DEPTH; i++)
            values[i] = column[(first + i * WARPS) * args.row_stride];
#pragma unroll
        for (int i = 0; i < DEPTH; i++) {
            float16 *out =
                static_cast<float16 *>(args.parts) + (first + i * WARPS) * args.part_stride + place;
            const float16 high = round_to_half(rint(values[i] * density) * spacing);

            out[0] = round_to_half(values[i]);
            out[part_items] = round_to_half(values[i] - widen(high));
            out[2 * part_items] = out[3 * part_items] = high;
        }
    }
}

/* One block. A column too large for float16 belongs to a minor that is not positive, but turns its
 * pivot into NaN, which cuSOLVER may let through. */
extern "C" __global__ void __launch_bounds__(BLOCK_THREADS) find_minor(const split_arguments args)
{
    __shared__ int least;

    if (threadIdx.x == 0)
        least = args.order;
    __syncthreads();
    for (int row = threadIdx.x; row < args.order; row += BLOCK_THREADS)
        if (!is_sound(row_of(args, row)[row]) ||
            args.panel_infos[row / SPLIT_PANEL] == row % SPLIT_PANEL + 1)
            atomicMin(&least, row);
    __syncthreads();
    if (threadIdx.x == 0)
        *args.info = least < args.order ? least + 1 : 0;
}
