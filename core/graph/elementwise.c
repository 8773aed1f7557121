/* The elementwise functions of tensor.h. */
#include "core/graph/tensor.h"

static struct tensor *add_function(struct graph *graph, enum expr_op op, enum dtype dtype,
                                   int input_count, struct tensor *const *inputs)
{
    struct tensor model = {.kind = NODE_ELEMENTWISE,
                           dtype,
                           inputs[0]->shape,
                           graph->device,
                           .op = op,
                           .index = -1,
                           .input_count = input_count,
                           .inputs = (struct tensor **)inputs};

    for (int i = 1; i < tensor_argument_count(&model); i++)
        if (!shape_broadcast(&model.shape, &inputs[i]->shape))
            graph_fail(graph, ERROR_INVALID_ARGUMENT, NULL, "shapes %s and %s do not broadcast",
                       shape_format(&model.shape).text, shape_format(&inputs[i]->shape).text);
    return graph_add(graph, &model);
}

struct tensor *tensor_like(struct graph *graph, const struct tensor *node,
                           struct tensor *const *inputs)
{
    return add_function(graph, node->op, node->dtype, node->input_count, inputs);
}

struct tensor *tensor_widen(struct tensor *x, const struct shape *shape)
{
    if (!tensor_is_expression(x) || x->kind == NODE_SCALAR || shape_equal(&x->shape, shape))
        return tensor_broadcast(x, shape);
    return graph_add(x->graph, &(struct tensor){.kind = NODE_ELEMENTWISE,
                                                x->dtype,
                                                *shape,
                                                x->graph->device,
                                                .op = EXPR_CAST,
                                                .index = -1,
                                                .input_count = 1,
                                                .inputs = &x});
}

struct tensor *tensor_zero(struct tensor *like)
{
    return tensor_real(like->graph, like->dtype, 0);
}

struct tensor *tensor_cast(struct tensor *x, enum dtype dtype)
{
    if (x->dtype == dtype)
        return x;
    if (!tensor_has_value(x))
        return add_function(x->graph, EXPR_CAST, dtype, 1, &x);
    return tensor_broadcast((x->index < 0 ? tensor_scalar : tensor_parameter)(
                                x->graph, dtype, scalar_cast(x->value, x->dtype, dtype)),
                            &x->shape);
}

struct tensor *tensor_bitcast(struct tensor *x, enum dtype dtype)
{
    return add_function(x->graph, EXPR_BITCAST, dtype, 1, &x);
}

struct tensor *tensor_unary(enum expr_op op, struct tensor *x)
{
    return add_function(x->graph, op, expr_result_dtype(op, x->dtype), 1, &x);
}

struct tensor *tensor_binary(enum expr_op op, struct tensor *a, struct tensor *b)
{
    const enum dtype dtype = dtype_promote(a->dtype, b->dtype);
    struct tensor *first = tensor_cast(a, dtype), *inputs[] = {first, tensor_cast(b, dtype)};

    return add_function(a->graph, op, expr_result_dtype(op, dtype), 2, inputs);
}

struct tensor *tensor_with_int(enum expr_op op, struct tensor *a, int64_t b)
{
    const union scalar value = scalar_cast((union scalar){.i = b}, DTYPE_INT64, a->dtype);

    return tensor_binary(op, a, tensor_scalar(a->graph, a->dtype, value));
}

struct tensor *tensor_with_real(enum expr_op op, struct tensor *a, double b)
{
    return tensor_binary(op, a, tensor_real(a->graph, a->dtype, b));
}

struct tensor *tensor_where(struct tensor *condition, struct tensor *a, struct tensor *b)
{
    const enum dtype dtype = dtype_promote(a->dtype, b->dtype);
    struct tensor *inputs[] = {tensor_cast(condition, DTYPE_BOOL), tensor_cast(a, dtype),
                               tensor_cast(b, dtype)};

    return add_function(a->graph, EXPR_WHERE, dtype, 3, inputs);
}

struct tensor *tensor_not(struct tensor *x)
{
    return tensor_unary(EXPR_INVERT, tensor_cast(x, DTYPE_BOOL));
}

struct tensor *tensor_is_finite(struct tensor *x)
{
    struct tensor *nan = tensor_unary(EXPR_ISNAN, x);

    return tensor_not(tensor_binary(EXPR_OR, nan, tensor_unary(EXPR_ISINF, x)));
}

struct tensor *tensor_gather(struct tensor *table, struct tensor *positions)
{
    struct tensor *inputs[] = {tensor_cast(positions, DTYPE_INT64), table};

    return add_function(table->graph, EXPR_GATHER, table->dtype, 2, inputs);
}

struct tensor *tensor_gather_batch(struct tensor *table, struct tensor *positions,
                                   const struct gather_axes *axes)
{
    struct tensor *x = tensor_gather(table, positions);
    const void *params = graph_copy_bytes(table->graph, axes, sizeof *axes);

    if (params) {
        x->params = params;
        x->params_bytes = sizeof *axes;
    }
    return x;
}

struct tensor *tensor_gather_along(struct tensor *x, struct tensor *positions, int axis)
{
    struct window lines = window_of(&x->shape);

    if (x->graph->failed)
        return x;
    lines.shape.dims[axis] = 1;
    struct gather_axes axes = {0};
    for (int i = 0; i < x->shape.ndim; i++)
        axes.from_end[i] = (int8_t)(lines.shape.dims[i] > 1 ? x->shape.ndim - i : 0);
    struct tensor *steps = tensor_with_int(EXPR_MULTIPLY, positions, lines.strides[axis]);
    return tensor_gather_batch(
        x, tensor_binary(EXPR_ADD, tensor_index(x->graph, &lines.shape, lines.strides), steps),
        &axes);
}

struct tensor *tensor_search(struct tensor *table, struct tensor *values)
{
    struct tensor *inputs[] = {tensor_cast(values, table->dtype), table};

    return add_function(table->graph, EXPR_SEARCH, DTYPE_INT64, 2, inputs);
}

/* The offset is added even if it is zero, so that the pieces of one array share a kernel. */
struct tensor *tensor_positions(struct graph *graph, const struct window *window)
{
    return tensor_with_int(EXPR_ADD, tensor_index(graph, &window->shape, window->strides),
                           window->offset);
}

struct tensor *tensor_locate(struct tensor *positions, const struct window *window)
{
    struct tensor *sum =
        tensor_broadcast(tensor_int(positions->graph, window->offset), &positions->shape);
    const struct window dense = window_of(&window->shape);
    bool is_outermost = true;

    for (int i = 0; i < window->shape.ndim; i++) {
        struct tensor *coordinate = positions;

        if (window->shape.dims[i] == 1)
            continue;
        if (dense.strides[i] > 1)
            coordinate = tensor_with_int(EXPR_FLOOR_DIVIDE, coordinate, dense.strides[i]);
        if (!is_outermost)
            coordinate = tensor_with_int(EXPR_REMAINDER, coordinate, window->shape.dims[i]);
        is_outermost = false;
        if (window->strides[i] != 0)
            sum = tensor_binary(EXPR_ADD, sum,
                                tensor_with_int(EXPR_MULTIPLY, coordinate, window->strides[i]));
    }
    return sum;
}
