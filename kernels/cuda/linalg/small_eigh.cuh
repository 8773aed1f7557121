/* The eigenvalues and vectors of each small Hermitian matrix. Reflections make it real and
 * tridiagonal, and QR iteration with Wilkinson's shift makes that diagonal. */
#define UNROLLED_BYTES 72

#include "reflections.cuh"
#include "rotations.cuh"

enum { TAUS, DIAGONAL, BESIDE, COSINES, SINES, PLACES = COSINES };

inline void tridiagonalize(const Team &team, Matrix a, Band band)
{
    const int n = team.rows;

#pragma unroll UNROLL
    for (int j = 0; j < n - 1; j++)
#pragma unroll UNROLL
        for (int i = j + 1 + team.member; i < n; i += LANES)
            a(j, i) = op_conj(a(i, j));
    team.sync();
#pragma unroll UNROLL
    for (int k = 0; k < n - 1; k++) {
        const Reflection h = reflection_from(team, a.from(k + 1, k), n - k - 1);

        reflect_from_left(team, h, a.from(k + 1, k + 1), n - k - 1);
        reflect_from_right(team, h, a.from(k + 1, k + 1), n - k - 1);
        if (team.leads()) {
            band.e[k] = h.beta;
            team.room.spare(TAUS)(k) = h.tau;
        }
    }
#pragma unroll UNROLL
    for (int k = team.member; k < n; k += LANES)
        band.d[k] = op_real(a(k, k));
    team.sync();
}

inline void chase(Band band, Rotations rotations, int low, int high)
{
    Real *const d = band.d, *const e = band.e;
    const Real half_gap = (d[high - 1] - d[high]) / 2, square = e[high - 1] * e[high - 1];
    const Real root = copysign(sqrt(fma(half_gap, half_gap, square)), half_gap);
    Real diagonal = d[low], beside = e[low];
    Real x = diagonal - (d[high] - square / (half_gap + root)), bulge = beside;

#pragma unroll 1
    for (int k = low; k < high; k++) {
        const Real next = d[k + 1], next_beside = k + 1 < high ? e[k + 1] : 0;
        const Rotation g = rotation_from(x, bulge);
        const Real t = fma(next - diagonal, g.sine, 2 * g.cosine * beside);

        if (k > low)
            e[k - 1] = g.first(x, bulge);
        d[k] = fma(g.sine, t, diagonal);
        diagonal = fma(-g.sine, t, next);
        x = fma(g.cosine, t, -beside);
        bulge = g.sine * next_beside;
        beside = g.cosine * next_beside;
        if constexpr (HAS_VECTORS)
            rotations.note(k, g);
    }
    d[high] = diagonal;
    e[high - 1] = x;
}

TEAM_KERNEL(small_eigh)
{
    const Team team(args, EIGH_SPARES);
    const Room room = team.room;
    const Band band = {room.reals(DIAGONAL), room.reals(BESIDE)};
    const Rotations rotations = {room.reals(COSINES), room.reals(SINES)};
    /* The reflections become the vectors where they lie, so those start one column earlier. */
    const Matrix a = room.matrix(1), vectors = room.matrix(0);
    const int n = team.rows;

    if (team.count <= 0)
        return;
    team.load(1);
    tridiagonalize(team, a, band);
    if constexpr (HAS_VECTORS) {
#pragma unroll UNROLL
        for (int i = team.member; i < n; i += LANES)
            vectors(i, 0) = vectors(0, i) = number(i == 0);
        multiply_out(team, vectors.from(1, 1), n - 1, n - 1, room.spare(TAUS), n - 1);
    }
    team.report(band.diagonalize(
        team, [&](int low, int high) { chase(band, rotations, low, high); },
        [&](int low, int high) { rotations.apply(team, vectors, low, high); }));
    band.rank(team, room.reals(PLACES), [](Real value) { return value; });
    team.store<Real>(args.values, n, 1, [](Room from, Real *to, int k, int) {
        to[int(from.reals(PLACES)[k])] = from.reals(DIAGONAL)[k];
    });
    if constexpr (HAS_VECTORS)
        team.store<Item>(args.a, n, n, [&](Room from, Item *to, int row, int column) {
            to[int(from.reals(PLACES)[column]) * n + row] = from.matrix(0)(row, column);
        });
}
