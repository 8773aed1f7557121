/* The state of cutting a graph up, and where each of its values is.
 *
 * The whole graph is read in order, and each node gets nodes in the local graph for what this
 * server's members hold of it. Every server of a group does the same, and so finds the same
 * transfers. What a member of another node holds is an empty stand-in, which nothing uses.
 *
 * Failures are recorded in the local graph. */
#pragma once

#include "core/graph/sharded.h"
#include "core/graph/sharding/box.h"
#include "core/graph/storage.h"

struct holding {
    int member;
    struct box box;
    struct tensor *tensor; /* of the local graph */
};

struct spread {
    enum spread_kind {
        SPREAD_PLAIN, /* not sharded: each server has it, as `plain` */
        SPREAD_WHOLE, /* each holding is all of it */
        SPREAD_CUT,   /* the holdings do not overlap */
    } kind;
    enum dtype dtype;
    struct shape shape;
    const struct sharding *sharding; /* of the holdings; an algorithm's own blocks have none */
    axis_set repeats; /* it is broadcast along these, and only one position is held */
    int count;
    struct holding *holdings;
    struct tensor *plain;
    const struct tensor *node; /* from which parts of a plain one can be computed anew, or NULL */
};

struct partition {
    struct graph *whole, *local;
    GRAPH_LIST(struct spread *) values; /* by id: one for each result */
    /* Gives values to the nodes that have been added to the whole graph since the last time. */
    void (*catch_up)(struct partition *partition);
    uint64_t digest; /* of every transfer and sharded output, here or elsewhere */
    size_t received_bytes;
    bool has_exchanges; /* between any two servers */
};

static inline const struct spread *partition_value(const struct partition *partition,
                                                   const struct tensor *x)
{
    return partition->values.items[x->id];
}

/* That of a node which a rule has just built in the whole graph. */
struct spread partition_new_value(struct partition *partition, const struct tensor *x);

static inline bool partition_is_local(const struct partition *partition, int member)
{
    return graph_member_device(partition->local, member) != NULL;
}

/* The member's device, or for one on another node that of its stand-ins. */
struct device *partition_device(const struct partition *partition, int member);
/* The first member of the server that has this one. */
int partition_leader(const struct partition *partition, int member);
/* Makes new nodes go to that device. */
void partition_enter(struct partition *partition, int member);

/* The members of `like`, with even ranges of an axis, or REPLICATED. NULL after a failure. */
struct sharding *partition_evenly(struct partition *partition, const struct sharding *like,
                                  const struct shape *shape, int axis);
/* The members and ranges of `like` on another axis, as far as that reaches. */
struct sharding *partition_alike(struct partition *partition, const struct sharding *like,
                                 const struct shape *shape, int axis);

/* Its holdings have their boxes. Those that are empty or elsewhere have their tensors too, and the
 * rest are NULL. It has no holdings after a failure. */
struct spread spread_new(struct partition *partition, enum dtype dtype, const struct shape *shape,
                         const struct sharding *sharding);
struct spread spread_of_plain(struct tensor *x);
/* A value that one member has, and no other. */
struct spread spread_of_piece(struct partition *partition, int member, struct tensor *x);
/* With its last two axes swapped. */
struct spread spread_transposed(struct partition *partition, const struct spread *spread);

/* Of what is held, and so without repeats. */
double spread_bytes(const struct spread *spread);
/* The member's own copy of one that is whole, or else any. */
const struct holding *spread_copy_for(const struct spread *spread, int member);

static inline int spread_axis(const struct spread *spread)
{
    return spread->kind == SPREAD_CUT ? spread->sharding->axis : -1;
}
