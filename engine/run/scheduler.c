#include "engine/run/scheduler.h"

#include <stdlib.h>

#include "core/device/fft_cache.h"
#include "engine/base/namespace.h"
#include "engine/run/spill.h"

enum { POLL_INTERVAL_US = 50000 };

enum verdict { GRANT, RETRY, WAIT, REFUSE };

struct shortage {
    struct device *device;
    size_t needed_bytes, free_bytes;
};

void scheduler_init(struct scheduler *scheduler, struct pool *pool, int64_t wait_ms)
{
    scheduler->pool = pool;
    scheduler->wait_ms = wait_ms;
    link_init(&scheduler->waiting);
}

static size_t room_for_arrays(const struct device *device)
{
    return device->ledger.budget_bytes - ledger_used(&device->ledger) + device->ledger.plan_bytes;
}

struct device *scheduler_least_loaded(struct scheduler *scheduler)
{
    struct pool *pool = scheduler->pool;
    struct device *best = &pool->devices[0];

    if (pool->device_count == 1)
        return best;
    pthread_mutex_lock(&pool->mutex);
    for (struct device *other = best + 1; other < pool->devices + pool->device_count; other++) {
        const int busier = other->calls - best->calls;

        if (busier < 0 || (busier == 0 && room_for_arrays(other) > room_for_arrays(best)))
            best = other;
    }
    pthread_mutex_unlock(&pool->mutex);
    return best;
}

static int compare_buffers(const void *a, const void *b)
{
    const uintptr_t first = (uintptr_t) * (struct buffer *const *)a;
    const uintptr_t second = (uintptr_t) * (struct buffer *const *)b;

    return (first > second) - (first < second);
}

static void sort_inputs(struct claim *claim)
{
    size_t distinct = 0;

    if (claim->input_count < 2)
        return;
    qsort(claim->inputs, claim->input_count, sizeof(struct buffer *), compare_buffers);
    for (size_t i = 0; i < claim->input_count; i++)
        if (distinct == 0 || claim->inputs[i] != claim->inputs[distinct - 1])
            claim->inputs[distinct++] = claim->inputs[i];
    claim->input_count = distinct;
}

static bool is_input(const struct claim *claim, const struct buffer *buffer)
{
    return claim->input_count > 0 && bsearch(&buffer, claim->inputs, claim->input_count,
                                             sizeof(struct buffer *), compare_buffers);
}

static size_t needed_on(const struct claim *claim, const struct device *device, bool with_resident)
{
    size_t bytes = claim->bytes[device->index];

    for (size_t i = 0; i < claim->input_count; i++)
        if (claim->inputs[i]->home == device &&
            (with_resident || claim->inputs[i]->place != PLACE_DEVICE))
            bytes += claim->inputs[i]->size_bytes;
    return bytes;
}

static bool refuse(const struct shortage *shortage, const char *advice, struct error *err)
{
    error_record(err, ERROR_OUT_OF_MEMORY, NULL,
                 "the call needs %zu bytes on device %d, where %zu can be had; %s",
                 shortage->needed_bytes, shortage->device->index, shortage->free_bytes, advice);
    error_add_detail(err, "needed_bytes", (int64_t)shortage->needed_bytes);
    error_add_detail(err, "free_bytes", (int64_t)shortage->free_bytes);
    return false;
}

static bool could_ever_fit(struct pool *pool, const struct claim *claim, struct error *err)
{
    POOL_FOR_EACH (device, pool, claim->devices) {
        const struct shortage shortage = {device, needed_on(claim, device, true),
                                          device->ledger.budget_bytes};

        if (shortage.needed_bytes > shortage.free_bytes)
            return refuse(&shortage, "work on smaller pieces, or raise --device-memory", err);
    }
    return true;
}

static bool must_wait_turn(const struct scheduler *scheduler, const struct claim *claim)
{
    for (const struct link *link = scheduler->waiting.next; link != &claim->link; link = link->next)
        if (LINK_OWNER(link, struct claim, link)->devices & claim->devices)
            return true;
    for (size_t i = 0; i < claim->input_count; i++) {
        const struct buffer *input = claim->inputs[i];

        if (input->moving || (input->place != PLACE_DEVICE && input->pins > 0))
            return true;
    }
    return false;
}

