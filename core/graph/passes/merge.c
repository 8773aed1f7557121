#include "core/graph/passes/passes.h"

#include "core/graph/signature.h"
#include "core/graph/storage.h"

/* Open addressing, and never more than half full. */
struct table {
    struct entry {
        struct tensor *node;
        struct signature signature;
    } * entries;
    size_t size;
};

static struct tensor *merge(struct tensor *node, void *state)
{
    const struct table *table = state;

    if (node->kind == NODE_INPUT || (node->primitive && node->primitive->has_effect))
        return node;
    const struct signature signature = signature_of_node(node);
    if (node->graph->failed)
        return node;
    size_t at = signature.hash % table->size;
    while (table->entries[at].node && !signature_equal(&table->entries[at].signature, &signature))
        at = (at + 1) % table->size;
    struct entry *entry = &table->entries[at];
    if (!entry->node)
        *entry = (struct entry){node, signature};
    else if (!node->is_output)
        return entry->node;
    /* What has to be stored anyway need not be computed again. */
    if (node->primitive == &primitive_store && node->inputs[0]->kind == NODE_ELEMENTWISE)
        node->inputs[0]->replacement = node;
    return node;
}

void pass_merge_equal(struct graph *graph)
{
    struct table table = {.size = 2 * (size_t)graph->node_count + 1};

    table.entries = graph_alloc(graph, table.size * sizeof *table.entries);
    if (!table.entries)
        return;
    graph_count_users(graph);
    GRAPH_FOR_EACH (node, graph)
        if (node->kind == NODE_RESULT)
            node->inputs[0]->is_output |= node->is_output;
    graph_rewrite(graph, merge, &table);
}
