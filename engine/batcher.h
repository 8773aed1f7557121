/* Batches small calls without delaying any. A call runs at once, on its own thread, unless
 * calls of its kind are running. Those that had to wait then run as one stack, on the thread of one
 * of them. Any thread may call. */
#pragma once

#include "engine/engine.h"

struct batcher {
    pthread_mutex_t mutex;
    struct link waiting, running; /* jobs, oldest first; of a running stack, only its first */
};

void batcher_init(struct batcher *batcher);

/* For calls that have keys. Returns when each has its reply or its error. */
void batcher_run(struct engine *engine, struct engine_job *const *jobs, int count);
