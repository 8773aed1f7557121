/* The task in which a server sends arrays to other nodes, and receives theirs. */
#pragma once

#include "core/graph/primitive.h"

/* One of the two members is on this server. */
struct crossing {
    int from, to;
    struct device *receiver; /* NULL if it is sent */
    struct tensor *
        *tensor; /* not empty. Dense if it is sent; otherwise a stand-in, which is replaced */
};

extern const struct primitive primitive_exchange;

/* `device` is any of this server's members. */
void exchange_build(struct graph *graph, struct device *device, const struct crossing *crossings,
                    int count);
