/* complex64 transforms down the columns of a matrix with LENGTH rows, in one pass over memory.
 *
 * One block cannot hold enough columns of this length to read them in wide pieces, so a cluster of
 * blocks shares a strip. A column is dealt to PARTS threads, each of which transforms 64 points in
 * registers. They trade results through each other's shared memory, and finish with transforms of
 * PARTS points. An inverse transform is the conjugate of the conjugate's transform. */
#pragma once

#include "arguments.h"
#include "types.cuh"

constexpr int POINTS = COLUMN_POINTS, PARTS = LENGTH / POINTS;
constexpr int BLOCK_PARTS = COLUMN_THREADS / COLUMN_STRIP, CLUSTER_BLOCKS = PARTS / BLOCK_PARTS;

/* The padding keeps the parts in one warp in different banks. */
using Inboxes = float[BLOCK_PARTS][POINTS + 1][COLUMN_STRIP];

inline complex64 product(complex64 a, complex64 b)
{
    return {fma(a.re, b.re, -a.im * b.im), fma(a.re, b.im, a.im * b.re)};
}

constexpr float cosine_of_turns(double turns)
{
    const double angle = 6.283185307179586 * turns;
    double sum = 1, term = 1;

    for (int i = 2; i < 40; i += 2)
        sum += term *= -angle * angle / (i * (i - 1));
    return float(sum);
}

template <int N, int K = 0>
__forceinline__ void butterflies(complex64 *x)
{
    constexpr complex64 root = {cosine_of_turns(1.0 * K / N), -cosine_of_turns(0.25 - 1.0 * K / N)};
    const complex64 a = x[K], b = x[K + N / 2], difference = {a.re - b.re, a.im - b.im};

    x[K] = {a.re + b.re, a.im + b.im};
    x[K + N / 2] = K == 0       ? difference
                   : 4 * K == N ? complex64{difference.im, -difference.re}
                                : product(difference, root);
    if constexpr (K + 1 < N / 2)
        butterflies<N, K + 1>(x);
}

/* Leaves bin k at reversed<N>(k). */
template <int N>
__forceinline__ void transform(complex64 *x)
{
    if constexpr (N > 1) {
        butterflies<N>(x);
        transform<N / 2>(x);
        transform<N / 2>(x + N / 2);
    }
}

template <int N>
constexpr int reversed(int bin)
{
    if constexpr (N == 1)
        return 0;
    else
        return bin % 2 * (N / 2) + reversed<N / 2>(bin / 2);
}

inline complex64 root_of_unity(int power)
{
    complex64 root;

    sincospif(power * (-2.0f / LENGTH), &root.im, &root.re);
    return root;
}

/* Multiplies each bin k by the root to the power part·k, in a coarse and a fine factor. */
__forceinline__ void twiddle(complex64 *x, int part)
{
#pragma unroll
    for (int digit = 1; digit < 8; digit++) {
        const complex64 fine = root_of_unity(part * digit);
        const complex64 coarse = root_of_unity(part * digit * 8);

#pragma unroll
        for (int other = 0; other < 8; other++) {
            complex64 &a = x[reversed<POINTS>(8 * other + digit)];
            complex64 &b = x[reversed<POINTS>(8 * digit + other)];

            a = product(a, fine);
            b = product(b, coarse);
        }
    }
}

inline void cluster_arrive()
{
    asm volatile("barrier.cluster.arrive.aligned;" ::: "memory");
}

inline void cluster_wait()
{
    asm volatile("barrier.cluster.wait.aligned;" ::: "memory");
}

/* Stores `offset` floats beyond that block's counterpart of `own`. */
inline void store_in_block(int block, const float *own, int offset, float value)
{
    uint32 address = uint32(__cvta_generic_to_shared(own));

    asm("mapa.shared::cluster.u32 %0, %0, %1;" : "+r"(address) : "r"(block));
    asm volatile("st.shared::cluster.f32 [%0], %1;" ::"r"(address + 4 * offset), "f"(value)
                 : "memory");
}

/* Bin k goes to part k % PARTS. Real and imaginary parts go in turn, which halves the inboxes. The
 * first barrier finds every block started, or done reading. */
template <bool IMAGINARY>
__forceinline__ void trade(complex64 *x, Inboxes &inboxes, int part, int column)
{
    cluster_wait();
#pragma unroll
    for (int k = 0; k < POINTS; k++) {
        const complex64 z = x[reversed<POINTS>(k)];
        const int receiver = k % PARTS, slot = receiver % BLOCK_PARTS * (POINTS + 1) + k - receiver;

        store_in_block(receiver / BLOCK_PARTS, &inboxes[0][part][column], slot * COLUMN_STRIP,
                       IMAGINARY ? z.im : z.re);
    }
    cluster_arrive();
    cluster_wait();
#pragma unroll
    for (int i = 0; i < POINTS; i++)
        (IMAGINARY ? x[i].im : x[i].re) = inboxes[part % BLOCK_PARTS][i][column];
}

extern "C" __global__ void __cluster_dims__(CLUSTER_BLOCKS, 1, 1)
    __launch_bounds__(COLUMN_THREADS, 384 / COLUMN_THREADS)
        column_fft(const column_fft_arguments args)
{
    __shared__ Inboxes inboxes;
    const int place = threadIdx.x % COLUMN_STRIP;
    const int part = blockIdx.x % CLUSTER_BLOCKS * BLOCK_PARTS + threadIdx.x / COLUMN_STRIP;
    const int64 column = int64(blockIdx.x / CLUSTER_BLOCKS) * COLUMN_STRIP + place;
    const int64 first = part * args.columns + lesser(column, args.columns - 1);
    const int64 step = PARTS * args.columns;
    complex64 x[POINTS];

    cluster_arrive();
#pragma unroll
    for (int i = 0; i < POINTS; i++)
        x[i] = static_cast<const complex64 *>(args.in)[first + i * step];
#pragma unroll
    for (complex64 &z : x)
        z.im *= args.sign;
    transform<POINTS>(x);
    twiddle(x, part);
    trade<false>(x, inboxes, part, place);
    cluster_arrive();
    trade<true>(x, inboxes, part, place);
    if (column >= args.columns)
        return;
#pragma unroll
    for (int i = 0; i < POINTS; i += PARTS)
        transform<PARTS>(x + i);
#pragma unroll
    for (int i = 0; i < POINTS; i++) {
        constexpr int TRANSFORMS = POINTS / PARTS;
        const complex64 z = x[i % TRANSFORMS * PARTS + reversed<PARTS>(i / TRANSFORMS)];

        static_cast<complex64 *>(args.out)[first + i * step] = {z.re, z.im * args.sign};
    }
}
