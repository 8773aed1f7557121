/* Solves each small system by LU, and finds out whether it is ill-conditioned.
 *
 * The condition number takes a solve for each column of the identity. So PROBES irregular sides go
 * first, beside the caller's. They bound it from below, seldom loosely, and only a warp in which
 * one comes anywhere near the limit goes on. All those sides are multiplied by the norm, which
 * keeps their solutions in range. */
#include "small_lu.cuh"

constexpr int PROBES = 2;
constexpr float SUSPICIOUS = CONDITION_LIMIT / (sizeof(Real) == 4 ? 0x1p10 : 0x1p20);

/* Between -1 and 1, and for a seed of zero 0. */
inline float irregular(uint32 row, uint32 seed)
{
    uint32 bits = (row + 1) * 0x9e3779b9u;

    bits = (bits ^ bits >> 15) * 0x85ebca6bu;
    return float(int((bits ^ bits >> 13) * seed)) * 0x1p-31f;
}

struct Factors {
    const System &system;
    Item *items;       /* by rows, which are not exchanged */
    uint8 *pivot_rows; /* for each step */
    const Real *column_factors;
    Real norm;
    int failure;

    explicit Factors(const System &of) : system(of)
    {
        __shared__ alignas(VECTOR_BYTES) uint8 rows[WARPS][WARP_MATRICES][ORDER];
        Elimination lu(system);

        items = system.room().factors[system.matrix];
        pivot_rows = rows[system.warp][system.matrix];
        column_factors = lu.column_factors;
        norm = system.join(lu.norm, [](Real a, Real b) { return fmax(a, b); });
        lu.run([&](int slot, int k, Item item, int pivot_row) {
            items[lu.row(slot) * FACTOR_PITCH + k] = item;
            if (lu.row(slot) == 0)
                pivot_rows[k] = pivot_row;
        });
        failure = lu.failure;
        __syncwarp();
    }

    /* `x` starts as a side, in the order of the pivot rows. */
    __forceinline__ void solve(Item (&x)[ORDER]) const
    {
        const auto line = [&](int i) { return items + pivot_rows[i] * FACTOR_PITCH; };
        Real greatest = 0;

#pragma unroll
        for (int i = 0; i < ORDER; i++)
            greatest = fmax(greatest, magnitude(x[i]));
        const Real factor = range_factor(greatest), back = 1 / factor;
#pragma unroll
        for (int i = 0; i < ORDER; i++)
            x[i] = scale(x[i], factor);
        Triangle<false, false, false, true, PACK_ITEMS>::substitute(x, line);
        forget_memory();
        Triangle<true, false, false, false, PACK_ITEMS>::substitute(x, line);
#pragma unroll
        for (int i = 0; i < ORDER; i++)
            x[i] = scale(x[i], column_factors[i] * back);
    }
};

/* What a lane solves for next: the caller's sides, then the probes, and from `identity` on the
 * columns of that. The magnitudes of all but the caller's solutions are added to `sums`. */
struct Sides {
    const System &system;
    const Factors &factors;
    const int given = system.args.side_count;
    const int identity = (given + PROBES + LANES - 1) / LANES * LANES;
    float sums[ORDER] = {};

    bool has(int column) const
    {
        return system.exists() &&
               (column < identity ? column < given + PROBES : column < identity + ORDER);
    }

    __forceinline__ void read(int column, Item (&x)[ORDER]) const
    {
        if (column < given) {
            const Item *side = system.side(column);

#pragma unroll
            for (int i = 0; i < ORDER; i++)
                x[i] = side[int64(factors.pivot_rows[i]) * system.args.b.row_stride];
        } else {
            const uint32 seed = column >= identity ? 0
                                : column == given  ? 0xc2b2ae35u
                                                   : 0x27d4eb2fu;

#pragma unroll
            for (int i = 0; i < ORDER; i++)
                x[i] = cast<Item>(factors.norm * (i == column - identity ? 1 : irregular(i, seed)));
        }
    }

    __forceinline__ void write(int column, const Item (&x)[ORDER])
    {
        if (column < given) {
            Item *solution = system.solution(column);

#pragma unroll
            for (int i = 0; i < ORDER; i++)
                solution[i * given] = x[i];
        } else {
#pragma unroll
            for (int i = 0; i < ORDER; i++)
                sums[i] += float(magnitude(x[i]));
        }
    }

    /* Whether any sum has reached the limit, as NaN has. They start again. */
    __forceinline__ bool take_sums(float limit)
    {
        bool reaches = false;

#pragma unroll
        for (int i = 0; i < ORDER; i++) {
            reaches |= !(sums[i] < limit);
            sums[i] = 0;
        }
        return reaches;
    }

    /* Returns whether the matrix is ill-conditioned. */
    __forceinline__ bool solve_all()
    {
#pragma unroll 1
        for (int start = 0; start < identity + ORDER; start += LANES) {
            const int column = start + system.member;
            Item x[ORDER];

            if (start == identity && !__any_sync(~0u, take_sums(SUSPICIOUS) && !factors.failure))
                return false;
            forget_memory();
            if (has(column)) {
                read(column, x);
                factors.solve(x);
                write(column, x);
            }
        }
#pragma unroll 1
        for (int distance = 1; distance < LANES; distance *= 2)
#pragma unroll
            for (int i = 0; i < ORDER; i++)
                sums[i] += shuffle(sums[i], system.lane ^ distance);
        return take_sums(CONDITION_LIMIT);
    }
};

extern "C" __global__ void __launch_bounds__(SMALL_THREADS)
    small_solve(const __grid_constant__ system_arguments args)
{
    const System system = {args};

    if (!system.load())
        return;
    const Factors factors(system);
    system.report(factors.failure, Sides{system, factors}.solve_all());
}
