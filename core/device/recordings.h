/* Sequences of launches that a lane has seen, and the backend's recordings of those that come
 * again. A key says everything that the launches depend on, addresses and scalars included, so a
 * recording is never stale: it is only no longer asked for, and the least recently used go first.
 *
 * They belong to the holder of the lane's lease. */
#pragma once

#include "core/base/list.h"
#include "core/device/backend.h"

enum { RECORDINGS_MAX_COUNT = 256, RECORDINGS_MAX_TASKS = 8192 };

struct recordings {
    const struct backend *backend;
    struct link entries; /* least recently used first */
    int count, task_count;
};

struct sequence {
    const uint64_t *key;
    size_t key_count;
    int task_count;
    int patience; /* it is recorded when it has been seen this many times */
    stream_filler *fill;
    void *context;
};

void recordings_init(struct recordings *recordings, const struct backend *backend);
void recordings_clear(struct recordings *recordings);

/* Returns NULL if the sequence has no recording yet, or can have none; nothing has been enqueued
 * either way. The result is borrowed until the next call. */
struct backend_recording *recordings_find(struct recordings *recordings,
                                          struct backend_device *device,
                                          const struct sequence *sequence);
