/* The singular values and vectors of each small square matrix. Reflections make it real and
 * bidiagonal, and Golub and Kahan's QR iteration makes that diagonal. */
#include "reflections.cuh"
#include "rotations.cuh"

enum { TAUS, DIAGONAL, BESIDE, LEFT_COSINES, LEFT_SINES, RIGHT_COSINES, RIGHT_SINES };
constexpr int PLACES = LEFT_COSINES;

/* The reflections from the left stay in `a`, and those from the right are applied to `v`. */
inline void bidiagonalize(const Team &team, Matrix a, Matrix v, Band band)
{
    const int n = team.rows;

#pragma unroll UNROLL
    for (int k = 0; k < n; k++) {
        const Reflection left = reflection_from(team, a.from(k, k), n - k);
        const Matrix row = a.from(k, k + 1).turned();
        const int rest = n - k - 1;

        reflect_from_left(team, left, a.from(k, k + 1), rest);
        if (team.leads()) {
            band.d[k] = left.beta;
            team.room.spare(TAUS)(k) = left.tau;
        }
        if (rest == 0)
            break;
        if constexpr (is_complex<Number>) {
#pragma unroll UNROLL
            for (int j = team.member; j < rest; j += LANES)
                row(j) = op_conj(row(j));
            team.sync();
        }
        const Reflection right = reflection_from(team, row, rest);
        reflect_from_right(team, right, a.from(k + 1, k + 1), rest);
        if constexpr (HAS_VECTORS)
            reflect_from_right(team, right, v.from(1, k + 1), n - 1);
        if (team.leads())
            band.e[k] = right.beta;
    }
    team.sync();
}

struct Chaser {
    Real *d, *e;
    Rotations lefts, rights;

    void note(int k, Rotation left, Rotation right) const
    {
        if constexpr (HAS_VECTORS) {
            lefts.note(k, left);
            rights.note(k, right);
        }
    }

    bool is_nearly_singular(int low, int high) const
    {
        Real least = fabs(d[high]), greatest = least;

#pragma unroll 1
        for (int k = low; k < high; k++) {
            least = fmin(least, fabs(d[k]));
            greatest = fmax(greatest, fmax(fabs(d[k]), fabs(e[k])));
        }
        return least <= EPSILON * greatest;
    }

    /* The first diagonal item of BᵀB, less Wilkinson's shift. Differences come before squares,
     * since close singular values are told apart by their last digits. */
    Real shifted_corner(int low, int high) const
    {
        const auto square_gap = [](Real x, Real y) { return (x - y) * (x + y); };
        const Real last = e[high - 1], before = high - 1 > low ? e[high - 2] : 0;
        const Real half_gap = (square_gap(d[high - 1], d[high]) + square_gap(before, last)) / 2;
        const Real across = d[high - 1] * last, root = copysign(hypot(half_gap, across), half_gap);

        return square_gap(d[low], d[high]) + fma(across, across / (half_gap + root), -last * last);
    }

    void chase_with_shift(int low, int high) const
    {
        Real diagonal = d[low], beside = e[low];
        Real x = shifted_corner(low, high), bulge = diagonal * beside;

#pragma unroll 1
        for (int k = low; k < high; k++) {
            const Real next = d[k + 1], next_beside = k + 1 < high ? e[k + 1] : 0;
            const Rotation right = rotation_from(x, bulge);
            const Real corner = right.first(diagonal, beside),
                       above = right.second(diagonal, beside);
            const Real below = right.sine * next, across = right.cosine * next;
            const Rotation left = rotation_from(corner, below);

            if (k > low)
                e[k - 1] = right.first(x, bulge);
            d[k] = left.first(corner, below);
            x = left.first(above, across);
            diagonal = left.second(above, across);
            bulge = left.sine * next_beside;
            beside = left.cosine * next_beside;
            note(k, left, right);
        }
        d[high] = diagonal;
        e[high - 1] = x;
    }

    /* Demmel and Kahan's sweep. It subtracts nothing, so it carries a zero on the diagonal to the
     * end, where a bulge would vanish at it. */
    void chase_without_shift(int low, int high) const
    {
        Rotation left = {1, 0}, right = {1, 0};

#pragma unroll 1
        for (int k = low; k < high; k++) {
            const Real x = d[k] * right.cosine;

            right = rotation_from(x, e[k]);
            const Real length = right.first(x, e[k]);
            const Real corner = left.cosine * length, below = right.sine * d[k + 1];

            if (k > low)
                e[k - 1] = left.sine * length;
            left = rotation_from(corner, below);
            d[k] = left.first(corner, below);
            note(k, left, right);
        }
        const Real last = d[high] * right.cosine;
        d[high] = last * left.cosine;
        e[high - 1] = last * left.sine;
    }

    void operator()(int low, int high) const
    {
        if (is_nearly_singular(low, high))
            chase_without_shift(low, high);
        else
            chase_with_shift(low, high);
    }
};

inline void store_vectors(const Team &team)
{
    const int n = team.rows;

    team.store<Item>(team.args.u, n, n, [&](Room from, Item *to, int row, int column) {
        to[int(from.reals(PLACES)[column]) * n + row] = from.matrix(0)(row, column);
    });
    team.store<Item>(team.args.vh, n, n, [&](Room from, Item *to, int k, int column) {
        const Item item = op_conj(from.matrix(n)(column, k));

        to[column * n + int(from.reals(PLACES)[k])] =
            from.reals(DIAGONAL)[k] < 0 ? op_negative(item) : item;
    });
}

TEAM_KERNEL(small_svd)
{
    const Team team(args, SVD_SPARES);
    const Room room = team.room;
    const int n = team.rows;
    const Matrix u = room.matrix(0), v = room.matrix(n);
    const Band band = {room.reals(DIAGONAL), room.reals(BESIDE)};
    const Chaser chaser = {band.d,
                           band.e,
                           {room.reals(LEFT_COSINES), room.reals(LEFT_SINES)},
                           {room.reals(RIGHT_COSINES), room.reals(RIGHT_SINES)}};

    if (team.count <= 0)
        return;
    team.load(0);
    if constexpr (HAS_VECTORS)
        team.set_identity(v, n, 0, n);
    bidiagonalize(team, u, v, band);
    if constexpr (HAS_VECTORS)
        multiply_out(team, u, n, n, room.spare(TAUS), n);
    team.report(band.diagonalize(team, chaser, [&](int low, int high) {
        chaser.lefts.apply(team, u, low, high);
        chaser.rights.apply(team, v, low, high);
    }));
    band.rank(team, room.reals(PLACES), [](Real value) { return -fabs(value); });
    team.store<Real>(args.values, n, 1, [](Room from, Real *to, int k, int) {
        to[int(from.reals(PLACES)[k])] = fabs(from.reals(DIAGONAL)[k]);
    });
    if constexpr (HAS_VECTORS)
        store_vectors(team);
}
