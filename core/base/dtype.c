#include "core/base/dtype.h"

#include <math.h>
#include <string.h>

#include "core/base/util.h"

const char *const dtype_names[] = {"bool",    "int8",    "int16",     "int32",      "int64",
                                   "uint8",   "uint16",  "uint32",    "uint64",     "float16",
                                   "float32", "float64", "complex64", "complex128", NULL};

static const struct {
    enum dtype_kind kind;
    uint8_t size_bytes;
} facts[DTYPE_COUNT] = {
    {KIND_BOOL, 1},     {KIND_SIGNED, 1},   {KIND_SIGNED, 2},   {KIND_SIGNED, 4},
    {KIND_SIGNED, 8},   {KIND_UNSIGNED, 1}, {KIND_UNSIGNED, 2}, {KIND_UNSIGNED, 4},
    {KIND_UNSIGNED, 8}, {KIND_FLOAT, 2},    {KIND_FLOAT, 4},    {KIND_FLOAT, 8},
    {KIND_COMPLEX, 8},  {KIND_COMPLEX, 16},
};

const char *dtype_name(enum dtype dtype)
{
    return dtype_names[dtype];
}

size_t dtype_size(enum dtype dtype)
{
    return facts[dtype].size_bytes;
}

enum dtype_kind dtype_kind(enum dtype dtype)
{
    return facts[dtype].kind;
}

bool dtype_is(enum dtype dtype, unsigned kinds)
{
    return (facts[dtype].kind & kinds) != 0;
}

bool dtype_from_name(const char *name, enum dtype *dtype)
{
    for (int i = 0; i < DTYPE_COUNT; i++)
        if (strcmp(name, dtype_names[i]) == 0) {
            *dtype = (enum dtype)i;
            return true;
        }
    return false;
}

bool dtype_find(enum dtype_kind kind, size_t size_bytes, enum dtype *dtype)
{
    for (int i = 0; i < DTYPE_COUNT; i++)
        if (facts[i].kind == kind && facts[i].size_bytes == size_bytes) {
            *dtype = (enum dtype)i;
            return true;
        }
    return false;
}

enum dtype dtype_real(enum dtype dtype)
{
    if (dtype == DTYPE_COMPLEX64)
        return DTYPE_FLOAT32;
    return dtype == DTYPE_COMPLEX128 ? DTYPE_FLOAT64 : dtype;
}

enum dtype dtype_inexact(enum dtype dtype)
{
    enum dtype result = DTYPE_FLOAT64;

    if (dtype_is(dtype, KINDS_INEXACT))
        return dtype;
    dtype_find(KIND_FLOAT, 2 * dtype_size(dtype), &result);
    return result;
}

enum dtype dtype_for_library(enum dtype dtype)
{
    if (dtype_is(dtype, KINDS_EXACT))
        return DTYPE_FLOAT64;
    return dtype == DTYPE_FLOAT16 ? DTYPE_FLOAT32 : dtype;
}

enum dtype dtype_promote(enum dtype a, enum dtype b)
{
    const enum dtype low = MIN(a, b), high = MAX(a, b);
    enum dtype result = DTYPE_FLOAT64;

    if (low == DTYPE_BOOL || dtype_kind(low) == dtype_kind(high))
        return high;
    if (dtype_is(high, KIND_UNSIGNED)) {
        dtype_find(KIND_SIGNED, MAX(dtype_size(low), 2 * dtype_size(high)), &result);
        return result;
    }
    if (dtype_is(high, KIND_FLOAT))
        return MAX(dtype_inexact(low), high);
    return dtype_inexact(low) == DTYPE_FLOAT64 ? DTYPE_COMPLEX128 : high;
}

static double half_to_double(uint16_t bits)
{
    const int exponent = bits >> 10 & 31, fraction = bits & 1023;
    double size = ldexp(exponent ? fraction + 1024 : fraction, MAX(exponent, 1) - 25);

    if (exponent == 31)
        size = fraction ? NAN : INFINITY;
    return bits >> 15 ? -size : size;
}

static uint16_t half_from_double(double value)
{
    const unsigned sign = signbit(value) ? 0x8000 : 0;
    const double size = fabs(value);

    if (!(size < 65520))
        return (uint16_t)(sign | (isnan(value) ? 0x7e00 : 0x7c00));
    const int exponent = size < 0x1p-14 ? -14 : ilogb(size);
    /* A mantissa that rounds up carries into the exponent by itself. */
    return (uint16_t)(sign |
                      (unsigned)(((exponent + 14) << 10) + lrint(ldexp(size, 10 - exponent))));
}

/* An element of any dtype, so that unaligned ones can be moved with memcpy. */
union element {
    int8_t i8;
    int16_t i16;
    int32_t i32;
    uint8_t u8;
    uint16_t u16;
    uint32_t u32;
    float f32[2];
    union scalar wide;
};

