#include "ops/base/pick.h"

/* The elements of `x` at flat positions. A gather needs its table in memory, so this goes down an
 * expression and gathers from what that reads, through at most `*nodes_left` functions. */
static struct tensor *elements_at(struct tensor *x, struct tensor *flat, int *nodes_left)
{
    const struct window layout = tensor_layout(x);
    struct tensor *inputs[3] = {0};

    if (x->graph->failed)
        return x;
    if (x->kind == NODE_SCALAR)
        return tensor_window(x, &(struct window){0});
    if (x->kind == NODE_INDEX)
        return tensor_locate(flat, &layout);
    if (x->kind == NODE_WINDOW && x->dtype == x->inputs[0]->dtype)
        return elements_at(x->inputs[0], tensor_locate(flat, &layout), nodes_left);
    if (x->kind != NODE_ELEMENTWISE || --*nodes_left < 0)
        return tensor_gather(x, flat);
    for (int i = 0; i < x->input_count; i++)
        inputs[i] = i < tensor_argument_count(x)
                        ? elements_at(tensor_broadcast(x->inputs[i], &x->shape), flat, nodes_left)
                        : x->inputs[i];
    return tensor_like(x->graph, x, inputs);
}

/* It has the result's shape from the start, or the passes would store it with a launch of its own.
 */
static struct tensor *offset_of(struct tensor *position, int64_t length, int64_t stride,
                                const struct shape *shape)
{
    position = tensor_broadcast(position, shape);
    position = tensor_where(tensor_with_int(EXPR_LESS, position, 0),
                            tensor_with_int(EXPR_ADD, position, length), position);
    return tensor_with_int(EXPR_MULTIPLY, position, stride);
}

struct tensor *pick(struct tensor *x, struct tensor *const *positions)
{
    struct tensor *base = tensor_base(x)->dtype == x->dtype ? tensor_base(x) : x;
    const struct window whole = base == x ? window_of(&x->shape) : tensor_layout(x);
    struct window part = whole;
    int nodes_left = EXPR_MAX_NODES;

    for (int i = x->shape.ndim - 1; i >= 0; i--)
        if (positions[i])
            window_pick(&part, i, 0);
    if (x->graph->failed || part.shape.ndim == x->shape.ndim)
        return x;
    if (shape_count(&x->shape) == 0)
        return tensor_broadcast(tensor_zero(x), &part.shape);
    struct tensor *flat = tensor_positions(x->graph, &part);
    for (int i = 0; i < x->shape.ndim; i++)
        if (positions[i])
            flat = tensor_binary(
                EXPR_ADD, flat,
                offset_of(positions[i], x->shape.dims[i], whole.strides[i], &part.shape));
    return tensor_broadcast(elements_at(base, flat, &nodes_left), &part.shape);
}
