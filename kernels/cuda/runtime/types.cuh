/* Element types under their NumPy names, and conversions between them. The toolkit's own half and
 * complex headers would add a second to every compilation. */
#pragma once

using int8 = signed char;
using int16 = short;
using int32 = int;
using int64 = long long;
using uint8 = unsigned char;
using uint16 = unsigned short;
using uint32 = unsigned;
using uint64 = unsigned long long;
using float32 = float;
using float64 = double;

struct float16 {
    uint16 bits;
};

template <class T>
struct alignas(2 * sizeof(T)) Complex {
    T re, im;
};
using complex64 = Complex<float>;
using complex128 = Complex<double>;

template <bool FIRST, class A, class B>
struct Choice {
    using Type = A;
};
template <class A, class B>
struct Choice<false, A, B> {
    using Type = B;
};
template <bool FIRST, class A, class B>
using Either = typename Choice<FIRST, A, B>::Type;

template <class A, class B>
constexpr bool is_same = false;
template <class A>
constexpr bool is_same<A, A> = true;
template <class T>
constexpr bool is_complex = is_same<T, complex64> || is_same<T, complex128>;
template <class T>
constexpr bool is_float = is_same<T, float16> || is_same<T, float> || is_same<T, double>;
template <class T>
constexpr bool is_exact = !is_float<T> && !is_complex<T>;
template <class T>
constexpr bool is_signed =
    is_same<T, int8> || is_same<T, int16> || is_same<T, int32> || is_same<T, int64>;

/* Any byte but zero is true in memory, which a C++ bool does not allow. */
template <class T>
using Stored = Either<is_same<T, bool>, uint8, T>;

constexpr int64 GREATEST_INT64 = 0x7fffffffffffffff;

template <class To, class From>
To bit_cast(const From &from)
{
    static_assert(sizeof(To) <= sizeof(From));
    To to;
    memcpy(&to, &from, sizeof to);
    return to;
}

template <class T>
T infinity()
{
    return T(bit_cast<float>(0x7f800000));
}

template <class T>
T not_a_number()
{
    return T(bit_cast<float>(0x7fc00000));
}

template <class T>
constexpr T lesser(T a, T b)
{
    return b < a ? b : a;
}

template <class T>
constexpr T greater(T a, T b)
{
    return b > a ? b : a;
}

/* To the type that arithmetic is done in. */
template <class T>
T widen(T x)
{
    return x;
}

inline float widen(float16 x)
{
    float wide;
    asm("cvt.f32.f16 %0, %1;" : "=f"(wide) : "h"(x.bits));
    return wide;
}

template <class T>
float16 round_to_half(T x)
{
    float16 half;
    if constexpr (is_same<T, double>)
        asm("cvt.rn.f16.f64 %0, %1;" : "=h"(half.bits) : "d"(x));
    else
        asm("cvt.rn.f16.f32 %0, %1;" : "=h"(half.bits) : "f"(float(x)));
    return half;
}

template <class To, class From>
To saturate_and_wrap(From x)
{
    if (x != x)
        return 0;
    if (x < From(0x1p63))
        return To(int64(greater(x, From(-0x1p63))));
    if constexpr (is_same<To, uint64>)
        return x < From(0x1p64) ? uint64(x) : ~uint64(0);
    else
        return To(GREATEST_INT64);
}

/* As scalar_cast on the host. */
template <class To, class From>
To cast(From x)
{
    if constexpr (is_same<To, From>)
        return x;
    else if constexpr (is_same<From, float16>)
        return cast<To>(widen(x));
    else if constexpr (is_complex<From> && is_complex<To>)
        return {decltype(To::re)(x.re), decltype(To::re)(x.im)};
    else if constexpr (is_complex<From> && is_same<To, bool>)
        return x.re != 0 || x.im != 0;
    else if constexpr (is_complex<From>)
        return cast<To>(x.re);
    else if constexpr (is_complex<To>)
        return {decltype(To::re)(x), 0};
    else if constexpr (is_same<To, float16>)
        return round_to_half(x);
    else if constexpr (is_float<From> && is_exact<To> && !is_same<To, bool>)
        return saturate_and_wrap<To>(x);
    else
        return To(x);
}
