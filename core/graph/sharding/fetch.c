#include "core/graph/sharding/fetch.h"

#include <stdlib.h>

#include "core/graph/sharded.h"
#include "core/graph/sharding/exchange.h"
#include "core/graph/sharding/recompute.h"

/* What one holding gives to one want, if either is on this server. */
struct delivery {
    struct want *want;
    int from;
    enum route { ROUTE_SENT, ROUTE_RECEIVED, ROUTE_MOVED, ROUTE_OWN } route;
    bool is_all; /* that is wanted */
    struct window place;
    struct tensor *tensor;
    int turn, number;
};

struct fetch {
    struct partition *partition;
    bool follows_exchanges;
    GRAPH_LIST(struct delivery) deliveries;
};

struct want *wants_new(struct partition *partition, size_t count)
{
    return graph_alloc(partition->local, count * sizeof(struct want));
}

static struct device *destination(const struct partition *partition, const struct want *want)
{
    return want->to_host ? NULL : partition_device(partition, want->member);
}

static void note_transfer(struct partition *partition, int from, int to, size_t size_bytes)
{
    const uint64_t words[] = {(uint64_t)from, (uint64_t)to, size_bytes};

    if (partition_leader(partition, from) == partition_leader(partition, to))
        return;
    partition->digest = hash_bytes(partition->digest, words, sizeof words);
    partition->has_exchanges = true;
}

static void add_delivery(struct fetch *fetch, struct want *want, const struct box *wanted,
                         const struct holding *holding)
{
    struct partition *partition = fetch->partition;
    const bool has_source = partition_is_local(partition, holding->member);
    const bool has_target = partition_is_local(partition, want->member);
    struct box common;

    if (!box_meet(&holding->box, wanted, &common))
        return;
    note_transfer(partition, holding->member, want->member,
                  shape_bytes(&common.shape, want->from->dtype));
    if (!has_source && !has_target)
        return;
    struct tensor *x = box_crop(holding->tensor, &holding->box, &common);
    const enum route route = !has_target                                 ? ROUTE_SENT
                             : !has_source                               ? ROUTE_RECEIVED
                             : x->device != destination(partition, want) ? ROUTE_MOVED
                                                                         : ROUTE_OWN;
    /* In each turn, every device has one sender and one receiver. */
    const int turn = (want->member - holding->member + SHARDING_MAX_SHARDS) % SHARDING_MAX_SHARDS;
    const int number = fetch->deliveries.count;
    (void)GRAPH_APPEND(partition->local, fetch->deliveries,
                       (struct delivery){want, holding->member, route, box_holds(&common, wanted),
                                         box_window(wanted, &common), x, turn, number});
}

static void add_want(struct fetch *fetch, struct want *want)
{
    struct partition *partition = fetch->partition;
    const struct spread *from = want->from;
    const struct box wanted = box_collapse(want->box, from->repeats);
    const bool is_due = partition_is_local(partition, want->member) && shape_count(&wanted.shape);

    if (from->kind == SPREAD_PLAIN && is_due)
        want->tensor = recompute_box(partition, from, want->member, &wanted);
    partition->local->device = destination(partition, want);
    if (!want->tensor)
        want->tensor = tensor_empty(partition->local, from->dtype, &wanted.shape);
    if (from->kind == SPREAD_WHOLE)
        add_delivery(fetch, want, &wanted, spread_copy_for(from, want->member));
    for (int i = 0; from->kind == SPREAD_CUT && i < from->count; i++)
        add_delivery(fetch, want, &wanted, &from->holdings[i]);
}

/* Before any transfer, so that no device waits for another to finish this. */
static void pack(struct fetch *fetch)
{
    GRAPH_LIST_FOR_EACH (delivery, fetch->deliveries) {
        struct tensor *x = delivery->tensor;
        const bool is_ready = delivery->route == ROUTE_MOVED
                                  ? tensor_moves_as_it_is(x, &delivery->place)
                                  : delivery->route != ROUTE_SENT || tensor_is_dense(x);

        delivery->tensor = is_ready ? x : tensor_copy(x);
    }
}