static size_t free_on(const struct device *device)
{
    return device->ledger.budget_bytes - ledger_used(&device->ledger);
}

static bool can_spill(const struct claim *claim, const struct buffer *buffer)
{
    return buffer->pins == 0 && !buffer->moving && !is_input(claim, buffer);
}

/* Sets `busy` if it meets a buffer that another call will let go of. */
static bool spilling_would_do(const struct claim *claim, const struct shortage *shortage,
                              bool *busy)
{
    const struct link *head = &shortage->device->buffers;
    size_t free_bytes = shortage->free_bytes;

    for (struct link *link = head->next; link != head; link = link->next) {
        const struct buffer *buffer = LINK_OWNER(link, struct buffer, link);

        *busy |= buffer->pins > 0 || buffer->moving;
        free_bytes += can_spill(claim, buffer) ? buffer->size_bytes : 0;
        if (free_bytes >= shortage->needed_bytes)
            return true;
    }
    return false;
}

/* The least recently used idle buffer, or NULL. Those before it are in use, or soon will be, so
 * they move to the end, where the next search does not meet them again. */
static struct buffer *find_victim(const struct claim *claim, struct device *device)
{
    const struct link *last = device->buffers.previous;

    while (!link_is_alone(&device->buffers)) {
        struct link *link = device->buffers.next;

        if (can_spill(claim, LINK_OWNER(link, struct buffer, link)))
            return LINK_OWNER(link, struct buffer, link);
        list_move_to_end(&device->buffers, link);
        if (link == last)
            break;
    }
    return NULL;
}

/* Holds the pool's mutex, but drops it while it works. It may run out of victims without failing.
 */
static bool spill_until_free(const struct claim *claim, const struct shortage *shortage,
                             const struct request *request, struct error *err)
{
    struct device *device = shortage->device;
    bool ok = true;

    for (struct buffer *victim;
         ok && free_on(device) < shortage->needed_bytes && (victim = find_victim(claim, device));) {
        victim->moving = true;
        pthread_mutex_unlock(&device->pool->mutex);
        ok = spill_out(victim, err) && request_is_wanted(request, err);
        pthread_mutex_lock(&device->pool->mutex);
    }
    return ok;
}

static bool expects_memory_back(const struct device *device)
{
    return device->ledger.reserved_bytes > 0 ||
           (device->ledger.region_bytes > 0 && monotonic_us() < device->regions_settle_us);
}

/* Holds the pool's mutex, but drops it while it works. */
static enum verdict try_last_resort(struct device *device)
{
    pthread_mutex_unlock(&device->pool->mutex);
    const bool dropped = device_use_last_resort(device);
    pthread_mutex_lock(&device->pool->mutex);
    return dropped ? RETRY : REFUSE;
}

/* Holds the pool's mutex, but drops it while it works. */
static enum verdict make_room(const struct claim *claim, struct shortage *shortage,
                              const struct request *request, struct error *err)
{
    struct device *device = shortage->device;
    pthread_mutex_t *mutex = &device->pool->mutex;

    pthread_mutex_unlock(mutex);
    const bool dropped = fft_cache_drop_idle(device);
    pthread_mutex_lock(mutex);
    if (dropped || free_on(device) > shortage->free_bytes)
        return RETRY;
    bool busy = expects_memory_back(device);
    if (!spilling_would_do(claim, shortage, &busy)) {
        refuse(shortage, "delete arrays, or raise --device-memory", err);
        return busy ? WAIT : try_last_resort(device);
    }
    if (spill_until_free(claim, shortage, request, err))
        return RETRY;
    if (err->code != ERROR_OUT_OF_MEMORY)
        return REFUSE;
    /* Other calls may have come and gone meanwhile. */
    shortage->free_bytes = free_on(device);
    if (shortage->free_bytes >= shortage->needed_bytes)
        return RETRY;
    busy = expects_memory_back(device);
    spilling_would_do(claim, shortage, &busy);
    refuse(shortage, "main memory is full too, so delete arrays or raise --host-memory", err);
    return busy ? WAIT : try_last_resort(device);
}

