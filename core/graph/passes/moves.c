#include "core/graph/passes/passes.h"

#include "core/graph/storage.h"

static struct tensor *move_part(struct tensor *node, void *marked)
{
    if (node->visit != *(const unsigned *)marked)
        return node;
    const struct window window = tensor_layout(node);
    return tensor_to_device(tensor_window(node->inputs[0]->inputs[0], &window), node->device);
}

static bool is_part_of_move(const struct tensor *node)
{
    return node->kind == NODE_WINDOW && node->inputs[0]->primitive == &primitive_move &&
           node->dtype == node->inputs[0]->dtype;
}

void pass_trim_moves(struct graph *graph)
{
    /* For each move, the bytes that its users read. */
    double *used_bytes = graph_alloc(graph, (size_t)graph->node_count * sizeof *used_bytes);
    unsigned marked = ++graph->visit;

    if (!used_bytes)
        return;
    graph_count_users(graph);
    GRAPH_FOR_EACH (node, graph)
        for (int i = 0; i < node->input_count; i++)
            used_bytes[node->inputs[i]->id] +=
                (double)tensor_bytes(is_part_of_move(node) ? node : node->inputs[i]);
    GRAPH_FOR_EACH (node, graph)
        if (is_part_of_move(node) && node->device && !node->inputs[0]->is_output &&
            used_bytes[node->inputs[0]->id] <= (double)tensor_bytes(node->inputs[0]) / 2)
            node->visit = marked;
    graph_rewrite(graph, move_part, &marked);
}
