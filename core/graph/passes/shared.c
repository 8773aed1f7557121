#include "core/graph/passes/passes.h"

#include "core/graph/storage.h"

static void measure_unvisited(struct tensor *x, struct expression_size *size)
{
    if (x->visit == x->graph->visit || size->nodes > EXPR_MAX_NODES)
        return;
    x->visit = x->graph->visit;
    size->nodes++;
    size->inputs += x->kind == NODE_INDEX || !tensor_is_expression(x);
    size->scalars += x->kind == NODE_SCALAR;
    size->tables += tensor_has_table(x);
    for (int i = 0; i < tensor_argument_count(x); i++)
        measure_unvisited(x->inputs[i], size);
}

struct expression_size expression_measure(struct tensor *x)
{
    struct expression_size size = {0};

    x->graph->visit++;
    measure_unvisited(x, &size);
    return size;
}

struct tensor *expression_store(struct tensor *x)
{
    if (x->replacement)
        return x->replacement;
    struct tensor *stored = tensor_copy(x);
    /* A scalar or an index is cheaper to compute again than to read. */
    if (x->kind == NODE_ELEMENTWISE)
        x->replacement = stored;
    return stored;
}

struct tensor *pass_replace_primitive(struct tensor *node,
                                      bool (*build)(const struct tensor *node, size_t,
                                                    struct tensor **results),
                                      size_t most_bytes)
{
    struct graph *graph = node->graph;
    struct tensor **results =
        graph_alloc(graph, (size_t)node->result_count * sizeof(struct tensor *));

    graph->devices = node->devices;
    const bool is_built = results && build(node, most_bytes, results);
    graph->devices = NULL;
    if (!is_built || graph->failed)
        return node;
    /* Any result but the first may be an output without this node knowing. */
    for (int i = !node->is_output; i < node->result_count; i++)
        results[i] = tensor_whole(results[i]);
    node->replaced_results = results;
    return results[0];
}
