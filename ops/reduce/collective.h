/* The data side of a collective whose ranks have agreed: shapes, copies, and what goes on the wire.
 */
#pragma once

#include "core/device/collective.h"
#include "core/graph/storage.h"

struct collective {
    enum collective_kind kind;
    enum reducer_kind reducer;
    int root, world_size, first_rank;
    const struct device_list *devices; /* of the local ranks */
    bool has_comms;
    enum dtype dtype;
    struct shape shape; /* of the first sender's array */
    int axis;           /* to cut and concatenate along, or -1 for a leading axis of ranks */
    int64_t *lengths;   /* of each rank's array along it */
    /* One for each local rank, on its device. NULL on a rank that sends or receives nothing. */
    struct tensor **inputs, **results;
};

bool collective_sends(const struct collective *collective, int rank);

/* Whether the agreed dtype and shape suit the collective. Every rank gets the same answer. */
bool collective_check(const struct collective *collective, struct error *err);

/* Whether it has a task that needs the communicators. Otherwise it is made of copies. */
bool collective_uses_wire(const struct collective *collective);

/* Carries out the local ranks' work, whose `comm` it fills in, and returns when they are done. */
typedef bool collective_runner(void *context, struct collective_work *works, struct error *err);
/* Sets the results. Without an axis, the task on the wire calls `runner` with the call's context;
 * with one, it is an exchange. */
void collective_build(const struct collective *collective, struct graph *graph,
                      collective_runner *runner);
