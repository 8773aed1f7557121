#include "core/device/pool.h"

#include <stdlib.h>
#include <sys/random.h>
#include <unistd.h>

#include "core/device/cgroup.h"
#include "core/device/heap.h"

size_t amount_of(struct amount amount, size_t whole_bytes)
{
    return amount.share > 0 ? (size_t)(amount.share * (double)whole_bytes) : amount.bytes;
}

size_t host_memory_bytes(void)
{
    const size_t bytes = (size_t)sysconf(_SC_PHYS_PAGES) * (size_t)sysconf(_SC_PAGESIZE);
    const size_t limit_bytes = cgroup_memory_limit("");

    return MIN(bytes, limit_bytes);
}

static void device_init(struct device *device, struct pool *pool, int ordinal)
{
    uint64_t key = (uint64_t)monotonic_us();

    device->pool = pool;
    device->backend = pool->backend;
    device->index = (int)(device - pool->devices);
    device->ordinal = ordinal;
    for (int i = 0; i < LANE_COUNT; i++) {
        lease_init(&device->lanes[i].lease);
        recordings_init(&device->lanes[i].recordings, pool->backend);
    }
    link_init(&device->buffers);
    link_init(&device->fft_cache.plans);
    pthread_mutex_init(&device->planning, NULL);
    for (int i = 0; i < RING_CHUNKS; i++)
        pthread_mutex_init(&device->ring[i].mutex, NULL);
    if (getrandom(&key, sizeof key, 0) < 0)
        key += (uint64_t)device->index;
    device->random_key = key;
}

static bool make_event(struct device *device, struct backend_event **event, struct error *err)
{
    *event = device->backend->event_create(device->handle, err);
    return *event != NULL;
}

static bool make_stream(struct device *device, struct backend_stream **stream, bool is_urgent,
                        struct error *err)
{
    *stream = device->backend->stream_create(device->handle, is_urgent, err);
    return *stream != NULL;
}

static bool lane_open(struct device *device, enum lane_id id, char *pinned, struct error *err)
{
    struct lane *lane = &device->lanes[id];
    bool ok = make_stream(device, &lane->stream, id == LANE_SHORT, err) &&
              make_event(device, &lane->handover, err) &&
              make_event(device, &lane->paces[0], err) && make_event(device, &lane->paces[1], err);

    for (size_t i = 0; ok && i < LANE_TRAYS; i++) {
        lane->trays[i].staging = pinned + i * STAGING_BYTES;
        ok = make_event(device, &lane->trays[i].done, err);
    }
    lane->tray = &lane->trays[0];
    lane->spare_tray = &lane->trays[1];
    return ok;
}

static bool device_open(struct device *device, struct error *err)
{
    const size_t ring_bytes = RING_CHUNKS * RING_CHUNK_BYTES,
                 lane_bytes = LANE_TRAYS * STAGING_BYTES;

    device->handle = device->backend->open(device->ordinal, &device->facts, err);
    if (!device->handle)
        return false;
    device->pinned =
        device->backend->pinned_alloc(device->handle, ring_bytes + LANE_COUNT * lane_bytes, err);
    bool ok = device->pinned && make_stream(device, &device->upload, false, err) &&
              make_stream(device, &device->download, false, err);
    for (size_t i = 0; ok && i < RING_CHUNKS; i++) {
        device->ring[i].data = device->pinned + i * RING_CHUNK_BYTES;
        ok = make_event(device, &device->ring[i].done, err);
    }
    for (enum lane_id id = 0; ok && id < LANE_COUNT; id++)
        ok = lane_open(device, id, device->pinned + ring_bytes + id * lane_bytes, err);
    return ok;
}

static void device_close(struct device *device)
{
    const struct backend *backend = device->backend;

    for (struct lane *lane = device->lanes; lane < device->lanes + LANE_COUNT; lane++) {
        backend->stream_destroy(lane->stream);
        recordings_clear(&lane->recordings);
        backend->event_destroy(lane->handover);
        backend->event_destroy(lane->paces[0]);
        backend->event_destroy(lane->paces[1]);
        for (int i = 0; i < LANE_TRAYS; i++)
            backend->event_destroy(lane->trays[i].done);
        lease_destroy(&lane->lease);
    }
    backend->stream_destroy(device->upload);
    backend->stream_destroy(device->download);
    for (int i = 0; i < RING_CHUNKS; i++) {
        backend->event_destroy(device->ring[i].done);
        pthread_mutex_destroy(&device->ring[i].mutex);
    }
    backend->pinned_free(device->pinned);
    backend->close(device->handle);
    pthread_mutex_destroy(&device->planning);
}

/* Logical devices divide a share of their GPU between them. */
static void set_budgets(struct device *device, const struct pool_options *options)
{
    size_t sharers = 1;

    for (int i = 0; i < options->device_count; i++)
        sharers += i != device->index && options->ordinals[i] == device->ordinal;
    const size_t budget = amount_of(options->device_memory, device->facts.free_bytes / sharers);
    device->ledger.budget_bytes = budget;
    device->fft_cache.max_count = options->plan_count;
    device->fft_cache.max_bytes = (int64_t)amount_of(options->plan_memory, budget);
}

