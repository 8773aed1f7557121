#include "engine/state.h"

#include <search.h>
#include <string.h>

#include "engine/bind.h"

static int compare_names(const void *a, const void *b)
{
    return strcmp(a, b);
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

void engine_destroy_tenants(struct engine *engine)
{
    for (struct tenant *tenant = engine->tenants, *next; tenant; tenant = next) {
        next = tenant->next;
        tdelete(tenant, &engine->tenants_by_name, compare_names);
        tenant_destroy(tenant);
    }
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

struct buffer *engine_create_buffer_at(struct engine *engine, const struct request *request,
                                       struct device *device, size_t size_bytes, struct error *err)
{
    struct claim claim = {.devices = device_bit(device)};

    if (!device)
        return buffer_create_host(engine->pool, size_bytes, PLACE_PAGE_LOCKED, err);
    claim.bytes[device->index] = size_bytes;
    if (!scheduler_reserve(&engine->scheduler, &claim, request, err))
        return NULL;
    struct buffer *buffer = buffer_create_on_device(device, size_bytes, err);
    if (buffer)
        claim.bytes[device->index] = 0;
    scheduler_release(&engine->scheduler, &claim);
    return buffer;
}

bool engine_choose_home(struct engine *engine, const struct value *device, size_t size_bytes,
                        struct device **home, struct error *err)
{
    static const struct param param = {.name = "device", .kind = PARAM_PLACE};

    if (device && device->kind != VALUE_NULL)
        return bind_value(&(struct binder){.pool = engine->pool, .err = err}, &param, device, home);
    *home = scheduler_least_loaded(&engine->scheduler);
    if (size_bytes > (*home)->ledger.budget_bytes)
        *home = NULL;
    return true;
}

struct buffer *engine_create_buffer(struct engine *engine, const struct request *request,
                                    struct device *home, size_t size_bytes, struct error *err)
{
    struct buffer *buffer = engine_create_buffer_at(engine, request, home, size_bytes, err);

    if (buffer && !arena_defer(request->arena, buffer_release, buffer)) {
        error_no_memory(err);
        return NULL;
    }
    return buffer;
}
