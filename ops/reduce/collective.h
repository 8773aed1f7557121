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
    enum dtype dtype;
    struct shape shape; /* of a sender's array */
    /* One for each local rank, on its device. NULL on a rank that sends or receives nothing. */
    struct tensor **inputs, **results;
};

bool collective_sends(const struct collective *collective, int rank);

/* Whether the agreed dtype and shape suit the collective. Every rank gets the same answer. */
bool collective_check(const struct collective *collective, struct error *err);

/* Sets the results, when every rank is local. */
void collective_build_copies(const struct collective *collective, struct graph *graph);

/* Carries out the local ranks' work, whose `comm` it fills in, and returns when they are done. */
typedef bool collective_runner(void *context, struct collective_work *works, struct error *err);
/* Sets the results, which come from a blocking task that calls `runner` with the call's context. */
void collective_build_works(const struct collective *collective, struct graph *graph,
                            collective_runner *runner);
