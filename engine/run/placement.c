#include "engine/run/placement.h"

#include "engine/bind/bind.h"
#include "engine/run/scheduler.h"

struct buffer *engine_create_buffer_at(struct engine *engine, const struct request *request,
                                       struct device *device, size_t size_bytes, struct error *err)
{
    struct claim claim = {.devices = device_bit(device)};

    if (!device)
        return buffer_create_host(engine->pool, size_bytes, PLACE_PAGE_LOCKED, err);
    claim.bytes[device->index] = size_bytes;
    if (!scheduler_reserve(engine->scheduler, &claim, request, err))
        return NULL;
    struct buffer *buffer = buffer_create_on_device(device, size_bytes, err);
    if (buffer)
        claim.bytes[device->index] = 0;
    scheduler_release(engine->scheduler, &claim);
    return buffer;
}

bool engine_choose_home(struct engine *engine, const struct value *device, size_t size_bytes,
                        struct device **home, struct error *err)
{
    static const struct param param = {.name = "device", .kind = PARAM_PLACE};

    if (device && device->kind != VALUE_NULL)
        return bind_value(&(struct binder){.pool = engine->pool, .err = err}, &param, device, home);
    *home = scheduler_least_loaded(engine->scheduler);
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
