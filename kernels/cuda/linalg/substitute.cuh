/* Solves again, by division, the triangular systems of ITEMs that have an extreme diagonal entry.
 * Nearly always there is none, and only the diagonals are read. A block takes whole columns. */
#pragma once

#include "items.cuh"

/* A complex reciprocal may go through the square of the pivot. */
inline bool is_safe(Item pivot)
{
    const Real size = op_abs(pivot);

    if constexpr (is_complex<Item>)
        return !(size < 1 / SAFE_MAGNITUDE<Real> || size > SAFE_MAGNITUDE<Real>);
    else
        return !(size < LEAST_NORMAL);
}

/* Complex division rounds on the way, so subnormal operands are made normal first. */
inline Item quotient(Item a, Item pivot)
{
    const Item factor = cast<Item>(Real(0x1p64));

    return op_abs(pivot) < LEAST_NORMAL && op_abs(a) < 1
               ? op_divide(op_multiply(a, factor), op_multiply(pivot, factor))
               : op_divide(a, pivot);
}

struct Triangle {
    const substitute_arguments &args;
    const Item *items;

    Item at(int row, int column) const
    {
        const Item item = items[row * args.a_row_stride + column * args.a_column_stride];

        return args.conjugates ? op_conj(item) : item;
    }

    bool has_unsafe_pivot() const
    {
        bool found = false;

#pragma unroll 8
        for (int i = threadIdx.x; i < args.order; i += blockDim.x)
            found |= !is_safe(at(i, i));
        return __syncthreads_or(found);
    }

    void solve(const Item *sides, Item *x) const
    {
        const int64 stride = args.b_row_stride;

        for (int i = threadIdx.x; i < args.order; i += blockDim.x)
            x[i * stride] = sides[i * stride];
        for (int step = 0; step < args.order; step++) {
            const int k = args.upwards ? args.order - 1 - step : step;
            const int first = args.upwards ? 0 : k + 1, end = args.upwards ? k : args.order;

            __syncthreads();
            const Item found = quotient(x[k * stride], at(k, k));
            __syncthreads();
            if (threadIdx.x == 0)
                x[k * stride] = found;
            for (int i = first + threadIdx.x; i < end; i += blockDim.x)
                x[i * stride] = op_subtract(x[i * stride], op_multiply(at(i, k), found));
        }
    }
};

extern "C" __global__ void substitute(const substitute_arguments args)
{
    for (int64 matrix = blockIdx.x; matrix < args.batch; matrix += gridDim.x) {
        const Triangle a = {args, static_cast<const Item *>(args.a) + matrix * args.a_batch_stride};
        const int64 start = matrix * args.b_batch_stride;

        if (!a.has_unsafe_pivot())
            continue;
        for (int64 column = blockIdx.y; column < args.columns; column += gridDim.y)
            a.solve(static_cast<const Item *>(args.original) + start + column,
                    static_cast<Item *>(args.b) + start + column);
    }
}
