/* Gathers from a table that is cut. */
#pragma once

#include "core/graph/sharding/spread.h"

/* The axis of the table that this axis of the result runs along, or -1. */
int table_followed(const struct tensor *node, int axis);
/* A cut of the result that lets each member do with a shard of the table, or NULL. That is the
 * table's own cut if any axis follows it. */
const struct sharding *table_sharding(struct partition *partition, const struct tensor *node,
                                      const struct spread *table);
/* From positions in a table to positions in a box of it, which is cut along one axis. */
struct tensor *table_positions(struct tensor *positions, const struct shape *table,
                               const struct box *box, int axis);

/* Whether so few elements are wanted that the positions had better travel, and not the table. */
bool table_is_asked(const struct partition *partition, const struct tensor *node);
struct spread table_ask_holders(struct partition *partition, const struct tensor *node);
