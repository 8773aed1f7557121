/* Real values as int64 keys in the same order, for what can only compare integers. */
#pragma once

#include "core/graph/storage.h"

/* Turns a double's bits into its key, and back. */
static inline struct tensor *order_key_flip(struct tensor *bits)
{
    return tensor_binary(
        EXPR_XOR, bits,
        tensor_with_int(EXPR_AND, tensor_with_int(EXPR_SHIFT_RIGHT, bits, 63), INT64_MAX));
}

/* NaN gets the greatest key, or else the least. */
static inline struct tensor *order_key_of(struct tensor *x, bool nan_is_greatest)
{
    if (x->dtype == DTYPE_UINT64)
        return tensor_with_int(EXPR_XOR, tensor_cast(x, DTYPE_INT64), INT64_MIN);
    if (dtype_is(x->dtype, KINDS_EXACT))
        return tensor_cast(x, DTYPE_INT64);
    struct tensor *key = order_key_flip(tensor_bitcast(tensor_cast(x, DTYPE_FLOAT64), DTYPE_INT64));
    return tensor_where(tensor_unary(EXPR_ISNAN, x),
                        tensor_int(x->graph, nan_is_greatest ? INT64_MAX : INT64_MIN), key);
}

static inline struct tensor *order_key_value(struct tensor *key, enum dtype dtype)
{
    if (dtype == DTYPE_UINT64)
        key = tensor_with_int(EXPR_XOR, key, INT64_MIN);
    else if (dtype_is(dtype, KIND_FLOAT))
        key = tensor_bitcast(order_key_flip(key), DTYPE_FLOAT64);
    return tensor_cast(key, dtype);
}
