/* Expression functions of complex values. The inverse functions follow Kahan, "Branch cuts for
 * complex elementary functions". Long ones stay out of line, since kernels unroll their callers. */
#pragma once

#include "real.cuh"

/* Squares of magnitudes between 1 / this and this neither overflow nor lose digits. */
template <class T>
constexpr T SAFE_MAGNITUDE = T(sizeof(T) == 4 ? 0x1p50 : 0x1p480);

template <class T>
Complex<T> op_complex(T re, T im)
{
    return {re, im};
}

template <class T>
T op_real(Complex<T> z)
{
    return z.re;
}

template <class T>
T op_imag(Complex<T> z)
{
    return z.im;
}

template <class T>
Complex<T> op_conj(Complex<T> z)
{
    return {z.re, -z.im};
}

template <class T>
Complex<T> op_negative(Complex<T> z)
{
    return {-z.re, -z.im};
}

template <class T>
Complex<T> op_round(Complex<T> z)
{
    return {rint(z.re), rint(z.im)};
}

template <class T>
bool op_isnan(Complex<T> z)
{
    return op_isnan(z.re) || op_isnan(z.im);
}

template <class T>
bool op_isinf(Complex<T> z)
{
    return op_isinf(z.re) || op_isinf(z.im);
}

template <class T>
bool op_equal(Complex<T> a, Complex<T> b)
{
    return a.re == b.re && a.im == b.im;
}

template <class T>
bool op_less(Complex<T> a, Complex<T> b)
{
    return a.re == b.re ? a.im < b.im : a.re < b.re && !op_isnan(a.im) && !op_isnan(b.im);
}

template <class T>
bool op_less_equal(Complex<T> a, Complex<T> b)
{
    return op_less(a, b) || op_equal(a, b);
}

template <class T>
Complex<T> op_add(Complex<T> a, Complex<T> b)
{
    return {a.re + b.re, a.im + b.im};
}

template <class T>
Complex<T> op_subtract(Complex<T> a, Complex<T> b)
{
    return {a.re - b.re, a.im - b.im};
}

template <class T>
Complex<T> op_multiply(Complex<T> a, Complex<T> b)
{
    return {a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re};
}

template <class T>
Complex<T> scale(Complex<T> z, T factor)
{
    return {z.re * factor, z.im * factor};
}

template <class T>
Complex<T> times_i(Complex<T> z)
{
    return {-z.im, z.re};
}

template <class T>
Complex<T> over_i(Complex<T> z)
{
    return {z.im, -z.re};
}

template <class T>
T largest_part(Complex<T> z)
{
    return greater(fabs(z.re), fabs(z.im));
}

/* Smith's method, which squares nothing. Each part of a quotient is its numerator over `size`. */
template <class T>
struct Divisor {
    bool is_turned;
    T ratio, size;

    explicit Divisor(Complex<T> b) : is_turned(fabs(b.re) < fabs(b.im))
    {
        if (is_turned)
            b = over_i(b);
        ratio = b.im / b.re;
        size = b.re + b.im * ratio;
    }

    Complex<T> numerators(Complex<T> a) const
    {
        if (is_turned)
            a = over_i(a);
        return {a.re + a.im * ratio, a.im - a.re * ratio};
    }
};

template <class T>
Complex<T> op_divide(Complex<T> a, Complex<T> b)
{
    if (b.re == 0 && b.im == 0)
        return {a.re / T(0), a.im / T(0)};
    const Divisor<T> divisor(b);
    const Complex<T> parts = divisor.numerators(a);
    return {parts.re / divisor.size, parts.im / divisor.size};
}

template <class T>
__noinline__ T extreme_abs(Complex<T> z)
{
    return hypot(z.re, z.im);
}

template <class T>
T op_squared_abs(Complex<T> z)
{
    return fma(z.re, z.re, z.im * z.im);
}

template <class T>
T op_abs(Complex<T> z)
{
    constexpr T limit = SAFE_MAGNITUDE<T> * SAFE_MAGNITUDE<T>;
    const T square = op_squared_abs(z);

    return square > 1 / limit && square < limit ? sqrt(square) : extreme_abs(z);
}

