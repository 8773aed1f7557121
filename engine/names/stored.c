#include "engine/names/stored.h"

#include <inttypes.h>

#include "core/device/shards.h"

static struct value *describe_location(struct arena *arena, struct buffer *buffer)
{
    const int device = buffer_location(buffer);

    return device < 0 ? value_string(arena, "host") : value_int(arena, device);
}

static void describe_shards(struct arena *arena, const struct shards *shards, struct value *info)
{
    const struct sharding *sharding = shards->sharding;
    const bool is_cut = sharding->axis != REPLICATED;

    value_set(info, "device", value_string(arena, "sharded"));
    value_set(info, "shard_axis",
              is_cut ? value_int(arena, sharding->axis) : value_new(arena, VALUE_NULL));
    if (*shards->group) {
        value_set(info, "group", value_string(arena, shards->group));
        value_set(info, "stamp",
                  value_string(arena, arena_printf(arena, "%016" PRIx64, shards->stamp)));
    }
    struct value *list = value_set(info, "shards", value_new(arena, VALUE_LIST));
    for (int i = 0; i < sharding->count; i++) {
        struct value *item = value_append(list, value_new(arena, VALUE_OBJECT));
        const int part = i - shards->first;

        if (*shards->group)
            value_set(item, "rank", value_int(arena, i));
        if (part >= 0 && part < shards->parts.count)
            value_set(item, "device", describe_location(arena, shards->parts.items[part]));
        value_set(item, "start", value_int(arena, sharding->shards[i].start));
        value_set(item, "stop",
                  value_int(arena, is_cut || shards->shape.ndim == 0 ? sharding->shards[i].stop
                                                                     : shards->shape.dims[0]));
    }
}

struct value *stored_describe(struct arena *arena, const struct stored *stored)
{
    const struct array *array = &stored->array;
    struct value *info = value_new(arena, VALUE_OBJECT);

    value_set(info, "name", value_string(arena, stored->name));
    value_add_layout(arena, info, array->dtype, &array->shape);
    if (buffer_shards(array->buffer))
        describe_shards(arena, buffer_shards(array->buffer), info);
    else
        value_set(info, "device", describe_location(arena, array->buffer));
    value_set(info, "version", value_int(arena, stored->version));
    if (stored->expires_ms)
        value_set(info, "expires_at", value_real(arena, (double)stored->expires_ms / 1000));
    if (stored->persisted)
        value_set(info, "persisted", value_bool(arena, true));
    return info;
}

void stored_describe_part(struct arena *arena, const struct buffer *buffer, struct value *object)
{
    const struct shards *shards = buffer_shards(buffer);

    if (!shards || !*shards->group || shards->sharding->axis == REPLICATED)
        return;
    const struct shard *first = &shards->sharding->shards[shards->first];
    struct value *part = value_set(object, "shard", value_new(arena, VALUE_OBJECT));
    value_set(part, "axis", value_int(arena, shards->sharding->axis));
    value_set(part, "start", value_int(arena, first->start));
    value_set(part, "stop", value_int(arena, first[shards->parts.count - 1].stop));
}
