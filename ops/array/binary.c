/* Elementwise operations of two or three arrays, which broadcast. */
#include <inttypes.h>

#include "core/graph/reduce.h"
#include "ops/array/elementwise.h"

struct binary_args {
    struct tensor *a, *b;
};

static const struct param binary_params[] = {
    {PARAM(binary_args, a, PARAM_ARRAY), .required = true, .doc = "Any shape."},
    {PARAM(binary_args, b, PARAM_ARRAY), .required = true, .doc = "Broadcasts against `a`."},
    {0},
};

static void infer_binary(struct call *call)
{
    const struct elementwise *row = call->op->variant;
    const struct binary_args *args = call->args;
    const enum dtype common = dtype_promote(args->a->dtype, args->b->dtype);
    struct tensor *a = args->a, *b = args->b;

    if (!elementwise_accepts(call, common, NULL))
        return;
    /* An integer beside a float already has a precision to take. */
    if (row->widening != WIDEN_DOUBLE || dtype_is(common, KINDS_EXACT)) {
        const bool promotes_first = row->widening == WIDEN_BOOL;

        a = elementwise_widen(promotes_first ? tensor_cast(a, common) : a, row->widening);
        b = elementwise_widen(promotes_first ? tensor_cast(b, common) : b, row->widening);
    }
    call->results[0] = row->build ? row->build(row->op, a, b) : tensor_binary(row->op, a, b);
}

static void explain_negative_power(const struct check *check, int64_t status, struct error *err)
{
    error_record(err, ERROR_INVALID_ARGUMENT, check->param,
                 "the exponent at position %" PRId64 " is negative, and integers cannot be raised "
                 "to a negative power; convert to floating point first",
                 status);
    error_add_detail(err, "position", status);
}

static struct tensor *power(enum expr_op op, struct tensor *a, struct tensor *b)
{
    const bool constant = tensor_has_value(b) && b->shape.ndim == 0;
    const union scalar exponent = scalar_cast(b->value, b->dtype, DTYPE_COMPLEX128);

    if (constant && exponent.re == 2 && exponent.im == 0)
        return tensor_binary(EXPR_MULTIPLY, a, a);
    if (dtype_is(b->dtype, KIND_SIGNED) && !(constant && exponent.re >= 0))
        tensor_check(tensor_first_true(tensor_with_int(EXPR_LESS, b, 0)),
                     (struct check){.explain = explain_negative_power, .param = "b"});
    return tensor_binary(op, a, b);
}

/* uint64 and signed integers promote to float64, which would make unequal values equal. */
static struct tensor *compare(enum expr_op op, struct tensor *a, struct tensor *b)
{
    const bool a_signed = dtype_is(a->dtype, KIND_SIGNED);

    if (!(a_signed && b->dtype == DTYPE_UINT64) &&
        !(a->dtype == DTYPE_UINT64 && dtype_is(b->dtype, KIND_SIGNED)))
        return tensor_binary(op, a, b);
    struct tensor *negative = tensor_with_int(EXPR_LESS, a_signed ? a : b, 0);
    struct tensor *outcome = tensor_real(a->graph, DTYPE_BOOL, a_signed && op != EXPR_EQUAL);
    return tensor_where(
        negative, outcome,
        tensor_binary(op, tensor_cast(a, DTYPE_UINT64), tensor_cast(b, DTYPE_UINT64)));
}

static struct tensor *compare_swapped(enum expr_op op, struct tensor *right, struct tensor *left)
{
    return compare(op, left, right);
}

static struct tensor *compare_negated(enum expr_op op, struct tensor *a, struct tensor *b)
{
    return tensor_not(compare(op, a, b));
}

struct where_args {
    struct tensor *condition, *x, *y;
};

static const struct param where_params[] = {
    {PARAM(where_args, condition, PARAM_ARRAY), .required = true, .own_dtype = true,
     .doc = "Non-zero picks `x`."},
    {PARAM(where_args, x, PARAM_ARRAY), .required = true, .doc = "Where the condition holds."},
    {PARAM(where_args, y, PARAM_ARRAY), .required = true, .doc = "Elsewhere."},
    {0},
};

static void infer_where(struct call *call)
{
    const struct where_args *args = call->args;

    call->results[0] = tensor_where(args->condition, args->x, args->y);
}

struct clip_args {
    struct tensor *x, *min, *max;
};

static const struct param clip_params[] = {
    {PARAM(clip_args, x, PARAM_ARRAY), .required = true, .doc = "Any shape."},
    {PARAM(clip_args, min, PARAM_ARRAY), .bounds = BOUNDS_BELOW, .doc = "The lower bound, if any."},
    {PARAM(clip_args, max, PARAM_ARRAY), .bounds = BOUNDS_ABOVE,
     .doc = "The upper bound, which wins over the lower."},
    {0},
};

static void infer_clip(struct call *call)
{
    const struct clip_args *args = call->args;
    struct tensor *x = args->min ? tensor_binary(EXPR_MAXIMUM, args->x, args->min) : args->x;

    call->results[0] = args->max ? tensor_binary(EXPR_MINIMUM, x, args->max) : x;
}