template <class T>
Complex<T> op_sign(Complex<T> z)
{
    if (op_isinf(z.re) != op_isinf(z.im))
        return op_isinf(z.re) ? Complex<T>{op_sign(z.re), 0} : Complex<T>{0, op_sign(z.im)};
    const T size = op_abs(z);
    return size == 0 ? Complex<T>{0, 0} : Complex<T>{z.re / size, z.im / size};
}

template <class T>
__noinline__ Complex<T> op_sqrt(Complex<T> z)
{
    if (op_isinf(z.im))
        return {infinity<T>(), z.im};
    if (z.re == 0 && z.im == 0)
        return {0, z.im};
    /* Away from either end of the range. */
    const T step = T(largest_part(z) > 1 ? 0.5 : sizeof(T) == 4 ? 0x1p16 : 0x1p32);
    const Complex<T> scaled = scale(z, step * step);
    const T large = sqrt((fabs(scaled.re) + op_abs(scaled)) / 2) / step;
    const T small = fabs(z.im) / (2 * large);
    if (z.re < 0)
        return {small, copysign(large, z.im)};
    return {large, copysign(small, z.im)};
}

template <class T>
__noinline__ Complex<T> op_exp(Complex<T> z)
{
    if (z.im == 0)
        return {exp(z.re), z.im};
    if (z.re == -infinity<T>() && !op_less(fabs(z.im), infinity<T>()))
        return {0, 0};
    const Complex<T> phase = {cos(z.im), sin(z.im)};
    const T size = exp(z.re);
    if (!op_isinf(size))
        return scale(phase, size);
    const T root = exp(z.re / 2); /* a part may be finite though the modulus is not */
    return scale(scale(phase, root), root);
}

template <class T>
__noinline__ Complex<T> op_expm1(Complex<T> z)
{
    const Complex<T> power = op_exp(z);
    const T half_sine = sin(z.im / 2);

    if (!(fabs(z.re) < 1))
        return {power.re - 1, power.im};
    return {expm1(z.re) * cos(z.im) - 2 * half_sine * half_sine, power.im};
}

template <class T>
__noinline__ Complex<T> op_log(Complex<T> z)
{
    const T large = largest_part(z), small = lesser(fabs(z.im), fabs(z.re));
    const T angle = atan2(z.im, z.re);

    if (large > T(0.5) && large < 2 && !op_isnan(z))
        return {log1p(fma(small, small, (large - 1) * (large + 1))) / 2, angle};
    if (large > SAFE_MAGNITUDE<T>)
        return {log(op_abs(scale(z, T(0.5)))) + T(LN_2), angle};
    return {log(op_abs(z)), angle};
}

template <class T>
__noinline__ Complex<T> op_log1p(Complex<T> z)
{
    if (largest_part(z) < T(0.5))
        return {log1p(fma(z.im, z.im, z.re * (2 + z.re))) / 2, atan2(z.im, 1 + z.re)};
    return op_log(Complex<T>{1 + z.re, z.im});
}

template <class T>
Complex<T> op_log2(Complex<T> z)
{
    return scale(op_log(z), T(1 / LN_2));
}

template <class T>
Complex<T> op_log10(Complex<T> z)
{
    return scale(op_log(z), T(0.43429448190325183));
}

/* In double precision, because exp magnifies the error of its argument. */
template <class T>
__noinline__ Complex<T> op_pow(Complex<T> a, Complex<T> b)
{
    const complex128 base = cast<complex128>(a), exponent = cast<complex128>(b);

    if (b.re == 0 && b.im == 0)
        return {1, 0};
    if (a.re == 0 && a.im == 0)
        return b.re > 0 ? Complex<T>{0, 0} : Complex<T>{not_a_number<T>(), not_a_number<T>()};
    if (b.im != 0 || b.re != rint(b.re) || fabs(b.re) >= 100)
        return cast<Complex<T>>(op_exp(op_multiply(exponent, op_log(base))));
    const complex128 power = integer_power(base, uint64(fabs(b.re)));
    return cast<Complex<T>>(b.re < 0 ? op_divide(complex128{1, 0}, power) : power);
}

