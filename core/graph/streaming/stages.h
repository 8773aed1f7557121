/* The stages of a graph, in order. */
#pragma once

#include "core/graph/streaming/stage.h"

/* What computes one node that has to be stored. */
struct scheduled {
    struct tensor *node;
    struct device *device; /* that does the work */
    bool is_blocked; /* by the primitive's own algorithm; every member but the first is a leaf */
    struct tensor *base; /* what an update or a blocked algorithm overwrites, or NULL */
    struct stage stage;
};

struct stage_list {
    struct scheduled **items; /* by the node's id; NULL where it is not stored, or is an input */
    unsigned *stored;         /* by id: which results */
    int *last_readers;        /* by id: that of the last stage that reads it; INT_MAX for outputs */
};

/* The primitive that `x` is a result of, or else `x`. */
static inline struct tensor *producer_of(struct tensor *x)
{
    return x->kind == NODE_RESULT ? x->inputs[0] : x;
}

/* Rewrites the graph so that it splits well, and finds its stages. Failures are recorded in it.
 * `shortening` divides the size of a stage's least piece and the number of its leaves. */
void stages_find(struct stage_list *list, struct graph *graph, size_t room_bytes, int shortening,
                 bool only_shared);
