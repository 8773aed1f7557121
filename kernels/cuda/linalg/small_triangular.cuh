/* Solves with each small triangle: the UPPER or the lower, and then if FACTORED with its adjoint.
 * To solve with the conjugate of a matrix is to conjugate the side and the solution. */
#include "small_system.cuh"

inline int first_zero_pivot(const System &system)
{
    int first = ORDER;

#pragma unroll
    for (int start = 0; start < ORDER; start += LANES) {
        const int i = start + system.member;

        if (i < ORDER && magnitude(system.at(i, i)) == 0)
            first = lesser(first, i);
    }
    first = system.join(first, [](int a, int b) { return lesser(a, b); });
    return first < ORDER ? first + 1 : 0;
}

__forceinline__ void solve(const System &system, int column)
{
    const system_arguments &args = system.args;
    const Item *side = system.side(column);
    Item x[ORDER], *solution = system.solution(column);

#pragma unroll
    for (int i = 0; i < ORDER; i++) {
        const Item item = side[int64(i) * args.b.row_stride];

        x[i] = args.conjugates ? op_conj(item) : item;
    }
    constexpr int WIDTH = Run::IS_PADDED ? PACK_ITEMS : 1;
    const Item *matrix = &system.room().run.at(system.matrix, 0, 0);
    const auto line = [&](int i) { return matrix + i * Run::PITCH; };
    Triangle<UPPER, IS_TURNED, false, false, WIDTH>::substitute(x, line);
    if constexpr (FACTORED) {
        forget_memory();
        Triangle<!UPPER, !IS_TURNED, true, false, WIDTH>::substitute(x, line);
    }
#pragma unroll
    for (int i = 0; i < ORDER; i++)
        solution[i * args.side_count] = args.conjugates ? op_conj(x[i]) : x[i];
}

/* Lane k's `x` over its pivot, for all lanes. A complex quotient is three divisions in a row, which
 * every later step waits for. So each lane makes the first beforehand, and two share the others. */
template <class T>
struct LanePivots {
    const Complex<T> pivot;
    const Divisor<T> divisor = Divisor<T>(pivot);
    const bool are_normal = __all_sync(~0u, magnitude(pivot) >= LEAST_NORMAL);

    Complex<T> divide(Complex<T> x, int k) const
    {
        if (!are_normal)
            return quotient(shuffle(x, k), shuffle(pivot, k));
        const Complex<T> parts = shuffle(divisor.numerators(x), k);
        const T part = (threadIdx.x % 2 ? parts.im : parts.re) / shuffle(divisor.size, k);
        return {shuffle(part, 0), shuffle(part, 1)};
    }
};

/* The lanes share a side, and each has the item of its row. The arithmetic is that of `solve`. */
template <bool IS_ADJOINT, class T>
__forceinline__ Complex<T> substitute_together(const System &system, int row, Complex<T> x)
{
    constexpr bool UPWARDS = UPPER != IS_ADJOINT;
    const auto at = [&](int i, int j) {
        return IS_ADJOINT ? op_conj(system.at(j, i)) : system.at(i, j);
    };
    const LanePivots<T> pivots = {at(row, row)};

#pragma unroll 1
    for (int step = 0; step < ORDER; step++) {
        const int k = UPWARDS ? ORDER - 1 - step : step;
        const Complex<T> found = pivots.divide(x, k);

        if (row == k)
            x = found;
        else if (UPWARDS == (row < k))
            x = minus_product(x, at(row, k), found);
    }
    return x;
}

template <class Stored>
__forceinline__ void solve_together(const System &system, int column)
{
    const system_arguments &args = system.args;
    const int row = lesser<int>(system.member, ORDER - 1);
    const Item item = system.side(column)[int64(row) * args.b.row_stride];
    Stored x = args.conjugates ? op_conj(item) : item;

    x = substitute_together<false>(system, row, x);
    if constexpr (FACTORED)
        x = substitute_together<true>(system, row, x);
    if (system.member < ORDER)
        system.solution(column)[row * args.side_count] = args.conjugates ? op_conj(x) : x;
}

extern "C" __global__ void __launch_bounds__(SMALL_THREADS)
    small_triangular(const __grid_constant__ system_arguments args)
{
    const System system = {args};

    if (!system.load())
        return;
    system.report(first_zero_pivot(system), false);
    /* With a side for each lane, nearly all of a warp would idle through the longest solves. */
    if constexpr (!IS_UNROLLED && LANES == WARP_THREADS)
        if (args.side_count <= 2) {
#pragma unroll 1
            for (int column = 0; column < args.side_count; column++)
                solve_together<Item>(system, column);
            return;
        }
#pragma unroll 1
    for (int column = system.member; system.exists() && column < args.side_count; column += LANES) {
        forget_memory();
        solve(system, column);
    }
}
