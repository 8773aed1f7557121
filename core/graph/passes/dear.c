#include "core/graph/passes/passes.h"

#include "core/graph/storage.h"

/* Costs are in simple operations on one element. Writing a byte and reading it again is about 20.
 */
enum { STORED_BYTE_COST = 20, LONG_FUNCTION_COST = 20, RANDOM_COST = 100 };
/* What is stored only to save time may take this fraction of a device. */
enum { BUDGET_FRACTION = 64 };
/* Fewer elements take no longer than the launch that would store them. */
enum { LEAST_DEAR_COUNT = 1 << 15 };
enum { NO_KERNEL, SEVERAL_KERNELS = -1 };

struct mark {
    int kernel; /* that computes it: the id of a node that is stored, plus one */
    bool is_chosen;
};

static int own_cost(const struct tensor *x)
{
    const bool is_wide = dtype_size(x->dtype) > sizeof(float);

    if (x->op == EXPR_RANDOM)
        return RANDOM_COST;
    return expr_is_long_function(x->op, x->dtype) ? LONG_FUNCTION_COST << 2 * is_wide : 1;
}

/* Counting stops where a kernel would be full. */
static int cost_of(struct tensor *x, int64_t count, int *nodes_left)
{
    if (x->kind != NODE_ELEMENTWISE || x->visit == x->graph->visit ||
        shape_count(&x->shape) < count || --*nodes_left < 0)
        return 0;
    x->visit = x->graph->visit;
    int cost = own_cost(x);
    for (int i = 0; i < tensor_argument_count(x); i++)
        cost += cost_of(x->inputs[i], count, nodes_left);
    return cost;
}

static bool is_worth_storing(struct tensor *x)
{
    const int64_t count = shape_count(&x->shape);
    int nodes_left = EXPR_MAX_NODES;

    x->graph->visit++;
    return x->device && count >= LEAST_DEAR_COUNT &&
           tensor_bytes(x) <= x->device->ledger.budget_bytes / BUDGET_FRACTION &&
           cost_of(x, count, &nodes_left) > STORED_BYTE_COST * (int)dtype_size(x->dtype);
}

/* From the last node, so that the one that is chosen is as late as it can be. */
static bool choose(struct graph *graph, struct mark *marks)
{
    bool has_chosen = false;

    for (struct tensor *node = graph->last; node; node = node->previous) {
        struct mark *mark = &marks[node->id];

        mark->is_chosen = node->kind == NODE_ELEMENTWISE && mark->kernel == SEVERAL_KERNELS &&
                          is_worth_storing(node);
        has_chosen |= mark->is_chosen;
        if (mark->is_chosen || node->kind != NODE_ELEMENTWISE)
            mark->kernel = node->id + 1;
        for (int i = 0; i < node->input_count; i++) {
            int *kernel = &marks[node->inputs[i]->id].kernel;

            *kernel =
                *kernel == NO_KERNEL || *kernel == mark->kernel ? mark->kernel : SEVERAL_KERNELS;
        }
    }
    return has_chosen;
}

/* The chosen nodes have the graph's `visit`, and so do their copies until one is wanted anyway. */
static struct tensor *store_chosen(struct tensor *node, void *state)
{
    const unsigned chosen = node->graph->visit;

    (void)state;
    for (int i = 0; i < node->input_count; i++) {
        struct tensor *x = node->inputs[i];

        if (x->visit != chosen)
            continue;
        if (node->primitive == &primitive_store && x->kind == NODE_ELEMENTWISE) {
            x->replacement = node;
        } else if (node->primitive == &primitive_store) {
            x->visit = 0;
            return x;
        } else if (x->kind == NODE_ELEMENTWISE) {
            node->inputs[i] = expression_store(x);
            node->inputs[i]->visit = chosen;
        }
    }
    return node;
}

void pass_store_dear(struct graph *graph)
{
    struct mark *marks = graph_alloc(graph, (size_t)graph->node_count * sizeof *marks);

    if (!marks || !choose(graph, marks))
        return;
    graph->visit++;
    GRAPH_FOR_EACH (node, graph)
        node->visit = marks[node->id].is_chosen ? graph->visit : 0;
    graph_rewrite(graph, store_chosen, NULL);
}
