#include "engine/run/shard_key.h"

#include <inttypes.h>

const struct param shard_key_fields[] = {
    {PARAM(shard_key, axis, PARAM_INT),
     .doc = "To cut along. Null puts all of it on every member."},
    {PARAM(shard_key, devices, PARAM_INTS), .doc = "One shard on each; by default all."},
    {PARAM(shard_key, group, PARAM_NAME), .doc = "Or one on each rank of this group."},
    {0},
};

bool devices_from(struct pool *pool, const struct int_list *indices, struct device_list *devices,
                  struct error *err)
{
    device_set seen = 0;

    for (devices->count = 0; devices->count < indices->count; devices->count++) {
        const int64_t index = indices->items[devices->count];

        if (index < 0 || index >= pool->device_count || seen >> index & 1)
            return error_invalid(err, "devices",
                                 "devices must be distinct, and from 0 to %d; %" PRId64 " is not",
                                 pool->device_count - 1, index);
        devices->items[devices->count] = &pool->devices[index];
        seen |= device_bit(&pool->devices[index]);
    }
    return true;
}

bool shard_key_finish(struct shard_key *key, const struct value *args, struct pool *pool,
                      struct error *err)
{
    const struct value *given = value_find(args, "shard"), *axis = value_find(given, "axis");
    const struct value *indices = value_find(given, "devices");
    const bool has_devices = indices && indices->kind != VALUE_NULL;
    struct device_list devices;

    key->is_given = given && given->kind != VALUE_NULL;
    key->replicates = axis && axis->kind == VALUE_NULL;
    if (has_devices && key->group)
        return error_invalid(err, "shard", "shard takes either devices or a group");
    if (has_devices && key->devices.count == 0)
        return error_invalid(err, "shard", "shard needs at least one device");
    for (; key->is_given && !has_devices && key->devices.count < pool->device_count;
         key->devices.count++)
        key->devices.items[key->devices.count] = key->devices.count;
    return devices_from(pool, &key->devices, &devices, err);
}

struct sharding *shard_key_apply(const struct shard_key *key, const struct shape *shape,
                                 const struct members *members, struct arena *arena,
                                 struct error *err)
{
    const int count = members ? members->count : key->devices.count;
    int axis = REPLICATED;

    if (!key->replicates && !shape_axis(shape, key->axis, "shard", &axis, err))
        return NULL;
    struct sharding *sharding = arena_alloc(arena, sharding_bytes(count));
    if (!sharding) {
        error_no_memory(err);
        return NULL;
    }
    *sharding = (struct sharding){axis, count};
    for (int i = 0; i < count; i++)
        sharding->shards[i].member = members ? i : key->devices.items[i];
    sharding_split_evenly(sharding, shape);
    return sharding;
}
