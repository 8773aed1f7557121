/* Householder reflections H = I − tau·v·vᴴ, with LAPACK's signs, for a team. */
#pragma once

#include "team.cuh"

constexpr int INNER_UNROLL = UNROLL > 1 ? UNROLL : is_complex<Number> ? 1 : 4;

struct Reflection {
    Matrix v; /* one column, which starts with 1 */
    int length;
    Number tau;
    Real beta; /* Hᴴ turns the vector that it was made from into this, and then zeros */
};

inline Real tail_squares(const Team &team, Matrix x, int length, Real factor)
{
    Real sum = 0;

#pragma unroll UNROLL
    for (int i = 1 + team.member; i < length; i += LANES)
        sum = plus_square(sum, scale(x(i), factor));
    return team.sum(sum);
}

/* Its `v` replaces the first column of `x`. */
inline Reflection reflection_from(const Team &team, Matrix x, int length)
{
    Number head = x(0);
    Real tail = tail_squares(team, x, length, 1);
    const bool is_tiny = plus_square(tail, head) < TINY * TINY;

    if (team.any(is_tiny)) {
        head = scale(head, is_tiny ? BOOST : 1);
        tail = tail_squares(team, x, length, is_tiny ? BOOST : 1);
    }
    team.sync();

    Reflection h = {x, length, Number(), op_real(head)};
    if (tail != 0 || op_imag(head) != 0) {
        h.beta = -copysign(sqrt(plus_square(tail, head)), op_real(head));
        const Number gap = op_subtract(head, number(h.beta));
        const Number reciprocal = scale(op_conj(gap), 1 / plus_square(0, gap));

        h.tau = scale(gap, -1 / h.beta);
#pragma unroll UNROLL
        for (int i = 1 + team.member; i < length; i += LANES)
            x(i) = product(scale(x(i), is_tiny ? BOOST : 1), reciprocal);
    }
    h.beta *= is_tiny ? 1 / BOOST : 1;
    if (team.leads())
        x(0) = number(1);
    team.sync();
    return h;
}

/* Subtracts tau·w·wᴴ·x from some columns x, where w is `v` or its conjugate. The members take whole
 * columns, or with SHARES each a part of every one. */
template <bool CONJUGATES, bool SHARES>
void reflect_columns(const Team &team, const Reflection &h, Number tau, Matrix a, int count)
{
    const auto w = [&](int i) { return CONJUGATES ? op_conj(h.v(i)) : h.v(i); };
    const int first = SHARES ? team.member : 0, step = SHARES ? LANES : 1;

#pragma unroll UNROLL
    for (int j = SHARES ? 0 : team.member; j < count; j += SHARES ? 1 : LANES) {
        Number dot = Number();

#pragma unroll INNER_UNROLL
        for (int i = first; i < h.length; i += step)
            dot = minus_product(dot, op_negative(op_conj(w(i))), a(i, j));
        dot = product(tau, SHARES ? team.sum(dot) : dot);
#pragma unroll INNER_UNROLL
        for (int i = first; i < h.length; i += step)
            a(i, j) = minus_product(a(i, j), dot, w(i));
    }
    team.sync();
}

/* Hᴴ·a, for `count` columns. With MAY_SHARE, the sizes must be those of every team. */
template <bool MAY_SHARE = false>
void reflect_from_left(const Team &team, const Reflection &h, Matrix a, int count)
{
    if (MAY_SHARE && LANES > 1 && count < LANES && h.length > 4 * count)
        reflect_columns<false, true>(team, h, op_conj(h.tau), a, count);
    else
        reflect_columns<false, false>(team, h, op_conj(h.tau), a, count);
}

/* a·H, for `count` rows. */
inline void reflect_from_right(const Team &team, const Reflection &h, Matrix a, int count)
{
    reflect_columns<true, false>(team, h, h.tau, a.turned(), count);
}

/* Replaces `count` reflections, which lie from the diagonal of `a` down, with the first `width`
 * columns of their product. */
template <bool MAY_SHARE = false>
void multiply_out(const Team &team, Matrix a, int height, int width, Matrix taus, int count)
{
    team.set_identity(a, height, count, width);
#pragma unroll UNROLL
    for (int j = count - 1; j >= 0; j--) {
        const Number tau = taus(j);

        if (team.leads())
            a(j, j) = number(1);
        team.sync();
        reflect_from_left<MAY_SHARE>(team, {a.from(j, j), height - j, op_conj(tau)},
                                     a.from(j, j + 1), width - j - 1);
#pragma unroll UNROLL
        for (int i = team.member; i < height; i += LANES)
            a(i, j) = i < j ? Number() : minus_product(number(i == j), tau, a(i, j));
    }
    team.sync();
}
