/* How an array is cut between members: the devices of the pool, or the ranks of a group. */
#pragma once

#include "core/device/pool.h"

enum { SHARDING_MAX_SHARDS = 256, SHARDING_GROUP_BYTES = 128, REPLICATED = -1 };

/* Without padding, since nodes compare these as bytes. In a group, shard i is rank i's. */
struct sharding {
    int32_t axis; /* or REPLICATED, and then the shards' ranges mean nothing */
    int32_t count;
    struct shard {
        int64_t member, start, stop; /* the ranges follow each other, and may be empty */
    } shards[];
};

/* The ranks of the group that a call runs over. */
struct members {
    const char *group;
    uint64_t stamp, random_key; /* the same on every node, and new for each call */
    int count, first;
    struct device_list devices;      /* of this server's, from `first` on */
    bool leads[SHARDING_MAX_SHARDS]; /* whether a rank is the first of its server */
};

static inline size_t sharding_bytes(int count)
{
    return sizeof(struct sharding) + (size_t)count * sizeof(struct shard);
}

/* Sets the ranges as numpy.array_split would. */
void sharding_split_evenly(struct sharding *sharding, const struct shape *shape);
/* The shape of `count` neighbouring shards together. */
struct shape sharding_shape(const struct sharding *sharding, const struct shape *whole, int first,
                            int count);

/* Where one shard's bytes lie among those of several: a run in each of their rows. */
struct runs {
    size_t row_bytes, start_bytes, run_bytes;
};

/* How many of the shard's bytes come before this offset. */
size_t runs_before(const struct runs *runs, size_t offset);
/* Copies the shard's bytes out of `mixed`, which is the range from `offset` on, or with
 * `to_mixed` into it. */
void runs_copy(const struct runs *runs, size_t offset, char *mixed, size_t mixed_bytes, char *own,
               bool to_mixed);
