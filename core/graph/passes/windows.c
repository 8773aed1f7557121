#include "core/graph/passes/passes.h"

#include "core/graph/tensor.h"

/* An expression this small is copied for each of its windows, however much they overlap. */
enum { CHEAP_NODES = 16 };

/* One window on its way down an expression, whose nodes all broadcast to `shape`. */
struct descent {
    struct window window;
    struct shape shape;
    int count;
    struct tensor *old[EXPR_MAX_NODES], *new[EXPR_MAX_NODES];
};

/* Repeated axes are left to broadcasting, so that what is small stays small. */
static void drop_repeats(struct window *window)
{
    for (int i = 0; i < window->shape.ndim; i++)
        if (window->strides[i] == 0)
            window->shape.dims[i] = MIN(window->shape.dims[i], 1);
}

static struct tensor *push_to_leaf(const struct descent *descent, struct tensor *leaf)
{
    struct graph *graph = leaf->graph;
    struct tensor *base = tensor_base(leaf);
    struct window layout = tensor_layout(leaf), window = descent->window;

    window_broadcast(&layout, &descent->shape);
    if (window_compose(&window, &layout)) {
        drop_repeats(&window);
        if (leaf->kind != NODE_INDEX)
            return tensor_window_as(base, leaf->dtype, &window);
        return window.offset ? tensor_positions(graph, &window)
                             : tensor_index(graph, &window.shape, window.strides);
    }
    /* No strides can say it, as when a transposed array is flattened. */
    struct tensor *positions = tensor_locate(tensor_positions(graph, &window), &layout);
    if (leaf->kind == NODE_INDEX)
        return positions;
    const struct window all =
        window_of(&(struct shape){1, {(int64_t)(tensor_bytes(base) / dtype_size(leaf->dtype))}});
    return tensor_gather(tensor_window_as(base, leaf->dtype, &all), positions);
}

static struct tensor *push(struct descent *descent, struct tensor *x)
{
    struct tensor *inputs[3] = {0}, *pushed;

    for (int i = 0; i < descent->count; i++)
        if (descent->old[i] == x)
            return descent->new[i];
    if (x->kind == NODE_SCALAR) {
        pushed = tensor_window(x, &(struct window){0});
    } else if (x->kind == NODE_ELEMENTWISE) {
        for (int i = 0; i < x->input_count; i++)
            inputs[i] = i < tensor_argument_count(x) ? push(descent, x->inputs[i]) : x->inputs[i];
        const bool is_identity = x->op == EXPR_CAST && x->dtype == x->inputs[0]->dtype;
        pushed = is_identity ? inputs[0] : tensor_like(x->graph, x, inputs);
    } else {
        pushed = push_to_leaf(descent, x);
    }
    descent->old[descent->count] = x;
    descent->new[descent->count++] = pushed;
    return pushed;
}

/* Whether the node would read the window just as well from a stored copy of all of its base. */
static bool prefers_stored_base(const struct tensor *node, int input)
{
    const struct tensor *x = node->inputs[input];
    const struct window window = tensor_layout(x);
    const enum form form = node->primitive ? primitive_form(node->primitive, input)
                           : input < tensor_argument_count(node) ? FORM_FUSED
                                                                 : FORM_DENSE;

    if (shape_count(&x->shape) < shape_count(&x->inputs[0]->shape))
        return false;
    if (form == FORM_STRIDED)
        return !node->primitive->accepts || node->primitive->accepts(node, input, &window);
    return form == FORM_DENSE && window_is_dense(&window);
}

static bool is_worth_pushing(struct tensor *x)
{
    struct tensor *base = x->inputs[0];
    const int nodes = expression_measure(base).nodes;
    const bool repeats =
        base->users > 1 && shape_count(&x->shape) > shape_count(&base->shape) / base->users;

    return nodes <= (repeats ? CHEAP_NODES : EXPR_MAX_NODES);
}

static struct tensor *push_inputs(struct tensor *node, void *state)
{
    (void)state;
    for (int i = 0; i < node->input_count; i++) {
        struct tensor *x = node->inputs[i];

        if (x->kind != NODE_WINDOW || !tensor_is_expression(x->inputs[0]) ||
            x->dtype != x->inputs[0]->dtype)
            continue;
        if (!x->replacement && !prefers_stored_base(node, i) && is_worth_pushing(x)) {
            struct descent descent = {tensor_layout(x), x->inputs[0]->shape};
            struct device *device = node->graph->device;

            node->graph->device = x->device ? x->device : device;
            x->replacement = tensor_widen(push(&descent, x->inputs[0]), &x->shape);
            node->graph->device = device;
        }
        if (x->replacement)
            node->inputs[i] = x->replacement;
    }
    return node;
}

void pass_push_windows(struct graph *graph)
{
    if (graph->failed)
        return;
    graph_count_users(graph);
    graph_rewrite(graph, push_inputs, NULL);
}
