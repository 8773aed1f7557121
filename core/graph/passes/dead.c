#include "core/graph/passes/passes.h"

void pass_drop_dead(struct graph *graph)
{
    const unsigned needed = ++graph->visit;
    struct tensor *next = NULL;
    int count = 0;

    if (graph->failed)
        return;
    for (int i = 0; i < graph->outputs.count; i++) {
        const struct graph_output *output = &graph->outputs.items[i];

        output->tensor->visit = needed;
        if (output->target)
            output->target->visit = needed;
    }
    for (struct tensor *node = graph->last; node; node = node->previous) {
        if (node->visit != needed)
            continue;
        for (int i = 0; i < node->input_count; i++)
            node->inputs[i]->visit = needed;
        node->next = next;
        next = node;
    }
    graph->first = next;
    graph->last = NULL;
    GRAPH_FOR_EACH (node, graph) {
        node->id = count++;
        node->previous = graph->last;
        graph->last = node;
    }
    graph->node_count = count;
}
