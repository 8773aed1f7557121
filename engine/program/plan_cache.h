/* The plans that calls have compiled, by the signatures of their graphs. All namespaces share them,
 * since a plan holds no data. The least recently used go first. Any thread may call. */
#pragma once

#include "core/graph/plan.h"
#include "core/graph/signature.h"

struct plan_cache {
    pthread_mutex_t mutex;
    void *tree;          /* for tsearch */
    struct link entries; /* least recently used first */
    size_t used_bytes, max_bytes;
};

void plan_cache_init(struct plan_cache *cache, size_t max_bytes);
void plan_cache_clear(struct plan_cache *cache);

/* Returns a new reference, or NULL. */
struct plan *plan_cache_find(struct plan_cache *cache, const struct signature *signature);
/* Takes a reference to a plan that only the caller has, and takes that out of its arena's budget.
 * Does nothing for one that is larger than the cache, or is there already. */
bool plan_cache_add(struct plan_cache *cache, const struct signature *signature, struct plan *plan,
                    struct error *err);
