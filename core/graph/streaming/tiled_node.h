/* Makes the node that runs one stage in tiles. */
#pragma once

#include "core/graph/streaming/stages.h"

struct tiled_node {
    struct graph *graph;    /* that it is added to */
    struct arena *retained; /* for the tiling, which must last as long as the plan */
    const struct scheduled *scheduled;
    unsigned wanted;     /* the results to write, as bits */
    struct device *home; /* of the results */
    struct device_list devices;
    /* Gives the stored node in `graph` for a leaf's base. With `is_read_in_place`, it is somewhere
     * that the devices' kernels can read. */
    struct tensor *(*source)(void *context, struct tensor *base, bool is_read_in_place);
    void *context;
    struct tensor *overwritten; /* in `graph`, for the stage's `base` */
};

/* Sets the wanted results, if the tiles fit in the room. Either way it gives what they take. */
bool tiled_node_add(const struct tiled_node *request, size_t room_bytes, struct tensor **results,
                    size_t *needed_bytes);
