/* The thread that does the engine's chores five times a second, returns free memory to the system
 * when there are few calls, and notices a device that fails while it is idle. */
#pragma once

#include "engine/base/state.h"

struct janitor;

struct chores {
    struct engine *engine; /* only to be passed to these */
    void (*tidy)(struct engine *engine);
    void (*note_failure)(struct engine *engine, const struct error *err);
    _Atomic int64_t *recent_calls; /* which the janitor sets back to zero */
};

struct janitor *janitor_start(struct pool *pool, struct chores chores, struct error *err);
void janitor_stop(struct janitor *janitor);
