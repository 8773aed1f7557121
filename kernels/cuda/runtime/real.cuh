/* Expression functions of bool, integer and floating-point values, with NumPy's semantics. The
 * caller widens float16 and casts each result to its node's dtype. */
#pragma once

#include "poisson.h"
#include "types.cuh"

#define LIBRARY_UNARY(name)                                                                        \
    template <class T>                                                                             \
    T op_##name(T x)                                                                               \
    {                                                                                              \
        return name(x);                                                                            \
    }
#define LIBRARY_BINARY(name)                                                                       \
    template <class T>                                                                             \
    T op_##name(T a, T b)                                                                          \
    {                                                                                              \
        return name(a, b);                                                                         \
    }
#define ROUNDING(name, function)                                                                   \
    template <class T>                                                                             \
    T op_##name(T x)                                                                               \
    {                                                                                              \
        if constexpr (is_exact<T>)                                                                 \
            return x;                                                                              \
        else                                                                                       \
            return function(x);                                                                    \
    }
#define OPERATOR(name, Result, symbol)                                                             \
    template <class T>                                                                             \
    Result op_##name(T a, T b)                                                                     \
    {                                                                                              \
        return Result(a symbol b);                                                                 \
    }
#define WRAPPING_OPERATOR(name, symbol)                                                            \
    template <class T>                                                                             \
    T op_##name(T a, T b)                                                                          \
    {                                                                                              \
        return T(Wrapping<T>(a) symbol Wrapping<T>(b));                                            \
    }

/* Signed overflow is undefined in C++, and wraps in NumPy. */
template <class T>
using Wrapping = Either<is_exact<T>, Either<sizeof(T) == 8, uint64, uint32>, T>;

LIBRARY_UNARY(sqrt)
LIBRARY_UNARY(exp)
LIBRARY_UNARY(expm1)
LIBRARY_UNARY(log)
LIBRARY_UNARY(log1p)
LIBRARY_UNARY(log2)
LIBRARY_UNARY(log10)
LIBRARY_UNARY(sin)
LIBRARY_UNARY(cos)
LIBRARY_UNARY(tan)
LIBRARY_UNARY(asin)
LIBRARY_UNARY(acos)
LIBRARY_UNARY(atan)
LIBRARY_UNARY(sinh)
LIBRARY_UNARY(cosh)
LIBRARY_UNARY(tanh)
LIBRARY_UNARY(asinh)
LIBRARY_UNARY(acosh)
LIBRARY_UNARY(atanh)
LIBRARY_UNARY(erf)
LIBRARY_UNARY(erfc)
LIBRARY_UNARY(lgamma)
LIBRARY_BINARY(atan2)
LIBRARY_BINARY(hypot)
LIBRARY_BINARY(copysign)
LIBRARY_BINARY(nextafter)
ROUNDING(floor, floor)
ROUNDING(ceil, ceil)
ROUNDING(trunc, trunc)
ROUNDING(round, rint)
WRAPPING_OPERATOR(add, +)
WRAPPING_OPERATOR(subtract, -)
WRAPPING_OPERATOR(multiply, *)
OPERATOR(divide, T, /)
OPERATOR(and, T, &)
OPERATOR(or, T, |)
OPERATOR(xor, T, ^)
OPERATOR(equal, bool, ==)
OPERATOR(less, bool, <)
OPERATOR(less_equal, bool, <=)

template <class T>
bool op_isnan(T x)
{
    return x != x;
}

template <class T>
bool op_isinf(T x)
{
    if constexpr (is_exact<T>)
        return false;
    else
        return fabs(x) == infinity<T>();
}

template <class T>
bool op_signbit(T x)
{
    if constexpr (is_exact<T>)
        return is_signed<T> && int64(x) < 0;
    else
        return bit_cast<Either<sizeof(T) == 8, int64, Either<sizeof(T) == 4, int32, int16>>>(x) < 0;
}

template <class T>
T op_negative(T x)
{
    return T(-Wrapping<T>(x));
}

template <class T>
T op_abs(T x)
{
    if constexpr (is_exact<T>)
        return op_signbit(x) ? op_negative(x) : x;
    else
        return fabs(x);
}

template <class T>
T op_sign(T x)
{
    if (op_isnan(x))
        return x;
    return x == 0 ? T(0) : T(op_signbit(x) ? -1 : 1);
}

template <class T>
T op_conj(T x)
{
    return x;
}

template <class T>
T op_real(T x)
{
    return x;
}

template <class T>
T op_imag(T)
{
    return 0;
}

template <class T>
T op_invert(T x)
{
    if constexpr (is_same<T, bool>)
        return !x;
    else
        return T(~x);
}

