#include "engine/program/plan_cache.h"

#include <search.h>
#include <stdlib.h>
#include <string.h>

/* A plan also keeps its kernels loaded, so even the smallest counts as this much. */
#define LEAST_PLAN_BYTES (32 * KIB)

struct cached_plan {
    struct signature signature; /* first, so that it can stand for the entry in a search */
    struct link link;
    struct plan *plan;
    size_t size_bytes;
    uint64_t words[];
};

static int compare(const void *first, const void *second)
{
    const struct signature *a = first, *b = second;

    if (a->hash != b->hash)
        return a->hash < b->hash ? -1 : 1;
    if (a->count != b->count)
        return a->count < b->count ? -1 : 1;
    return memcmp(a->words, b->words, a->count * sizeof *a->words);
}

void plan_cache_init(struct plan_cache *cache, size_t max_bytes)
{
    *cache = (struct plan_cache){PTHREAD_MUTEX_INITIALIZER, .max_bytes = max_bytes};
    link_init(&cache->entries);
}

/* Releasing a plan may unload kernels, which is slow, so it happens without the mutex. */
static void shrink(struct plan_cache *cache, size_t most_bytes)
{
    for (;;) {
        pthread_mutex_lock(&cache->mutex);
        struct cached_plan *oldest = cache->used_bytes > most_bytes
                                         ? LINK_OWNER(cache->entries.next, struct cached_plan, link)
                                         : NULL;
        if (oldest) {
            tdelete(oldest, &cache->tree, compare);
            link_remove(&oldest->link);
            cache->used_bytes -= oldest->size_bytes;
        }
        pthread_mutex_unlock(&cache->mutex);
        if (!oldest)
            return;
        plan_release(oldest->plan);
        free(oldest);
    }
}

void plan_cache_clear(struct plan_cache *cache)
{
    shrink(cache, 0);
}

struct plan *plan_cache_find(struct plan_cache *cache, const struct signature *signature)
{
    struct plan *plan = NULL;

    pthread_mutex_lock(&cache->mutex);
    struct cached_plan *const *found = tfind(signature, &cache->tree, compare);
    if (found) {
        list_move_to_end(&cache->entries, &(*found)->link);
        plan = plan_retain((*found)->plan);
    }
    pthread_mutex_unlock(&cache->mutex);
    return plan;
}

bool plan_cache_add(struct plan_cache *cache, const struct signature *signature, struct plan *plan,
                    struct error *err)
{
    const size_t key_bytes = signature->count * sizeof *signature->words;
    const size_t size_bytes =
        MAX(key_bytes + sizeof *plan + plan->arena.size_bytes + plan->retained.size_bytes,
            LEAST_PLAN_BYTES);

    if (size_bytes > cache->max_bytes)
        return true;
    struct cached_plan *entry = malloc(sizeof *entry + key_bytes);
    if (!entry)
        return error_no_memory(err);
    *entry = (struct cached_plan){
        {entry->words, signature->count, signature->hash}, .plan = plan, .size_bytes = size_bytes};
    memcpy(entry->words, signature->words, key_bytes);
    pthread_mutex_lock(&cache->mutex);
    struct cached_plan *const *found = tsearch(entry, &cache->tree, compare);
    const bool is_added = found && *found == entry;
    if (is_added) {
        arena_leave_budget(&plan->arena);
        arena_leave_budget(&plan->retained);
        plan_retain(plan);
        list_append(&cache->entries, &entry->link);
        cache->used_bytes += size_bytes;
    }
    pthread_mutex_unlock(&cache->mutex);
    if (!is_added)
        free(entry);
    shrink(cache, cache->max_bytes);
    return found || error_no_memory(err);
}
