#include "core/device/sharding.h"

#include <string.h>

void sharding_split_evenly(struct sharding *sharding, const struct shape *shape)
{
    const int64_t length = sharding->axis == REPLICATED ? 0 : shape->dims[sharding->axis];

    for (int i = 0; i < sharding->count; i++) {
        sharding->shards[i].start = share_start(length, sharding->count, i);
        sharding->shards[i].stop = share_start(length, sharding->count, i + 1);
    }
}

struct shape sharding_shape(const struct sharding *sharding, const struct shape *whole, int first,
                            int count)
{
    struct shape shape = *whole;

    if (sharding->axis != REPLICATED)
        shape.dims[sharding->axis] =
            sharding->shards[first + count - 1].stop - sharding->shards[first].start;
    return shape;
}

size_t runs_before(const struct runs *runs, size_t offset)
{
    const size_t in_row = MAX(offset % runs->row_bytes, runs->start_bytes) - runs->start_bytes;

    return offset / runs->row_bytes * runs->run_bytes + MIN(in_row, runs->run_bytes);
}

void runs_copy(const struct runs *runs, size_t offset, char *mixed, size_t mixed_bytes, char *own,
               bool to_mixed)
{
    const size_t end = offset + mixed_bytes;

    for (size_t run = offset - offset % runs->row_bytes + runs->start_bytes; run < end;
         run += runs->row_bytes) {
        const size_t from = MAX(run, offset), to = MIN(run + runs->run_bytes, end);

        if (from >= to)
            continue;
        if (to_mixed)
            memcpy(mixed + (from - offset), own, to - from);
        else
            memcpy(own, mixed + (from - offset), to - from);
        own += to - from;
    }
}
