/* Batches small calls without delaying any. A call runs at once, on its own thread, unless
 * calls of its kind are running. Those that had to wait then run as one stack, on the thread of one
 * of them. Any thread may call. */
#pragma once

#include "engine/base/request.h"
#include "engine/base/state.h"
#include "engine/calls/pending.h"

struct batcher {
    pthread_mutex_t mutex;
    struct link waiting, running; /* calls, oldest first; of a running stack, only its first */
};

void batcher_init(struct batcher *batcher);

/* For calls that have keys. Returns when each has its reply or its error. */
void batcher_run(struct engine *engine, struct pending_call *const *calls, int count);
