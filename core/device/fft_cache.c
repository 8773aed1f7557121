#include "core/device/fft_cache.h"

#include <stdlib.h>
#include <string.h>

static struct device *member(const struct fft_plan *plan, int slot)
{
    return &plan->pool->devices[plan->key.devices[slot]];
}

static struct fft_cache_entry *slot_at(struct link *link)
{
    return LINK_OWNER(link, struct fft_cache_entry, link);
}

static void destroy(struct fft_plan *plan)
{
    struct pool *pool = plan->pool;

    for (int i = 0; i < plan->part_count; i++)
        pool->backend->fft_destroy(plan->parts[i].handle);
    if (plan->spread)
        pool->backend->spread_fft_destroy(plan->spread);
    pthread_mutex_lock(&pool->mutex);
    for (int i = 0; plan->charged && i < plan->key.device_count; i++)
        member(plan, i)->ledger.plan_bytes -= plan->slots[i].held_bytes;
    pthread_cond_broadcast(&pool->changed);
    pthread_mutex_unlock(&pool->mutex);
    free(plan);
}

/* Destroying a plan can wait for the GPU, so it happens after the lock is dropped. */
static void unlock_and_destroy(struct pool *pool, struct fft_plan *doomed)
{
    pthread_mutex_unlock(&pool->fft_mutex);
    while (doomed) {
        struct fft_plan *plan = doomed;

        doomed = plan->next_doomed;
        destroy(plan);
    }
}

static void unreference(struct fft_plan *plan, struct fft_plan **doomed)
{
    if (--plan->references > 0)
        return;
    plan->next_doomed = *doomed;
    *doomed = plan;
}

static void evict(struct fft_plan *plan, struct fft_plan **doomed)
{
    for (int i = 0; i < plan->key.device_count; i++) {
        struct fft_cache *cache = &member(plan, i)->fft_cache;

        link_remove(&plan->slots[i].link);
        cache->count--;
        cache->bytes -= (int64_t)plan->slots[i].held_bytes;
    }
    unreference(plan, doomed);
}

static bool within_limits(const struct fft_cache *cache, int64_t count, int64_t bytes)
{
    return (cache->max_count < 0 || count <= cache->max_count) &&
           (cache->max_bytes < 0 || bytes <= cache->max_bytes);
}

static void trim(struct fft_cache *cache, struct fft_plan **doomed)
{
    while (!within_limits(cache, cache->count, cache->bytes))
        evict(slot_at(cache->plans.next)->plan, doomed);
}

static struct fft_plan *find(struct pool *pool, const struct fft_request *request,
                             bool is_unobserved)
{
    struct link *head = &pool->devices[request->key.devices[0]].fft_cache.plans;
    struct fft_plan *found = NULL;

    pthread_mutex_lock(&pool->fft_mutex);
    for (struct link *link = head->previous; !found && link != head; link = link->previous)
        if (memcmp((const char *)&slot_at(link)->plan->key, (const char *)&request->key,
                   sizeof request->key) == 0)
            found = slot_at(link)->plan;
    if (found)
        found->references++;
    for (int i = 0; found && !is_unobserved && i < found->key.device_count; i++) {
        struct fft_cache *cache = &member(found, i)->fft_cache;

        cache->hits++;
        list_move_to_end(&cache->plans, &found->slots[i].link);
    }
    pthread_mutex_unlock(&pool->fft_mutex);
    return found;
}

static bool create_spread(struct fft_plan *plan, const struct fft_layout *layout, struct error *err)
{
    struct backend_device *devices[POOL_MAX_DEVICES] = {0};
    struct fft_cost cost = {0};

    for (int i = 0; i < plan->key.device_count; i++)
        devices[i] = member(plan, i)->handle;
    plan->spread =
        plan->pool->backend->spread_fft_create(devices, plan->key.device_count, layout, &cost, err);
    plan->scratch_bytes = cost.scratch_bytes;
    for (int i = 0; i < plan->key.device_count; i++)
        plan->slots[i].held_bytes = cost.held_bytes;
    return plan->spread != NULL;
}

static struct fft_plan *create(struct pool *pool, const struct fft_request *request,
                               struct error *err)
{
    struct fft_plan *plan =
        calloc(1, sizeof *plan + (size_t)request->part_count * sizeof *plan->parts);

    if (!plan) {
        error_no_memory(err);
        return NULL;
    }
    plan->pool = pool;
    plan->references = 1;
    memcpy(&plan->key, &request->key, sizeof plan->key);
    if (request->is_spread && !create_spread(plan, &request->spread, err)) {
        destroy(plan);
        return NULL;
    }
    for (int i = 0; i < request->part_count; i++) {
        struct fft_part part = request->parts[i];
        struct fft_cost cost;

        part.handle = pool->backend->fft_create(part.device->handle, &part.layout, &cost, err);
        if (!part.handle) {
            destroy(plan);
            return NULL;
        }
        plan->parts[plan->part_count++] = part;
        plan->scratch_bytes = MAX(plan->scratch_bytes, cost.scratch_bytes);
        for (int slot = 0; slot < plan->key.device_count; slot++)
            if (member(plan, slot) == part.device)
                plan->slots[slot].held_bytes += cost.held_bytes;
    }
    return plan;
}

