#include "engine/program/plan_cache.h"

#include <search.h>
#include <stdlib.h>
#include <string.h>

/* A plan also keeps its kernels loaded, so even the smallest counts as this much. */
#define LEAST_PLAN_BYTES (32 * KIB)

struct cached_plan {
    struct signature signature;
    const struct cached_kind *kind;
    struct link link;
    void *object;
    size_t size_bytes;
    uint64_t words[];
};

static int compare(const void *first, const void *second)
{
    const struct cached_plan *one = first, *other = second;
    const struct signature *a = &one->signature, *b = &other->signature;

    if (one->kind != other->kind)
        return (uintptr_t)one->kind < (uintptr_t)other->kind ? -1 : 1;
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
        oldest->kind->release(oldest->object);
        free(oldest);
    }
}

void plan_cache_clear(struct plan_cache *cache)
{
    shrink(cache, 0);
}

void *plan_cache_find(struct plan_cache *cache, const struct signature *signature,
                      const struct cached_kind *kind)
{
    const struct cached_plan wanted = {*signature, kind};
    void *object = NULL;

    pthread_mutex_lock(&cache->mutex);
    struct cached_plan *const *found = tfind(&wanted, &cache->tree, compare);
    if (found) {
        list_move_to_end(&cache->entries, &(*found)->link);
        object = kind->retain((*found)->object);
    }
    pthread_mutex_unlock(&cache->mutex);
    return object;
}

static size_t entry_bytes(const struct signature *signature, size_t size_bytes)
{
    return MAX(signature->count * sizeof *signature->words + size_bytes, LEAST_PLAN_BYTES);
}

bool plan_cache_has_room(const struct plan_cache *cache, const struct signature *signature,
                         size_t size_bytes)
{
    return entry_bytes(signature, size_bytes) <= cache->max_bytes;
}

bool plan_cache_add(struct plan_cache *cache, const struct signature *signature,
                    const struct cached_kind *kind, void *object, size_t size_bytes,
                    struct error *err)
{
    const size_t key_bytes = signature->count * sizeof *signature->words;

    if (!plan_cache_has_room(cache, signature, size_bytes))
        return true;
    struct cached_plan *entry = malloc(sizeof *entry + key_bytes);
    if (!entry)
        return error_no_memory(err);
    *entry = (struct cached_plan){{entry->words, signature->count, signature->hash},
                                  kind,
                                  .object = object,
                                  entry_bytes(signature, size_bytes)};
    memcpy(entry->words, signature->words, key_bytes);
    pthread_mutex_lock(&cache->mutex);
    struct cached_plan *const *found = tsearch(entry, &cache->tree, compare);
    const bool is_added = found && *found == entry;
    if (is_added) {
        kind->retain(object);
        list_append(&cache->entries, &entry->link);
        cache->used_bytes += entry->size_bytes;
    }
    pthread_mutex_unlock(&cache->mutex);
    if (!is_added)
        free(entry);
    shrink(cache, cache->max_bytes);
    return found || error_no_memory(err);
}
