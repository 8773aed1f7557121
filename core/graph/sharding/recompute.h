/* Gives a member a box of a plain value. An expression is computed there, so that `random` or
 * `zeros` never exists in one place. Only what is stored travels. */
#pragma once

#include "core/graph/sharding/spread.h"

/* The member is local, and the box is not empty. */
struct tensor *recompute_box(struct partition *partition, const struct spread *plain, int member,
                             const struct box *box);

/* An elementwise node of the whole graph, on pieces of its inputs. */
struct tensor *recompute_function(struct graph *local, const struct tensor *node,
                                  const struct box *box, struct tensor **inputs);
