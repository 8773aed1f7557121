/* Runs a tiled task: see core/graph/streaming/tiling.h. One thread drives all its devices, and
 * holds a lease only while it enqueues a step. */
#pragma once

#include "engine/run/execution.h"

struct tiled_run {
    struct execution *execution;
    const struct invocation *invocation;
    const union scalar *parameters; /* of the run that the task belongs to */
    /* Is told before each step what share of them is done, and may stop the work. */
    bool (*proceed)(const void *context, double share, struct error *err);
    const void *context;
};

/* The devices are done with it on return, even after a failure. */
bool tiles_run(const struct tiled_run *run, struct error *err);