static enum verdict consider(const struct scheduler *scheduler, const struct claim *claim,
                             const struct request *request, struct error *err)
{
    if (must_wait_turn(scheduler, claim))
        return WAIT;
    POOL_FOR_EACH (device, scheduler->pool, claim->devices) {
        struct shortage shortage = {device, needed_on(claim, device, false), free_on(device)};

        if (shortage.needed_bytes > shortage.free_bytes)
            return make_room(claim, &shortage, request, err);
    }
    return GRANT;
}

static bool wait_for_change(const struct scheduler *scheduler, const struct request *request,
                            int64_t started_us, struct error *err)
{
    struct pool *pool = scheduler->pool;
    const struct timespec until = timespec_from_us(monotonic_us() + POLL_INTERVAL_US);

    pthread_cond_timedwait(&pool->changed, &pool->mutex, &until);
    if ((monotonic_us() - started_us) / 1000 > scheduler->wait_ms)
        return error_set(err, ERROR_OUT_OF_MEMORY, NULL,
                         "other calls held the device's memory for longer than --memory-wait; "
                         "try again later");
    pthread_mutex_unlock(&pool->mutex);
    const bool wanted = request_is_wanted(request, err);
    pthread_mutex_lock(&pool->mutex);
    return wanted;
}

/* Moves the spilled inputs to the front, marked as moving, and returns how many there are. */
static size_t grant(struct pool *pool, struct claim *claim)
{
    size_t spilled = 0;

    POOL_FOR_EACH (device, pool, claim->devices)
        device->ledger.reserved_bytes += needed_on(claim, device, false);
    for (size_t i = 0; i < claim->input_count; i++) {
        struct buffer *input = claim->inputs[i];

        input->pins++;
        if (input->place != PLACE_DEVICE) {
            input->moving = true;
            claim->inputs[i] = claim->inputs[spilled];
            claim->inputs[spilled++] = input;
        } else if (!link_is_alone(&input->link)) {
            list_move_to_end(&input->home->buffers, &input->link);
        }
    }
    return spilled;
}

/* Claims go in rounds, and a namespace has one in each. */
static void join_queue(struct scheduler *scheduler, struct claim *claim, struct name_space *space)
{
    struct link *behind = &scheduler->waiting;

    claim->round = MAX(scheduler->round, space->next_round);
    space->next_round = claim->round + 1;
    while (behind->previous != &scheduler->waiting &&
           LINK_OWNER(behind->previous, struct claim, link)->round > claim->round)
        behind = behind->previous;
    list_append(behind, &claim->link);
}

bool scheduler_reserve(struct scheduler *scheduler, struct claim *claim,
                       const struct request *request, struct error *err)
{
    struct pool *pool = scheduler->pool;
    const int64_t started_us = monotonic_us();
    enum verdict verdict = RETRY;

    sort_inputs(claim);
    if (!could_ever_fit(pool, claim, err))
        return false;
    pthread_mutex_lock(&pool->mutex);
    join_queue(scheduler, claim, request->caller.space);
    while (verdict == RETRY) {
        verdict = consider(scheduler, claim, request, err);
        if (verdict == WAIT)
            verdict = wait_for_change(scheduler, request, started_us, err) ? RETRY : REFUSE;
    }
    link_remove(&claim->link);
    scheduler->round = MAX(scheduler->round, claim->round);
    const size_t spilled = verdict == GRANT ? grant(pool, claim) : 0;
    pthread_cond_broadcast(&pool->changed);
    pthread_mutex_unlock(&pool->mutex);
    if (verdict == REFUSE)
        return false;

    bool ok = true;
    for (size_t i = 0; i < spilled; i++)
        if (ok && request_is_wanted(request, err)) {
            ok = spill_back(claim->inputs[i], err);
        } else {
            spill_stay(claim->inputs[i]);
            ok = false;
        }
    if (!ok)
        scheduler_release(scheduler, claim);
    return ok;
}

void scheduler_release(struct scheduler *scheduler, struct claim *claim)
{
    struct pool *pool = scheduler->pool;

    pthread_mutex_lock(&pool->mutex);
    POOL_FOR_EACH (device, pool, claim->devices)
        device->ledger.reserved_bytes -= claim->bytes[device->index];
    for (size_t i = 0; i < claim->input_count; i++)
        claim->inputs[i]->pins--;
    pthread_cond_broadcast(&pool->changed);
    pthread_mutex_unlock(&pool->mutex);
}
