/* The eigenvalues and right eigenvectors of each small matrix, from its Schur form. */
#include "schur.cuh"

enum { OPENING, SCALES, LAST_ITEMS };

/* Whether column i has nothing off the diagonal in rows `low` to `high`. */
inline bool is_alone(Matrix a, int i, int low, int high)
{
#pragma unroll 1
    for (int j = low; j <= high; j++)
        if (j != i && size(a(j, i)) != 0)
            return false;
    return true;
}

inline void swap_columns(Matrix a, int n, int i, int k)
{
#pragma unroll 1
    for (int j = 0; j < n; j++) {
        const Number held = a(j, i);

        a(j, i) = a(j, k);
        a(j, k) = held;
    }
}

/* Permutes to either end the eigenvalues that can be read off the diagonal, which keeps them exact.
 * They get a scale of 0, and the others 1. For one member. */
inline void isolate(const Schur &schur, Real *scales)
{
    const int n = schur.team.rows;
    int low = 0, high = n - 1;

#pragma unroll 1
    for (int i = 0; i <= high; i++) {
        const bool goes_first = is_alone(schur.a, i, low, high);

        if (!goes_first && !is_alone(schur.a.turned(), i, low, high))
            continue;
        const int place = goes_first ? low++ : high--;
        swap_columns(schur.a, n, i, place);
        swap_columns(schur.a.turned(), n, i, place);
        if constexpr (HAS_VECTORS)
            swap_columns(schur.z, n, i, place);
        i = low - 1;
    }
#pragma unroll 1
    for (int i = 0; i < n; i++)
        scales[i] = Real(low <= i && i <= high);
}

/* Multiplies column i and divides row i by a power of two, if that brings their sizes closer. */
inline bool balance_one(const Schur &schur, Real *scales, int i)
{
    const Team &team = schur.team;
    const Matrix a = schur.a;
    Real column = 0, row = 0;

#pragma unroll 1
    for (int j = team.member; j < team.rows; j += LANES) {
        column += scales[j] == 0 ? 0 : size(a(j, i));
        row += scales[j] == 0 ? 0 : size(a(i, j));
    }
    column = team.sum(column);
    row = team.sum(row);

    const bool may_change = scales[i] != 0 && fmin(column, row) > NEGLIGIBLE;
    const Real wanted = ldexp(Real(1), may_change ? (ilogb(row) - ilogb(column)) / 2 : 0);
    const Real total = fmin(fmax(scales[i] * wanted, TINY), 1 / TINY);
    const Real factor = may_change ? total / scales[i] : 1, reciprocal = 1 / factor;
    const bool gains = column * factor + row * reciprocal < Real(0.9) * (column + row);

    team.sync();
#pragma unroll 1
    for (int j = team.member; gains && j < team.rows; j += LANES) {
        if constexpr (HAS_VECTORS)
            schur.z(j, i) = scale(schur.z(j, i), factor);
        if (j == i) {
            scales[i] = total;
        } else {
            a(j, i) = scale(a(j, i), factor);
            a(i, j) = scale(a(i, j), reciprocal);
        }
    }
    team.sync();
    return gains;
}

inline void balance(const Schur &schur, Real *scales)
{
    constexpr int MOST_PASSES = 32;
    const Team &team = schur.team;
    bool has_changed = true;

    if (team.leads())
        isolate(schur, scales);
    team.sync();
#pragma unroll 1
    for (int pass = 0; pass < MOST_PASSES && team.any(has_changed); pass++) {
        has_changed = false;
#pragma unroll 1
        for (int i = 0; i < team.rows; i++)
            has_changed |= balance_one(schur, scales, i);
    }
}

inline Real mean_column_size(const Team &team, Matrix a)
{
    Real sum = 0;

#pragma unroll 1
    for (int j = 0; j < team.rows; j++)
#pragma unroll 1
        for (int i = team.member; i < team.rows; i += LANES)
            sum += size(a(i, j));
    sum = team.sum(sum);
    team.sync();
    return sum / team.rows;
}