static void fit_heap(const struct pool *pool)
{
    size_t bytes = pool->host_budget_bytes;

    for (int i = 0; i < pool->device_count; i++)
        if (pool->devices[i].facts.is_main_memory)
            bytes += pool->devices[i].ledger.budget_bytes;
    heap_fit(bytes);
}

static bool connect_devices(const struct pool *pool, struct error *err)
{
    const struct device *end = pool->devices + pool->device_count;

    for (const struct device *owner = pool->devices; pool->backend->share_memory && owner < end;
         owner++)
        for (const struct device *reader = pool->devices; reader < end; reader++)
            if (owner->ordinal != reader->ordinal &&
                !pool->backend->share_memory(owner->handle, reader->handle, err))
                return false;
    return true;
}

struct pool *pool_open(const struct pool_options *options, struct error *err)
{
    struct pool *pool = calloc(1, sizeof *pool);
    pthread_condattr_t monotonic;

    if (!pool) {
        error_no_memory(err);
        return NULL;
    }
    pool->backend = options->backend;
    pool->host_budget_bytes = amount_of(options->host_memory, host_memory_bytes());
    pthread_mutex_init(&pool->mutex, NULL);
    pthread_mutex_init(&pool->fft_mutex, NULL);
    pthread_mutex_init(&pool->resorts_mutex, NULL);
    link_init(&pool->last_resorts);
    pthread_condattr_init(&monotonic);
    pthread_condattr_setclock(&monotonic, CLOCK_MONOTONIC);
    pthread_cond_init(&pool->changed, &monotonic);
    pthread_condattr_destroy(&monotonic);
    for (int i = 0; i < options->device_count; i++) {
        struct device *device = &pool->devices[pool->device_count++];

        device_init(device, pool, options->ordinals[i]);
        if (!device_open(device, err)) {
            pool_close(pool);
            return NULL;
        }
        set_budgets(device, options);
    }
    if (!connect_devices(pool, err)) {
        pool_close(pool);
        return NULL;
    }
    fit_heap(pool);
    return pool;
}

void pool_close(struct pool *pool)
{
    if (!pool)
        return;
    for (int i = 0; i < pool->device_count; i++)
        device_close(&pool->devices[i]);
    pthread_cond_destroy(&pool->changed);
    pthread_mutex_destroy(&pool->resorts_mutex);
    pthread_mutex_destroy(&pool->fft_mutex);
    pthread_mutex_destroy(&pool->mutex);
    free(pool);
}

bool pool_charge_host(struct pool *pool, size_t size_bytes, struct error *err)
{
    heap_note(size_bytes);
    pthread_mutex_lock(&pool->mutex);
    const size_t free_bytes = pool->host_budget_bytes - pool->host_used_bytes;
    if (size_bytes <= free_bytes)
        pool->host_used_bytes += size_bytes;
    pthread_mutex_unlock(&pool->mutex);
    if (size_bytes <= free_bytes)
        return true;
    error_record(err, ERROR_OUT_OF_MEMORY, NULL,
                 "%zu bytes of main memory are needed and %zu are free; "
                 "delete arrays or raise --host-memory",
                 size_bytes, free_bytes);
    error_add_detail(err, "needed_bytes", (int64_t)MIN(size_bytes, (size_t)INT64_MAX));
    error_add_detail(err, "free_bytes", (int64_t)free_bytes);
    return false;
}

void pool_refund_host(struct pool *pool, size_t size_bytes)
{
    pthread_mutex_lock(&pool->mutex);
    pool->host_used_bytes -= size_bytes;
    pthread_cond_broadcast(&pool->changed);
    pthread_mutex_unlock(&pool->mutex);
}

void pool_add_last_resort(struct pool *pool, struct last_resort *resort)
{
    pthread_mutex_lock(&pool->resorts_mutex);
    list_append(&pool->last_resorts, &resort->link);
    pthread_mutex_unlock(&pool->resorts_mutex);
}

void pool_remove_last_resort(struct pool *pool, struct last_resort *resort)
{
    pthread_mutex_lock(&pool->resorts_mutex);
    link_remove(&resort->link);
    pthread_mutex_unlock(&pool->resorts_mutex);
}

bool device_use_last_resort(struct device *device)
{
    struct link *head = &device->pool->last_resorts;
    bool dropped = false;

    pthread_mutex_lock(&device->pool->resorts_mutex);
    for (struct link *link = head->next; !dropped && link != head; link = link->next) {
        struct last_resort *resort = LINK_OWNER(link, struct last_resort, link);

        dropped = resort->drop(resort, device);
    }
    pthread_mutex_unlock(&device->pool->resorts_mutex);
    return dropped;
}

struct ledger device_ledger(struct device *device)
{
    pthread_mutex_lock(&device->pool->mutex);
    const struct ledger ledger = device->ledger;
    pthread_mutex_unlock(&device->pool->mutex);
    return ledger;
}
