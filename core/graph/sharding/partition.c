#include "core/graph/sharding/partition.h"

#include <string.h>

#include "core/graph/sharding/fetch.h"
#include "core/graph/sharding/rules.h"

struct walk {
    struct partition partition; /* first, so that it leads back here */
    struct tensor *seen;        /* the last node of the whole graph that has been taken up */
    GRAPH_LIST(struct sharded_output) outputs;
};

/* Whether gathering it takes data from more than one place. */
static bool is_scattered(const struct spread *spread)
{
    int holders = 0;

    for (int i = 0; spread->kind == SPREAD_CUT && i < spread->count; i++)
        holders += shape_count(&spread->holdings[i].box.shape) > 0;
    return holders > 1;
}

static struct tensor *gather_input(struct partition *partition, const struct tensor *node,
                                   const struct tensor *x)
{
    const struct spread *value = partition_value(partition, x);
    struct tensor *arguments[2];

    if (value->kind == SPREAD_PLAIN)
        return x->kind == NODE_SCALAR ? value->plain : tensor_to_device(value->plain, x->device);
    if (is_scattered(value) && !(node->primitive && node->primitive->is_on_tiny_matrices))
        partition_warn_gathered(partition);
    if (x->kind != NODE_ELEMENTWISE || x->op != EXPR_PLACE)
        return spread_gather(partition, value, x->device);
    for (int i = 0; i < 2; i++)
        arguments[i] = gather_input(partition, node, x->inputs[i]);
    partition->local->device = x->device;
    return tensor_like(partition->local, x, arguments);
}

static void copy_node(struct partition *partition, const struct tensor *node,
                      struct spread *results)
{
    struct graph *graph = partition->local;
    struct tensor model = *node;
    bool is_recomputable = true;

    model.inputs = graph_alloc(graph, (size_t)node->input_count * sizeof(struct tensor *));
    for (int i = 0; model.inputs && i < node->input_count; i++) {
        is_recomputable &= partition_value(partition, node->inputs[i])->kind != SPREAD_CUT;
        model.inputs[i] = gather_input(partition, node, node->inputs[i]);
    }
    if (!model.inputs || graph->failed)
        return;
    const struct window window = tensor_layout(node);
    struct tensor *x =
        node->kind != NODE_WINDOW ? graph_add(graph, &model)
        : node->dtype == model.inputs[0]->dtype
            ? tensor_window(model.inputs[0], &window)
            : tensor_window_as(graph_unwindowed(model.inputs[0]), node->dtype, &window);
    for (int i = 0; i < MAX(node->result_count, 1); i++)
        results[i] = spread_of_plain(primitive_result(x, i));
    results->node = is_recomputable ? node : NULL;
    for (int i = 0;
         node->primitive && node->primitive->is_on_tiny_matrices && i < node->input_count; i++) {
        const struct spread *input = partition_value(partition, node->inputs[i]);

        if (input->kind == SPREAD_CUT && results->kind == SPREAD_PLAIN && node->shape.ndim > 1)
            *results = spread_lay(
                partition, results,
                partition_evenly(partition, input->sharding, &node->shape, node->shape.ndim - 2));
    }
}

static void join_shards(struct partition *partition, const struct tensor *node,
                        struct spread *result)
{
    struct tensor *const *parts = node->inputs;

    *result = spread_new(partition, node->dtype, &node->shape, node->params);
    for (struct holding *holding = result->holdings; holding < result->holdings + result->count;
         holding++)
        if (partition_is_local(partition, holding->member))
            holding->tensor = spread_gather(partition, partition_value(partition, *parts++),
                                            partition_device(partition, holding->member));
}

/* The shards are stored, since the steps after it are likely to use them more than once. */
static void lay_shards(struct partition *partition, const struct tensor *node,
                       struct spread *result)
{
    *result = spread_lay(partition, partition_value(partition, node->inputs[0]), node->params);
    for (int i = 0; i < result->count; i++)
        result->holdings[i].tensor = tensor_whole(result->holdings[i].tensor);
}

/* Returns whether the node is one of those in sharded.h. */
static bool take_boundary(struct partition *partition, const struct tensor *node,
                          struct spread *result)
{
    const struct spread *x = node->input_count ? partition_value(partition, node->inputs[0]) : NULL;

    if (node->primitive == &primitive_shard_join)
        join_shards(partition, node, result);
    else if (node->primitive == &primitive_shard)
        lay_shards(partition, node, result);
    else if (x && node->primitive == &primitive_unshard)
        *result = spread_of_plain(spread_gather(partition, x, node->device));
    else
        return false;
    return true;
}

static bool take_sharded(struct partition *partition, const struct tensor *node,
                         struct spread *results)
{
    bool is_sharded = false;

    for (int i = 0; i < node->input_count; i++)
        is_sharded |= partition_value(partition, node->inputs[i])->kind != SPREAD_PLAIN;
    if (!is_sharded)
        return false;
    if (node->kind == NODE_ELEMENTWISE)
        return rule_for_function(partition, node, results);
    if (node->kind == NODE_WINDOW)
        return rule_for_window(partition, node, results);
    if (node->primitive == &primitive_update)
        return rule_for_update(partition, node, results);
    if (node->primitive != &primitive_move)
        return rule_for_primitive(partition, node, results);
    *results = *partition_value(partition, node->inputs[0]);
    return true;
}

