/* Element types, NumPy 2's promotion rules, and single elements in a wide, neutral form. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum dtype {
    DTYPE_BOOL,
    DTYPE_INT8,
    DTYPE_INT16,
    DTYPE_INT32,
    DTYPE_INT64,
    DTYPE_UINT8,
    DTYPE_UINT16,
    DTYPE_UINT32,
    DTYPE_UINT64,
    DTYPE_FLOAT16,
    DTYPE_FLOAT32,
    DTYPE_FLOAT64,
    DTYPE_COMPLEX64,
    DTYPE_COMPLEX128,
};
enum { DTYPE_COUNT = DTYPE_COMPLEX128 + 1 };

/* Bits, so that a set of kinds is a mask. */
enum dtype_kind {
    KIND_BOOL = 1,
    KIND_SIGNED = 2,
    KIND_UNSIGNED = 4,
    KIND_FLOAT = 8,
    KIND_COMPLEX = 16,
};
enum {
    KINDS_INTEGER = KIND_SIGNED | KIND_UNSIGNED,
    KINDS_EXACT = KIND_BOOL | KINDS_INTEGER,
    KINDS_INEXACT = KIND_FLOAT | KIND_COMPLEX,
    KINDS_REAL = KINDS_EXACT | KIND_FLOAT,
    KINDS_NUMBER = KINDS_INTEGER | KINDS_INEXACT,
    KINDS_ALL = KINDS_REAL | KIND_COMPLEX,
};

/* One element: `i` for bool and signed, `u` for unsigned, `re` for real, both parts for complex. */
union scalar {
    struct {
        double re, im;
    };
    int64_t i;
    uint64_t u;
};

/* NULL-terminated, in the order of the enum. */
extern const char *const dtype_names[];

const char *dtype_name(enum dtype dtype);
size_t dtype_size(enum dtype dtype);
enum dtype_kind dtype_kind(enum dtype dtype);
bool dtype_is(enum dtype dtype, unsigned kinds);
bool dtype_from_name(const char *name, enum dtype *dtype);
bool dtype_find(enum dtype_kind kind, size_t size_bytes, enum dtype *dtype);

enum dtype dtype_promote(enum dtype a, enum dtype b);
/* The dtype of a real part; real dtypes map to themselves. */
enum dtype dtype_real(enum dtype dtype);
/* The smallest inexact dtype that holds the values, as NumPy's sqrt picks it. */
enum dtype dtype_inexact(enum dtype dtype);
/* What FFT and linear algebra libraries compute in: float64 for integers, float32 for float16. */
enum dtype dtype_for_library(enum dtype dtype);

union scalar scalar_load(enum dtype dtype, const void *element);
/* Rounds or wraps the value into the element. */
void scalar_store(enum dtype dtype, void *element, union scalar value);
/* Floats saturate on the way to 64 bits and then wrap, with NaN as 0, on every backend. */
union scalar scalar_cast(union scalar value, enum dtype from, enum dtype to);
/* Whether `to`, if it is bool or an integer, holds the value exactly. */
bool scalar_fits(union scalar value, enum dtype from, enum dtype to);
/* The greatest or least value; infinite for inexact dtypes. */
union scalar scalar_limit(enum dtype dtype, bool greatest);
