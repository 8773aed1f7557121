#include "ops/base/casts.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>

#include "core/graph/reduce.h"

const struct warning cast_changed_values = {
    "lossy_cast", "values were converted to a dtype that cannot hold them, and have changed; "
                  "use a wider dtype"};

static void warn(struct graph *graph)
{
    graph_warn(graph, cast_changed_values.code, cast_changed_values.message);
}

static void warn_where(struct tensor *changed)
{
    tensor_check(tensor_first_true(changed), (struct check){.warning = &cast_changed_values});
}

bool cast_overflows(union scalar value, enum dtype from, enum dtype to)
{
    if (dtype_real(to) != DTYPE_FLOAT16 && dtype_real(to) != DTYPE_FLOAT32)
        return false;
    if (from == DTYPE_FLOAT64 && fabs(value.re) < 0x1p15) /* the usual case, for long literals */
        return false;
    const union scalar before = scalar_cast(value, from, DTYPE_COMPLEX128);
    const union scalar after = scalar_cast(scalar_cast(value, from, to), to, DTYPE_COMPLEX128);
    return (isinf(after.re) && !isinf(before.re)) || (isinf(after.im) && !isinf(before.im));
}

static bool drops_imaginary_parts(enum dtype from, enum dtype to)
{
    return dtype_is(from, KIND_COMPLEX) && !dtype_is(to, KIND_COMPLEX | KIND_BOOL);
}

/* Where the whole part of a real float is beyond an integer dtype, or is NaN. */
static struct tensor *out_of_range(struct tensor *x, enum dtype dtype)
{
    const bool is_signed = dtype_is(dtype, KIND_SIGNED);
    const double end = ldexp(1, 8 * (int)dtype_size(dtype) - is_signed);
    struct tensor *whole =
        tensor_unary(EXPR_TRUNC, tensor_cast(x, dtype_promote(x->dtype, DTYPE_FLOAT32)));

    return tensor_binary(EXPR_OR, tensor_with_real(EXPR_LESS, whole, is_signed ? -end : 0),
                         tensor_not(tensor_with_real(EXPR_LESS, whole, end)));
}

/* Where a real value is not one of those of an exact dtype. */
static struct tensor *misfits(struct tensor *x, enum dtype dtype)
{
    struct tensor *cast = tensor_cast(x, dtype);
    struct tensor *differs = tensor_not(tensor_binary(EXPR_EQUAL, tensor_cast(cast, x->dtype), x));

    if (dtype == DTYPE_BOOL)
        return differs;
    if (dtype_is(x->dtype, KIND_FLOAT))
        return tensor_binary(EXPR_OR, differs, out_of_range(x, dtype));
    /* Between signed and unsigned, a wrapped value wraps back. */
    return tensor_binary(EXPR_OR, differs,
                         tensor_binary(EXPR_XOR, tensor_with_int(EXPR_LESS, x, 0),
                                       tensor_with_int(EXPR_LESS, cast, 0)));
}

static struct tensor *overflows(struct tensor *x, enum dtype dtype)
{
    struct tensor *infinite = tensor_unary(EXPR_ISINF, tensor_cast(x, dtype));

    return dtype_is(x->dtype, KINDS_EXACT) ? infinite
                                           : tensor_binary(EXPR_AND, infinite, tensor_is_finite(x));
}

/* Where the cast changes more than the last digits; NULL if it cannot. */
static struct tensor *changes(struct tensor *x, enum dtype dtype)
{
    if (dtype_promote(x->dtype, dtype) == dtype)
        return NULL;
    if (!dtype_is(x->dtype, KIND_COMPLEX) || dtype_is(dtype, KIND_COMPLEX))
        return dtype_is(dtype, KINDS_EXACT) ? misfits(x, dtype) : overflows(x, dtype);
    struct tensor *real = tensor_unary(EXPR_REAL, x);
    return tensor_binary(EXPR_OR, tensor_cast(tensor_unary(EXPR_IMAG, x), DTYPE_BOOL),
                         dtype_is(dtype, KINDS_EXACT) ? misfits(real, dtype)
                                                      : overflows(real, dtype));
}