static void exchange(struct fetch *fetch)
{
    struct partition *partition = fetch->partition;
    struct crossing *crossings =
        graph_alloc(partition->local, (size_t)fetch->deliveries.count * sizeof *crossings);
    int count = 0;

    GRAPH_LIST_FOR_EACH (delivery, fetch->deliveries)
        if (crossings && delivery->route <= ROUTE_RECEIVED) {
            const int to = delivery->want->member;

            crossings[count++] = (struct crossing){
                delivery->from, to, graph_member_device(partition->local, to), &delivery->tensor};
            partition->received_bytes +=
                delivery->route == ROUTE_RECEIVED ? tensor_bytes(delivery->tensor) : 0;
        }
    /* Every server attends the first, at which they confirm that they are ready. */
    if (count > 0 || (partition->has_exchanges && !fetch->follows_exchanges))
        exchange_build(partition->local, partition->local->context->members->devices.items[0],
                       crossings, count);
}

static int by_turn(const void *a, const void *b)
{
    const struct delivery *first = a, *second = b;

    return first->turn != second->turn ? first->turn - second->turn
                                       : first->number - second->number;
}

/* Straight to its place if the copy engines can do that well. Otherwise a kernel follows. */
static void move(struct fetch *fetch, struct delivery *delivery)
{
    struct want *want = delivery->want;
    struct device *device = destination(fetch->partition, want);

    if (device &&
        (delivery->is_all ? tensor_is_dense(delivery->tensor)
                          : !window_moves_well(&delivery->place, delivery->tensor->dtype))) {
        delivery->tensor = tensor_move(delivery->tensor, device);
        return;
    }
    want->tensor = tensor_move_into(want->tensor, &delivery->place, delivery->tensor);
    delivery->tensor = NULL;
}

static void assemble(struct fetch *fetch)
{
    struct partition *partition = fetch->partition;

    if (fetch->deliveries.count > 1)
        qsort(fetch->deliveries.items, (size_t)fetch->deliveries.count, sizeof(struct delivery),
              by_turn);
    GRAPH_LIST_FOR_EACH (delivery, fetch->deliveries)
        if (delivery->route == ROUTE_MOVED ||
            (delivery->route == ROUTE_RECEIVED && delivery->want->to_host))
            move(fetch, delivery);
    GRAPH_LIST_FOR_EACH (delivery, fetch->deliveries) {
        struct want *want = delivery->want;

        if (delivery->route == ROUTE_SENT || !delivery->tensor)
            continue;
        partition_enter(partition, want->member);
        want->tensor = delivery->is_all
                           ? delivery->tensor
                           : tensor_update(want->tensor, &delivery->place, delivery->tensor);
    }
}

void wants_fetch(struct partition *partition, struct want *wants, size_t count)
{
    struct fetch fetch = {partition, partition->has_exchanges};

    for (size_t i = 0; wants && i < count; i++)
        if (wants[i].from)
            add_want(&fetch, &wants[i]);
    pack(&fetch);
    exchange(&fetch);
    assemble(&fetch);
    for (size_t i = 0; wants && i < count; i++)
        if (wants[i].from)
            wants[i].tensor = tensor_broadcast(wants[i].tensor, &wants[i].box.shape);
}

struct spread spread_lay(struct partition *partition, const struct spread *spread,
                         const struct sharding *sharding)
{
    struct spread laid = spread_new(partition, spread->dtype, &spread->shape, sharding);
    struct want *wants = wants_new(partition, (size_t)laid.count);

    for (int i = 0; wants && i < laid.count; i++)
        wants[i] = (struct want){spread, laid.holdings[i].member, laid.holdings[i].box};
    wants_fetch(partition, wants, (size_t)laid.count);
    for (int i = 0; i < laid.count; i++)
        laid.holdings[i].tensor = wants ? wants[i].tensor : &partition->local->placeholder;
    return laid;
}

struct tensor *spread_gather(struct partition *partition, const struct spread *spread,
                             struct device *device)
{
    const struct members *members = partition->local->context->members;
    const int count = members ? members->count : 1;
    struct want *wants = wants_new(partition, (size_t)count);

    if (spread->kind == SPREAD_PLAIN || !wants)
        return wants ? tensor_to_device(spread->plain, device) : &partition->local->placeholder;
    for (int i = 0; i < count; i++)
        if (!members || members->leads[i])
            wants[i] = (struct want){spread,
                                     members  ? i
                                     : device ? device->index
                                              : 0,
                                     box_of(&spread->shape), !device};
    wants_fetch(partition, wants, (size_t)count);
    return tensor_to_device(wants[members ? members->first : 0].tensor, device);
}

void partition_warn_gathered(struct partition *partition)
{
    graph_warn(partition->local, "gathered",
               "a step cannot work on shards, so it was given a sharded array in one piece");
}
