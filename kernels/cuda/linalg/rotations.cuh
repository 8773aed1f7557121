/* QR iteration on a real band of two diagonals, for a team. Its leader chases each bulge and notes
 * the rotations, and then all the members apply them to their rows of the vectors. */
#pragma once

#include "team.cuh"

struct Rotation {
    Real cosine, sine;

    /* The first and second items of a pair, after it. */
    template <class T>
    T first(T x, T y) const
    {
        return combine(cosine, x, sine, y);
    }

    template <class T>
    T second(T x, T y) const
    {
        return combine(cosine, y, -sine, x);
    }

  private:
    static Real combine(Real a, Real x, Real b, Real y)
    {
        return fma(a, x, b * y);
    }

    static Complex<Real> combine(Real a, Complex<Real> x, Real b, Complex<Real> y)
    {
        return {combine(a, x.re, b, y.re), combine(a, x.im, b, y.im)};
    }
};

/* The one that leaves no second item of this pair. */
inline Rotation rotation_from(Real x, Real y)
{
    const Real factor = fmax(fabs(x), fabs(y)) < TINY ? BOOST : 1;

    x *= factor;
    y *= factor;
    const Real square = fma(x, x, y * y), rough = rsqrt(square);
    const Real reciprocal = fma(rough / 2, fma(-square * rough, rough, Real(1)), rough);

    return y == 0 ? Rotation{1, 0} : Rotation{x * reciprocal, y * reciprocal};
}

/* Rotation k is of columns k and k + 1. */
struct Rotations {
    Real *cosines, *sines;

    void note(int k, Rotation rotation) const
    {
        cosines[k] = rotation.cosine;
        sines[k] = rotation.sine;
    }

    void apply(const Team &team, Matrix a, int low, int high) const
    {
#pragma unroll 1
        for (int i = team.member; i < team.rows; i += LANES) {
            Number carried = a(i, low);

#pragma unroll 2
            for (int k = low; k < high; k++) {
                const Rotation rotation = {cosines[k], sines[k]};
                const Number next = a(i, k + 1);

                a(i, k) = rotation.first(carried, next);
                carried = rotation.second(carried, next);
            }
            a(i, high) = carried;
        }
    }
};

/* Its largest items are not far from 1. e[k] lies between d[k] and d[k + 1]. */
struct Band {
    Real *d, *e;

    bool splits_after(int k, Real tolerance) const
    {
        return fabs(e[k]) <= fmax(tolerance * (fabs(d[k]) + fabs(d[k + 1])), EPSILON * EPSILON);
    }

    /* Calls `chase` and then `apply` on the last part that is not yet diagonal, until none is left.
     * Returns false if that takes too long. */
    template <class Chase, class Apply>
    bool diagonalize(const Team &team, Chase chase, Apply apply) const
    {
        constexpr int PATIENT_SWEEPS = 5, MOST_SWEEPS = 30; /* for each value */
        int high = team.rows - 1;

#pragma unroll 1
        for (int sweep = 0;; sweep++) {
            /* Rounding can keep an item just above the finer one for ever. */
            const Real tolerance = sweep < PATIENT_SWEEPS * team.rows ? EPSILON / 2 : 4 * EPSILON;

#pragma unroll 1
            while (high > 0 && splits_after(high - 1, tolerance))
                high--;
            if (sweep == MOST_SWEEPS * team.rows || !team.any(high > 0))
                return high == 0;
            int low = greater(high - 1, 0);
#pragma unroll 1
            while (low > 0 && !splits_after(low - 1, tolerance))
                low--;
            team.sync();
            if (team.leads() && high > 0) {
                if (low > 0)
                    e[low - 1] = 0;
                chase(low, high);
            }
            team.sync();
            if constexpr (HAS_VECTORS)
                apply(low, high);
        }
    }

    /* The place of each item of `d` once they are in the order of their keys. */
    template <class Key>
    void rank(const Team &team, Real *places, Key key) const
    {
        team.sync();
#pragma unroll UNROLL
        for (int j = team.member; j < team.rows; j += LANES) {
            int place = 0;

#pragma unroll UNROLL
            for (int i = 0; i < team.rows; i++)
                place += i < j ? key(d[i]) <= key(d[j]) : key(d[i]) < key(d[j]);
            places[j] = Real(place);
        }
    }
};