static void take_node(struct partition *partition, const struct tensor *node)
{
    struct graph *graph = partition->local;

    graph->step = partition->whole->step = node->step;
    graph->device = partition->whole->device = node->device ? node->device : graph->device;
    while (!graph->failed && partition->values.count <= node->id)
        (void)GRAPH_APPEND(graph, partition->values, NULL);
    if (graph->failed || !partition->values.items)
        return;
    if (node->kind == NODE_RESULT) {
        partition->values.items[node->id] =
            partition->values.items[node->inputs[0]->id] + node->index;
        return;
    }
    struct spread *results =
        graph_alloc(graph, (size_t)MAX(node->result_count, 1) * sizeof *results);
    if (!results)
        return;
    partition->values.items[node->id] = results;
    if (!take_boundary(partition, node, results) && !take_sharded(partition, node, results))
        copy_node(partition, node, results);
}

static void catch_up(struct partition *partition)
{
    struct walk *walk = (struct walk *)partition;

    while (graph_require(partition->local, !partition->whole->failed) && walk->seen->next) {
        struct tensor *node = walk->seen->next, *end = partition->whole->last;

        /* What a rule adds meanwhile comes after `end`, and is taken up by that rule. */
        walk->seen = end;
        for (; !partition->local->failed; node = node->next) {
            take_node(partition, node);
            if (node == end)
                break;
        }
    }
}

static void note_output(struct partition *partition, const struct spread *value)
{
    partition->digest = hash_bytes(partition->digest, &value->dtype, sizeof value->dtype);
    partition->digest = hash_bytes(partition->digest, value->shape.dims,
                                   (size_t)value->shape.ndim * sizeof *value->shape.dims);
    partition->digest =
        hash_bytes(partition->digest, value->sharding, sharding_bytes(value->sharding->count));
}

static void add_shards(struct walk *walk, int output, const struct spread *value)
{
    struct partition *partition = &walk->partition;
    struct graph *graph = partition->local;
    const struct spread laid = spread_lay(partition, value, value->sharding);
    const int first = graph->outputs.count;

    note_output(partition, value);
    for (int i = 0; i < laid.count; i++)
        if (partition_is_local(partition, laid.holdings[i].member))
            tensor_output(laid.holdings[i].tensor, OUTPUT_KEPT);
    (void)GRAPH_APPEND(
        graph, walk->outputs,
        (struct sharded_output){output, first, value->dtype, value->shape, value->sharding});
    if (!graph->failed)
        graph->outputs.items[output] = graph->outputs.items[first];
}

/* The host reads a value that is cut within this server from its shards, and any other from one
 * device. */
static void add_output(struct walk *walk, int index)
{
    struct partition *partition = &walk->partition;
    struct graph *graph = partition->local;
    const struct members *members = graph->context->members;
    struct graph_output output = partition->whole->outputs.items[index];
    const struct spread *value = partition_value(partition, output.tensor);
    const bool is_here = !members || members->devices.count == members->count;

    graph->step = output.tensor->step;
    if (value->kind != SPREAD_PLAIN &&
        (output.use == OUTPUT_KEPT || (value->kind == SPREAD_CUT && is_here))) {
        add_shards(walk, index, value);
        return;
    }
    struct tensor *x = value->plain;
    if (!x)
        x = spread_gather(
            partition, value,
            partition_device(partition, members ? members->first : value->holdings->member));
    /* Only an output of the graph's own keeps the call's data from going with it. */
    const int own = tensor_output(x, output.use);
    if (own < 0)
        return;
    output.tensor = graph->outputs.items[own].tensor;
    graph->outputs.count--;
    graph->outputs.items[index] = output;
}

struct plan_sharding graph_partition(struct graph *whole, struct graph *local)
{
    struct tensor start = {.next = whole->first};
    struct walk walk = {{whole, local, .catch_up = catch_up, .digest = HASH_SEED}, &start};
    struct device *device = whole->device;

    graph_init(local, whole->context, whole->arena);
    local->inputs.items = whole->inputs.items;
    local->inputs.count = local->inputs.capacity = whole->inputs.count;
    local->parameters.items = whole->parameters.items;
    local->parameters.count = local->parameters.capacity = whole->parameters.count;
    local->device = device;
    whole->owns_parameters = false;
    for (int i = 0; i < whole->outputs.count; i++)
        (void)GRAPH_APPEND(local, local->outputs, whole->outputs.items[i]);
    catch_up(&walk.partition);
    for (int i = 0; walk.partition.values.items && !local->failed && i < whole->outputs.count; i++)
        add_output(&walk, i);
    local->device = whole->device = device;
    local->step = whole->step = -1;
    return (struct plan_sharding){walk.outputs.items, walk.outputs.count, walk.partition.digest,
                                  walk.partition.received_bytes};
}

static void *keep(struct plan *plan, const void *bytes, size_t size_bytes)
{
    void *copy = arena_alloc(&plan->arena, size_bytes);

    return copy && size_bytes > 0 ? memcpy(copy, bytes, size_bytes) : copy;
}

bool plan_keep_sharding(struct plan *plan, const struct plan_sharding *sharding, struct error *err)
{
    struct sharded_output *outputs =
        keep(plan, sharding->outputs, (size_t)sharding->output_count * sizeof *outputs);

    for (int i = 0; outputs && i < sharding->output_count; i++)
        outputs[i].sharding =
            keep(plan, outputs[i].sharding, sharding_bytes(outputs[i].sharding->count));
    plan->sharding = *sharding;
    plan->sharding.outputs = outputs;
    return !plan->arena.exhausted || error_no_memory(err);
}
