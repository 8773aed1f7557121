#include "kernels/cpu/accumulator.h"

#include "core/base/util.h"
#include "kernels/cpu/block.h"
#include "kernels/cpu/functions.h"

static bool is_extreme(enum reducer_kind kind)
{
    return kind == REDUCER_MIN || kind == REDUCER_MAX || kind == REDUCER_ARGMIN ||
           kind == REDUCER_ARGMAX;
}

struct accumulator accumulator_empty(struct reducer reducer, enum dtype dtype)
{
    struct accumulator total = {
        .reducer = reducer, .dtype = dtype, .kind = dtype_kind(dtype), .factor = 0x1p600};

    if (reducer.kind == REDUCER_PROD)
        total.value = scalar_cast((union scalar){.i = 1}, DTYPE_INT64, dtype);
    return total;
}

/* Knuth's two-sum: the rounding error is exact, whichever term is larger. */
static void add_exactly(double *sum, double *lost, double item)
{
    const double next = *sum + item, added = next - *sum;

    *lost += (*sum - (next - added)) + (item - added);
    *sum = next;
}

static void add_to_sum(struct accumulator *total, const union scalar *items, int count)
{
    union scalar sum = total->value, lost = total->lost;

    for (int i = 0; i < count; i++) {
        if (total->kind & KINDS_EXACT)
            sum.u += items[i].u;
        else
            add_exactly(&sum.re, &lost.re, items[i].re);
        if (total->kind == KIND_COMPLEX)
            add_exactly(&sum.im, &lost.im, items[i].im);
    }
    total->value = sum;
    total->lost = lost;
}

static void add_to_product(struct accumulator *total, const union scalar *items, int count)
{
    union scalar product = total->value;

    for (int i = 0; i < count; i++)
        if (total->kind == KIND_COMPLEX)
            product = complex_multiply(product, items[i]);
        else if (total->kind == KIND_FLOAT)
            product.re *= items[i].re;
        else
            product.u *= items[i].u;
    total->value = product;
}

static double part(union scalar value, bool imaginary)
{
    return imaginary ? value.im : value.re;
}

/* Two passes over one part of the items, then Chan's formula to join them to the earlier ones. */
static void add_moments(struct accumulator *total, const union scalar *items, int count,
                        bool imaginary)
{
    const double origin = part(total->origin, imaginary), earlier = (double)total->used;
    double *mean = imaginary ? &total->value.im : &total->value.re;
    double sum = 0, squares = 0;

    for (int i = 0; i < count; i++)
        sum += part(items[i], imaginary) - origin;
    const double own_mean = sum / count;
    for (int i = 0; i < count; i++) {
        const double distance = part(items[i], imaginary) - origin - own_mean;

        squares += distance * distance;
    }
    const double step = own_mean - *mean, share = count / (earlier + count);
    *mean += step * share;
    total->squares += squares + earlier * share * step * step;
}

static void add_to_variance(struct accumulator *total, const union scalar *items, int count)
{
    if (total->used == 0)
        total->origin = items[0];
    add_moments(total, items, count, false);
    if (total->kind == KIND_COMPLEX)
        add_moments(total, items, count, true);
}

static union scalar scaled(union scalar value, double factor)
{
    return (union scalar){.re = value.re * factor, .im = value.im * factor};
}

/* The factor is 2^600, 1 or 2^-600: the greatest that keeps all items so far below 2^300. That is
 * exact, except for what is too small to count. */
static void add_squares(struct accumulator *total, const union scalar *items, int count)
{
    const bool is_complex = total->kind == KIND_COMPLEX;
    union scalar kept[BLOCK_LENGTH];
    double largest = 0, squares = 0;

    for (int i = 0; i < count; i++) {
        const double size = MAX(fabs(items[i].re), is_complex ? fabs(items[i].im) : 0);

        largest = size > largest ? size : largest;
    }
    while (largest * total->factor >= 0x1p300 && total->factor >= 1) {
        total->origin = scaled(total->origin, 0x1p-600);
        total->value = scaled(total->value, 0x1p-600);
        total->squares = total->squares * 0x1p-600 * 0x1p-600;
        total->factor *= 0x1p-600;
    }
    if (total->factor != 1) {
        for (int i = 0; i < count; i++)
            kept[i] = scaled(items[i], total->factor);
        items = kept;
    }
    if (total->reducer.kind != REDUCER_NORM) {
        add_to_variance(total, items, count);
        return;
    }
    for (int i = 0; i < count; i++)
        squares += items[i].re * items[i].re;
    total->squares += squares;
}

