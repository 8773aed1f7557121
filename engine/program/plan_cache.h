/* The plans that calls have compiled, by the signatures of their graphs, and the recipes of
 * functions. All namespaces share the plans, which hold no data. The least recently used go first.
 * Any thread may call. */
#pragma once

#include "core/graph/signature.h"

struct plan_cache {
    pthread_mutex_t mutex;
    void *tree;          /* for tsearch */
    struct link entries; /* least recently used first */
    size_t used_bytes, max_bytes;
};

void plan_cache_init(struct plan_cache *cache, size_t max_bytes);
void plan_cache_clear(struct plan_cache *cache);

/* What an entry holds. Entries of different kinds never match. */
struct cached_kind {
    void *(*retain)(void *object);
    void (*release)(void *object);
};

/* Returns a new reference, or NULL. */
void *plan_cache_find(struct plan_cache *cache, const struct signature *signature,
                      const struct cached_kind *kind);
bool plan_cache_has_room(const struct plan_cache *cache, const struct signature *signature,
                         size_t size_bytes);
/* Takes a reference, unless the cache has no room for such an object, or has one already. */
bool plan_cache_add(struct plan_cache *cache, const struct signature *signature,
                    const struct cached_kind *kind, void *object, size_t size_bytes,
                    struct error *err);
