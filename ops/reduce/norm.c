/* Vector and matrix norms, in double precision. Powers are scaled so that they stay in range. */
#include <math.h>

#include "core/graph/reduce.h"
#include "ops/base/arguments.h"
#include "ops/base/reducers.h"
#include "ops/linalg/svd.h"

enum { ORDER_FROBENIUS, ORDER_NUCLEAR };

struct norm_args {
    struct tensor *x;
    struct real_or_enum ord;
    struct int_list axis;
    bool keepdims;
};

static const struct param norm_params[] = {
    {PARAM(norm_args, x, PARAM_ARRAY), .required = true, .doc = "Any array."},
    {PARAM(norm_args, ord, PARAM_REAL_OR_ENUM),
     .choices = (const char *const[]){"fro", "nuc", NULL},
     .doc = "Any number for vectors; \"fro\", \"nuc\", ±1, ±2 or ±Infinity for matrices. By "
            "default, 2 or \"fro\"."},
    {PARAM(norm_args, axis, PARAM_INTS), .doc = "One axis for vectors, or two for matrices."},
    {PARAM(norm_args, keepdims, PARAM_BOOL), .doc = "Keep the reduced axes, with length 1."},
    {0},
};

static struct tensor *reduce(struct tensor *x, axis_set axes, enum reducer_kind kind)
{
    return tensor_reduce(x, axes, (struct reducer){.kind = kind});
}

/* The greatest magnitude among none is zero, not the identity of `max`. */
static struct tensor *extreme(struct tensor *sizes, axis_set axes, double order)
{
    return order < 0 ? reduce(sizes, axes, REDUCER_MIN)
                     : tensor_with_int(EXPR_MAXIMUM, reduce(sizes, axes, REDUCER_MAX), 0);
}

/* In units of the size whose power is the greatest. */
static struct tensor *power_norm(struct tensor *sizes, axis_set axes, double order)
{
    struct tensor *unit = extreme(sizes, axes, order);
    struct tensor *is_usable =
        tensor_binary(EXPR_AND, tensor_is_finite(unit), tensor_cast(unit, DTYPE_BOOL));

    unit = tensor_dense(tensor_where(is_usable, unit, tensor_real(unit->graph, unit->dtype, 1)));
    struct tensor *ratios =
        tensor_binary(EXPR_DIVIDE, sizes, reduction_keep_dims(unit, sizes->shape, axes));
    struct tensor *sum = reduce(tensor_with_real(EXPR_POW, ratios, order), axes, REDUCER_SUM);
    return tensor_binary(EXPR_MULTIPLY, tensor_with_real(EXPR_POW, sum, 1 / order), unit);
}

static struct tensor *vector_norm(struct tensor *sizes, axis_set axes, double order)
{
    if (isinf(order))
        return extreme(sizes, axes, order);
    if (order == 0)
        return reduce(tensor_cast(tensor_cast(sizes, DTYPE_BOOL), DTYPE_INT64), axes, REDUCER_SUM);
    if (order == 1)
        return reduce(sizes, axes, REDUCER_SUM);
    return order == 2 ? reduce(sizes, axes, REDUCER_NORM) : power_norm(sizes, axes, order);
}

/* Of the matrices that lie along two axes. They are along the last axis of the result. */
static struct tensor *singular_values(struct tensor *x, const int *axes)
{
    int order[MAX_DIMS], count = 0;

    for (int i = 0; i < x->shape.ndim; i++)
        if (i != axes[0] && i != axes[1])
            order[count++] = i;
    order[count] = axes[0];
    order[count + 1] = axes[1];
    return svd_values(tensor_permute(x, order), "x");
}

static struct tensor *matrix_norm(struct call *call, struct tensor *sizes, const int *axes)
{
    const struct norm_args *args = call->args;
    const struct real_or_enum ord = args->ord;

    if (ord.choice == ORDER_FROBENIUS)
        return vector_norm(sizes, 1U << axes[0] | 1U << axes[1], 2);
    if (ord.choice == ORDER_NUCLEAR || fabs(ord.real) == 2) {
        struct tensor *values = singular_values(args->x, axes);
        const axis_set last = 1U << (args->x->shape.ndim - 2);

        return ord.choice == ORDER_NUCLEAR ? reduce(values, last, REDUCER_SUM)
                                           : extreme(values, last, ord.real);
    }
    if (fabs(ord.real) != 1 && !isinf(ord.real))
        call_refuse(call, "ord",
                    "matrices take the ord \"fro\", \"nuc\", ±1, ±2 or ±Infinity, not %g",
                    ord.real);
    const int summed = axes[isinf(ord.real) ? 1 : 0], other = axes[isinf(ord.real) ? 0 : 1];
    return extreme(reduce(sizes, 1U << summed, REDUCER_SUM), 1U << (other - (other > summed)),
                   ord.real);
}

static void infer_norm(struct call *call)
{
    const struct norm_args *args = call->args;
    const struct shape *shape = &args->x->shape;
    const int count = call_has(call, &args->axis) ? args->axis.count : shape->ndim;
    struct tensor *wide = tensor_cast(args->x, dtype_promote(args->x->dtype, DTYPE_FLOAT64));
    struct tensor *sizes = tensor_unary(EXPR_ABS, wide), *result = sizes;
    int list[MAX_DIMS] = {0, 1};
    axis_set axes;

    if (!call_axis_set(call, shape, &args->axis, "axis", &axes) ||
        !call_axes(call, shape, &args->axis, "axis", list))
        return;
    if (!call_has(call, &args->ord))
        result = vector_norm(sizes, axes, 2);
    else if (count == 2)
        result = matrix_norm(call, sizes, list);
    else if (count != 1)
        call_refuse(call, "axis", "with ord, norm takes one axis or two, not %d", count);
    else if (args->ord.choice >= 0 || isnan(args->ord.real))
        call_refuse(call, "ord", "the ord of a vector's norm must be a number");
    else
        result = vector_norm(sizes, axes, args->ord.real);
    result = tensor_cast(
        result, dtype_is(args->x->dtype, KINDS_EXACT) ? DTYPE_FLOAT64 : dtype_real(args->x->dtype));
    call->results[0] = args->keepdims ? reduction_keep_dims(result, *shape, axes) : result;
}

const struct op norm_ops[] = {
    {"norm", "A vector or matrix norm.", "{\"x\": [3, 4]}", TAKES(norm), .infer = infer_norm},
    {0},
};
