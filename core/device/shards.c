#include "core/device/shards.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static struct runs runs_of(const struct shards *shards, int part)
{
    const struct sharding *sharding = shards->sharding;
    const struct shard *first = &sharding->shards[shards->first], *own = first + part;
    const size_t step_bytes =
        (size_t)shape_span(&shards->shape, sharding->axis + 1, shards->shape.ndim) *
        dtype_size(shards->dtype);

    return (struct runs){(size_t)(first[shards->parts.count - 1].stop - first->start) * step_bytes,
                         (size_t)(own->start - first->start) * step_bytes,
                         (size_t)(own->stop - own->start) * step_bytes};
}

static bool copy_plain(struct buffer *part, size_t offset, char *bytes, size_t size_bytes,
                       bool writes, struct error *err)
{
    return writes ? buffer_write(part, offset, bytes, size_bytes, err)
                  : buffer_read(part, offset, bytes, size_bytes, err);
}

/* What a range has of one part is consecutive there, so it takes one transfer however short the
 * runs are. `*room` is made when runs first have to be sorted out. */
static bool copy_part(const struct shards *shards, int index, size_t offset, char *bytes,
                      size_t size_bytes, bool writes, char **room, struct error *err)
{
    struct buffer *part = shards->parts.items[index];
    const struct runs runs = runs_of(shards, index);
    const size_t from = runs_before(&runs, offset);
    const size_t own_bytes = runs_before(&runs, offset + size_bytes) - from;

    if (own_bytes == 0 || own_bytes == size_bytes)
        return copy_plain(part, from, bytes, own_bytes, writes, err);
    *room = *room ? *room : malloc(size_bytes);
    if (!*room)
        return error_no_memory(err);
    if (writes)
        runs_copy(&runs, offset, bytes, size_bytes, *room, false);
    if (!copy_plain(part, from, *room, own_bytes, writes, err))
        return false;
    if (!writes)
        runs_copy(&runs, offset, bytes, size_bytes, *room, true);
    return true;
}

static bool copy(const struct buffer_parts *parts, size_t offset, void *bytes, size_t size_bytes,
                 bool writes, struct error *err)
{
    const struct shards *shards = (const struct shards *)parts;
    char *room = NULL;
    bool ok = true;

    if (shards->sharding->axis == REPLICATED) {
        for (int i = 0; ok && i < (writes ? parts->count : 1); i++)
            ok = copy_plain(parts->items[i], offset, bytes, size_bytes, writes, err);
        return ok;
    }
    for (size_t at = 0; ok && at < size_bytes; at += RING_CHUNK_BYTES)
        for (int i = 0; ok && i < parts->count; i++)
            ok = copy_part(shards, i, offset + at, (char *)bytes + at,
                           MIN(size_bytes - at, RING_CHUNK_BYTES), writes, &room, err);
    free(room);
    return ok;
}

struct buffer *shards_create(struct pool *pool, enum dtype dtype, const struct shape *shape,
                             const struct sharding *sharding, const struct members *members,
                             struct error *err)
{
    const int first = members ? members->first : 0;
    const int count = members ? members->devices.count : sharding->count;
    const size_t list_bytes = (size_t)count * sizeof(struct buffer *);
    struct shards *shards =
        calloc(1, sizeof *shards + list_bytes + sharding_bytes(sharding->count));
    const struct shape here = sharding_shape(sharding, shape, first, count);

    if (!shards) {
        error_no_memory(err);
        return NULL;
    }
    *shards = (struct shards){{copy, count, (struct buffer **)(shards + 1)}, dtype, *shape, first};
    shards->sharding =
        memcpy((char *)(shards + 1) + list_bytes, sharding, sharding_bytes(sharding->count));
    if (members) {
        snprintf(shards->group, sizeof shards->group, "%s", members->group);
        shards->stamp = members->stamp;
    }
    return buffer_of_parts(members ? members->devices.items[0]
                                   : &pool->devices[sharding->shards[0].member],
                           &shards->parts, shape_bytes(&here, dtype), err);
}

struct array array_held_here(const struct array *array)
{
    const struct shards *shards = buffer_shards(array->buffer);
    struct array here = *array;

    if (shards)
        here.shape =
            sharding_shape(shards->sharding, &shards->shape, shards->first, shards->parts.count);
    return here;
}

size_t array_held_bytes(const struct array *array)
{
    const struct shards *shards = buffer_shards(array->buffer);

    if (!shards)
        return shape_bytes(&array->shape, array->dtype);
    return array->buffer->size_bytes *
           (size_t)(shards->sharding->axis == REPLICATED ? shards->parts.count : 1);
}
