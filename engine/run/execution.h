/* What the runs of one call share. A call takes several runs when the shape of a later step depends
 * on the data of an earlier one. One thread at a time. */
#pragma once

#include "core/graph/plan.h"
#include "engine/run/scheduler.h"

struct execution {
    struct graph_context context;
    struct scheduler *scheduler;
    const struct request *request;
    struct arena_budget *budget;
    void *call_context; /* see struct run_services */

    int64_t queue_us, run_us;
    size_t peak_bytes;
    bool has_begun; /* a task may have written something */
};
