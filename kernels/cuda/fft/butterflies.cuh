/* Forward transforms of up to 32 points, in one thread's registers. Every loop is unrolled, so the
 * roots of unity become constants. */
#pragma once

#include "complex.cuh"

/* exp(−2πi·k / N) for each k, from Taylor series about the nearest quarter turn. */
template <class T, int N>
struct Roots {
    Complex<T> of[N];

    constexpr Roots() : of{}
    {
        for (int k = 0; k < N; k++) {
            const int quarters = (8 * k + N) / (2 * N);
            const double x = 1.5707963267948966 * (4 * k - quarters * N) / N;
            double cosine = 1, sine = 1;

            for (int n = 18; n > 0; n -= 2) {
                cosine = 1 - cosine * x * x / (n * (n - 1));
                sine = 1 - sine * x * x / (n * (n + 1));
            }
            const double parts[] = {cosine, -sine * x, -cosine, sine * x};
            of[k] = {T(parts[quarters % 4]), T(parts[(quarters + 1) % 4])};
        }
    }
};

template <class T>
__forceinline__ Complex<T> rotate(Complex<T> z, Complex<T> w)
{
    return {fma(z.re, w.re, -(z.im * w.im)), fma(z.re, w.im, z.im * w.re)};
}

template <class T>
__forceinline__ Complex<T> add_scaled(Complex<T> sum, Complex<T> z, T factor)
{
    return {fma(z.re, factor, sum.re), fma(z.im, factor, sum.im)};
}

/* z·exp(−2πi·k / N), for a constant k below N. */
template <int N, class T>
__forceinline__ Complex<T> turn(Complex<T> z, int k, const Roots<T, N> &roots)
{
    if (4 * k % N != 0)
        return rotate(z, roots.of[k]);
    z = 4 * k / N & 1 ? over_i(z) : z;
    return 4 * k / N & 2 ? op_negative(z) : z;
}

/* Points j and N − j meet conjugate roots, so their sum takes the cosine and their difference the
 * sine. */
template <int N, class T>
__forceinline__ void odd_butterfly(Complex<T> (&z)[N])
{
    constexpr Roots<T, N> roots;
    const Complex<T> first = z[0];
    Complex<T> sums[N / 2 + 1], differences[N / 2 + 1];

#pragma unroll
    for (int j = 1; j <= N / 2; j++) {
        sums[j] = op_add(z[j], z[N - j]);
        differences[j] = times_i(op_subtract(z[j], z[N - j]));
        z[0] = op_add(z[0], sums[j]);
    }
#pragma unroll
    for (int k = 1; k <= N / 2; k++) {
        Complex<T> even = add_scaled(first, sums[1], roots.of[k].re);
        Complex<T> odd = scale(differences[1], roots.of[k].im);

#pragma unroll
        for (int j = 2; j <= N / 2; j++) {
            even = add_scaled(even, sums[j], roots.of[j * k % N].re);
            odd = add_scaled(odd, differences[j], roots.of[j * k % N].im);
        }
        z[k] = op_add(even, odd);
        z[N - k] = op_subtract(even, odd);
    }
}

template <int N, class T>
__forceinline__ void butterfly(Complex<T> (&z)[N])
{
    constexpr int A = N % 4 == 0 && N > 4 ? 4
                      : N % 2 == 0        ? 2
                      : N % 3 == 0        ? 3
                      : N % 5 == 0        ? 5
                                          : N,
                  B = N / A;

    if constexpr (N == 2) {
        const Complex<T> first = z[0];

        z[0] = op_add(first, z[1]);
        z[1] = op_subtract(first, z[1]);
    } else if constexpr (B == 1) {
        odd_butterfly(z);
    } else {
        constexpr Roots<T, N> roots;
        Complex<T> rows[A][B];

#pragma unroll
        for (int b = 0; b < B; b++) {
            Complex<T> column[A];

#pragma unroll
            for (int a = 0; a < A; a++)
                column[a] = z[a * B + b];
            butterfly(column);
#pragma unroll
            for (int a = 0; a < A; a++)
                rows[a][b] = turn(column[a], a * b, roots);
        }
#pragma unroll
        for (int a = 0; a < A; a++) {
            butterfly(rows[a]);
#pragma unroll
            for (int b = 0; b < B; b++)
                z[a + b * A] = rows[a][b];
        }
    }
}

/* exp(−2πi·k / N). */
template <class T, int N>
__forceinline__ Complex<T> root_of_unity(unsigned k)
{
    const T half_turns = T(k) * T(-2.0 / N);
    Complex<T> root;

    if constexpr (sizeof(T) == 4)
        sincospif(half_turns, &root.im, &root.re);
    else
        sincospi(half_turns, &root.im, &root.re);
    return root;
}

/* Multiplies point j by exp(−2πi·j·k / N). No factor is more than three products away from one of
 * those that are computed, which keeps it accurate. */
template <int N, int RADIX, class T>
__forceinline__ void twiddle(Complex<T> (&z)[RADIX], unsigned k)
{
    Complex<T> powers[RADIX];

#pragma unroll
    for (int j = 1; j < RADIX; j++) {
        const int part = j < 4 ? 1 : j % 4 ? j % 4 : j == 16 ? 16 : 4;

        powers[j] = j == part ? root_of_unity<T, N>(j * k) : rotate(powers[j - part], powers[part]);
        z[j] = rotate(z[j], powers[j]);
    }
}
