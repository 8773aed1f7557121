/* Turns a graph that has sharded arrays into one that this server can run: each member's share of
 * every node, and the transfers between them. */
#pragma once

#include "core/graph/plan.h"

/* Builds `local`, in the same arena. Its first outputs stand for those of `whole`, and the further
 * shards come after them. Failures are recorded in `local`. */
struct plan_sharding graph_partition(struct graph *whole, struct graph *local);
/* Gives the plan its own copy. */
bool plan_keep_sharding(struct plan *plan, const struct plan_sharding *sharding, struct error *err);
