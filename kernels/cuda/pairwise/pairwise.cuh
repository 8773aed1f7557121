/* The kernel function KIND of two points of REALs. */
#pragma once

#include "arguments.h"
#include "real.cuh"

using Real = REAL;

enum Kind { Gaussian, Laplacian, Matern32, Matern52, Linear, Polynomial, Sigmoid };

constexpr bool IS_RADIAL = KIND < Linear;
constexpr double LOG2_E = 1 / LN_2;

/* In float32 these are one instruction each, within two units in the last place. */
inline float quick_exp2(float x)
{
    asm("ex2.approx.ftz.f32 %0, %0;" : "+f"(x));
    return x;
}

inline float quick_sqrt(float x)
{
    asm("sqrt.approx.ftz.f32 %0, %0;" : "+f"(x));
    return x;
}

inline double quick_exp2(double x)
{
    return exp2(x);
}

inline double quick_sqrt(double x)
{
    return sqrt(x);
}

__noinline__ inline Real general_power(Real base, Real exponent)
{
    return pow(base, exponent);
}

inline Real coordinate_scale(const pairwise_arguments &args, int coordinate)
{
    return args.scales ? static_cast<const Real *>(args.scales)[coordinate] : Real(args.scale);
}

/* Adds one coordinate to a squared distance or an inner product. Subtracting before scaling is what
 * keeps distances accurate far from the origin. */
inline Real add_coordinate(Real measure, Real x, Real y, Real scale)
{
    const Real difference = (x - y) * scale;

    return IS_RADIAL ? fma(difference, difference, measure) : fma(x, y, measure);
}

struct Function {
    Real factor, beta, degree;

    /* `scale` is whatever part of the scaling the distances still lack. */
    Function(const pairwise_arguments &args, double scale) : beta(args.beta), degree(args.degree)
    {
        constexpr double weight = KIND == Gaussian   ? -LOG2_E / 2
                                  : KIND == Matern32 ? 3
                                  : KIND == Matern52 ? 5
                                                     : 1;

        factor = Real(IS_RADIAL ? weight * scale * scale : args.gamma);
        if (!IS_RADIAL && args.coefficients) {
            const Real *coefficients = static_cast<const Real *>(args.coefficients);

            beta = coefficients[0];
            factor = coefficients[1];
            degree = coefficients[2];
        }
    }

    Real operator()(Real measure) const
    {
        if (KIND == Gaussian)
            return quick_exp2(measure * factor);
        if (IS_RADIAL)
            return matern(quick_sqrt(measure * factor));
        const Real p = fma(measure, factor, beta);
        return KIND == Linear ? p : KIND == Sigmoid ? tanh(p) : power(p);
    }

  private:
    static Real matern(Real r)
    {
        const Real decay = quick_exp2(r * Real(-LOG2_E));

        r = lesser(r, Real(1000)); /* where the decay is zero, the polynomial must be finite */
        if (KIND == Laplacian)
            return decay;
        return decay * (KIND == Matern32 ? 1 + r : fma(fma(r, Real(1.0 / 3), Real(1)), r, Real(1)));
    }

    /* The usual degrees are worth a branch: pow takes a hundred instructions. */
    Real power(Real p) const
    {
        if (degree == 2 || degree == 3)
            return p * p * (degree == 3 ? p : 1);
        return general_power(p, degree);
    }
};
