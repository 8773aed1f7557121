/* The key `shard`, which says how a result is to be laid out. */
#pragma once

#include "core/device/sharding.h"
#include "engine/bind/value.h"
#include "ops/base/op.h"

struct shard_key {
    int64_t axis;
    struct int_list devices;
    const char *group;
    bool is_given, replicates;
};

extern const struct param shard_key_fields[];

#define SHARD_PARAM(type)                                                                          \
    PARAM(type, shard, PARAM_OBJECT), .fields = shard_key_fields,                                  \
                                      .doc = "Keep the result cut along an axis, or replicated."

/* Completes a key that has been bound from the arguments of a call. */
bool shard_key_finish(struct shard_key *key, const struct value *args, struct pool *pool,
                      struct error *err);
/* For an array of that shape, over the devices or else the members. It is in the arena. */
struct sharding *shard_key_apply(const struct shard_key *key, const struct shape *shape,
                                 const struct members *members, struct arena *arena,
                                 struct error *err);

/* Distinct devices of the pool. */
bool devices_from(struct pool *pool, const struct int_list *indices, struct device_list *devices,
                  struct error *err);
