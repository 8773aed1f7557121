/* Hands a stretch of short tasks to the backend in one call, once the same launches have come often
 * enough to be worth recording. */
#pragma once

#include "engine/run/execution.h"

struct stretch {
    const struct plan *plan;
    const struct task_bindings *bindings;
    const struct parameter *parameters;
    bool is_in_loop;
    int first, count; /* tasks; replay_stretch sets the count */
    bool is_replayed;
};

/* Finds the stretch that starts at `first`, which is at least that task. Unless it `is_replayed`,
 * the caller is to run its tasks one by one. The caller holds the leases. */
bool replay_stretch(struct stretch *stretch, struct error *err);
