#include "core/graph/passes/passes.h"

#include "core/graph/primitive.h"

static bool build(const struct tensor *node, size_t most_bytes, struct tensor **results)
{
    (void)most_bytes;
    node->primitive->expand(node, results);
    return true;
}

static struct tensor *expand(struct tensor *node, void *state)
{
    (void)state;
    return node->primitive && node->primitive->expand ? pass_replace_primitive(node, build, 0)
                                                      : node;
}

void pass_expand(struct graph *graph)
{
    if (graph->failed)
        return;
    graph_count_users(graph);
    graph_rewrite(graph, expand, NULL);
}
