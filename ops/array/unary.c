/* Elementwise operations of one array. */
#include "ops/array/elementwise.h"

struct unary_args {
    struct tensor *x;
};

static const struct param unary_params[] = {
    {PARAM(unary_args, x, PARAM_ARRAY), .required = true, .doc = "Any shape."},
    {0},
};

static void infer_unary(struct call *call)
{
    const struct elementwise *row = call->op->variant;
    struct tensor *x = ((const struct unary_args *)call->args)->x;

    if (!elementwise_accepts(call, x->dtype, "x"))
        return;
    x = elementwise_widen(x, row->widening);
    call->results[0] = row->build ? row->build(row->op, x, NULL) : tensor_unary(row->op, x);
}

#define BUILDER(name)                                                                              \
    static struct tensor *name(enum expr_op op __attribute__((unused)), struct tensor *x,          \
                               struct tensor *none __attribute__((unused)))

BUILDER(unchanged)
{
    return x;
}

BUILDER(if_inexact)
{
    return dtype_is(x->dtype, KINDS_INEXACT) ? tensor_unary(op, x) : x;
}

BUILDER(if_complex)
{
    return dtype_is(x->dtype, KIND_COMPLEX) ? tensor_unary(op, x) : x;
}

BUILDER(imaginary_part)
{
    return dtype_is(x->dtype, KIND_COMPLEX) ? tensor_unary(EXPR_IMAG, x)
                                            : tensor_broadcast(tensor_zero(x), &x->shape);
}

BUILDER(angle)
{
    return tensor_binary(EXPR_ATAN2, imaginary_part(EXPR_IMAG, x, NULL),
                         if_complex(EXPR_REAL, x, NULL));
}

BUILDER(square)
{
    return tensor_binary(EXPR_MULTIPLY, x, x);
}

BUILDER(reciprocal)
{
    return tensor_binary(EXPR_DIVIDE, tensor_real(x->graph, x->dtype, 1), x);
}

BUILDER(is_finite)
{
    return tensor_is_finite(x);
}

#define UNARY(op_name, text, ...)                                                                  \
    {                                                                                              \
        .name = (op_name), .summary = (text), .example = "{\"x\": [1, 2]}", TAKES(unary),          \
        .keeps_weak = true, .variant = &(const struct elementwise){__VA_ARGS__},                   \
        .infer = infer_unary                                                                       \
    }
#define MATHS(op_name, text, op) UNARY(op_name, text, KINDS_ALL, WIDEN_INEXACT, op)

const struct op unary_ops[] = {
    UNARY("abs", "Magnitude.", KINDS_ALL, WIDEN_NONE, EXPR_ABS),
    UNARY("negative", "-x.", KINDS_NUMBER, WIDEN_NONE, EXPR_NEGATIVE),
    UNARY("positive", "+x.", KINDS_NUMBER, WIDEN_NONE, .build = unchanged),
    UNARY("sign", "-1, 0 or 1; z over its magnitude.", KINDS_NUMBER, WIDEN_NONE, EXPR_SIGN),
    UNARY("square", "x times x.", KINDS_ALL, WIDEN_BOOL, .build = square),
    UNARY("reciprocal", "1 / x; float64 for integers.", KINDS_ALL, WIDEN_DOUBLE,
          .build = reciprocal),
    MATHS("sqrt", "Square root.", EXPR_SQRT),
    MATHS("exp", "Exponential.", EXPR_EXP),
    MATHS("expm1", "exp(x) - 1, accurate near zero.", EXPR_EXPM1),
    MATHS("log", "Natural logarithm.", EXPR_LOG),
    MATHS("log1p", "log(1 + x), accurate near zero.", EXPR_LOG1P),
    MATHS("log2", "Base-2 logarithm.", EXPR_LOG2),
    MATHS("log10", "Base-10 logarithm.", EXPR_LOG10),
    MATHS("sin", "Sine.", EXPR_SIN),
    MATHS("cos", "Cosine.", EXPR_COS),
    MATHS("tan", "Tangent.", EXPR_TAN),
    MATHS("asin", "Inverse sine.", EXPR_ASIN),
    MATHS("acos", "Inverse cosine.", EXPR_ACOS),
    MATHS("atan", "Inverse tangent.", EXPR_ATAN),
    MATHS("sinh", "Hyperbolic sine.", EXPR_SINH),
    MATHS("cosh", "Hyperbolic cosine.", EXPR_COSH),
    MATHS("tanh", "Hyperbolic tangent.", EXPR_TANH),
    MATHS("asinh", "Inverse hyperbolic sine.", EXPR_ASINH),
    MATHS("acosh", "Inverse hyperbolic cosine.", EXPR_ACOSH),
    MATHS("atanh", "Inverse hyperbolic tangent.", EXPR_ATANH),
    UNARY("erf", "Error function.", KINDS_REAL, WIDEN_DOUBLE, EXPR_ERF),
    UNARY("erfc", "1 - erf(x), accurate for large x.", KINDS_REAL, WIDEN_DOUBLE, EXPR_ERFC),
    UNARY("gammaln", "Logarithm of the gamma function's magnitude.", KINDS_REAL, WIDEN_DOUBLE,
          EXPR_LGAMMA),
    UNARY("floor", "Round down.", KINDS_REAL, WIDEN_NONE, EXPR_FLOOR, if_inexact),
    UNARY("ceil", "Round up.", KINDS_REAL, WIDEN_NONE, EXPR_CEIL, if_inexact),
    UNARY("trunc", "Round towards zero.", KINDS_REAL, WIDEN_NONE, EXPR_TRUNC, if_inexact),
    UNARY("round", "Round to nearest, ties to even.", KINDS_ALL, WIDEN_NONE, EXPR_ROUND,
          if_inexact),
    UNARY("real", "Real part.", KINDS_ALL, WIDEN_NONE, EXPR_REAL, if_complex),
    UNARY("imag", "Imaginary part.", KINDS_ALL, WIDEN_NONE, .build = imaginary_part),
    UNARY("conj", "Complex conjugate.", KINDS_ALL, WIDEN_BOOL, EXPR_CONJ, if_complex),
    UNARY("angle", "Phase, in radians.", KINDS_ALL, WIDEN_INEXACT, .build = angle),
    MATHS("isnan", "Whether either part is NaN.", EXPR_ISNAN),
    MATHS("isinf", "Whether either part is infinite.", EXPR_ISINF),
    UNARY("isfinite", "Neither NaN nor infinite.", KINDS_ALL, WIDEN_INEXACT, .build = is_finite),
    UNARY("signbit", "Whether the sign bit is set.", KINDS_REAL, WIDEN_INEXACT, EXPR_SIGNBIT),
    UNARY("logical_not", "Whether x is zero.", KINDS_ALL, WIDEN_TRUTH, EXPR_INVERT),
    UNARY("bitwise_invert", "Flip every bit.", KINDS_EXACT, WIDEN_NONE, EXPR_INVERT),
    {0},
};
