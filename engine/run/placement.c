#include "engine/run/placement.h"

#include "core/device/shards.h"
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

struct buffer *engine_create_shards(struct engine *engine, const struct request *request,
                                    const struct shard_key *key, const struct value_array *array,
                                    struct error *err)
{
    struct sharding *sharding = shard_key_apply(key, &array->shape, NULL, request->arena, err);
    const struct shape stored = array->fortran ? shape_reversed(&array->shape) : array->shape;

    if (sharding && array->fortran && sharding->axis != REPLICATED)
        sharding->axis = stored.ndim - 1 - sharding->axis;
    struct buffer *whole =
        sharding ? shards_create(engine->pool, array->dtype, &stored, sharding, NULL, err) : NULL;
    if (!whole || !(arena_defer(request->arena, buffer_release, whole) || error_no_memory(err)))
        return NULL;
    for (int i = 0; i < sharding->count; i++) {
        const struct shape shape = shards_part_shape(buffer_shards(whole), i);

        whole->parts->items[i] = engine_create_buffer_at(
            engine, request, &engine->pool->devices[sharding->shards[i].member],
            shape_bytes(&shape, array->dtype), err);
        if (!whole->parts->items[i])
            return NULL;
    }
    return whole;
}
