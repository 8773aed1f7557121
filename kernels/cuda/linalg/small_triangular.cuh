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

extern "C" __global__ void __launch_bounds__(SMALL_THREADS)
    small_triangular(const __grid_constant__ system_arguments args)
{
    const System system = {args};

    if (!system.load())
        return;
    system.report(first_zero_pivot(system), false);
#pragma unroll 1
    for (int column = system.member; system.exists() && column < args.side_count; column += LANES) {
        forget_memory();
        solve(system, column);
    }
}
