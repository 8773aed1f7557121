/* Multiplying by real numbers. */
#pragma once

#include "core/graph/storage.h"

/* A real factor on each part keeps infinities from becoming NaN, and costs half as much. */
static inline struct tensor *times_real(struct tensor *x, struct tensor *factor)
{
    if (!dtype_is(x->dtype, KIND_COMPLEX))
        return tensor_binary(EXPR_MULTIPLY, x, factor);
    return tensor_binary(EXPR_COMPLEX,
                         tensor_binary(EXPR_MULTIPLY, tensor_unary(EXPR_REAL, x), factor),
                         tensor_binary(EXPR_MULTIPLY, tensor_unary(EXPR_IMAG, x), factor));
}

/* As ldexp, for double precision and int64 exponents, which are limited to ±2000. */
static inline struct tensor *times_power_of_two(struct tensor *x, struct tensor *exponents)
{
    enum { LIMIT = 2000, BIAS = 1023, FRACTION_BITS = 52 };

    exponents =
        tensor_with_int(EXPR_MAXIMUM, tensor_with_int(EXPR_MINIMUM, exponents, LIMIT), -LIMIT);
    struct tensor *half = tensor_with_int(EXPR_SHIFT_RIGHT, exponents, 1);
    struct tensor *const parts[] = {half, tensor_binary(EXPR_SUBTRACT, exponents, half)};
    for (int i = 0; i < 2; i++) {
        struct tensor *bits = tensor_with_int(
            EXPR_SHIFT_LEFT, tensor_with_int(EXPR_ADD, parts[i], BIAS), FRACTION_BITS);

        x = times_real(x, tensor_bitcast(bits, DTYPE_FLOAT64));
    }
    return x;
}
