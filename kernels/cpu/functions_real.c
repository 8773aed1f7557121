/* Functions of floating-point values, in double precision. */
#include <assert.h>

#include "core/base/util.h"
#include "core/device/poisson.h"
#include "kernels/cpu/functions.h"

/* lgamma itself leaves the sign in a global. */
static double log_gamma(double x)
{
    int sign;

    return lgamma_r(x, &sign);
}

static double (*const from_libm[])(double) = {
    [EXPR_SQRT] = sqrt,   [EXPR_EXP] = exp,     [EXPR_EXPM1] = expm1,      [EXPR_LOG] = log,
    [EXPR_LOG1P] = log1p, [EXPR_LOG2] = log2,   [EXPR_LOG10] = log10,      [EXPR_SIN] = sin,
    [EXPR_COS] = cos,     [EXPR_TAN] = tan,     [EXPR_ASIN] = asin,        [EXPR_ACOS] = acos,
    [EXPR_ATAN] = atan,   [EXPR_SINH] = sinh,   [EXPR_COSH] = cosh,        [EXPR_TANH] = tanh,
    [EXPR_ASINH] = asinh, [EXPR_ACOSH] = acosh, [EXPR_ATANH] = atanh,      [EXPR_FLOOR] = floor,
    [EXPR_CEIL] = ceil,   [EXPR_TRUNC] = trunc, [EXPR_ROUND] = rint,       [EXPR_ABS] = fabs,
    [EXPR_ERF] = erf,     [EXPR_ERFC] = erfc,   [EXPR_LGAMMA] = log_gamma,
};

/* Takes the sign of the divisor. */
static double floor_remainder(double a, double b)
{
    const double rest = fmod(a, b);

    if (rest == 0)
        return copysign(0, b);
    return (rest < 0) != (b < 0) ? rest + b : rest;
}

/* floor(a / b) would be one too high where the division rounds up to a whole number. */
static double floor_divide(double a, double b)
{
    if (b == 0)
        return a / b;
    const double rest = fmod(a, b);
    const double whole = rint((a - rest) / b) - (rest != 0 && (rest < 0) != (b < 0));
    return whole == 0 ? copysign(0, a / b) : whole;
}

static double log_add_exp(double a, double b)
{
    if (a == b) /* the difference of equal infinities is NaN */
        return a + M_LN2;
    return MAX(a, b) + log1p(exp(-fabs(a - b)));
}

static double next_half(double from, double toward)
{
    uint16_t bits;

    if (isunordered(from, toward))
        return NAN;
    if (from == toward)
        return toward;
    if (from == 0)
        return copysign(0x1p-24, toward);
    scalar_store(DTYPE_FLOAT16, &bits, (union scalar){.re = from});
    bits += (from < toward) == (from > 0) ? 1 : -1;
    return scalar_load(DTYPE_FLOAT16, &bits).re;
}

static double next_after(enum dtype dtype, double from, double toward)
{
    if (dtype == DTYPE_FLOAT16)
        return next_half(from, toward);
    return dtype == DTYPE_FLOAT32 ? nextafterf((float)from, (float)toward)
                                  : nextafter(from, toward);
}

static double unary(enum expr_op op, double a)
{
    switch (op) {
    case EXPR_NEGATIVE:
        return -a;
    case EXPR_SIGN:
        return isnan(a) ? a : (a > 0) - (a < 0);
    case EXPR_CONJ:
    case EXPR_REAL:
        return a;
    case EXPR_IMAG:
        return 0;
    default:
        assert(op < COUNT_OF(from_libm) && from_libm[op]);
        return from_libm[op](a);
    }
}

static double arithmetic(enum expr_op op, enum dtype dtype, double a, double b)
{
    switch (op) {
    case EXPR_ADD:
        return a + b;
    case EXPR_SUBTRACT:
        return a - b;
    case EXPR_MULTIPLY:
        return a * b;
    case EXPR_DIVIDE:
        return a / b;
    case EXPR_FLOOR_DIVIDE:
        return floor_divide(a, b);
    case EXPR_REMAINDER:
        return floor_remainder(a, b);
    case EXPR_POW:
        return pow(a, b);
    case EXPR_ATAN2:
        return atan2(a, b);
    case EXPR_HYPOT:
        return hypot(a, b);
    case EXPR_COPYSIGN:
        return copysign(a, b);
    case EXPR_LOGADDEXP:
        return log_add_exp(a, b);
    case EXPR_NEXTAFTER:
        return next_after(dtype, a, b);
    case EXPR_POISSON:
        return poisson_draw(a, b);
    default:
        return unary(op, a);
    }
}

void functions_apply_real(const struct application *call)
{
    for (int i = 0; i < call->count; i++) {
        const double a = call->a[i].re, b = call->b[i].re;

        if (call->op == EXPR_ISINF)
            call->out[i].u = isinf(a) != 0;
        else if (call->op == EXPR_SIGNBIT)
            call->out[i].u = signbit(a) != 0;
        else if (call->op == EXPR_COMPLEX)
            call->out[i] = (union scalar){.re = a, .im = b};
        else
            call->out[i].re = arithmetic(call->op, call->dtype, a, b);
    }
}
