/* What the parts of the engine share. */
#pragma once

#include <semaphore.h>

#include "engine/batcher.h"
#include "engine/data_dir.h"
#include "engine/exchange_dir.h"
#include "engine/janitor.h"
#include "engine/jobs.h"
#include "engine/program/plan_cache.h"
#include "engine/scheduler.h"
#include "engine/tenant.h"
#include "engine/uploads.h"

struct engine {
    struct pool *pool;
    struct engine_limits limits;
    struct shared_limits shared;
    pthread_mutex_t tenants_mutex;    /* for adding one, and for `tenants_by_name` */
    void *tenants_by_name;            /* a tsearch tree */
    _Atomic(struct tenant *) tenants; /* newest first */
    struct tenant *default_tenant;
    _Atomic int64_t recent_calls; /* since the janitor last looked */
    atomic_bool lost;
    struct jobs *jobs;
    struct janitor *janitor;
    struct data_dir *data_dir; /* may be NULL */
    struct scheduler scheduler;
    struct plan_cache plans;
    struct batcher batcher;
    struct uploads *uploads;
    struct exchange_dir *exchange_dir; /* may be NULL */
    sem_t file_permits;
};

/* Where the call's `device` argument, which may be NULL, puts an array of this size. */
bool engine_choose_home(struct engine *engine, const struct value *device, size_t size_bytes,
                        struct device **home, struct error *err);
/* Undefined memory on a device, or on "host" for NULL. The request's arena releases it. */
struct buffer *engine_create_buffer(struct engine *engine, const struct request *request,
                                    struct device *home, size_t size_bytes, struct error *err);
/* The same, but the caller releases it. */
struct buffer *engine_create_buffer_at(struct engine *engine, const struct request *request,
                                       struct device *device, size_t size_bytes, struct error *err);

void engine_destroy_tenants(struct engine *engine);

/* Runs the call on this thread, whatever its `async` and `timeout_ms`. */
struct value *engine_dispatch(struct engine *engine, const struct request *request,
                              struct error *err);
/* Reports a call's end. `err` counts only without a reply. */
void engine_observe(struct engine *engine, const struct request *request, const struct value *reply,
                    const struct error *err);
void engine_note_failure(struct engine *engine, const struct error *err);
void engine_notice(const struct engine *engine, const char *message);

/* The point after which a call can no longer be cancelled. */
bool request_commit(const struct request *request, struct error *err);
