#include "engine/bind/formula_number.h"

#include <math.h>
#include <stddef.h>

__extension__ typedef unsigned __int128 wide_uint;

enum { WIDE_BITS = 127 };

const struct operator_facts formula_operators[OPERATOR_COUNT] = {
    [OPERATOR_LESS] = {"<", "less", PRECEDENCE_COMPARISON},
    [OPERATOR_LESS_EQUAL] = {"<=", "less_equal", PRECEDENCE_COMPARISON},
    [OPERATOR_GREATER] = {">", "greater", PRECEDENCE_COMPARISON},
    [OPERATOR_GREATER_EQUAL] = {">=", "greater_equal", PRECEDENCE_COMPARISON},
    [OPERATOR_EQUAL] = {"==", "equal", PRECEDENCE_COMPARISON},
    [OPERATOR_NOT_EQUAL] = {"!=", "not_equal", PRECEDENCE_COMPARISON},
    [OPERATOR_OR] = {"|", "bitwise_or", PRECEDENCE_OR},
    [OPERATOR_XOR] = {"^", "bitwise_xor", PRECEDENCE_XOR},
    [OPERATOR_AND] = {"&", "bitwise_and", PRECEDENCE_AND},
    [OPERATOR_LEFT_SHIFT] = {"<<", "bitwise_left_shift", PRECEDENCE_SHIFT},
    [OPERATOR_RIGHT_SHIFT] = {">>", "bitwise_right_shift", PRECEDENCE_SHIFT},
    [OPERATOR_ADD] = {"+", "add", PRECEDENCE_SUM},
    [OPERATOR_SUBTRACT] = {"-", "subtract", PRECEDENCE_SUM},
    [OPERATOR_MULTIPLY] = {"*", "multiply", PRECEDENCE_PRODUCT},
    [OPERATOR_MATMUL] = {"@", "matmul", PRECEDENCE_PRODUCT},
    [OPERATOR_DIVIDE] = {"/", "divide", PRECEDENCE_PRODUCT},
    [OPERATOR_FLOOR_DIVIDE] = {"//", "floor_divide", PRECEDENCE_PRODUCT},
    [OPERATOR_REMAINDER] = {"%", "remainder", PRECEDENCE_PRODUCT},
    [OPERATOR_NEGATIVE] = {"-", "negative", PRECEDENCE_UNARY},
    [OPERATOR_POSITIVE] = {"+", "positive", PRECEDENCE_UNARY},
    [OPERATOR_INVERT] = {"~", "bitwise_invert", PRECEDENCE_UNARY},
    [OPERATOR_POW] = {"**", "pow", PRECEDENCE_POWER},
};

double number_real(const struct number *number)
{
    return number->kind <= NUMBER_INT ? (double)number->integer : number->re;
}

static struct number real_of(double real)
{
    return (struct number){NUMBER_REAL, .re = real};
}

static struct number complex_of(double re, double im)
{
    return (struct number){NUMBER_COMPLEX, .re = re, .im = im};
}

static bool is_zero(const struct number *number)
{
    return number_real(number) == 0 && number->im == 0;
}

static bool refuse_operands(enum formula_operator which, const char *what, struct error *err)
{
    return error_invalid(err, NULL, "%s does not take %s", formula_operators[which].symbol, what);
}

static bool refuse_wide(struct error *err)
{
    return error_invalid(err, NULL,
                         "integer overflow: arithmetic on integers is limited to %d bits; write "
                         "one with a decimal point, as in 10.0 ** 40",
                         WIDE_BITS);
}

static bool refuse_overflow(struct error *err)
{
    return error_invalid(err, NULL, "overflow: the power is too large for float64");
}

static wide_uint magnitude(wide_int integer)
{
    return integer < 0 ? -(wide_uint)integer : (wide_uint)integer;
}

/* Rounds once, where dividing two doubles would round three times. */
static double divide_integers(wide_int a, wide_int b)
{
    const wide_uint divisor = magnitude(b);
    wide_uint quotient = magnitude(a) / divisor, rest = magnitude(a) % divisor;
    int exponent = 0;

    for (; rest && !(quotient >> 64); exponent--) {
        rest *= 2;
        quotient = quotient * 2 + (rest >= divisor);
        rest %= divisor;
    }
    const double size = ldexp((double)(quotient | (rest != 0)), exponent);
    return (a < 0) != (b < 0) ? -size : size;
}

/* These three return whether the result fits. Clang's own check of a product needs its runtime. */
static bool multiply_integers(wide_int *a, wide_int b)
{
    if (b != 0 && magnitude(*a) > (~(wide_uint)0 >> 1) / magnitude(b))
        return false;
    *a *= b;
    return true;
}

static bool raise_integer(wide_int *base, wide_int exponent)
{
    wide_int square = *base;

    for (*base = 1; exponent > 0; exponent >>= 1)
        if ((exponent & 1 && !multiply_integers(base, square)) ||
            (exponent > 1 && !multiply_integers(&square, square)))
            return false;
    return true;
}

