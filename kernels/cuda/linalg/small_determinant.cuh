/* The determinant of each small matrix, as a fraction and a power of two. */
#include "small_lu.cuh"

struct Determinant {
    Item fraction;
    int exponent;
};

inline Determinant split(Real x)
{
    int exponent = 0;
    const Real fraction = frexp(x, &exponent);

    return {cast<Item>(2 * fraction), exponent - 1};
}

template <class T>
Determinant split(Complex<T> z)
{
    const int exponent = split(largest_part(z)).exponent;

    return {{ldexp(z.re, -exponent), ldexp(z.im, -exponent)}, exponent};
}

/* So few fractions cannot overflow. */
inline Determinant times(Determinant a, Determinant b)
{
    return {minus_product(Item(), op_negative(a.fraction), b.fraction), a.exponent + b.exponent};
}

extern "C" __global__ void __launch_bounds__(SMALL_THREADS)
    small_determinant(const __grid_constant__ system_arguments args)
{
    const System system = {args};

    if (!system.load())
        return;
    Elimination lu(system);
    Item pivots[SLOTS] = {};
    lu.run([&](int slot, int, Item item, int pivot_row) {
        if (lu.row(slot) == pivot_row)
            pivots[slot] = item;
    });

    Determinant product = split(Real(system.member == 0 && lu.exchanges % 2 ? -1 : 1));
#pragma unroll
    for (int slot = 0; slot < SLOTS; slot++)
        if (lu.has_row(slot)) {
            product = times(product, split(pivots[slot]));
            product.exponent -= split(lu.column_factors[lu.row(slot)]).exponent;
        }
    product = system.join(product, [](Determinant a, Determinant b) { return times(a, b); });
    if (system.speaks()) {
        static_cast<Item *>(args.out)[system.index] = lu.failure ? Item() : product.fraction;
        args.outcomes[system.index] = lu.failure ? 0 : product.exponent;
    }
}
