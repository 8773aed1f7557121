/* The task in which a server sends arrays to other nodes, and receives theirs. */
#pragma once

#include "core/graph/tensor.h"

/* One of the two members is on this server. */
struct crossing {
    int from, to;
    struct tensor **tensor; /* dense if it is sent; otherwise a stand-in, which is replaced */
};

void exchange_build(struct graph *graph, const struct crossing *crossings, int count);
