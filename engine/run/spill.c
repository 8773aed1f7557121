#include "engine/run/spill.h"

#include "core/device/heap.h"
#include "core/device/transfer.h"

static void settle_and_unlock(struct buffer *buffer)
{
    struct pool *pool = buffer->pool;

    buffer->moving = false;
    pthread_cond_broadcast(&pool->changed);
    pthread_mutex_unlock(&pool->mutex);
}

/* Ordinary memory, because pinning it would take longer than the copy. */
static char *download(struct buffer *buffer, struct error *err)
{
    if (!pool_charge_host(buffer->pool, buffer->size_bytes, err))
        return NULL;
    char *copy = heap_alloc(buffer->size_bytes);
    if (!copy)
        error_no_memory(err);
    else if (buffer_finish_transfers(buffer, err) &&
             transfer_download(buffer->home, copy, buffer->data, buffer->size_bytes, err))
        return copy;
    heap_free(copy);
    pool_refund_host(buffer->pool, buffer->size_bytes);
    return NULL;
}

bool spill_out(struct buffer *buffer, struct error *err)
{
    struct device *device = buffer->home;
    char *copy = download(buffer, err);

    if (copy)
        device->backend->free(device->lanes[buffer->lane].stream, buffer->data, buffer->size_bytes);
    pthread_mutex_lock(&buffer->pool->mutex);
    if (copy) {
        buffer->data = copy;
        buffer->place = PLACE_HEAP;
        link_remove(&buffer->link);
        device->ledger.array_bytes -= buffer->size_bytes;
        device->spills++;
        device->spilled_bytes += (int64_t)buffer->size_bytes;
    }
    settle_and_unlock(buffer);
    return copy != NULL;
}

static char *upload(const struct buffer *buffer, struct error *err)
{
    struct device *device = buffer->home;
    char *data = device->backend->alloc(device->upload, buffer->size_bytes, err);

    if (!data || (transfer_upload(device, data, buffer->data, buffer->size_bytes, err) &&
                  transfer_finish_uploads(device, err)))
        return data;
    device->backend->free(device->upload, data, buffer->size_bytes);
    return NULL;
}

bool spill_back(struct buffer *buffer, struct error *err)
{
    struct device *device = buffer->home;
    char *data = upload(buffer, err);

    if (data)
        heap_free(buffer->data);
    pthread_mutex_lock(&buffer->pool->mutex);
    device->ledger.reserved_bytes -= buffer->size_bytes;
    if (data) {
        buffer->data = data;
        buffer->place = PLACE_DEVICE;
        list_append(&device->buffers, &buffer->link);
        device->ledger.array_bytes += buffer->size_bytes;
        buffer->pool->host_used_bytes -= buffer->size_bytes;
    }
    settle_and_unlock(buffer);
    return data != NULL;
}

void spill_stay(struct buffer *buffer)
{
    pthread_mutex_lock(&buffer->pool->mutex);
    buffer->home->ledger.reserved_bytes -= buffer->size_bytes;
    settle_and_unlock(buffer);
}