struct tensor *cast_implicitly(struct tensor *x, enum dtype dtype)
{
    if (!tensor_has_value(x)) {
        struct tensor *changed = changes(x, dtype);

        if (changed)
            warn_where(changed);
    } else if (!scalar_fits(x->value, x->dtype, dtype) ||
               cast_overflows(x->value, x->dtype, dtype) ||
               (drops_imaginary_parts(x->dtype, dtype) && x->value.im != 0)) {
        warn(x->graph);
    }
    return tensor_cast(x, dtype);
}

struct tensor *cast_sum(struct tensor *a, struct tensor *b)
{
    struct tensor *sum = tensor_binary(EXPR_ADD, a, b);

    /* From 2^53, float64 lacks some integers. */
    if (dtype_is(a->dtype, KINDS_INTEGER) && dtype_size(a->dtype) == 8 &&
        dtype_is(sum->dtype, KINDS_INEXACT)) {
        struct tensor *size = tensor_binary(EXPR_MAXIMUM, tensor_unary(EXPR_ABS, sum),
                                            tensor_unary(EXPR_ABS, tensor_cast(a, DTYPE_FLOAT64)));

        warn_where(tensor_not(tensor_with_real(EXPR_LESS, size, 0x1p53)));
    }
    return cast_implicitly(sum, a->dtype);
}

struct tensor *cast_explicitly(struct tensor *x, enum dtype dtype)
{
    if (drops_imaginary_parts(x->dtype, dtype))
        graph_warn(x->graph, cast_changed_values.code,
                   "complex values were converted to a real dtype, which drops their imaginary "
                   "parts; take `real` first if that is meant");
    else if (dtype_is(x->dtype, KIND_FLOAT) && dtype_is(dtype, KINDS_INTEGER))
        warn_where(out_of_range(x, dtype));
    return tensor_cast(x, dtype);
}

struct number_text {
    char text[64];
};

static struct number_text format_number(union scalar value, enum dtype dtype)
{
    struct number_text out;

    if (dtype == DTYPE_UINT64)
        snprintf(out.text, sizeof out.text, "%" PRIu64, value.u);
    else if (dtype_is(dtype, KINDS_EXACT))
        snprintf(out.text, sizeof out.text, "%" PRId64, value.i);
    else if (dtype_is(dtype, KIND_COMPLEX))
        snprintf(out.text, sizeof out.text, "%.17g%+.17gj", value.re, value.im);
    else
        snprintf(out.text, sizeof out.text, "%.17g", value.re);
    return out;
}

static void explain_misfit(const struct check *check, int64_t status, struct error *err)
{
    (void)status;
    error_record(err, ERROR_INVALID_ARGUMENT, check->param, "%s holds a value that is not a %s",
                 check->param, dtype_name((enum dtype)check->number));
}

struct tensor *cast_exactly(struct tensor *x, enum dtype dtype, const char *param)
{
    struct tensor *changed = tensor_has_value(x) ? NULL : changes(x, dtype);

    if (changed)
        tensor_check(tensor_first_true(changed),
                     (struct check){.explain = explain_misfit, .param = param, .number = dtype});
    if (tensor_has_value(x) && !scalar_fits(x->value, x->dtype, dtype))
        graph_fail(x->graph, ERROR_INVALID_ARGUMENT, param, "%s is %s, which is not a %s", param,
                   format_number(x->value, x->dtype).text, dtype_name(dtype));
    return tensor_cast(x, dtype);
}

struct tensor *call_single_value(struct call *call, struct tensor *value, enum dtype dtype,
                                 const char *param)
{
    if (!value)
        return tensor_real(call->graph, dtype, 0);
    if (shape_count(&value->shape) != 1) {
        call_refuse(call, param, "%s must be one value, not shape %s", param,
                    shape_format(&value->shape).text);
        return value;
    }
    value = tensor_reshape(value, &(struct shape){0});
    return dtype_is(dtype, KINDS_INEXACT) ? cast_implicitly(value, dtype)
                                          : cast_exactly(value, dtype, param);
}

bool call_reaches(struct call *call, union scalar value, enum dtype from, enum dtype dtype)
{
    if (cast_overflows(value, from, dtype))
        warn(call->graph);
    return !dtype_is(dtype, KINDS_INTEGER) || scalar_fits(value, from, dtype) ||
           call_refuse(call, "dtype", "the values reach %s, which %s cannot hold",
                       format_number(value, from).text, dtype_name(dtype));
}
