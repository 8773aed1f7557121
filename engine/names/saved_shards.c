#include "engine/names/saved_shards.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

void saved_shards_write(struct text *text, const struct shards *shards)
{
    const struct sharding *sharding = shards->sharding;

    text_printf(text, "shards %d %d", sharding->axis, sharding->count);
    for (int i = 0; i < sharding->count; i++)
        text_printf(text, " %" PRId64 " %" PRId64, sharding->shards[i].member,
                    sharding->shards[i].stop);
    if (*shards->group) {
        text_printf(text, " group %s %" PRId64 " %d %d", shards->group, (int64_t)shards->stamp,
                    shards->first, shards->parts.count);
        for (int i = 0; i < shards->parts.count; i++)
            text_printf(text, " %d",
                        shards->parts.items[i]->home ? shards->parts.items[i]->home->index : 0);
    }
    text_add(text, "\n");
}

/* `*at` is NULL from the first mistake on. */
static int64_t read_number(const char **at, int64_t least, int64_t most)
{
    char *end = NULL;

    errno = 0;
    const int64_t number = *at ? strtoll(*at, &end, 10) : 0;
    *at = end != *at && errno == 0 && number >= least && number <= most ? end : NULL;
    return *at ? number : least;
}

static bool read_word(const char **at, const char *word)
{
    const bool is_there = *at && strncmp(*at, word, strlen(word)) == 0;

    if (is_there)
        *at += strlen(word);
    return is_there;
}

static void read_group(const char **at, struct saved_shards *saved, struct pool *pool,
                       struct arena *arena)
{
    struct members *members = &saved->members;
    const size_t length = MIN(strcspn(*at, " "), SHARDING_GROUP_BYTES);

    members->group = arena_string(arena, *at, length);
    *at += length;
    members->stamp = (uint64_t)read_number(at, INT64_MIN, INT64_MAX);
    members->count = saved->sharding->count;
    saved->first = members->first = (int)read_number(at, 0, members->count - 1);
    saved->count = members->devices.count =
        (int)read_number(at, 1, MIN(members->count - members->first, POOL_MAX_DEVICES));
    for (int i = 0; i < saved->count; i++)
        members->devices.items[i] =
            &pool->devices[read_number(at, 0, INT32_MAX) % pool->device_count];
}

static bool suits(struct saved_shards *saved, const struct shape *here)
{
    const struct sharding *sharding = saved->sharding;
    const struct shape shape = sharding_shape(sharding, here, saved->first, saved->count);
    struct error ignored;

    saved->shape = sharding_shape(sharding, here, 0, sharding->count);
    return shape_equal(&shape, here) && shape_check(&saved->shape, DTYPE_BOOL, NULL, &ignored);
}

struct saved_shards *saved_shards_read(const char *text, const struct shape *here,
                                       struct pool *pool, struct arena *arena, struct error *err)
{
    const char *at = text;

    at = read_word(&at, "shards") ? at : NULL;
    const int axis = (int)read_number(&at, REPLICATED, here->ndim - 1);
    const int count = (int)read_number(&at, 1, SHARDING_MAX_SHARDS);
    struct saved_shards *saved = arena_alloc(arena, sizeof *saved);
    struct sharding *sharding = arena_alloc(arena, sharding_bytes(count));
    if (!saved || !sharding) {
        error_no_memory(err);
        return NULL;
    }
    *saved = (struct saved_shards){arena_string(arena, text, strlen(text)), .sharding = sharding,
                                   .count = count};
    *sharding = (struct sharding){axis, count};
    for (struct shard *shard = sharding->shards; shard < sharding->shards + count; shard++) {
        shard->member = read_number(&at, 0, SHARDING_MAX_SHARDS);
        shard->start = shard > sharding->shards ? shard[-1].stop : 0;
        shard->stop = read_number(&at, shard->start, MAX_ARRAY_BYTES);
    }
    const bool has_group = read_word(&at, " group ");
    if (has_group)
        read_group(&at, saved, pool, arena);
    for (int i = 0; i < count; i++)
        sharding->shards[i].member =
            has_group ? i : sharding->shards[i].member % pool->device_count;
    if (arena->exhausted)
        error_no_memory(err);
    else if (!read_word(&at, "\n") || !suits(saved, here))
        error_record(err, ERROR_INVALID_FORMAT, NULL,
                     "its .device file does not describe its shards");
    else
        return saved;
    return NULL;
}

struct device *saved_shards_device(const struct saved_shards *saved, struct pool *pool, int part)
{
    return saved->members.group ? saved->members.devices.items[part]
                                : &pool->devices[saved->sharding->shards[part].member];
}
