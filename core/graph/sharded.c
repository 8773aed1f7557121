#include "core/graph/sharded.h"

const struct primitive primitive_shard_join = {"shard_join"}, primitive_shard = {"shard"},
                       primitive_unshard = {"unshard"};

struct sharding *graph_new_sharding(struct graph *graph, int axis, int count)
{
    struct sharding *sharding = graph_alloc(graph, sharding_bytes(count));

    if (sharding)
        *sharding = (struct sharding){axis, count};
    return sharding;
}

static struct tensor *apply(const struct primitive *primitive, struct tensor *const *inputs,
                            int input_count, const struct shape *shape,
                            const struct sharding *sharding)
{
    struct graph *graph = inputs[0]->graph;
    const struct tensor_type type = {inputs[0]->dtype, *shape, graph->device};

    if (graph->failed)
        return &graph->placeholder;
    graph->is_sharded = true;
    return primitive_apply(graph, &(struct application){primitive, sharding,
                                                        sharding_bytes(sharding->count), inputs,
                                                        input_count, WITH_RESULT(type)});
}

struct tensor *tensor_shard_join(struct tensor *const *parts, int part_count,
                                 const struct shape *shape, const struct sharding *sharding)
{
    return apply(&primitive_shard_join, parts, part_count, shape, sharding);
}

struct tensor *tensor_shard(struct tensor *x, const struct sharding *sharding)
{
    return apply(&primitive_shard, &x, 1, &x->shape, sharding);
}

struct tensor *tensor_unshard(struct tensor *x, struct device *device)
{
    const struct tensor_type type = {x->dtype, x->shape, device};

    return primitive_apply(
        x->graph, &(struct application){&primitive_unshard, WITH_INPUTS(x), WITH_RESULT(type)});
}

struct device *graph_member_device(const struct graph *graph, int64_t member)
{
    const struct members *members = graph->context->members;

    if (!members)
        return &graph->context->pool->devices[member];
    return member >= members->first && member < members->first + members->devices.count
               ? members->devices.items[member - members->first]
               : NULL;
}
