/* The arithmetic of kernels on matrices of ITEMs. */
#pragma once

#include "arguments.h"
#include "complex.cuh"

using Item = ITEM;
using Real = decltype(op_abs(Item()));

constexpr Real LEAST_NORMAL = sizeof(Real) == 4 ? 0x1p-126 : 0x1p-1022;
constexpr int PACK_ITEMS = VECTOR_BYTES / sizeof(Item);

/* c - a·b */
template <class T>
T minus_product(T c, T a, T b)
{
    return fma(-a, b, c);
}

template <class T>
Complex<T> minus_product(Complex<T> c, Complex<T> a, Complex<T> b)
{
    return {fma(a.im, b.im, fma(-a.re, b.re, c.re)), fma(-a.im, b.re, fma(-a.re, b.im, c.im))};
}

inline Real scale(Real x, Real factor)
{
    return x * factor;
}

/* The least odd number of whole packs that holds so many items. Packs that far apart are in
 * different banks of shared memory. */
constexpr int padded(int count)
{
    return ((count + PACK_ITEMS - 1) / PACK_ITEMS | 1) * PACK_ITEMS;
}
