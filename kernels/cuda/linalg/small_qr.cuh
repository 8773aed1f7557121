/* The QR factors of each small matrix, by Householder reflections. */
#include "reflections.cuh"

inline void store_columns(const Team &team, void *out, int count)
{
    team.store<Item>(out, team.rows, count, [&](Room room, Item *to, int row, int column) {
        to[column * team.rows + row] = room.matrix()(row, column);
    });
}

TEAM_KERNEL(small_qr)
{
    const Team team(args, QR_SPARES);
    const Matrix a = team.room.matrix(), taus = team.room.spare(0);
    const int m = team.rows, n = team.columns, count = lesser(m, n);

    if (team.count <= 0)
        return;
    team.load(0);
#pragma unroll UNROLL
    for (int k = 0; k < count; k++) {
        const Reflection h = reflection_from(team, a.from(k, k), m - k);

        reflect_from_left<true>(team, h, a.from(k, k + 1), n - k - 1);
        if (team.leads()) {
            a(k, k) = number(h.beta);
            taus(k) = h.tau;
        }
    }
    team.report(true);
    store_columns(team, args.a, n);
    if constexpr (HAS_VECTORS) {
        multiply_out<true>(team, a, m, args.vector_count, taus, count);
        store_columns(team, args.u, args.vector_count);
    }
}
