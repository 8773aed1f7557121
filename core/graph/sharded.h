/* The nodes at which a graph meets sharded arrays. Between them, operations build what they would
 * for whole ones, and core/graph/sharding/ cuts that up before anything else is done with it. */
#pragma once

#include "core/device/sharding.h"
#include "core/graph/primitive.h"

/* The parameter of the first two is the sharding. */
extern const struct primitive primitive_shard_join, primitive_shard, primitive_unshard;

/* Room for one in the graph's arena, or NULL. */
struct sharding *graph_new_sharding(struct graph *graph, int axis, int count);

/* The array of this shape whose shards on this server are `parts`. */
struct tensor *tensor_shard_join(struct tensor *const *parts, int part_count,
                                 const struct shape *shape, const struct sharding *sharding);
/* The same values, laid out so. */
struct tensor *tensor_shard(struct tensor *x, const struct sharding *sharding);
/* The same values as one plain array, on a device or in main memory for NULL. */
struct tensor *tensor_unshard(struct tensor *x, struct device *device);

/* A member's device, or NULL if it is on another node. */
struct device *graph_member_device(const struct graph *graph, int64_t member);
