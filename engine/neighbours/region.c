#include "engine/neighbours/region.h"

#include <stdlib.h>

#include "engine/run/placement.h"
#include "engine/run/scheduler.h"

/* A client keeps a region for a moment after using it, in case it has more to send. A call that
 * lacks memory waits this long for it before it is refused. */
enum { SETTLE_US = 600000 };

static void note_use(struct device *device)
{
    device->regions_settle_us = monotonic_us() + SETTLE_US;
}

/* Regions cannot be spilled, so they must leave room for everybody's calls. */
static bool check_room(const struct engine *engine, const struct device *device,
                       const struct ledger *ledger, size_t size_bytes, struct error *err)
{
    const size_t most_bytes = amount_of(engine->limits.region_memory, ledger->budget_bytes);

    return size_bytes <= most_bytes - ledger->region_bytes ||
           error_set(err, size_bytes > most_bytes ? ERROR_TOO_LARGE : ERROR_OVERLOADED, "nbytes",
                     "regions may take %zu bytes on device %d, and have %zu, so there is no room "
                     "for %zu more; close some or raise --region-memory",
                     most_bytes, device->index, ledger->region_bytes, size_bytes);
}

static bool charge_ledger(struct engine *engine, const struct request *request,
                          struct device *device, size_t size_bytes, struct error *err)
{
    const struct ledger before = device_ledger(device);
    struct claim claim = {.devices = device_bit(device)};

    claim.bytes[device->index] = size_bytes;
    if (!check_room(engine, device, &before, size_bytes, err) ||
        !scheduler_reserve(engine->scheduler, &claim, request, err))
        return false;
    pthread_mutex_lock(&device->pool->mutex);
    const bool fits = check_room(engine, device, &device->ledger, size_bytes, err);
    if (fits) {
        device->ledger.reserved_bytes -= size_bytes;
        device->ledger.region_bytes += size_bytes;
        claim.bytes[device->index] = 0;
        note_use(device);
    }
    pthread_mutex_unlock(&device->pool->mutex);
    scheduler_release(engine->scheduler, &claim);
    return fits;
}

static void refund_ledger(struct device *device, size_t size_bytes)
{
    pthread_mutex_lock(&device->pool->mutex);
    device->ledger.region_bytes -= size_bytes;
    pthread_cond_broadcast(&device->pool->changed);
    pthread_mutex_unlock(&device->pool->mutex);
}

static bool charge_caller(const struct caller *caller, size_t size_bytes, struct error *err)
{
    if (!share_take(&caller->space->share, LIMIT_REGIONS, 1, err))
        return false;
    if (caller_charge(caller, (int64_t)size_bytes, err))
        return true;
    share_return(&caller->space->share, LIMIT_REGIONS, 1);
    return false;
}

static void refund_caller(struct name_space *space, size_t size_bytes)
{
    space->kept_bytes -= (int64_t)size_bytes;
    share_return(&space->share, LIMIT_REGIONS, 1);
}

static bool allocate(struct region *region, struct engine *engine, const struct request *request,
                     size_t size_bytes, struct error *err)
{
    struct device *device = region->device;

    if (!charge_caller(&request->caller, size_bytes, err))
        return false;
    if (charge_ledger(engine, request, device, size_bytes, err)) {
        region->memory = device->backend->export_alloc(device->upload, size_bytes, err);
        if (region->memory)
            return true;
        refund_ledger(device, size_bytes);
    }
    refund_caller(region->space, size_bytes);
    return false;
}

struct region *region_create(struct engine *engine, const struct request *request,
                             struct device *device, size_t size_bytes, struct error *err)
{
    const struct ledger ledger = device_ledger(device);

    /* Checked before rounding, so that no later sum can overflow. */
    if (!check_room(engine, device, &ledger, size_bytes, err))
        return NULL;
    struct region *region = malloc(sizeof *region);
    if (!region) {
        error_no_memory(err);
        return NULL;
    }
    *region = (struct region){.space = request->caller.space, .device = device, .references = 1};
    if (random_id(region->id, err) &&
        allocate(region, engine, request, align_up(size_bytes, EXPORT_GRAIN_BYTES), err))
        return region;
    free(region);
    return NULL;
}

void region_release(void *object)
{
    struct region *region = object;

    if (!region || --region->references > 0)
        return;
    const size_t size_bytes = region->memory->size_bytes;
    region->device->backend->export_free(region->memory);
    refund_caller(region->space, size_bytes);
    refund_ledger(region->device, size_bytes);
    free(region);
}

static bool check_size(const struct region *region, size_t size_bytes, const char *param,
                       struct error *err)
{
    return size_bytes <= region->memory->size_bytes ||
           error_invalid(err, param, "the array has %zu bytes, and the region only %zu", size_bytes,
                         region->memory->size_bytes);
}

/* The buffer may have been spilled, which only makes the copy slower. */
static bool copy(const struct region *region, struct buffer *buffer, size_t size_bytes,
                 bool is_to_buffer, struct error *err)
{
    struct device *device = region->device;
    void *shared = region->memory->data;

    buffer_pin(buffer);
    const bool ok = transfer_pinned(device, is_to_buffer ? device->upload : device->download,
                                    is_to_buffer ? copy_flat(buffer->data, shared, size_bytes)
                                                 : copy_flat(shared, buffer->data, size_bytes),
                                    err);
    note_use(device);
    buffer_unpin(buffer);
    return ok;
}

struct buffer *region_read(const struct region *region, struct engine *engine,
                           const struct request *request, size_t size_bytes, struct error *err)
{
    struct buffer *buffer =
        check_size(region, size_bytes, "shape", err)
            ? engine_create_buffer(engine, request, region->device, size_bytes, err)
            : NULL;

    return buffer && copy(region, buffer, size_bytes, true, err) &&
                   buffer_finish_writes(buffer, err)
               ? buffer
               : NULL;
}

bool region_write(const struct region *region, const struct array *array, struct error *err)
{
    const size_t size_bytes = shape_bytes(&array->shape, array->dtype);

    if (array->buffer->parts || array->buffer->home != region->device)
        return error_set(err, ERROR_DEVICE_MISMATCH, "name",
                         "the region is on device %d, and the array is not, or is sharded; "
                         "copy it there, or download it",
                         region->device->index);
    return check_size(region, size_bytes, "name", err) &&
           copy(region, array->buffer, size_bytes, false, err);
}
