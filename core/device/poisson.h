/* EXPR_POISSON, for every backend. Compiled as C and by NVRTC. */
#pragma once

#ifndef __CUDACC_RTC__
#include <math.h>
#endif

/* SplitMix64, as a fraction strictly between 0 and 1. */
static inline double poisson_next_fraction(unsigned long long *state)
{
    unsigned long long bits = *state += 0x9e3779b97f4a7c15;

    bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9;
    bits = (bits ^ bits >> 27) * 0x94d049bb133111eb;
    return ((double)((bits ^ bits >> 31) >> 12) + 0.5) * 0x1p-52;
}

/* Stirling's series, arranged so that nothing cancels however large the mean is. */
static inline double poisson_log_probability(double count, double mean)
{
    const double excess = count - mean, square = count * count;
    double factorial = 1;

    if (count >= 16)
        return excess - count * log1p(excess / mean) - 0.5 * log(6.283185307179586 * count) -
               (1.0 / 12 - (1.0 / 360 - 1 / (1260 * square)) / square) / count;
    for (int i = 2; i <= (int)count; i++)
        factorial *= i;
    return count * log(mean) - mean - log(factorial);
}

/* Hörmann's transformed rejection with a squeeze, for a mean of 10 or more. */
static inline double poisson_by_rejection(unsigned long long *state, double mean)
{
    const double b = 0.931 + 2.53 * sqrt(mean), a = 0.02483 * b - 0.059;
    const double hat = 1.1239 + 1.1328 / (b - 3.4), squeeze = 0.9277 - 3.6224 / (b - 2);

    /* Three in four are accepted, so only a mean that is not finite meets the bound. */
    for (int attempt = 0; attempt < 64; attempt++) {
        const double u = poisson_next_fraction(state) - 0.5, v = poisson_next_fraction(state);
        const double margin = 0.5 - fabs(u), count = floor((2 * a / margin + b) * u + mean + 0.43);

        if (margin >= 0.07 && v <= squeeze)
            return count;
        if (count >= 0 &&
            log(v * hat / (a / (margin * margin) + b)) <= poisson_log_probability(count, mean))
            return count;
    }
    return mean;
}

/* `seed` is a random whole number below 2^53. */
static inline double poisson_draw(double seed, double mean)
{
    unsigned long long state = (unsigned long long)seed;

    if (mean >= 10)
        return poisson_by_rejection(&state, mean);
    double probability = exp(-mean), left = poisson_next_fraction(&state);
    int count = 0;
    for (; left > probability && probability > 0x1p-56 && count < 64; count++) {
        left -= probability;
        probability *= mean / (count + 1);
    }
    return count;
}