/* Eigenvector k of the triangle `t` goes to the part of row k before the diagonal, and the item
 * that belongs on the diagonal is returned. It shrinks as it must, so that no item overflows. */
inline Real substitute(Matrix t, int k)
{
    const Real least = fmax(EPSILON * size(t(k, k)), NEGLIGIBLE);
    Real last = 1;

#pragma unroll 1
    for (int i = k - 1; i >= 0; i--) {
        Number sum = scale(t(i, k), -last), pivot = op_subtract(t(i, i), t(k, k));

#pragma unroll 1
        for (int j = i + 1; j < k; j++)
            sum = minus_product(sum, t(i, j), t(k, j));
        if (size(pivot) < least)
            pivot = number(least);
        const Real factor = size(sum) > size(pivot) ? size(pivot) / size(sum) : 1;
#pragma unroll 1
        for (int j = i + 1; factor < 1 && j < k; j++)
            t(k, j) = scale(t(k, j), factor);
        last *= factor;
        t(k, i) = op_divide(scale(sum, factor), pivot);
    }
    return last;
}

/* To length 1, with its largest item real. */
inline void normalize(Matrix x, int n, bool is_real)
{
    Number largest = x(0);
    Real squares = 0;

#pragma unroll 1
    for (int i = 1; i < n; i++)
        if (size(x(i)) > size(largest))
            largest = x(i);
    const Number reciprocal = op_divide(number(1), largest);
#pragma unroll 1
    for (int i = 0; i < n; i++) {
        const Number item = product(x(i), reciprocal);

        x(i) = is_real ? number(item.re) : item;
        squares = plus_square(squares, x(i));
    }
    const Real factor = 1 / sqrt(squares);
#pragma unroll 1
    for (int i = 0; i < n; i++)
        x(i) = scale(x(i), factor);
}

/* Replaces `z` with the eigenvectors of z·t·z⁻¹. */
inline void find_vectors(const Team &team, Matrix t, Matrix z)
{
    const int n = team.rows;
    Real *const last_items = team.room.reals(LAST_ITEMS);

    team.sync();
#pragma unroll 1
    for (int k = team.member; k < n; k += LANES)
        last_items[k] = substitute(t, k);
    team.sync();
#pragma unroll 1
    for (int i = team.member; i < n; i += LANES)
#pragma unroll 1
        for (int k = n - 1; k >= 0; k--) {
            Number sum = scale(z(i, k), last_items[k]);

#pragma unroll 1
            for (int j = 0; j < k; j++)
                sum = minus_product(sum, op_negative(z(i, j)), t(k, j));
            z(i, k) = sum;
        }
    team.sync();
#pragma unroll 1
    for (int k = team.member; k < n; k += LANES)
        normalize(z.from(0, k), n, !is_complex<Item> && t(k, k).im == 0);
}

TEAM_KERNEL(small_eig)
{
    const Team team(args, EIG_SPARES);
    const int n = team.rows;
    const Schur schur = {team, team.room.matrix(0), team.room.matrix(n), team.room.spare(OPENING)};

    if (team.count <= 0)
        return;
    team.load(0);
    if constexpr (HAS_VECTORS)
        team.set_identity(schur.z, n, 0, n);
    balance(schur, team.room.reals(SCALES));
    schur.make_hessenberg();
    team.report(schur.triangularize(mean_column_size(team, schur.a)));
    team.store<Number>(args.values, n, 1,
                       [](Room from, Number *to, int k, int) { to[k] = from.matrix(0)(k, k); });
    if constexpr (HAS_VECTORS) {
        find_vectors(team, schur.a, schur.z);
        team.store<Item>(args.u, n, n, [&](Room from, Item *to, int row, int k) {
            const bool ends_pair = !is_complex<Item> && k > 0 && from.matrix(0)(k, k).im < 0;

            to[k * n + row] = ends_pair ? cast<Item>(from.matrix(n)(row, k - 1).im)
                                        : cast<Item>(from.matrix(n)(row, k));
        });
    }
}
