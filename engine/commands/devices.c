/* The devices, their plan caches and their random streams. */
#include "core/device/fft_cache.h"
#include "engine/commands/command.h"

struct device_args {
    struct device *device;
    int64_t size, memsize, seed;
};

static struct value *describe_device(struct arena *arena, struct device *device)
{
    const struct ledger ledger = device_ledger(device);
    const struct device_facts *facts = &device->facts;
    struct value *item = value_new(arena, VALUE_OBJECT);

    value_set(item, "id", value_int(arena, device->index));
    value_set(item, "backend", value_string(arena, device->backend->name));
    value_set(item, "ordinal", value_int(arena, device->ordinal));
    value_set(item, "name", value_string(arena, facts->name));
    struct value *attributes = value_set(item, "attributes", value_new(arena, VALUE_OBJECT));
    for (int i = 0; i < facts->attribute_count; i++)
        value_set(attributes, facts->attributes[i].name,
                  value_int(arena, facts->attributes[i].value));
    struct value *memory = value_set(item, "memory", value_new(arena, VALUE_OBJECT));
    value_set(memory, "budget", value_int(arena, (int64_t)ledger.budget_bytes));
    value_set(memory, "used", value_int(arena, (int64_t)ledger_used(&ledger)));
    value_set(memory, "arrays", value_int(arena, (int64_t)ledger.array_bytes));
    value_set(memory, "plans", value_int(arena, (int64_t)ledger.plan_bytes));
    value_set(memory, "regions", value_int(arena, (int64_t)ledger.region_bytes));
    value_set(item, "queued", value_int(arena, device->calls));
    return item;
}

static struct value *serve_devices(const struct command_call *call, struct error *err)
{
    struct arena *arena = call->arena;
    struct pool *pool = call->engine->pool;
    struct value *result = value_new(arena, VALUE_OBJECT);
    struct value *devices = value_set(result, "devices", value_new(arena, VALUE_LIST));
    struct value *host = value_set(result, "host", value_new(arena, VALUE_OBJECT));

    (void)err;
    for (struct device *at = pool->devices; at < pool->devices + pool->device_count; at++) {
        struct value *item = value_append(devices, describe_device(arena, at));

        if (call->engine->limits.shares_gpu_memory)
            value_set(item, "uuid", value_hex(arena, at->facts.uuid, sizeof at->facts.uuid));
    }
    pthread_mutex_lock(&pool->mutex);
    const size_t used_bytes = pool->host_used_bytes;
    pthread_mutex_unlock(&pool->mutex);
    value_set(host, "budget", value_int(arena, (int64_t)pool->host_budget_bytes));
    value_set(host, "used", value_int(arena, (int64_t)used_bytes));
    value_set(result, "namespace_id", value_int(arena, (int64_t)call->space->id));
    return result;
}

struct plan_list {
    struct arena *arena;
    struct value *plans;
    bool is_visible;
};

static struct value *small_ints(struct arena *arena, const int8_t *items, int count)
{
    struct value *list = value_new(arena, VALUE_LIST);

    for (int i = 0; i < count; i++)
        value_append(list, value_int(arena, items[i]));
    return list;
}

static void describe_plan(const struct fft_cache_entry *slot, void *context)
{
    static const char *const types[] = {
        [FFT_COMPLEX] = "c2c", [FFT_FROM_REAL] = "r2c", [FFT_TO_REAL] = "c2r"};
    const struct plan_list *list = context;
    const struct fft_key *key = &slot->plan->key;
    struct arena *arena = list->arena;

    if (!list->is_visible)
        return;
    struct value *item = value_append(list->plans, value_new(arena, VALUE_OBJECT));
    value_set(item, "id", value_int(arena, slot->plan->id));
    value_set(item, "devices", small_ints(arena, key->devices, key->device_count));
    value_set(item, "bytes", value_int(arena, (int64_t)slot->held_bytes));
    value_set(item, "type", value_string(arena, types[key->type]));
    value_set(item, "precision", value_string(arena, key->is_double ? "double" : "single"));
    value_set(item, "shape", value_shape(arena, &key->shape));
    value_set(item, "axes", small_ints(arena, key->axes, key->axis_count));
}