template <class T>
T op_maximum(T a, T b)
{
    return op_isnan(a) || op_less_equal(b, a) && !op_isnan(b) ? a : b;
}

template <class T>
T op_minimum(T a, T b)
{
    return op_isnan(a) || op_less_equal(a, b) && !op_isnan(b) ? a : b;
}

template <class T>
struct Division {
    T quotient, remainder;
};

/* The quotient rounds down, so the remainder has the divisor's sign. */
template <class T>
Division<T> divide_integers(T a, T b)
{
    if (b == 0)
        return {0, 0};
    if (is_signed<T> && b == T(-1))
        return {op_negative(a), 0};
    const T quotient = T(a / b), remainder = T(a % b);
    if (remainder != 0 && op_signbit(remainder) != op_signbit(b))
        return {T(quotient - 1), T(remainder + b)};
    return {quotient, remainder};
}

template <class T>
Division<T> divide_floats(T a, T b)
{
    T remainder = fmod(a, b);
    if (b == 0)
        return {a / b, remainder};
    T quotient = (a - remainder) / b;
    if (remainder == 0) {
        remainder = copysign(T(0), b);
    } else if ((remainder < 0) != (b < 0)) {
        remainder += b;
        quotient -= 1;
    }
    if (quotient == 0)
        return {copysign(T(0), a / b), remainder};
    const T whole = floor(quotient); /* rounding may have left it just below an integer */
    return {quotient - whole > T(0.5) ? whole + 1 : whole, remainder};
}

template <class T>
Division<T> divide_down(T a, T b)
{
    if constexpr (is_exact<T>)
        return divide_integers(a, b);
    else
        return divide_floats(a, b);
}

template <class T>
T op_floor_divide(T a, T b)
{
    return divide_down(a, b).quotient;
}

template <class T>
T op_remainder(T a, T b)
{
    return divide_down(a, b).remainder;
}

template <class T>
T integer_power(T base, uint64 exponent)
{
    T power = exponent & 1 ? base : cast<T>(1);

    while (exponent >>= 1) {
        base = op_multiply(base, base);
        if (exponent & 1)
            power = op_multiply(power, base);
    }
    return power;
}

template <class T>
T op_pow(T a, T b)
{
    if constexpr (is_exact<T>)
        return integer_power(a, uint64(b));
    else
        return pow(a, b);
}

constexpr double LN_2 = 0.69314718055994531;

template <class T>
T op_logaddexp(T a, T b)
{
    if (a == b) /* equal infinities have no difference */
        return a + T(LN_2);
    return greater(a, b) + log1p(exp(-fabs(a - b)));
}

template <class T>
T op_shift_left(T a, T b)
{
    return uint64(b) < 8 * sizeof(T) ? T(Wrapping<T>(a) << b) : T(0);
}

template <class T>
T op_shift_right(T a, T b)
{
    return uint64(b) < 8 * sizeof(T) ? T(a >> b) : T(op_signbit(a) ? -1 : 0);
}

inline float16 op_copysign(float16 a, float16 b)
{
    return {uint16((a.bits & 0x7fff) | (b.bits & 0x8000))};
}

inline float16 op_nextafter(float16 a, float16 b)
{
    const float from = widen(a), to = widen(b);

    if (op_isnan(from) || op_isnan(to))
        return round_to_half(from + to);
    if (from == to)
        return a;
    if (from == 0)
        return op_copysign(float16{1}, b);
    return {uint16(a.bits + ((from < to) == (from > 0) ? 1 : -1))};
}

inline uint64 op_multiply_high(uint64 a, uint64 b)
{
    return __umul64hi(a, b);
}

/* Philox4x32-10, from Salmon et al., "Parallel random numbers: as easy as 1, 2, 3". */
inline uint64 op_random(uint64 key, uint64 counter)
{
    uint32 key0 = uint32(key), key1 = uint32(key >> 32);
    uint32 x0 = uint32(counter), x1 = uint32(counter >> 32), x2 = 0, x3 = 0;

#pragma unroll
    for (int i = 0; i < 10; i++) {
        const uint64 first = uint64(0xd2511f53) * x0, second = uint64(0xcd9e8d57) * x2;

        x0 = uint32(second >> 32) ^ x1 ^ key0;
        x1 = uint32(second);
        x2 = uint32(first >> 32) ^ x3 ^ key1;
        x3 = uint32(first);
        key0 += 0x9e3779b9;
        key1 += 0xbb67ae85;
    }
    return x0 | uint64(x1) << 32;
}

__noinline__ inline double op_poisson(double seed, double mean)
{
    return poisson_draw(seed, mean);
}

template <class T>
T op_where(bool condition, T a, T b)
{
    return condition ? a : b;
}
