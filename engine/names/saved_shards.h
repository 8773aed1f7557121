/* The line in --data-dir that says how a persisted array is sharded. Its .npy file has what this
 * server holds of it. docs/operating.md gives the form. */
#pragma once

#include "core/base/arena.h"
#include "core/base/text.h"
#include "core/device/shards.h"

struct saved_shards {
    const char *text;
    struct shape shape; /* of the whole array */
    struct sharding *sharding;
    struct members members; /* of a group; otherwise its `group` is NULL */
    int first, count;       /* of the shards that are here */
};

void saved_shards_write(struct text *text, const struct shards *shards);
/* Fails with invalid_format unless the line suits an array of the shape `here`. A device that the
 * pool now lacks is replaced by one that it has. The result is in the arena. */
struct saved_shards *saved_shards_read(const char *text, const struct shape *here,
                                       struct pool *pool, struct arena *arena, struct error *err);

/* The device of the shard that is this part. */
struct device *saved_shards_device(const struct saved_shards *saved, struct pool *pool, int part);