static struct value *serve_plans(const struct command_call *call, struct error *err)
{
    const struct device_args *args = call->call.args;
    struct arena *arena = call->arena;
    /* All namespaces use one cache, and a plan shows the shape of somebody's array. */
    struct plan_list list = {arena, value_new(arena, VALUE_LIST),
                             call->request->caller.role == ROLE_ADMIN ||
                                 call->engine->shared.namespace_count == 1};
    const struct fft_cache cache = fft_cache_visit(args->device, describe_plan, &list);
    struct value *result = value_new(arena, VALUE_OBJECT);

    (void)err;
    value_set(result, "size", value_int(arena, cache.max_count));
    value_set(result, "memsize", value_int(arena, cache.max_bytes));
    value_set(result, "curr_size", value_int(arena, cache.count));
    value_set(result, "curr_memsize", value_int(arena, cache.bytes));
    value_set(result, "hits", value_int(arena, cache.hits));
    value_set(result, "misses", value_int(arena, cache.misses));
    value_set(result, "plans", list.plans);
    return result;
}

static struct value *serve_plans_configure(const struct command_call *call, struct error *err)
{
    const struct device_args *args = call->call.args;

    fft_cache_configure(args->device, call_has(&call->call, &args->size) ? &args->size : NULL,
                        call_has(&call->call, &args->memsize) ? &args->memsize : NULL);
    return serve_plans(call, err);
}

static struct value *serve_plans_clear(const struct command_call *call, struct error *err)
{
    fft_cache_clear(((const struct device_args *)call->call.args)->device);
    return serve_plans(call, err);
}

static struct value *serve_random_seed(const struct command_call *call, struct error *err)
{
    const struct device_args *args = call->call.args;
    struct value *result = value_new(call->arena, VALUE_OBJECT);

    (void)err;
    args->device->random_key = (uint64_t)args->seed;
    args->device->random_counter = 0;
    value_set(result, "device", value_int(call->arena, args->device->index));
    value_set(result, "seed", value_int(call->arena, args->seed));
    return result;
}

#define DEVICE_PARAM                                                                               \
    PARAM(device_args, device, PARAM_DEVICE), .required = true, .doc = "An index into the pool."

static const struct param device_params[] = {{DEVICE_PARAM}, {0}};

static const struct param configure_params[] = {
    {DEVICE_PARAM},
    {PARAM(device_args, size, PARAM_INT), .no_default = true, AT_LEAST(-1),
     .doc = "The most plans; -1 is unlimited, and 0 disables the cache."},
    {PARAM(device_args, memsize, PARAM_INT), .no_default = true, AT_LEAST(-1),
     .doc = "The most bytes, likewise."},
    {0},
};

static const struct param seed_params[] = {
    {DEVICE_PARAM},
    {PARAM(device_args, seed, PARAM_INT), .required = true, .doc = "Any 64-bit integer."},
    {0},
};

const struct command device_commands[] = {
    {{"devices", "Describe the devices and their memory.", "{}", (const struct param[]){{0}}, 0},
     serve_devices},
    {{"plans", "Show a device's FFT plan cache, most recent first.", "{\"device\": 0}",
      device_params, sizeof(struct device_args)},
     serve_plans},
    {{"plans_clear", "Empty a device's plan cache and zero its counters.", "{\"device\": 0}",
      device_params, sizeof(struct device_args)},
     serve_plans_clear,
     ROLE_ADMIN},
    {{"plans_configure", "Set the limits of a device's plan cache, evicting at once.",
      "{\"device\": 0, \"size\": 256}", configure_params, sizeof(struct device_args)},
     serve_plans_configure,
     ROLE_ADMIN},
    {{"random_seed", "Restart the stream that a device's unseeded `random` calls draw from.",
      "{\"device\": 0, \"seed\": 1}", seed_params, sizeof(struct device_args)},
     serve_random_seed,
     ROLE_ADMIN},
    {{0}},
};
