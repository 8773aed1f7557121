/* Blocked algorithms over members. The rows of a matrix are cut into panels, which are dealt to the
 * members in turn, so that each has work until the end. */
#pragma once

#include "core/graph/sharding/fetch.h"

struct panels {
    struct partition *partition;
    const struct sharding *members;
    struct shape matrix; /* any leading axes have length one */
    int64_t height;
    int count;
};

/* False unless the node's first input is one matrix. */
bool panels_begin(struct panels *panels, struct partition *partition, const struct tensor *node,
                  const struct sharding *members);

static inline int panels_owner(const struct panels *panels, int panel)
{
    return (int)panels->members->shards[panel % panels->members->count].member;
}

static inline int64_t panels_start(const struct panels *panels, int panel)
{
    return MIN(panel * panels->height, panels->matrix.dims[panels->matrix.ndim - 1]);
}

/* Makes new nodes go to the panel's owner, and returns whether that is on this server. */
bool panels_enter(const struct panels *panels, int panel);
/* A panel's rows of an array of that shape, from column `first` to `end`. */
struct box panels_box(const struct panels *panels, const struct shape *shape, int panel,
                      int64_t first, int64_t end);

/* Sends what a panel's owner has to the owners of the panels from `first` to `end`. The copy for a
 * panel is at its number modulo that of the members. NULL after a failure. */
struct want *panels_broadcast(const struct panels *panels, int panel, struct tensor *x, int first,
                              int end);

/* The blocks that were fetched for those wants, as one value. It takes their present tensors. */
struct spread panels_collect(const struct panels *panels, const struct spread *like,
                             const struct want *blocks, int count);
