#include "core/graph/passes/passes.h"

#include "core/graph/storage.h"

/* A broadcast argument is computed again for every element that it meets, up to this size. */
enum { MAX_REPEATED_NODES = 6 };

static struct tensor *as_dense(struct tensor *x)
{
    return tensor_is_expression(x) ? expression_store(x) : tensor_dense(x);
}

static struct tensor *in_form(const struct tensor *node, int input)
{
    const struct primitive *primitive = node->primitive;
    struct tensor *x = node->inputs[input];

    switch (primitive_form(primitive, input)) {
    case FORM_DENSE:
        return as_dense(x);
    case FORM_STRIDED: {
        const struct window window = tensor_layout(x);

        if (tensor_is_expression(x))
            return expression_store(x);
        return !primitive->accepts || primitive->accepts(node, input, &window) ? x : tensor_copy(x);
    }
    case FORM_FUSED:
    case FORM_OVERWRITTEN:
        break;
    }
    return x;
}

static struct tensor *store_inputs(struct tensor *node, void *state)
{
    (void)state;
    for (int i = 0; i < node->input_count; i++) {
        struct tensor *x = node->inputs[i];

        if (node->kind == NODE_PRIMITIVE)
            node->inputs[i] = in_form(node, i);
        else if (tensor_has_table(node) && i == 1)
            node->inputs[i] = as_dense(x);
        else if (node->kind == NODE_WINDOW ? tensor_is_expression(x)
                                           : shape_count(&x->shape) < shape_count(&node->shape) &&
                                                 expression_measure(x).nodes > MAX_REPEATED_NODES)
            node->inputs[i] = expression_store(x);
    }
    return node;
}

void pass_store(struct graph *graph)
{
    if (!graph->failed)
        graph_rewrite(graph, store_inputs, NULL);
}