static bool apply_to_integers(enum formula_operator which, wide_int *a, wide_int b)
{
    switch (which) {
    case OPERATOR_OR:
        *a |= b;
        return true;
    case OPERATOR_XOR:
        *a ^= b;
        return true;
    case OPERATOR_AND:
        *a &= b;
        return true;
    case OPERATOR_LEFT_SHIFT:
        return *a == 0 || (b < WIDE_BITS && multiply_integers(a, (wide_int)1 << b));
    case OPERATOR_RIGHT_SHIFT:
        *a >>= b < WIDE_BITS ? b : WIDE_BITS;
        return true;
    case OPERATOR_ADD:
        return !__builtin_add_overflow(*a, b, a);
    case OPERATOR_SUBTRACT:
        return !__builtin_sub_overflow(*a, b, a);
    case OPERATOR_MULTIPLY:
        return multiply_integers(a, b);
    case OPERATOR_FLOOR_DIVIDE:
        *a = *a / b - (*a % b != 0 && (*a < 0) != (b < 0));
        return true;
    case OPERATOR_REMAINDER:
        *a = *a % b + (*a % b != 0 && (*a < 0) != (b < 0) ? b : 0);
        return true;
    default:
        return raise_integer(a, b);
    }
}

static bool fold_integers(enum formula_operator which, struct number *a, const struct number *b,
                          struct error *err)
{
    const enum precedence precedence = formula_operators[which].precedence;

    if (precedence == PRECEDENCE_SHIFT && b->integer < 0)
        return refuse_operands(which, "a negative count", err);
    if (which == OPERATOR_DIVIDE) {
        *a = real_of(divide_integers(a->integer, b->integer));
        return true;
    }
    if (b->kind != NUMBER_BOOL || precedence > PRECEDENCE_AND)
        a->kind = NUMBER_INT;
    /* The least integer is left out, so that every other can be negated. */
    return (apply_to_integers(which, &a->integer, b->integer) &&
            !(magnitude(a->integer) >> WIDE_BITS)) ||
           refuse_wide(err);
}

static struct number multiply_complex(struct number a, struct number b)
{
    return complex_of(a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re);
}

/* Smith's method, which avoids squaring the divisor. */
static struct number divide_complex(struct number a, struct number b)
{
    if (fabs(b.re) >= fabs(b.im)) {
        const double ratio = b.im / b.re, scale = b.re + b.im * ratio;

        return complex_of((a.re + a.im * ratio) / scale, (a.im - a.re * ratio) / scale);
    }
    const double ratio = b.re / b.im, scale = b.re * ratio + b.im;
    return complex_of((a.re * ratio + a.im) / scale, (a.im * ratio - a.re) / scale);
}

/* Small whole powers are products, so that 1j ** 2 is exactly -1. */
static struct number raise_complex(struct number base, struct number exponent)
{
    if (exponent.im == 0 && exponent.re == floor(exponent.re) && fabs(exponent.re) <= 100) {
        struct number power = complex_of(1, 0);

        for (int bits = (int)fabs(exponent.re); bits; bits >>= 1) {
            if (bits & 1)
                power = multiply_complex(power, base);
            base = multiply_complex(base, base);
        }
        return exponent.re < 0 ? divide_complex(complex_of(1, 0), power) : power;
    }
    if (is_zero(&base))
        return complex_of(0, 0);
    const double radius = hypot(base.re, base.im), angle = atan2(base.im, base.re);
    double size = pow(radius, exponent.re), phase = angle * exponent.re;
    if (exponent.im != 0) {
        size /= exp(angle * exponent.im);
        phase += exponent.im * log(radius);
    }
    return complex_of(size * cos(phase), size * sin(phase));
}

static bool is_finite(const struct number *number)
{
    return isfinite(number->re) && isfinite(number->im);
}

static bool fold_complex(enum formula_operator which, struct number *result, struct number a,
                         struct number b, struct error *err)
{
    if (which == OPERATOR_ADD)
        *result = complex_of(a.re + b.re, a.im + b.im);
    else if (which == OPERATOR_SUBTRACT)
        *result = complex_of(a.re - b.re, a.im - b.im);
    else if (which == OPERATOR_MULTIPLY)
        *result = multiply_complex(a, b);
    else if (which == OPERATOR_DIVIDE)
        *result = divide_complex(a, b);
    else if (which == OPERATOR_POW)
        *result = raise_complex(a, b);
    else
        return refuse_operands(which, "complex numbers", err);
    return true;
}

/* Sets the remainder, which has the sign of b, and returns the quotient that goes with it. */
static double divide_down(double a, double b, double *remainder)
{
    const double rest = fmod(a, b);
    const bool wraps = rest != 0 && (rest < 0) != (b < 0);
    const double nearly = (a - rest) / b - wraps, whole = floor(nearly);

    *remainder = wraps ? rest + b : rest == 0 ? copysign(0, b) : rest;
    return nearly == 0 ? copysign(0, a / b) : whole + (nearly - whole > 0.5);
}