/* A product in which an exact zero outweighs an infinity. */
template <class T>
T times_or_zero(T a, T b)
{
    return a == 0 || b == 0 ? copysign(T(0), a) * copysign(T(1), b) : a * b;
}

template <class T>
__noinline__ Complex<T> op_sinh(Complex<T> z)
{
    return {times_or_zero(sinh(z.re), cos(z.im)), times_or_zero(cosh(z.re), sin(z.im))};
}

template <class T>
__noinline__ Complex<T> op_cosh(Complex<T> z)
{
    return {cosh(z.re) * cos(z.im), times_or_zero(sinh(z.re), sin(z.im))};
}

template <class T>
__noinline__ Complex<T> op_tanh(Complex<T> z)
{
    if (fabs(z.re) > 22) /* the real part has rounded to one, and sinh² would soon overflow */
        return {copysign(T(1), z.re), times_or_zero(2 * sin(2 * z.im), exp(-2 * fabs(z.re)))};
    const T tangent = tan(z.im), secant_squared = 1 + tangent * tangent, sine = sinh(z.re);
    const T divisor = 1 + secant_squared * sine * sine;
    return {secant_squared * sqrt(1 + sine * sine) * sine / divisor, tangent / divisor};
}

template <class T>
Complex<T> op_sin(Complex<T> z)
{
    return over_i(op_sinh(times_i(z)));
}

template <class T>
Complex<T> op_cos(Complex<T> z)
{
    return op_cosh(times_i(z));
}

template <class T>
Complex<T> op_tan(Complex<T> z)
{
    return over_i(op_tanh(times_i(z)));
}

template <class T>
__noinline__ Complex<T> op_acos(Complex<T> z)
{
    if (largest_part(z) > SAFE_MAGNITUDE<T>) {
        const Complex<T> logarithm = op_log(z);
        return {fabs(logarithm.im), -copysign(logarithm.re + T(LN_2), z.im)};
    }
    const Complex<T> below = op_sqrt(Complex<T>{1 - z.re, -z.im});
    const Complex<T> above = op_sqrt(Complex<T>{1 + z.re, z.im});
    return {2 * atan2(below.re, above.re), asinh(above.re * below.im - above.im * below.re)};
}

template <class T>
__noinline__ Complex<T> op_asin(Complex<T> z)
{
    const T im = -op_acos(z).im;

    if (largest_part(z) > SAFE_MAGNITUDE<T>)
        return {atan2(z.re, fabs(z.im)), im};
    const Complex<T> below = op_sqrt(Complex<T>{1 - z.re, -z.im});
    const Complex<T> above = op_sqrt(Complex<T>{1 + z.re, z.im});
    return {atan2(z.re, op_multiply(below, above).re), im};
}

template <class T>
Complex<T> op_acosh(Complex<T> z)
{
    const Complex<T> angle = op_acos(z);

    return {fabs(angle.im), copysign(angle.re, z.im)};
}

template <class T>
Complex<T> op_asinh(Complex<T> z)
{
    return times_i(op_asin(over_i(z)));
}

template <class T>
__noinline__ Complex<T> op_atanh(Complex<T> z)
{
    const T x = fabs(z.re), y = z.im; /* by symmetry, so that log1p is never near -1 */

    if (largest_part(z) > SAFE_MAGNITUDE<T>) {
        const T re = op_isinf(z) ? T(0) : op_divide(Complex<T>{1, 0}, z).re;
        return {copysign(re, z.re), copysign(T(1.5707963267948966), y)};
    }
    const T distance_squared = fma(y, y, (1 - x) * (1 - x));
    const T re = x == 1 && fabs(y) < 1 / SAFE_MAGNITUDE<T> ? (T(LN_2) - log(fabs(y))) / 2
                                                           : log1p(4 * x / distance_squared) / 4;
    return {copysign(re, z.re), atan2(2 * y, fma(-y, y, (1 - x) * (1 + x))) / 2};
}

template <class T>
Complex<T> op_atan(Complex<T> z)
{
    return over_i(op_atanh(times_i(z)));
}