static void copy_element(void *to, const void *from, enum dtype dtype)
{
    switch (dtype_size(dtype)) { /* constant sizes compile to plain moves */
    case 1:
        memcpy(to, from, 1);
        break;
    case 2:
        memcpy(to, from, 2);
        break;
    case 4:
        memcpy(to, from, 4);
        break;
    case 8:
        memcpy(to, from, 8);
        break;
    default:
        memcpy(to, from, 16);
    }
}

union scalar scalar_load(enum dtype dtype, const void *element)
{
    union element raw = {.wide = {{0, 0}}};

    copy_element(&raw, element, dtype);
    switch (dtype) {
    case DTYPE_BOOL:
        return (union scalar){.i = raw.u8 != 0};
    case DTYPE_INT8:
        return (union scalar){.i = raw.i8};
    case DTYPE_INT16:
        return (union scalar){.i = raw.i16};
    case DTYPE_INT32:
        return (union scalar){.i = raw.i32};
    case DTYPE_FLOAT16:
        return (union scalar){.re = half_to_double(raw.u16)};
    case DTYPE_FLOAT32:
    case DTYPE_COMPLEX64:
        return (union scalar){.re = raw.f32[0], .im = raw.f32[1]};
    case DTYPE_UINT8:
    case DTYPE_UINT16:
    case DTYPE_UINT32:
    case DTYPE_UINT64:
    case DTYPE_INT64:
    case DTYPE_FLOAT64:
    case DTYPE_COMPLEX128:
        break;
    }
    return raw.wide;
}

void scalar_store(enum dtype dtype, void *element, union scalar value)
{
    union element raw = {.wide = value}; /* little-endian: integers wrap by truncation */

    if (dtype == DTYPE_BOOL)
        raw.u8 = value.i != 0;
    else if (dtype == DTYPE_FLOAT16)
        raw.u16 = half_from_double(value.re);
    else if (dtype == DTYPE_FLOAT32)
        raw.f32[0] = (float)value.re;
    else if (dtype == DTYPE_COMPLEX64)
        raw = (union element){.f32 = {(float)value.re, (float)value.im}};
    copy_element(element, &raw, dtype);
}

static uint64_t integer_from_double(double value, enum dtype to)
{
    if (isnan(value))
        return 0;
    if (value < 0x1p63)
        return (uint64_t)(value < -0x1p63 ? INT64_MIN : (int64_t)value);
    if (to != DTYPE_UINT64)
        return INT64_MAX;
    return value < 0x1p64 ? (uint64_t)value : UINT64_MAX;
}

union scalar scalar_cast(union scalar value, enum dtype from, enum dtype to)
{
    const bool exact = dtype_is(from, KINDS_EXACT);
    union element raw;

    if (!dtype_is(from, KIND_COMPLEX))
        value.im = 0;
    if (to == DTYPE_BOOL)
        return (union scalar){.i = exact ? value.i != 0 : value.re != 0 || value.im != 0};
    if (dtype_is(to, KINDS_INTEGER) && !exact)
        value.u = integer_from_double(value.re, to);
    else if (exact && dtype_real(to) == DTYPE_FLOAT32) /* through double would round twice */
        value.re = from == DTYPE_UINT64 ? (float)value.u : (float)value.i;
    else if (exact && dtype_is(to, KINDS_INEXACT))
        value.re = from == DTYPE_UINT64 ? (double)value.u : (double)value.i;
    scalar_store(to, &raw, value);
    return scalar_load(to, &raw);
}

bool scalar_fits(union scalar value, enum dtype from, enum dtype to)
{
    if (dtype_is(to, KINDS_INEXACT))
        return true;
    const union scalar stored = scalar_cast(value, from, to);
    if (dtype_is(from, KINDS_EXACT))
        return stored.u == value.u &&
               (value.i >= 0 || (from == DTYPE_UINT64) == (to == DTYPE_UINT64));
    const union scalar back = scalar_cast(stored, to, DTYPE_FLOAT64);
    return back.re == value.re && value.re < (to == DTYPE_UINT64 ? 0x1p64 : 0x1p63) &&
           (!dtype_is(from, KIND_COMPLEX) || value.im == 0);
}

union scalar scalar_limit(enum dtype dtype, bool greatest)
{
    const uint64_t ones = UINT64_MAX >> (64 - 8 * MIN(dtype_size(dtype), 8));
    const double infinity = greatest ? INFINITY : -INFINITY;

    switch (dtype_kind(dtype)) {
    case KIND_BOOL:
        return (union scalar){.i = greatest};
    case KIND_SIGNED:
        return (union scalar){.u = greatest ? ones >> 1 : ~(ones >> 1)};
    case KIND_UNSIGNED:
        return (union scalar){.u = greatest ? ones : 0};
    case KIND_FLOAT:
    case KIND_COMPLEX:
        break;
    }
    return (union scalar){.re = infinity};
}
