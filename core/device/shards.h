/* The buffer of a sharded array. It has no memory of its own: its bytes are those of this server's
 * shards, in the row-major order of the array that they make together. Any thread may call. */
#pragma once

#include "core/device/buffer.h"
#include "core/device/sharding.h"

/* Immutable, once the parts are set. */
struct shards {
    struct buffer_parts parts; /* first, so that it leads back here. In a dry run, all are NULL */
    enum dtype dtype;
    struct shape shape;                   /* of the whole array */
    int first;                            /* the shard that is the first part */
    char group[SHARDING_GROUP_BYTES + 1]; /* empty for the devices of the pool */
    uint64_t stamp;                       /* of the call that made it */
    const struct sharding *sharding;
};

/* The caller then gives it a reference in each of its parts. `members` is NULL for the pool. */
struct buffer *shards_create(struct pool *pool, enum dtype dtype, const struct shape *shape,
                             const struct sharding *sharding, const struct members *members,
                             struct error *err);

/* NULL for a plain buffer, and for none. */
static inline const struct shards *buffer_shards(const struct buffer *buffer)
{
    return buffer ? (const struct shards *)buffer->parts : NULL;
}

static inline struct shape shards_part_shape(const struct shards *shards, int part)
{
    return sharding_shape(shards->sharding, &shards->shape, shards->first + part, 1);
}

/* What this server has of an array: all of it, unless that is sharded over several nodes. */
struct array array_held_here(const struct array *array);
/* The bytes that it takes here, counting each replica. */
size_t array_held_bytes(const struct array *array);
