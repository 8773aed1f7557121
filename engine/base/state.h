/* What the parts of the engine share. */
#pragma once

#include <semaphore.h>

#include "engine/base/limits.h"
#include "engine/base/namespace.h"

struct engine {
    struct pool *pool;
    const struct catalog *catalog;
    struct engine_limits limits;
    struct shared_limits shared;
    pthread_mutex_t namespaces_mutex;    /* for adding one, and for `namespaces_by_name` */
    void *namespaces_by_name;            /* a tsearch tree */
    _Atomic(struct name_space *) spaces; /* newest first */
    struct name_space *default_namespace;
    _Atomic int64_t recent_calls; /* since the janitor last looked */
    atomic_bool lost, refuses_watchers;
    struct jobs *jobs;
    struct janitor *janitor;
    struct data_dir *data_dir; /* may be NULL */
    struct warmer *warmer;     /* may be NULL */
    struct scheduler *scheduler;
    struct plan_cache *plans;
    struct batcher *batcher;
    struct uploads *uploads;
    struct pipelines *pipelines;
    struct neighbours *neighbours;
    struct exchange_dir *exchange_dir; /* may be NULL */
    sem_t file_permits;
};

void engine_note_failure(struct engine *engine, const struct error *err);
void engine_notice(const struct engine *engine, const char *message);
/* Fails with device_lost once a device has failed for good, as every call then does. */
bool engine_is_alive(const struct engine *engine, struct error *err);
