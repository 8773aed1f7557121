/* The stages that turn a graph into a plan, in their order. They share the graph's failure. */
#pragma once

#include "core/graph/plan.h"

enum lowering_mode {
    LOWER_WHOLE,    /* everything is on the devices at once, so inputs go there first */
    LOWER_STREAMED, /* the graph moves values when it needs them */
    LOWER_TILE,     /* one step of a tiling: every output has a target, and nothing is staged */
};

/* The plan while it is made. Its lists are in the graph's arena until the end. */
struct lowering {
    struct graph *graph;
    struct plan *plan;
    enum lowering_mode mode;
    GRAPH_LIST(struct task) tasks;
    GRAPH_LIST(struct slot) slots;
};

/* Gives each stored node a slot and each primitive a task. Whatever is overwritten is copied. */
void lowering_emit(struct lowering *lowering);
/* Drops the copies whose source is dead, or can be made where it is wanted. */
void lowering_elide_copies(struct lowering *lowering);
/* Chooses the lane, each task's timing, the pauses, and what passes through the staging buffer. */
void lowering_schedule(struct lowering *lowering);
/* Gives the slots their homes, and finds the peak. The tasks have been prepared. */
void lowering_place(struct lowering *lowering);

/* For the stages. */

/* For lowering_schedule: lets the devices' tasks take turns, and says which wait for which. */
void lowering_order_devices(struct lowering *lowering);
/* Zeroed memory that lasts as long as the plan, or a copy of `bytes` there. NULL after a failure.
 */
void *lowering_keep(struct lowering *lowering, const void *bytes, size_t size_bytes);
/* Returns its number, or -1. */
int lowering_add_slot(struct lowering *lowering, struct device *device, size_t size_bytes);
/* Sets each slot's first and last task. */
void lowering_find_lifetimes(struct lowering *lowering);
