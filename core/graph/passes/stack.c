#include "core/graph/passes/passes.h"

#include <string.h>

#include "core/graph/storage.h"

struct stacking {
    int64_t height;
    unsigned stacked; /* the mark of nodes that have the new axis */
    bool is_refused;
};

static struct shape with_height(const struct stacking *stacking, const struct shape *item)
{
    struct shape shape = {item->ndim + 1, {stacking->height}};

    memcpy(shape.dims + 1, item->dims, (size_t)item->ndim * sizeof *item->dims);
    return shape;
}

/* The same window on each item, where an item of the base has `item_count` elements. */
static struct window on_each_item(const struct stacking *stacking, const struct window *window,
                                  int64_t item_count)
{
    struct window stacked = {with_height(stacking, &window->shape), window->offset, {item_count}};

    memcpy(stacked.strides + 1, window->strides,
           (size_t)window->shape.ndim * sizeof *window->strides);
    return stacked;
}

static bool is_stacked(const struct stacking *stacking, const struct tensor *x)
{
    return x->visit == stacking->stacked;
}

/* Every input gets the axis, repeated if it has to be. */
static struct tensor *stack_primitive(struct stacking *stacking, struct tensor *node)
{
    struct tensor_type types[PRIMITIVE_MAX_OPERANDS];
    struct split splits[PRIMITIVE_MAX_SPLITS];

    for (int i = 0; i < node->input_count; i++) {
        const struct shape shape = with_height(stacking, &node->inputs[i]->shape);

        if (!is_stacked(stacking, node->inputs[i]))
            node->inputs[i] = tensor_broadcast(node->inputs[i], &shape);
    }
    if (node->primitive == &primitive_update) {
        const struct window part = window_unpack(node->params);
        const struct window parts = on_each_item(stacking, &part, shape_count(&node->shape));

        return tensor_update(node->inputs[1], &parts, node->inputs[0]);
    }
    stacking->is_refused |= !node->primitive->splits;
    if (stacking->is_refused)
        return node;
    for (int i = 0; i < node->result_count; i++) {
        types[i] = tensor_result_type(node, i);
        types[i].shape = with_height(stacking, &types[i].shape);
    }
    struct tensor *stacked = primitive_reapply(node->graph, node, node->inputs, types);
    bool is_independent =
        !node->graph->failed && node->primitive->splits(stacked, splits) > 0 && !splits->is_joined;
    for (int i = 0; is_independent && i < node->input_count + node->result_count; i++)
        is_independent = (i < node->input_count ? splits->inputs[i]
                                                : splits->results[i - node->input_count]) == 0;
    stacking->is_refused |= !is_independent;
    return stacked;
}

static struct tensor *stack_node(struct stacking *stacking, struct tensor *node)
{
    const struct window layout = tensor_layout(node);

    switch (node->kind) {
    case NODE_WINDOW: {
        const int64_t item_count =
            (int64_t)(tensor_bytes(node->inputs[0]) / dtype_size(node->dtype)) / stacking->height;
        const struct window window = on_each_item(stacking, &layout, item_count);

        return tensor_window_as(node->inputs[0], node->dtype, &window);
    }
    case NODE_ELEMENTWISE:
        /* Broadcasting aligns the last axes, so the new one must be as far from them in each. */
        for (int i = 0; i < node->input_count; i++)
            stacking->is_refused |= is_stacked(stacking, node->inputs[i]) &&
                                    (i >= tensor_argument_count(node) ||
                                     node->inputs[i]->shape.ndim != node->shape.ndim + 1);
        break;
    case NODE_PRIMITIVE:
        return stack_primitive(stacking, node);
    case NODE_SCALAR:
    case NODE_INDEX:
    case NODE_INPUT:
    case NODE_EMPTY:
    case NODE_RESULT:
        break;
    }
    node->shape = with_height(stacking, &node->shape);
    return node;
}

static struct tensor *stack_if_needed(struct tensor *node, void *state)
{
    struct stacking *stacking = state;
    bool is_needed = node->kind == NODE_INPUT;

    for (int i = 0; i < node->input_count; i++)
        is_needed |= is_stacked(stacking, node->inputs[i]);
    if (!is_needed || stacking->is_refused)
        return node;
    node = stack_node(stacking, node);
    node->visit = stacking->stacked;
    return node;
}

bool pass_stack(struct graph *graph, int64_t height)
{
    struct stacking stacking = {height, ++graph->visit};

    GRAPH_FOR_EACH (node, graph)
        stacking.is_refused |= node->shape.ndim == MAX_DIMS;
    if (!graph->failed)
        graph_rewrite(graph, stack_if_needed, &stacking);
    for (int i = 0; i < graph->outputs.count; i++)
        stacking.is_refused |= !is_stacked(&stacking, graph->outputs.items[i].tensor);
    return !graph->failed && !stacking.is_refused;
}
