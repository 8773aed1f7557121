#include "core/graph/sharding/spread.h"

#include <string.h>

struct spread partition_new_value(struct partition *partition, const struct tensor *x)
{
    partition->catch_up(partition);
    return partition->local->failed ? spread_of_plain(&partition->local->placeholder)
                                    : *partition_value(partition, x);
}

struct device *partition_device(const struct partition *partition, int member)
{
    struct device *device = graph_member_device(partition->local, member);

    return device ? device : partition->local->context->members->devices.items[0];
}

int partition_leader(const struct partition *partition, int member)
{
    const struct members *members = partition->local->context->members;

    while (member > 0 && !(members && members->leads[member]))
        member--;
    return member;
}

void partition_enter(struct partition *partition, int member)
{
    partition->local->device = partition_device(partition, member);
}

struct sharding *partition_alike(struct partition *partition, const struct sharding *like,
                                 const struct shape *shape, int axis)
{
    struct sharding *sharding =
        like ? graph_new_sharding(partition->local, axis, like->count) : NULL;
    const int64_t length = axis == REPLICATED ? 0 : shape->dims[axis];

    for (int i = 0; sharding && i < like->count; i++)
        sharding->shards[i] =
            (struct shard){like->shards[i].member, MIN(like->shards[i].start, length),
                           i == like->count - 1 ? length : MIN(like->shards[i].stop, length)};
    return sharding;
}

struct sharding *partition_evenly(struct partition *partition, const struct sharding *like,
                                  const struct shape *shape, int axis)
{
    struct sharding *sharding = partition_alike(partition, like, shape, axis);

    if (sharding)
        sharding_split_evenly(sharding, shape);
    return sharding;
}

struct spread spread_new(struct partition *partition, enum dtype dtype, const struct shape *shape,
                         const struct sharding *sharding)
{
    struct graph *graph = partition->local;
    struct holding *holdings =
        sharding ? graph_alloc(graph, (size_t)sharding->count * sizeof *holdings) : NULL;

    if (!holdings)
        return spread_of_plain(&graph->placeholder);
    for (int i = 0; i < sharding->count; i++) {
        const struct shard *shard = &sharding->shards[i];
        struct holding *holding = &holdings[i];

        *holding = (struct holding){
            (int)shard->member, box_cut(box_of(shape), sharding->axis, shard->start, shard->stop)};
        partition_enter(partition, holding->member);
        if (!partition_is_local(partition, holding->member) ||
            shape_count(&holding->box.shape) == 0)
            holding->tensor = tensor_empty(graph, dtype, &holding->box.shape);
    }
    return (struct spread){sharding->axis == REPLICATED ? SPREAD_WHOLE : SPREAD_CUT,
                           dtype,
                           *shape,
                           sharding,
                           .count = sharding->count,
                           holdings};
}

struct spread spread_of_plain(struct tensor *x)
{
    return (struct spread){SPREAD_PLAIN, x->dtype, x->shape, .plain = x};
}

struct spread spread_of_piece(struct partition *partition, int member, struct tensor *x)
{
    struct holding *holding = graph_copy_bytes(
        partition->local, &(struct holding){member, box_of(&x->shape), x}, sizeof *holding);

    return (struct spread){SPREAD_CUT, x->dtype, x->shape, .count = holding != NULL, holding};
}

static void swap_last(int64_t *items, int ndim)
{
    const int64_t last = items[ndim - 1];

    items[ndim - 1] = items[ndim - 2];
    items[ndim - 2] = last;
}

struct spread spread_transposed(struct partition *partition, const struct spread *spread)
{
    const int ndim = spread->shape.ndim;
    struct spread turned = *spread;

    if (spread->kind == SPREAD_PLAIN)
        return spread_of_plain(tensor_swap_axes(spread->plain, ndim - 2, ndim - 1));
    turned.holdings = graph_copy_bytes(partition->local, spread->holdings,
                                       (size_t)spread->count * sizeof *spread->holdings);
    turned.count = turned.holdings ? spread->count : 0;
    turned.sharding = NULL;
    swap_last(turned.shape.dims, ndim);
    if ((spread->repeats >> (ndim - 1) ^ spread->repeats >> (ndim - 2)) & 1)
        turned.repeats ^= 3U << (ndim - 2);
    for (struct holding *holding = turned.holdings; holding < turned.holdings + turned.count;
         holding++) {
        swap_last(holding->box.shape.dims, ndim);
        swap_last(holding->box.starts, ndim);
        holding->tensor = tensor_swap_axes(holding->tensor, ndim - 2, ndim - 1);
    }
    return turned;
}

double spread_bytes(const struct spread *spread)
{
    const struct box held = box_collapse(box_of(&spread->shape), spread->repeats);

    return (double)shape_bytes(&held.shape, spread->dtype);
}

const struct holding *spread_copy_for(const struct spread *spread, int member)
{
    for (int i = 0; i < spread->count; i++)
        if (spread->holdings[i].member == member)
            return &spread->holdings[i];
    return spread->holdings;
}
