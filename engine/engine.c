#include "engine/engine.h"

#include <search.h>
#include <stdlib.h>
#include <string.h>

#include "core/plan_cache.h"
#include "engine/bind.h"
#include "engine/names.h"

static int compare_names(const void *a, const void *b)
{
    return strcmp(a, b);
}

static void init_shared_limits(struct shared_limits *shared, const struct engine_limits *limits)
{
    *shared = (struct shared_limits){
        .most = {[LIMIT_CALLS] = limits->max_queued,
                 [LIMIT_ARRAYS] = limits->max_arrays,
                 [LIMIT_UPLOADS] = limits->max_uploads,
                 [LIMIT_JOBS] = limits->max_jobs,
                 [LIMIT_KEPT_JOBS] = limits->jobs_kept},
        .namespace_count = 1,
        .mutex = PTHREAD_MUTEX_INITIALIZER,
    };
}

static bool open_parts(struct engine *engine, struct error *err)
{
    const struct engine_limits *limits = &engine->limits;

    engine->default_tenant = engine_tenant(engine, "default", err);
    engine->uploads = uploads_create(limits, err);
    engine->jobs = jobs_create(engine, err);
    if (!engine->default_tenant || !engine->uploads || !engine->jobs)
        return false;
    if (limits->exchange_dir) {
        engine->exchange_dir = exchange_dir_open(limits->exchange_dir, err);
        if (!engine->exchange_dir)
            return false;
    }
    if (limits->data_dir) {
        engine->data_dir = data_dir_open(limits->data_dir, err);
        if (!engine->data_dir || !names_restore(engine, err))
            return false;
    }
    engine->janitor = janitor_start(engine, err);
    return engine->janitor != NULL;
}

struct engine *engine_open(struct pool *pool, const struct engine_limits *limits, struct error *err)
{
    struct engine *engine = calloc(1, sizeof *engine);

    if (!engine) {
        error_no_memory(err);
        return NULL;
    }
    engine->pool = pool;
    engine->limits = *limits;
    init_shared_limits(&engine->shared, limits);
    pthread_mutex_init(&engine->tenants_mutex, NULL);
    scheduler_init(&engine->scheduler, pool, limits->memory_wait_ms);
    batcher_init(&engine->batcher);
    sem_init(&engine->file_permits, 0, (unsigned)limits->file_threads);
    if (open_parts(engine, err))
        return engine;
    engine_close(engine);
    return NULL;
}

void engine_close(struct engine *engine)
{
    if (!engine)
        return;
    janitor_stop(engine->janitor);
    jobs_destroy(engine->jobs);
    uploads_destroy(engine->uploads);
    for (struct tenant *tenant = engine->tenants, *next; tenant; tenant = next) {
        next = tenant->next;
        tdelete(tenant, &engine->tenants_by_name, compare_names);
        tenant_destroy(tenant);
    }
    data_dir_close(engine->data_dir);
    exchange_dir_close(engine->exchange_dir);
    sem_destroy(&engine->file_permits);
    pthread_mutex_destroy(&engine->tenants_mutex);
    for (int i = 0; i < engine->pool->device_count; i++)
        plan_cache_clear(&engine->pool->devices[i]);
    free(engine);
}

static struct tenant *add_tenant(struct engine *engine, const char *name, struct error *err)
{
    struct tenant *tenant =
        tenant_create(engine->pool, &engine->shared, name, engine->limits.max_groups, err);

    if (!tenant)
        return NULL;
    if (!tsearch(tenant, &engine->tenants_by_name, compare_names)) {
        tenant_destroy(tenant);
        error_no_memory(err);
        return NULL;
    }
    tenant->next = engine->tenants;
    engine->tenants = tenant;
    return tenant;
}

struct tenant *engine_tenant(struct engine *engine, const char *name, struct error *err)
{
    pthread_mutex_lock(&engine->tenants_mutex);
    struct tenant *const *found = tfind(name, &engine->tenants_by_name, compare_names);
    struct tenant *tenant = found ? *found : add_tenant(engine, name, err);
    pthread_mutex_unlock(&engine->tenants_mutex);
    return tenant;
}

struct shared_limits *engine_shared_limits(struct engine *engine)
{
    return &engine->shared;
}

struct caller engine_default_caller(const struct engine *engine)
{
    return (struct caller){engine->default_tenant, ROLE_ADMIN, -1, true};
}

bool engine_is_alive(const struct engine *engine, struct error *err)
{
    return !engine->lost ||
           error_set(err, ERROR_DEVICE_LOST, NULL,
                     "a device has failed, and the server is about to exit; retry after a restart");
}

int64_t engine_unfinished_jobs(struct engine *engine)
{
    return jobs_unfinished(engine->jobs);
}

void engine_notice(const struct engine *engine, const char *message)
{
    if (engine->limits.hooks.notice)
        engine->limits.hooks.notice(engine->limits.hooks.context, message);
}

void engine_note_failure(struct engine *engine, const struct error *err)
{
    if (err->code == ERROR_DEVICE_LOST && !atomic_exchange(&engine->lost, true))
        engine_notice(engine, err->message);
}

static struct buffer *create_on_device(struct engine *engine, const struct request *request,
                                       struct device *device, size_t size_bytes, struct error *err)
{
    struct claim claim = {.devices = device_bit(device)};

    claim.bytes[device->index] = size_bytes;
    if (!scheduler_reserve(&engine->scheduler, &claim, request, err))
        return NULL;
    struct buffer *buffer = buffer_create_on_device(device, size_bytes, err);
    if (buffer)
        claim.bytes[device->index] = 0;
    scheduler_release(&engine->scheduler, &claim);
    return buffer;
}

struct buffer *engine_create_buffer(struct engine *engine, const struct request *request,
                                    const struct value *device, size_t size_bytes,
                                    struct error *err)
{
    static const struct param param = {.name = "device", .kind = PARAM_PLACE};
    struct binder binder = {request->arena, engine->pool, err};
    struct device *home = NULL;

    if (device && device->kind != VALUE_NULL) {
        if (!bind_value(&binder, &param, device, &home))
            return NULL;
    } else {
        home = scheduler_least_loaded(&engine->scheduler);
        if (size_bytes > home->ledger.budget_bytes)
            home = NULL;
    }
    struct buffer *buffer =
        home ? create_on_device(engine, request, home, size_bytes, err)
             : buffer_create_host(engine->pool, size_bytes, PLACE_PAGE_LOCKED, err);
    if (buffer && !arena_defer(request->arena, buffer_release, buffer)) {
        error_no_memory(err);
        return NULL;
    }
    return buffer;
}
