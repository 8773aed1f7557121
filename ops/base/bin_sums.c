#include "ops/base/bin_sums.h"

#include <math.h>

#include "core/graph/reduce.h"

static struct tensor *total(struct tensor *whole_numbers, struct tensor *bins, int64_t count)
{
    return tensor_cast(
        tensor_scatter(tensor_cast(whole_numbers, DTYPE_INT64), bins, count, SCATTER_ADD),
        DTYPE_FLOAT64);
}

/* Each bin scales its weights by its own largest one, and adds them as two fixed-point digits with
 * room for every carry. In a bin whose largest is infinite, the digits count the infinities of each
 * sign instead. */
static struct tensor *real_sums(struct tensor *weights, struct tensor *bins, int64_t count)
{
    struct graph *graph = weights->graph;
    const int digits = __builtin_clzll((uint64_t)shape_count(&weights->shape) | 1) - 2;
    const double base = ldexp(1, digits);
    struct tensor *largest = tensor_scatter(
        tensor_bitcast(tensor_unary(EXPR_ABS, weights), DTYPE_INT64), bins, count, SCATTER_MAX);
    struct tensor *exponent = tensor_with_int(EXPR_AND, largest, INT64_C(0x7ff) << 52);
    struct tensor *units = tensor_dense(
        tensor_bitcast(tensor_with_int(EXPR_MAXIMUM, exponent, INT64_C(1) << 52), DTYPE_FLOAT64));

    struct tensor *unit = tensor_gather(units, bins), *unbounded = tensor_unary(EXPR_ISINF, unit);
    struct tensor *scaled =
        tensor_with_real(EXPR_MULTIPLY, tensor_binary(EXPR_DIVIDE, weights, unit), base);
    struct tensor *upper = tensor_unary(EXPR_ROUND, scaled);
    struct tensor *lower = tensor_unary(
        EXPR_ROUND,
        tensor_with_real(EXPR_MULTIPLY, tensor_binary(EXPR_SUBTRACT, scaled, upper), base));
    upper = total(tensor_where(unbounded, tensor_with_real(EXPR_EQUAL, weights, INFINITY), upper),
                  bins, count);
    lower = total(tensor_where(unbounded, tensor_with_real(EXPR_EQUAL, weights, -INFINITY), lower),
                  bins, count);

    struct tensor *sum = tensor_binary(EXPR_ADD, upper, tensor_with_real(EXPR_DIVIDE, lower, base));
    sum = tensor_binary(EXPR_MULTIPLY, tensor_with_real(EXPR_DIVIDE, sum, base), units);
    struct tensor *infinity = tensor_bitcast(largest, DTYPE_FLOAT64); /* or NaN, if there was one */
    struct tensor *zero = tensor_real(graph, DTYPE_FLOAT64, 0);
    struct tensor *plus = tensor_where(
        tensor_binary(EXPR_OR, tensor_cast(upper, DTYPE_BOOL), tensor_unary(EXPR_ISNAN, infinity)),
        infinity, zero);
    return tensor_where(tensor_unary(EXPR_ISINF, units),
                        tensor_binary(EXPR_SUBTRACT, plus, tensor_where(lower, infinity, zero)),
                        sum);
}

struct tensor *bin_sums(struct tensor *weights, struct tensor *bins, int64_t count)
{
    weights = tensor_cast(weights, dtype_promote(weights->dtype, DTYPE_FLOAT64));
    if (!dtype_is(weights->dtype, KIND_COMPLEX))
        return real_sums(weights, bins, count);
    struct tensor *real = real_sums(tensor_unary(EXPR_REAL, weights), bins, count);
    return tensor_binary(EXPR_COMPLEX, real,
                         real_sums(tensor_unary(EXPR_IMAG, weights), bins, count));
}
