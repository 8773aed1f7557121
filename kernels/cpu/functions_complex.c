/* Functions of complex values, in double precision. */
#include <assert.h>
#include <complex.h>

#include "core/base/util.h"
#include "kernels/cpu/functions.h"

static double complex (*const from_libm[])(double complex) = {
    [EXPR_SQRT] = csqrt,   [EXPR_EXP] = cexp,     [EXPR_LOG] = clog,     [EXPR_SIN] = csin,
    [EXPR_COS] = ccos,     [EXPR_TAN] = ctan,     [EXPR_ASIN] = casin,   [EXPR_ACOS] = cacos,
    [EXPR_ATAN] = catan,   [EXPR_SINH] = csinh,   [EXPR_COSH] = ccosh,   [EXPR_TANH] = ctanh,
    [EXPR_ASINH] = casinh, [EXPR_ACOSH] = cacosh, [EXPR_ATANH] = catanh,
};

static union scalar from_parts(double re, double im)
{
    return (union scalar){.re = re, .im = im};
}

static union scalar from_native(double complex z)
{
    return from_parts(creal(z), cimag(z));
}

static double complex to_native(union scalar z)
{
    return __builtin_complex(z.re, z.im); /* glibc hides CMPLX from Clang */
}

/* Smith's method: squaring the divisor would overflow long before the quotient does. */
static union scalar divide(union scalar a, union scalar b)
{
    if (b.re == 0 && b.im == 0)
        return from_parts(a.re / fabs(b.re), a.im / fabs(b.im));
    if (fabs(b.re) >= fabs(b.im)) {
        const double ratio = b.im / b.re, scale = b.re + b.im * ratio;

        return from_parts((a.re + a.im * ratio) / scale, (a.im - a.re * ratio) / scale);
    }
    const double ratio = b.re / b.im, scale = b.im + b.re * ratio;
    return from_parts((a.re * ratio + a.im) / scale, (a.im * ratio - a.re) / scale);
}

static union scalar power(union scalar base, union scalar exponent)
{
    enum { MAX_MULTIPLIED_EXPONENT = 99 }; /* small whole powers stay exact, as in NumPy */
    const union scalar one = from_parts(1, 0);
    union scalar result = one;

    if (exponent.re == 0 && exponent.im == 0)
        return one;
    if (base.re == 0 && base.im == 0)
        return exponent.re > 0 ? from_parts(0, 0) : from_parts(NAN, NAN);
    if (exponent.im != 0 || exponent.re != rint(exponent.re) ||
        fabs(exponent.re) > MAX_MULTIPLIED_EXPONENT)
        return from_native(cpow(to_native(base), to_native(exponent)));
    for (int rest = (int)fabs(exponent.re); rest; rest >>= 1, base = complex_multiply(base, base))
        if (rest & 1)
            result = complex_multiply(result, base);
    return exponent.re < 0 ? divide(one, result) : result;
}

static union scalar sign(union scalar z)
{
    const double size = hypot(z.re, z.im);

    if (size == 0)
        return from_parts(0, 0);
    if (isinf(z.re) && !isinf(z.im))
        return from_parts(copysign(1, z.re), 0);
    if (isinf(z.im) && !isinf(z.re))
        return from_parts(0, copysign(1, z.im));
    return from_parts(z.re / size, z.im / size);
}

static union scalar exp_minus_one(union scalar z)
{
    const double half_sine = sin(z.im / 2);

    return from_parts(expm1(z.re) * cos(z.im) - 2 * half_sine * half_sine, exp(z.re) * sin(z.im));
}

static union scalar log_one_plus(union scalar z)
{
    if (hypot(z.re, z.im) < 0.5) /* adding one first would lose the real part's digits */
        return from_parts(log1p(z.re * (2 + z.re) + z.im * z.im) / 2, atan2(z.im, 1 + z.re));
    return from_native(clog(to_native(from_parts(1 + z.re, z.im))));
}

static union scalar unary(enum expr_op op, union scalar z)
{
    switch (op) {
    case EXPR_NEGATIVE:
        return from_parts(-z.re, -z.im);
    case EXPR_CONJ:
        return from_parts(z.re, -z.im);
    case EXPR_ROUND:
        return from_parts(rint(z.re), rint(z.im));
    case EXPR_SIGN:
        return sign(z);
    case EXPR_EXPM1:
        return exp_minus_one(z);
    case EXPR_LOG1P:
        return log_one_plus(z);
    case EXPR_LOG2:
        return from_native(clog(to_native(z)) * M_LOG2E);
    case EXPR_LOG10:
        return from_native(clog(to_native(z)) * M_LOG10E);
    case EXPR_ABS:
        return from_parts(hypot(z.re, z.im), 0);
    case EXPR_SQUARED_ABS:
        return from_parts(z.re * z.re + z.im * z.im, 0);
    case EXPR_REAL:
        return from_parts(z.re, 0);
    case EXPR_IMAG:
        return from_parts(z.im, 0);
    case EXPR_ISINF:
        return (union scalar){.u = isinf(z.re) || isinf(z.im)};
    default:
        assert(op < COUNT_OF(from_libm) && from_libm[op]);
        return from_native(from_libm[op](to_native(z)));
    }
}

static union scalar apply(enum expr_op op, union scalar a, union scalar b)
{
    switch (op) {
    case EXPR_ADD:
        return from_parts(a.re + b.re, a.im + b.im);
    case EXPR_SUBTRACT:
        return from_parts(a.re - b.re, a.im - b.im);
    case EXPR_MULTIPLY:
        return complex_multiply(a, b);
    case EXPR_DIVIDE:
        return divide(a, b);
    case EXPR_POW:
        return power(a, b);
    default:
        return unary(op, a);
    }
}

void functions_apply_complex(const struct application *call)
{
    for (int i = 0; i < call->count; i++)
        call->out[i] = apply(call->op, call->a[i], call->b[i]);
}
