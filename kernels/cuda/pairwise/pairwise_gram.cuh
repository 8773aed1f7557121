/* Kernel matrices from inner products, for points of many coordinates.
 *
 * ‖x‖² + ‖y‖² − 2x·y cancels when points are close beside their distance from the origin. So the
 * origin is first moved to their centre, and the pairs that still cancel are measured again from
 * their differences. */
#pragma once

#include "lanes.cuh"
#include "pairwise.cuh"

constexpr int WARPS = BLOCK_THREADS / WARP_THREADS;

inline int lane()
{
    return threadIdx.x % WARP_THREADS;
}

inline int64 warp_in_grid()
{
    return int64(blockIdx.x) * WARPS + threadIdx.x / WARP_THREADS;
}

inline Real warp_sum(Real sum)
{
#pragma unroll
    for (int distance = 1; distance < WARP_THREADS; distance *= 2)
        sum += shuffle(sum, lane() ^ distance);
    return sum;
}

inline const Real *point_of(const pairwise_arguments &args, const point_set &set, int64 index)
{
    return static_cast<const Real *>(set.data) + index * args.dimension;
}

/* By a whole warp. */
inline Real measure_pair(const pairwise_arguments &args, int64 row, int64 column)
{
    const Real *x = point_of(args, args.x, row), *y = point_of(args, args.y, column);
    Real measure = 0;

    for (int k = lane(); k < args.dimension; k += WARP_THREADS)
        measure = add_coordinate(measure, x[k], y[k], coordinate_scale(args, k));
    return warp_sum(measure);
}

/* A warp for each pair. */
extern "C" __global__ void paired(const pairwise_arguments args)
{
    const int64 index = warp_in_grid();

    if (index >= args.x.count)
        return;
    const Real value = Function(args, 1)(measure_pair(args, index, index));
    if (lane() == 0)
        static_cast<Real *>(args.out)[index] = value;
}

/* A warp for each coordinate. Only speed depends on the centre, so a sample of y will do. */
extern "C" __global__ void find_centre(const pairwise_arguments args)
{
    constexpr int SAMPLES = 256;
    const int64 k = warp_in_grid();
    Real sum = 0;

    if (k >= args.dimension)
        return;
    for (int i = lane(); i < SAMPLES; i += WARP_THREADS) {
        const Real value = point_of(args, args.y, int64(i) * args.y.count / SAMPLES)[k];

        sum += fabs(value) < infinity<Real>() ? value / SAMPLES : 0;
    }
    sum = warp_sum(sum);
    if (lane() == 0)
        static_cast<Real *>(args.centre)[k] = sum;
}

/* A warp for each point of x, and then of y. */
extern "C" __global__ void centre_points(const pairwise_arguments args)
{
    const bool is_x = warp_in_grid() < args.x.count;
    const point_set set = is_x ? args.x : args.y;
    const int64 index = warp_in_grid() - (is_x ? 0 : args.x.count);
    Real square = 0;

    if (index >= set.count)
        return;
    for (int k = lane(); k < args.dimension; k += WARP_THREADS) {
        const Real offset = point_of(args, set, index)[k] - static_cast<Real *>(args.centre)[k];
        const Real scaled = offset * coordinate_scale(args, k);

        static_cast<Real *>(set.centred)[index * args.dimension + k] = scaled;
        square = fma(scaled, scaled, square);
    }
    square = warp_sum(square);
    if (lane() == 0)
        static_cast<Real *>(set.squares)[index] = square;
}

/* Whether too many bits have cancelled, or something was not finite. All functions but the
 * Laplacian are smooth in r² at zero, so there it is the absolute error that counts. Points that
 * may coincide are always measured again, so that their distance is exactly zero. */
inline bool is_doubtful(Real distance_squared, Real squares)
{
    constexpr Real MAX_LOSS = sizeof(Real) == 4 ? 8 : 256;
    constexpr Real SLACK = KIND == Laplacian ? 0 : 0.25;

    return !(squares < MAX_LOSS * (distance_squared + SLACK)) || distance_squared < squares / 4096;
}

/* Every lane of the warp must call, with neighbouring columns. */
inline Real distance_squared(const pairwise_arguments &args, int64 row, int64 column, Real product,
                             Real squares)
{
    Real result = fma(Real(-2), product, squares);
    const bool again = column < args.y.count && is_doubtful(result, squares);

    for (uint32 lanes = __ballot_sync(~0u, again); lanes; lanes &= lanes - 1) {
        const int owner = __ffs(lanes) - 1;
        const Real exact = measure_pair(args, row, column - lane() + owner);

        result = owner == lane() ? exact : result;
    }
    return result;
}

inline Real *row_of(const pairwise_arguments &args, int64 row)
{
    return static_cast<Real *>(args.out) + row * args.out_stride;
}

/* A warp turns GRAM_RUN inner products of a row into calls of visit(column, value). */
template <class Visit>
void evaluate_run(const pairwise_arguments &args, int64 row, int run, Visit visit)
{
    constexpr int DEPTH = GRAM_RUN / WARP_THREADS;
    const int first = run * GRAM_RUN + lane();
    const Function function(args, 1);
    const Real *items = row_of(args, row);
    Real products[DEPTH], squares[DEPTH];

#pragma unroll
    for (int i = 0; i < DEPTH; i++) {
        const int column = first + i * WARP_THREADS;
        const bool exists = column < args.y.count;

        products[i] = exists ? items[column] : 0;
        squares[i] = IS_RADIAL && exists ? static_cast<const Real *>(args.y.squares)[column] : 0;
    }
    const Real row_square = IS_RADIAL ? static_cast<const Real *>(args.x.squares)[row] : 0;
#pragma unroll
    for (int i = 0; i < DEPTH; i++) {
        const int column = first + i * WARP_THREADS;
        const Real value = function(
            IS_RADIAL ? distance_squared(args, row, column, products[i], row_square + squares[i])
                      : products[i]);

        if (column < args.y.count)
            visit(column, value);
    }
}

/* Replaces inner products with the function's values. */
extern "C" __global__ void __launch_bounds__(BLOCK_THREADS)
    apply_function(const pairwise_arguments args)
{
    const int64 row = warp_in_grid();

    if (row < args.x.count)
        evaluate_run(args, row, blockIdx.y,
                     [&](int column, Real value) { row_of(args, row)[column] = value; });
}

/* Multiplies the function's values by a vector without writing them. A block takes a row. */
extern "C" __global__ void __launch_bounds__(BLOCK_THREADS)
    multiply_vector(const pairwise_arguments args)
{
    __shared__ Real sums[WARPS];
    const int warp = threadIdx.x / WARP_THREADS;
    const Real *v = static_cast<const Real *>(args.v);
    double total = 0;

    for (int run = warp; run * GRAM_RUN < args.y.count; run += WARPS) {
        Real sum = 0;

        evaluate_run(args, blockIdx.x, run,
                     [&](int column, Real value) { sum = fma(value, v[column], sum); });
        total += sum;
    }
    const Real warp_total = warp_sum(Real(total));
    if (lane() == 0)
        sums[warp] = warp_total;
    __syncthreads();
    if (threadIdx.x != 0)
        return;
    Real &out = static_cast<Real *>(args.vector_out)[blockIdx.x];
    total = args.accumulate ? out : 0;
    for (const Real sum : sums)
        total += sum;
    out = Real(total);
}