static double apply_to_reals(enum formula_operator which, double a, double b)
{
    double remainder = 0;

    switch (which) {
    case OPERATOR_ADD:
        return a + b;
    case OPERATOR_SUBTRACT:
        return a - b;
    case OPERATOR_MULTIPLY:
        return a * b;
    case OPERATOR_DIVIDE:
        return a / b;
    case OPERATOR_FLOOR_DIVIDE:
        return divide_down(a, b, &remainder);
    case OPERATOR_REMAINDER:
        divide_down(a, b, &remainder);
        return remainder;
    default:
        return pow(a, b);
    }
}

static bool fold_inexact(enum formula_operator which, struct number *a, const struct number *b,
                         struct error *err)
{
    const struct number x = complex_of(number_real(a), a->im),
                        y = complex_of(number_real(b), b->im);
    const bool is_finite_power = which == OPERATOR_POW && is_finite(&x) && is_finite(&y);

    if (formula_operators[which].precedence <= PRECEDENCE_SHIFT)
        return refuse_operands(which, "floating-point numbers; ** is the power", err);
    if (a->kind != NUMBER_COMPLEX && b->kind != NUMBER_COMPLEX &&
        !(is_finite_power && x.re < 0 && y.re != floor(y.re)))
        *a = real_of(apply_to_reals(which, x.re, y.re));
    else if (!fold_complex(which, a, x, y, err))
        return false;
    return !is_finite_power || is_finite(a) || refuse_overflow(err);
}

/* The sign of a - b, or NaN. Two that round alike may still differ, as 2 ** 53 + 1 and 2.0 ** 53.
 */
static double order_of(const struct number *a, const struct number *b)
{
    const double x = number_real(a), y = number_real(b);

    if (x != y)
        return x - y;
    if (a->kind > NUMBER_INT && b->kind > NUMBER_INT)
        return 0;
    const wide_uint i = a->kind > NUMBER_INT ? (wide_uint)fabs(x) : magnitude(a->integer);
    const wide_uint j = b->kind > NUMBER_INT ? (wide_uint)fabs(y) : magnitude(b->integer);
    return ((i > j) - (i < j)) * (x < 0 ? -1 : 1);
}

static bool compare(enum formula_operator which, struct number *a, const struct number *b,
                    struct error *err)
{
    const double order = order_of(a, b);
    const bool is_equal = order == 0 && a->im == b->im;
    const bool outcomes[] = {
        [OPERATOR_LESS] = (order < 0),    [OPERATOR_LESS_EQUAL] = (order <= 0),
        [OPERATOR_GREATER] = (order > 0), [OPERATOR_GREATER_EQUAL] = (order >= 0),
        [OPERATOR_EQUAL] = is_equal,      [OPERATOR_NOT_EQUAL] = !is_equal,
    };

    if (which < OPERATOR_EQUAL && (a->kind == NUMBER_COMPLEX || b->kind == NUMBER_COMPLEX))
        return refuse_operands(which, "complex numbers", err);
    *a = (struct number){NUMBER_BOOL, outcomes[which]};
    return true;
}

static bool fold_unary(enum formula_operator which, struct number *a, struct error *err)
{
    if (a->kind == NUMBER_BOOL)
        a->kind = NUMBER_INT;
    if (which == OPERATOR_INVERT && a->kind > NUMBER_HUGE)
        return refuse_operands(which, "floating-point numbers", err);
    if (which == OPERATOR_INVERT) {
        a->integer = ~a->integer;
        return (a->kind == NUMBER_INT && !(magnitude(a->integer) >> WIDE_BITS)) || refuse_wide(err);
    }
    if (which == OPERATOR_NEGATIVE)
        *a = (struct number){a->kind, -a->integer, -a->re, a->kind == NUMBER_COMPLEX ? -a->im : 0};
    return true;
}

bool number_fold(enum formula_operator which, struct number *a, const struct number *b,
                 struct error *err)
{
    const bool divides = which >= OPERATOR_DIVIDE && which <= OPERATOR_REMAINDER;

    if (!b)
        return fold_unary(which, a, err);
    const enum number_kind kind = a->kind > b->kind ? a->kind : b->kind;
    if (kind == NUMBER_HUGE)
        return refuse_wide(err);
    if (formula_operators[which].precedence == PRECEDENCE_COMPARISON)
        return compare(which, a, b, err);
    if (which == OPERATOR_MATMUL)
        return refuse_operands(which, "two numbers; * multiplies those", err);
    if (divides && is_zero(b))
        return error_invalid(err, NULL, "division by zero; NaN and Infinity spell those numbers");
    const bool is_inverse = which == OPERATOR_POW && number_real(b) < 0;
    if (which == OPERATOR_POW && is_zero(a) && (is_inverse || b->im != 0))
        return error_invalid(err, NULL, "division by zero: 0 has no negative or complex power");
    return kind <= NUMBER_INT && !is_inverse ? fold_integers(which, a, b, err)
                                             : fold_inexact(which, a, b, err);
}
