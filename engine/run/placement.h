/* Memory for an array that arrives from outside. Any thread may call. */
#pragma once

#include "engine/base/state.h"
#include "engine/run/shard_key.h"

/* Where the call's `device` argument, which may be NULL, puts an array of this size. */
bool engine_choose_home(struct engine *engine, const struct value *device, size_t size_bytes,
                        struct device **home, struct error *err);
/* Undefined memory on a device, or on "host" for NULL. The request's arena releases it. */
struct buffer *engine_create_buffer(struct engine *engine, const struct request *request,
                                    struct device *home, size_t size_bytes, struct error *err);
/* The same, but the caller releases it. */
struct buffer *engine_create_buffer_at(struct engine *engine, const struct request *request,
                                       struct device *device, size_t size_bytes, struct error *err);
/* For the bytes of such an array, on the key's devices. The request's arena releases it. */
struct buffer *engine_create_shards(struct engine *engine, const struct request *request,
                                    const struct shard_key *key, const struct value_array *array,
                                    struct error *err);
