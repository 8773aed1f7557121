/* The frame for decompositions of small matrices of ITEMs. A team of LANES lanes works on each one
 * in shared memory, where it is held by columns as NUMBERs. ROWS and COLUMNS are zero unless they
 * are small enough to have a kernel of their own.
 *
 * All the lanes of a warp must reach sync, sum and any together. So a team that has finished goes
 * along with the others on empty ranges, and its bits never depend on theirs. */
#pragma once

#include "items.cuh"
#include "team_arguments.h"

using Number = NUMBER;

/* Loops unroll only for matrices of at most so many bytes. The compiler's own choice would take
 * twice as long to compile. */
#ifndef UNROLLED_BYTES
#define UNROLLED_BYTES 0
#endif
constexpr int UNROLL =
    ROWS && LANES == 1 && ROWS * COLUMNS * sizeof(Number) <= UNROLLED_BYTES ? 8 : 1;

constexpr Real EPSILON = sizeof(Real) == 4 ? 0x1p-23 : 0x1p-52;
/* What is below TINY is multiplied by BOOST before it is squared. */
constexpr Real TINY = sizeof(Real) == 4 ? 0x1p-40 : 0x1p-400;
constexpr Real BOOST = sizeof(Real) == 4 ? 0x1p90 : 0x1p700;

inline Number number(Real x)
{
    return cast<Number>(x);
}

inline Number product(Number a, Number b)
{
    return minus_product(Number(), op_negative(a), b);
}

/* sum + |x|² */
inline Real plus_square(Real sum, Number x)
{
    sum = fma(op_real(x), op_real(x), sum);
    return is_complex<Number> ? fma(op_imag(x), op_imag(x), sum) : sum;
}

struct Matrix {
    Number *items;
    int row_step, column_step;

    Number &operator()(int row, int column = 0) const
    {
        return items[row * row_step + column * column_step];
    }

    Matrix from(int row, int column) const
    {
        return {items + row * row_step + column * column_step, row_step, column_step};
    }

    Matrix turned() const
    {
        return {items, column_step, row_step};
    }
};

/* One team's shared memory: spare vectors, and then columns an odd number of items apart. */
struct Room {
    Number *items;
    int spare_count, spare_length, pitch;

    Matrix spare(int index) const
    {
        return {items + index * spare_length, 1, 0};
    }

    Real *reals(int index) const
    {
        return reinterpret_cast<Real *>(spare(index).items);
    }

    Matrix matrix(int first_column = 0) const
    {
        return {items + spare_count * spare_length + first_column * pitch, 1, pitch};
    }
};

struct Team {
    static constexpr int PER_WARP = WARP_THREADS / LANES;

    const team_arguments &args;
    int rows, columns;
    int lane, member; /* in the warp, and in the team */
    int64 first;      /* the index of the warp's first matrix */
    int count;        /* of the warp's matrices that exist */
    Room first_room, room;

    Team(const team_arguments &args, int spare_count) : args(args)
    {
        extern __shared__ Number shared[];
        const int warp = threadIdx.x / WARP_THREADS;

        rows = ROWS ? ROWS : args.rows;
        columns = COLUMNS ? COLUMNS : args.columns;
        lane = threadIdx.x % WARP_THREADS;
        member = threadIdx.x % LANES;
        first = (int64(blockIdx.x) * (blockDim.x / WARP_THREADS) + warp) * PER_WARP;
        count = int(lesser<int64>(args.batch - first, PER_WARP));
        first_room = {shared + warp * PER_WARP * args.team_stride, spare_count,
                      lesser(rows, columns), rows | 1};
        room = room_of(lane / LANES);
    }

    Room room_of(int team) const
    {
        Room other = first_room;

        other.items += team * args.team_stride;
        return other;
    }

    bool leads() const
    {
        return member == 0;
    }

    void sync() const
    {
        if constexpr (LANES > 1)
            __syncwarp();
    }

    /* Whether it holds in any team that this one has to keep in step with. */
    bool any(bool condition) const
    {
        return LANES > 1 ? __any_sync(~0u, condition) : condition;
    }

    /* Every member gets the same bits. */
    Real sum(Real x) const
    {
#pragma unroll
        for (int distance = 1; distance < LANES; distance *= 2)
            x += __shfl_xor_sync(~0u, x, distance);
        return x;
    }

    Complex<Real> sum(Complex<Real> z) const
    {
        return {sum(z.re), sum(z.im)};
    }

    /* The whole warp visits the items of so many teams' matrices, in the order of global memory. */
    template <class Visit>
    void each_item(int team_count, uint32 height, uint32 width, Visit visit) const
    {
        const uint32 area = height * width;

        __syncwarp();
#pragma unroll 3
        for (uint32 i = lane; i < team_count * area; i += WARP_THREADS) {
            const uint32 team = i / area, place = i % area;

            visit(int(team), int(place % height), int(place / height));
        }
        __syncwarp();
    }

    /* Teams beyond the end of the batch get zeros. */
    void load(int first_column) const
    {
        const Item *in = static_cast<const Item *>(args.a) + first * rows * columns;

        each_item(PER_WARP, rows, columns, [&](int team, int row, int column) {
            room_of(team).matrix(first_column)(row, column) =
                team < count ? cast<Number>(in[(team * columns + column) * rows + row]) : Number();
        });
    }

    /* `put` gets a team's room, its matrix in global memory, and each row and column. */
    template <class T, class Put>
    void store(void *out, int height, int width, Put put) const
    {
        T *start = static_cast<T *>(out) + first * height * width;

        each_item(count, height, width, [&](int team, int row, int column) {
            put(room_of(team), start + team * height * width, row, column);
        });
    }

    void report(bool has_converged) const
    {
        if (leads() && lane / LANES < count)
            args.info[first + lane / LANES] = !has_converged;
    }

    /* Columns `begin` to `end` become those of the identity. */
    void set_identity(Matrix a, int height, int begin, int end) const
    {
#pragma unroll UNROLL
        for (int j = begin; j < end; j++)
#pragma unroll UNROLL
            for (int i = member; i < height; i += LANES)
                a(i, j) = number(i == j);
        sync();
    }
};

#define TEAM_KERNEL(name)                                                                          \
    extern "C" __global__ void __launch_bounds__(TEAM_MAX_THREADS)                                 \
        name(const __grid_constant__ team_arguments args)
