#include "core/device/buffer.h"

#include <stdlib.h>
#include <string.h>

#include "core/device/heap.h"

static struct buffer *buffer_new(struct pool *pool, size_t size_bytes, enum buffer_place place,
                                 struct error *err)
{
    struct buffer *buffer = malloc(sizeof *buffer);

    if (!buffer) {
        error_no_memory(err);
        return NULL;
    }
    *buffer =
        (struct buffer){.pool = pool, .size_bytes = size_bytes, .references = 1, .place = place};
    link_init(&buffer->link);
    return buffer;
}

struct buffer *buffer_create_host(struct pool *pool, size_t size_bytes, enum buffer_place place,
                                  struct error *err)
{
    if (!pool_charge_host(pool, size_bytes, err))
        return NULL;
    struct buffer *buffer = buffer_new(pool, size_bytes, place, err);
    if (!buffer) {
        pool_refund_host(pool, size_bytes);
        return NULL;
    }
    if (place == PLACE_PAGE_LOCKED) {
        buffer->data =
            pool->backend->pinned_alloc(pool->devices[0].handle, MAX(size_bytes, 1), err);
    } else {
        buffer->data = heap_alloc(MAX(size_bytes, 1));
        if (!buffer->data)
            error_no_memory(err);
    }
    if (buffer->data)
        return buffer;
    buffer_release(buffer);
    return NULL;
}

/* From here on, another thread may spill it. */
static struct buffer *place_on_device(struct buffer *buffer, struct device *device, void *data)
{
    const size_t size_bytes = buffer->size_bytes;

    buffer->home = device;
    buffer->data = data;
    pthread_mutex_lock(&device->pool->mutex);
    device->ledger.reserved_bytes -= size_bytes;
    device->ledger.array_bytes += size_bytes;
    if (size_bytes > 0)
        list_append(&device->buffers, &buffer->link);
    pthread_mutex_unlock(&device->pool->mutex);
    return buffer;
}

struct buffer *buffer_create_on_device(struct device *device, size_t size_bytes, struct error *err)
{
    struct buffer *buffer = buffer_new(device->pool, size_bytes, PLACE_DEVICE, err);
    void *data =
        buffer && size_bytes ? device->backend->alloc(device->upload, size_bytes, err) : NULL;

    if (!buffer || (size_bytes && !data)) {
        free(buffer);
        return NULL;
    }
    /* The allocation is pending like a write: a spill or a free on another stream must await it. */
    buffer->writes = 1;
    return place_on_device(buffer, device, data);
}

struct buffer *buffer_adopt(struct device *device, enum lane_id lane, void *data, size_t size_bytes,
                            struct error *err)
{
    struct buffer *buffer = buffer_new(device->pool, size_bytes, PLACE_DEVICE, err);

    if (!buffer)
        return NULL;
    buffer->lane = lane;
    return place_on_device(buffer, device, data);
}

struct buffer *buffer_of_parts(struct device *home, struct buffer_parts *parts, size_t size_bytes,
                               struct error *err)
{
    struct buffer *buffer = buffer_new(home->pool, size_bytes, PLACE_DEVICE, err);

    if (!buffer) {
        free(parts);
        return NULL;
    }
    buffer->home = home;
    buffer->parts = parts;
    return buffer;
}

struct buffer *buffer_retain(struct buffer *buffer)
{
    buffer->references++;
    return buffer;
}

static void wait_until_settled(struct buffer *buffer)
{
    while (buffer->moving)
        pthread_cond_wait(&buffer->pool->changed, &buffer->pool->mutex);
}

void buffer_pin(struct buffer *buffer)
{
    pthread_mutex_lock(&buffer->pool->mutex);
    wait_until_settled(buffer);
    buffer->pins++;
    if (!link_is_alone(&buffer->link))
        list_move_to_end(&buffer->home->buffers, &buffer->link);
    pthread_mutex_unlock(&buffer->pool->mutex);
}

void buffer_unpin(struct buffer *buffer)
{
    pthread_mutex_lock(&buffer->pool->mutex);
    if (--buffer->pins == 0)
        pthread_cond_broadcast(&buffer->pool->changed);
    pthread_mutex_unlock(&buffer->pool->mutex);
}

void buffer_release(void *object)
{
    struct buffer *buffer = object;
    struct error ignored;

    if (!buffer || --buffer->references > 0)
        return;
    if (buffer->parts) {
        for (int i = 0; i < buffer->parts->count; i++)
            buffer_release(buffer->parts->items[i]);
        free(buffer->parts);
        free(buffer);
        return;
    }
    struct pool *pool = buffer->pool;
    buffer_pin(buffer); /* a spill holds no reference: outwait one, and keep the next away */
    buffer_finish_transfers(buffer, &ignored);
    if (buffer->place == PLACE_DEVICE)
        pool->backend->free(buffer->home->lanes[buffer->lane].stream, buffer->data,
                            buffer->size_bytes);
    else if (buffer->place == PLACE_PAGE_LOCKED)
        pool->backend->pinned_free(buffer->data);
    else
        heap_free(buffer->data);

    pthread_mutex_lock(&pool->mutex);
    link_remove(&buffer->link);
    if (buffer->place == PLACE_DEVICE)
        buffer->home->ledger.array_bytes -= buffer->size_bytes;
    else
        pool->host_used_bytes -= buffer->size_bytes;
    pthread_cond_broadcast(&pool->changed);
    pthread_mutex_unlock(&pool->mutex);
    free(buffer);
}

