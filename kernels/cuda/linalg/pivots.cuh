/* Choosing among the pivots of a matrix that has at most a warp of rows. */
#pragma once

#include "items.cuh"

constexpr int ROW_MASK = WARP_THREADS - 1;
constexpr Real CONDITION_LIMIT = sizeof(Real) == 4 ? 0x1p23 : 0x1p52; /* as on the host */

template <class T>
T magnitude(T x)
{
    return fabs(x);
}

template <class T>
T magnitude(Complex<T> z)
{
    return fabs(z.re) + fabs(z.im);
}

/* An integer that orders candidates by the leading bits of their size, and then by row. Filling the
 * bits that are dropped first rounds a subnormal size up, which keeps it ahead of zero. */
inline int pivot_rank(Item item, int row)
{
    using Bits = Either<sizeof(Real) == 4, uint32, uint64>;
    constexpr int LOW_BITS = 8 * sizeof(Real) - 32;
    const Real size = magnitude(item) + bit_cast<Real>((Bits(WARP_THREADS) << LOW_BITS) - 1);

    return (int(bit_cast<Bits>(size) >> LOW_BITS) & 0x7fffffff & ~ROW_MASK) | (ROW_MASK - row);
}
