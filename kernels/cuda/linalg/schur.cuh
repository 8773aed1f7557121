/* Schur forms, for a team that holds complex numbers. Francis's sweeps take two shifts at once, so
 * a real matrix stays real until a 2 by 2 block has split off, and its eigenvalues come out real or
 * in exact conjugate pairs. */
#pragma once

#include "reflections.cuh"

/* What is smaller is nothing, beside a matrix whose largest item was near 1. */
constexpr Real NEGLIGIBLE = LEAST_NORMAL / EPSILON;

inline Real size(Number z)
{
    return fabs(z.re) + fabs(z.im);
}

/* The vector of a sweep's first reflection. For a 2 by 2 block, that alone makes it triangular. */
struct Opening {
    Number vector[3], values[2];
};

inline Opening open_pair(Matrix block)
{
    const Number half_gap = scale(op_subtract(block(0, 0), block(1, 1)), Real(0.5));
    const Real unit = size(half_gap) + size(block(0, 1)) + size(block(1, 0)), factor = 1 / unit;
    const Number p = scale(half_gap, factor), below = scale(block(1, 0), factor);
    const Number across = product(scale(block(0, 1), factor), below);
    Number root = op_sqrt(minus_product(across, op_negative(p), p));
    const bool is_conjugate = !is_complex<Item> && root.im != 0;

    if (is_conjugate ? root.im < 0 : product(op_conj(p), root).re < 0)
        root = op_negative(root);
    const Number z = op_add(p, root), first = op_add(block(1, 1), scale(z, unit));
    const Number rest = size(z) == 0 ? z : scale(op_divide(across, z), unit);

    return {{z, below}, {first, is_conjugate ? op_conj(first) : op_subtract(block(1, 1), rest)}};
}

/* The shifts are the eigenvalues of the block at the end. Some matrices are left as they were by
 * those, so now and then a sweep that has stalled takes others. */
inline Opening open_sweep(Matrix start, Matrix end, int stalls)
{
    Number a = end(0, 0), b = end(0, 1), c = end(1, 0), d = end(1, 1);

    if (stalls % 8 == 7) {
        const Real reach = size(c) + (stalls % 16 == 7 ? size(end(0, -1)) : 0);

        a = d = op_add(d, number(Real(0.8) * reach));
        b = number(Real(-0.6) * reach);
        c = op_negative(b);
    }
    const Number from_a = op_subtract(start(0, 0), a), from_d = op_subtract(start(0, 0), d);
    const Real factor = 1 / (size(from_d) + size(c) + size(start(1, 0)));
    const Number below = scale(start(1, 0), factor);
    const Number corner =
        minus_product(product(from_a, scale(from_d, factor)), b, scale(c, factor));

    return {{minus_product(corner, op_negative(below), start(0, 1)),
             product(below, op_add(from_a, op_subtract(start(1, 1), d))),
             product(below, start(2, 1))}};
}

/* Turns `a` into z⁻¹·a·z, and keeps the product of all those z. */
struct Schur {
    const Team &team;
    Matrix a, z, spare;

    /* On rows and columns from k on. Only so many columns and rows of those hold anything. */
    void transform(const Reflection &h, int k, int width, int height) const
    {
        reflect_from_left(team, h, a.from(k, k), width);
        reflect_from_right(team, h, a.from(0, k), height);
        if constexpr (HAS_VECTORS)
            reflect_from_right(team, h, z.from(0, k), height > 0 ? team.rows : 0);
    }

    /* Leaves what the reflection makes of the vector that it came from. */
    void settle(const Reflection &h) const
    {
#pragma unroll 1
        for (int i = team.member; i < h.length; i += LANES)
            h.v(i) = number(i == 0 ? h.beta : 0);
        team.sync();
    }

    void make_hessenberg() const
    {
        const int n = team.rows;

#pragma unroll 1
        for (int k = 1; k < n - 1; k++) {
            const Reflection h = reflection_from(team, a.from(k, k - 1), n - k);

            transform(h, k, n - k, n);
            settle(h);
        }
    }

    /* `floor` stands in for the diagonal, if that is smaller. */
    bool splits_before(int k, Real floor) const
    {
        const Real near = fmax(size(a(k - 1, k - 1)) + size(a(k, k)), floor);

        return size(a(k, k - 1)) <= fmax(EPSILON * near, NEGLIGIBLE);
    }

    /* It has nothing to do if `low` is `high`. */
    void sweep(int low, int high, int stalls) const
    {
        const bool opens = team.leads() && low < high, is_pair = high == low + 1;
        Opening opening = {};

        team.sync();
        if (opens) {
            opening = is_pair ? open_pair(a.from(low, low))
                              : open_sweep(a.from(low, low), a.from(high - 1, high - 1), stalls);
            spare(0) = opening.vector[0];
            spare(1) = opening.vector[1];
            if (!is_pair)
                spare(2) = opening.vector[2];
            if (low > 0)
                a(low, low - 1) = Number();
        }
        team.sync();
#pragma unroll 1
        for (int k = low; team.any(k < high); k++) {
            const bool works = k < high;
            const Reflection h = reflection_from(team, works && k > low ? a.from(k, k - 1) : spare,
                                                 works ? lesser(3, high - k + 1) : 1);

            transform(h, k, works ? team.rows - k : 0, works ? lesser(k + 3, high) + 1 : 0);
            settle(h);
        }
        if (opens && is_pair) {
            a(low, low) = opening.values[0];
            a(high, high) = opening.values[1];
            a(high, low) = Number();
        }
        team.sync();
    }

    /* Returns false if it takes too long. What is below the diagonal is left undefined. */
    bool triangularize(Real norm) const
    {
        constexpr int SWEEPS_PER_VALUE = 30, PATIENCE = 10;
        int high = team.rows - 1, stalls = 0;

#pragma unroll 1
        for (int sweeps_left = SWEEPS_PER_VALUE * greater(team.rows, 10);; sweeps_left--) {
#pragma unroll 1
            for (; high > 0 && splits_before(high, stalls < PATIENCE ? 0 : norm); stalls = 0)
                high--;
            if (sweeps_left == 0 || !team.any(high > 0))
                return high == 0;
            int low = greater(high - 1, 0);
#pragma unroll 1
            while (low > 0 && !splits_before(low, stalls < PATIENCE ? 0 : norm))
                low--;
            sweep(low, high, stalls++);
        }
    }
};