int buffer_location(struct buffer *buffer)
{
    pthread_mutex_lock(&buffer->pool->mutex);
    const int index = buffer->place == PLACE_DEVICE ? buffer->home->index : -1;
    pthread_mutex_unlock(&buffer->pool->mutex);
    return index;
}

bool buffer_read_ahead(struct buffer *buffer, size_t offset, void *to, size_t size_bytes,
                       size_t next_bytes, struct read_ahead *ahead, struct error *err)
{
    bool ok = true;

    if (size_bytes == 0)
        return true;
    if (buffer->parts)
        return buffer->parts->copy(buffer->parts, offset, to, size_bytes, false, err);
    buffer_pin(buffer);
    if (buffer->place == PLACE_DEVICE) {
        ok = transfer_download_ahead(buffer->home, to, buffer->data + offset, size_bytes,
                                     next_bytes, ahead, err);
        if (next_bytes > 0 || !ok)
            buffer->was_read_ahead = true;
    } else {
        memcpy(to, buffer->data + offset, size_bytes);
    }
    buffer_unpin(buffer);
    return ok;
}

bool buffer_read(struct buffer *buffer, size_t offset, void *to, size_t size_bytes,
                 struct error *err)
{
    return buffer_read_ahead(buffer, offset, to, size_bytes, 0, &(struct read_ahead){0}, err);
}

/* The bytes lie together nowhere, so the handler gets a copy. */
static bool handle_parts(const struct buffer_parts *parts, size_t offset, size_t size_bytes,
                         struct transfer_handler handler, bool writes, struct error *err)
{
    char *bytes = malloc(MAX(size_bytes, 1));
    const bool ok = (bytes || error_no_memory(err)) &&
                    (writes || parts->copy(parts, offset, bytes, size_bytes, false, err)) &&
                    handler.handle(handler.context, bytes, size_bytes, err) &&
                    (!writes || parts->copy(parts, offset, bytes, size_bytes, true, err));

    free(bytes);
    return ok;
}

bool buffer_consume(struct buffer *buffer, size_t offset, size_t size_bytes,
                    struct transfer_handler handler, struct error *err)
{
    if (buffer->parts)
        return handle_parts(buffer->parts, offset, size_bytes, handler, false, err);
    buffer_pin(buffer);
    const bool ok =
        buffer->place == PLACE_DEVICE
            ? transfer_consume(buffer->home, buffer->data + offset, size_bytes, handler, err)
            : handler.handle(handler.context, buffer->data + offset, size_bytes, err);
    buffer_unpin(buffer);
    return ok;
}

bool buffer_write(struct buffer *buffer, size_t offset, const void *from, size_t size_bytes,
                  struct error *err)
{
    bool ok = true;

    if (size_bytes == 0)
        return true;
    if (buffer->parts)
        return buffer->parts->copy(buffer->parts, offset, (void *)from, size_bytes, true, err);
    buffer_pin(buffer);
    if (buffer->place == PLACE_DEVICE) {
        ok = transfer_gather(buffer->home, buffer->data + offset, from, size_bytes,
                             &buffer->lost_write, err);
        buffer->writes++;
    } else {
        memcpy(buffer->data + offset, from, size_bytes);
    }
    buffer_unpin(buffer);
    return ok;
}

bool buffer_produce(struct buffer *buffer, size_t offset, size_t size_bytes,
                    struct transfer_handler handler, struct error *err)
{
    bool ok;

    if (buffer->parts)
        return handle_parts(buffer->parts, offset, size_bytes, handler, true, err);
    buffer_pin(buffer);
    if (buffer->place == PLACE_DEVICE) {
        ok = transfer_produce(buffer->home, buffer->data + offset, size_bytes, handler, err);
        buffer->writes++;
    } else {
        ok = handler.handle(handler.context, buffer->data + offset, size_bytes, err);
    }
    buffer_unpin(buffer);
    return ok;
}

bool buffer_finish_writes(struct buffer *buffer, struct error *err)
{
    const uint64_t writes = buffer->writes;

    for (int i = 0; buffer->parts && i < buffer->parts->count; i++)
        if (!buffer_finish_writes(buffer->parts->items[i], err))
            return false;
    if (buffer->landed_writes != writes) {
        if (!transfer_finish_uploads(buffer->home, err))
            return false;
        buffer->landed_writes = writes;
    }
    return !buffer->lost_write ||
           error_set(err, ERROR_INTERNAL, NULL, "a copy to the device failed; upload it again");
}

bool buffer_finish_transfers(struct buffer *buffer, struct error *err)
{
    const bool has_read = !buffer->was_read_ahead || transfer_finish_downloads(buffer->home, err);

    return buffer_finish_writes(buffer, err) && has_read;
}

struct buffer *buffer_to_host(struct buffer *buffer, struct error *err)
{
    if (!buffer->home)
        return buffer_retain(buffer);
    struct buffer *copy = buffer_create_host(buffer->pool, buffer->size_bytes, PLACE_HEAP, err);
    if (copy && !buffer_read(buffer, 0, copy->data, buffer->size_bytes, err)) {
        buffer_release(copy);
        return NULL;
    }
    return copy;
}