static bool charge(struct fft_plan *plan)
{
    pthread_mutex_lock(&plan->pool->mutex);
    plan->charged = true;
    for (int i = 0; i < plan->key.device_count; i++) {
        const struct ledger *ledger = &member(plan, i)->ledger;

        plan->charged &= plan->slots[i].held_bytes <= ledger->budget_bytes - ledger_used(ledger);
    }
    for (int i = 0; plan->charged && i < plan->key.device_count; i++)
        member(plan, i)->ledger.plan_bytes += plan->slots[i].held_bytes;
    pthread_mutex_unlock(&plan->pool->mutex);
    return plan->charged;
}

static bool can_be_cached(const struct fft_plan *plan)
{
    bool fits = true;

    pthread_mutex_lock(&plan->pool->fft_mutex);
    for (int i = 0; i < plan->key.device_count; i++)
        fits &= within_limits(&member(plan, i)->fft_cache, 1, (int64_t)plan->slots[i].held_bytes);
    pthread_mutex_unlock(&plan->pool->fft_mutex);
    return fits;
}

/* A plan for one call is left to that call's reservation. Were it charged now, the plans of waiting
 * calls could take the room that any of them needs to run. */
static void admit(struct fft_plan *plan)
{
    struct fft_plan *doomed = NULL;
    const bool fits = can_be_cached(plan) && charge(plan);

    pthread_mutex_lock(&plan->pool->fft_mutex);
    plan->id = ++plan->pool->last_plan_id;
    for (int i = 0; i < plan->key.device_count; i++)
        member(plan, i)->fft_cache.misses++;
    plan->references += fits;
    for (int i = 0; fits && i < plan->key.device_count; i++) {
        struct fft_cache *cache = &member(plan, i)->fft_cache;

        plan->slots[i].plan = plan;
        list_append(&cache->plans, &plan->slots[i].link);
        cache->count++;
        cache->bytes += (int64_t)plan->slots[i].held_bytes;
        trim(cache, &doomed);
    }
    unlock_and_destroy(plan->pool, doomed);
}

struct fft_plan *fft_plan_acquire(struct pool *pool, const struct fft_request *request,
                                  bool is_unobserved, bool *hit, struct error *err)
{
    pthread_mutex_t *planning = &pool->devices[request->key.devices[0]].planning;
    struct fft_plan *plan = find(pool, request, is_unobserved);

    *hit = true;
    if (plan)
        return plan;
    pthread_mutex_lock(planning);
    plan = find(pool, request, is_unobserved);
    if (!plan) {
        *hit = false;
        plan = create(pool, request, err);
        if (plan && !is_unobserved)
            admit(plan);
    }
    pthread_mutex_unlock(planning);
    return plan;
}

void fft_plan_release(void *object)
{
    struct fft_plan *plan = object, *doomed = NULL;

    if (!plan)
        return;
    pthread_mutex_lock(&plan->pool->fft_mutex);
    unreference(plan, &doomed);
    unlock_and_destroy(plan->pool, doomed);
}

void fft_cache_configure(struct device *device, const int64_t *max_count, const int64_t *max_bytes)
{
    struct fft_plan *doomed = NULL;

    pthread_mutex_lock(&device->pool->fft_mutex);
    if (max_count)
        device->fft_cache.max_count = *max_count;
    if (max_bytes)
        device->fft_cache.max_bytes = *max_bytes;
    trim(&device->fft_cache, &doomed);
    unlock_and_destroy(device->pool, doomed);
}

void fft_cache_clear(struct device *device)
{
    struct fft_cache *cache = &device->fft_cache;
    struct fft_plan *doomed = NULL;

    pthread_mutex_lock(&device->pool->fft_mutex);
    while (!link_is_alone(&cache->plans))
        evict(slot_at(cache->plans.next)->plan, &doomed);
    cache->hits = cache->misses = 0;
    unlock_and_destroy(device->pool, doomed);
}

bool fft_cache_drop_idle(struct device *device)
{
    struct link *head = &device->fft_cache.plans;
    struct fft_plan *doomed = NULL;

    pthread_mutex_lock(&device->pool->fft_mutex);
    for (struct link *link = head->next; !doomed && link != head; link = link->next)
        if (slot_at(link)->plan->references == 1)
            evict(slot_at(link)->plan, &doomed);
    const bool dropped = doomed != NULL;
    unlock_and_destroy(device->pool, doomed);
    return dropped;
}

struct fft_cache fft_cache_visit(struct device *device,
                                 void (*visit)(const struct fft_cache_entry *, void *),
                                 void *context)
{
    struct link *head = &device->fft_cache.plans;

    pthread_mutex_lock(&device->pool->fft_mutex);
    for (struct link *link = head->previous; link != head; link = link->previous)
        visit(slot_at(link), context);
    const struct fft_cache counters = device->fft_cache;
    pthread_mutex_unlock(&device->pool->fft_mutex);
    return counters;
}
