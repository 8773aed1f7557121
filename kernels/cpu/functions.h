/* The elementwise functions of an expression, as NumPy defines them. */
#pragma once

#include <math.h>

#include "core/device/expr.h"

/* One function over a block. A unary function has its argument as both `a` and `b`. */
struct application {
    enum expr_op op;
    enum dtype dtype; /* of the arguments */
    const union scalar *a, *b;
    union scalar *out;
    int count;
};

/* Leaves the results unrounded. The other three each serve some kinds of dtype. */
void functions_apply(const struct application *call);
void functions_apply_integer(const struct application *call);
void functions_apply_real(const struct application *call);
void functions_apply_complex(const struct application *call);

/* The textbook formula, as in NumPy: C's operator would turn some NaNs into infinities. */
static inline union scalar complex_multiply(union scalar a, union scalar b)
{
    return (union scalar){.re = a.re * b.re - a.im * b.im, .im = a.re * b.im + a.im * b.re};
}

static inline bool value_is_nan(enum dtype_kind kind, union scalar a)
{
    return ((kind & KINDS_INEXACT) && isnan(a.re)) || (kind == KIND_COMPLEX && isnan(a.im));
}

static inline bool value_is_equal(enum dtype_kind kind, union scalar a, union scalar b)
{
    if (kind & KINDS_EXACT)
        return a.u == b.u;
    return a.re == b.re && (kind == KIND_FLOAT || a.im == b.im);
}

/* False if either is NaN. Complex values order by their real, then their imaginary parts. */
static inline bool value_is_less(enum dtype_kind kind, union scalar a, union scalar b)
{
    if (kind == KIND_FLOAT)
        return a.re < b.re;
    if (kind == KIND_COMPLEX)
        return a.re == b.re ? a.im < b.im : a.re < b.re && !isunordered(a.im, b.im);
    return kind == KIND_SIGNED ? a.i < b.i : a.u < b.u;
}

static inline bool value_is_at_most(enum dtype_kind kind, union scalar a, union scalar b)
{
    return value_is_less(kind, a, b) || value_is_equal(kind, a, b);
}
