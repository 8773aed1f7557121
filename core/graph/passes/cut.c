#include "core/graph/passes/passes.h"

static bool fits_in_kernel(struct tensor *x)
{
    const struct expression_size size = expression_measure(x);

    return size.nodes <= EXPR_MAX_NODES && size.inputs <= EXPR_MAX_INPUTS &&
           size.scalars <= EXPR_MAX_SCALARS && size.tables <= EXPR_MAX_TABLES;
}

/* Each argument fits already, and what is stored here changes no earlier node. */
static struct tensor *cut(struct tensor *node, void *state)
{
    const int count = tensor_argument_count(node);

    (void)state;
    while (count > 0 && !node->graph->failed && !fits_in_kernel(node)) {
        struct tensor *largest = node->inputs[0];

        for (int i = 1; i < count; i++)
            if (expression_measure(node->inputs[i]).nodes > expression_measure(largest).nodes)
                largest = node->inputs[i];
        struct tensor *stored = expression_store(largest);
        for (int i = 0; i < count; i++)
            if (node->inputs[i] == largest)
                node->inputs[i] = stored;
    }
    return node;
}

void pass_cut(struct graph *graph)
{
    if (!graph->failed)
        graph_rewrite(graph, cut, NULL);
}