static void add_to_extreme(struct accumulator *total, const union scalar *items, int count)
{
    const enum dtype_kind kind = total->kind;
    const bool least = total->reducer.kind == REDUCER_MIN || total->reducer.kind == REDUCER_ARGMIN;

    for (int i = 0; i < count; i++) {
        const union scalar item = items[i], best = total->value;
        const bool nan = value_is_nan(kind, item);

        if (nan && total->reducer.skip_nan)
            continue;
        if (total->used++ == 0 || (nan && !value_is_nan(kind, best)) ||
            (least ? value_is_less(kind, item, best) : value_is_less(kind, best, item))) {
            total->value = item;
            total->position = total->seen + i;
        }
    }
}

/* For the reducers that need no positions. */
static void add_values(struct accumulator *total, const union scalar *items, int count)
{
    const enum reducer_kind kind = total->reducer.kind;

    if (count == 0)
        return;
    if (kind == REDUCER_PROD)
        add_to_product(total, items, count);
    else if (reducer_spreads(kind) || kind == REDUCER_NORM)
        add_squares(total, items, count);
    else
        add_to_sum(total, items, count);
    total->used += count;
}

static void add_values_but_nan(struct accumulator *total, const union scalar *items, int count)
{
    union scalar kept[BLOCK_LENGTH];
    int kept_count = 0;

    for (int i = 0; i < count; i++)
        if (!value_is_nan(total->kind, items[i]))
            kept[kept_count++] = items[i];
    add_values(total, kept, kept_count);
}

void accumulator_add(struct accumulator *total, const union scalar *items, int count)
{
    if (is_extreme(total->reducer.kind))
        add_to_extreme(total, items, count);
    else if (total->reducer.skip_nan)
        add_values_but_nan(total, items, count);
    else
        add_values(total, items, count);
    total->seen += count;
}

/* The correction of an infinite sum is NaN, and must be left out. */
static double corrected(double sum, double lost)
{
    return isfinite(lost) ? sum + lost : sum;
}

static union scalar sum_over(const struct accumulator *total, double divisor)
{
    return (union scalar){.re = corrected(total->value.re, total->lost.re) / divisor,
                          .im = corrected(total->value.im, total->lost.im) / divisor};
}

static double variance(const struct accumulator *total)
{
    const double freedom = (double)total->used - total->reducer.ddof;

    if (total->used == 0 || isnan(freedom) || (freedom <= 0 && total->reducer.skip_nan))
        return NAN;
    return total->squares / fmax(freedom, 0);
}

union scalar accumulator_result(const struct accumulator *total)
{
    switch (total->reducer.kind) {
    case REDUCER_SUM:
        return total->kind & KINDS_EXACT ? total->value : sum_over(total, 1);
    case REDUCER_MEAN:
        return sum_over(total, (double)total->used);
    case REDUCER_VAR:
        return (union scalar){.re = variance(total) / total->factor / total->factor};
    case REDUCER_STD:
        return (union scalar){.re = sqrt(variance(total)) / total->factor};
    case REDUCER_MOMENTS:
        return (union scalar){
            .re = total->used ? (total->origin.re + total->value.re) / total->factor : NAN,
            .im = sqrt(variance(total)) / total->factor};
    case REDUCER_NORM:
        return (union scalar){.re = sqrt(total->squares) / total->factor};
    case REDUCER_ARGMIN:
    case REDUCER_ARGMAX:
        return (union scalar){.i = total->used ? total->position : -1};
    case REDUCER_MIN:
    case REDUCER_MAX:
        if (total->seen == 0)
            return scalar_limit(total->dtype, total->reducer.kind == REDUCER_MIN);
        return total->used ? total->value : (union scalar){.re = NAN};
    case REDUCER_PROD:
        break;
    }
    return total->value;
}
