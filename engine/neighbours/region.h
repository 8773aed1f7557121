/* Device memory that one other process maps. Any thread may call.
 *
 * A region is an allocation of its own, which starts as zeroes. No array ever lies in one: bytes
 * are copied in and out, so the process sees only what it asked for, and changes no array. */
#pragma once

#include "engine/base/state.h"

/* Immutable, apart from the count. It is charged to the ledger, the quota and --max-regions. */
struct region {
    char id[RANDOM_ID_BYTES];
    struct name_space *space;
    struct device *device;
    struct exported_memory *memory;
    atomic_int references;
};

/* The size is rounded up. Returns a reference. */
struct region *region_create(struct engine *engine, const struct request *request,
                             struct device *device, size_t size_bytes, struct error *err);
/* Takes void so that it can be deferred. The last one may wait for the whole device. */
void region_release(void *region);

/* A new buffer with the region's first bytes. The request's arena releases it. */
struct buffer *region_read(const struct region *region, struct engine *engine,
                           const struct request *request, size_t size_bytes, struct error *err);
/* Copies an array to the region's start. The copy is complete on return. */
bool region_write(const struct region *region, const struct array *array, struct error *err);