#define BINARY(op_name, text, rule, ...)                                                           \
    {                                                                                              \
        .name = (op_name), .summary = (text), .example = "{\"a\": [1, 2], \"b\": 2}",              \
        TAKES(binary), .variant = &(const struct elementwise){__VA_ARGS__}, .misfits = (rule),     \
        .keeps_weak = true, .infer = infer_binary                                                  \
    }
#define ARITHMETIC(op_name, text, ...) BINARY(op_name, text, MISFITS_REFUSED, __VA_ARGS__)
#define MATHS(op_name, text, op) BINARY(op_name, text, MISFITS_WIDEN, KINDS_REAL, WIDEN_INEXACT, op)
#define COMPARISON(op_name, text, ...)                                                             \
    BINARY(op_name, text, MISFITS_COMPARE, KINDS_ALL, WIDEN_NONE, __VA_ARGS__)
#define LOGICAL(op_name, text, op) BINARY(op_name, text, MISFITS_WIDEN, KINDS_ALL, WIDEN_TRUTH, op)

const struct op binary_ops[] = {
    ARITHMETIC("add", "a + b.", KINDS_ALL, WIDEN_NONE, EXPR_ADD),
    ARITHMETIC("subtract", "a - b.", KINDS_NUMBER, WIDEN_NONE, EXPR_SUBTRACT),
    ARITHMETIC("multiply", "a times b.", KINDS_ALL, WIDEN_NONE, EXPR_MULTIPLY),
    BINARY("divide", "a / b; float64 for integers.", MISFITS_WIDEN, KINDS_ALL, WIDEN_DOUBLE,
           EXPR_DIVIDE),
    ARITHMETIC("floor_divide", "a / b, rounded down; integers give 0 for b = 0.", KINDS_REAL,
               WIDEN_BOOL, EXPR_FLOOR_DIVIDE),
    ARITHMETIC("remainder", "What floor_divide leaves, with the sign of b.", KINDS_REAL, WIDEN_BOOL,
               EXPR_REMAINDER),
    ARITHMETIC("pow", "a to the power b.", KINDS_ALL, WIDEN_BOOL, EXPR_POW, power),
    ARITHMETIC("maximum", "The greater; NaN wins.", KINDS_ALL, WIDEN_NONE, EXPR_MAXIMUM),
    ARITHMETIC("minimum", "The lesser; NaN wins.", KINDS_ALL, WIDEN_NONE, EXPR_MINIMUM),
    MATHS("atan2", "The angle of the point (b, a).", EXPR_ATAN2),
    MATHS("hypot", "sqrt(a² + b²), without overflow.", EXPR_HYPOT),
    MATHS("copysign", "The magnitude of a with the sign of b.", EXPR_COPYSIGN),
    MATHS("logaddexp", "log(exp(a) + exp(b)), without overflow.", EXPR_LOGADDEXP),
    MATHS("nextafter", "The next number after a, towards b.", EXPR_NEXTAFTER),
    COMPARISON("equal", "a = b.", EXPR_EQUAL, compare),
    COMPARISON("not_equal", "a ≠ b.", EXPR_EQUAL, compare_negated),
    COMPARISON("less", "a < b.", EXPR_LESS, compare),
    COMPARISON("less_equal", "a ≤ b.", EXPR_LESS_EQUAL, compare),
    COMPARISON("greater", "a > b.", EXPR_LESS, compare_swapped),
    COMPARISON("greater_equal", "a ≥ b.", EXPR_LESS_EQUAL, compare_swapped),
    LOGICAL("logical_and", "Whether both are non-zero.", EXPR_AND),
    LOGICAL("logical_or", "Whether either is non-zero.", EXPR_OR),
    LOGICAL("logical_xor", "Whether exactly one is non-zero.", EXPR_XOR),
    ARITHMETIC("bitwise_and", "Bits set in both.", KINDS_EXACT, WIDEN_NONE, EXPR_AND),
    ARITHMETIC("bitwise_or", "Bits set in either.", KINDS_EXACT, WIDEN_NONE, EXPR_OR),
    ARITHMETIC("bitwise_xor", "Bits set in exactly one.", KINDS_EXACT, WIDEN_NONE, EXPR_XOR),
    ARITHMETIC("bitwise_left_shift", "a, shifted left by b bits.", KINDS_EXACT, WIDEN_BOOL,
               EXPR_SHIFT_LEFT),
    ARITHMETIC("bitwise_right_shift", "a, shifted right by b bits.", KINDS_EXACT, WIDEN_BOOL,
               EXPR_SHIFT_RIGHT),
    {"where", "Pick each element from one of two arrays.",
     "{\"condition\": [true, false], \"x\": [1, 2], \"y\": 0}", TAKES(where), .infer = infer_where},
    {"clip", "Limit values to a range.", "{\"x\": [1, 5, 9], \"min\": 2, \"max\": 8}", TAKES(clip),
     .infer = infer_clip},
    {0},
};
