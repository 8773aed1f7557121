#include "kernels/cuda/runtime/kernel_cache.h"

#include <pthread.h>
#include <stdlib.h>

#include "core/base/list.h"
#include "kernels/cuda/runtime/compiler.h"

enum { BUCKET_COUNT = 1021 };

struct kernel {
    struct kernel_cache *cache;
    struct link in_bucket;
    struct link in_idle; /* while it has no users */
    int user_count;
    bool is_loaded; /* until then it belongs to its first user, and others wait */
    struct module module;
    void *cubin; /* the driver may read it for as long as the module is loaded */
    struct variant variant;
};

struct kernel_cache {
    struct module_loader loader;
    pthread_mutex_t mutex;
    pthread_cond_t load_ended;
    int count, capacity;
    struct link idle; /* oldest first */
    struct link buckets[BUCKET_COUNT];
};

struct kernel_cache *kernel_cache_create(const struct module_loader *loader, int capacity)
{
    struct kernel_cache *cache = calloc(1, sizeof *cache);

    if (!cache)
        return NULL;
    cache->loader = *loader;
    cache->capacity = capacity;
    pthread_mutex_init(&cache->mutex, NULL);
    pthread_cond_init(&cache->load_ended, NULL);
    link_init(&cache->idle);
    for (int i = 0; i < BUCKET_COUNT; i++)
        link_init(&cache->buckets[i]);
    return cache;
}

static void forget(struct kernel *kernel)
{
    link_remove(&kernel->in_bucket);
    link_remove(&kernel->in_idle);
    kernel->cache->count--;
}

/* Returns NULL if there is no need, or all are in use. */
static struct kernel *evict_beyond(struct kernel_cache *cache, int count)
{
    struct kernel *oldest = NULL;

    pthread_mutex_lock(&cache->mutex);
    if (cache->count > count && !link_is_alone(&cache->idle)) {
        oldest = LINK_OWNER(cache->idle.next, struct kernel, in_idle);
        forget(oldest);
    }
    pthread_mutex_unlock(&cache->mutex);
    return oldest;
}

/* Unloading may wait for the GPU, so it happens outside the lock. */
static void shrink(struct kernel_cache *cache, int count)
{
    for (struct kernel *kernel; (kernel = evict_beyond(cache, count));) {
        cache->loader.unload(&kernel->module);
        free(kernel->cubin);
        free(kernel);
    }
}

void kernel_cache_destroy(struct kernel_cache *cache)
{
    if (!cache)
        return;
    shrink(cache, 0);
    pthread_cond_destroy(&cache->load_ended);
    pthread_mutex_destroy(&cache->mutex);
    free(cache);
}

static struct kernel *find(const struct link *bucket, const struct variant *variant)
{
    for (struct link *link = bucket->next; link != bucket; link = link->next) {
        struct kernel *kernel = LINK_OWNER(link, struct kernel, in_bucket);

        if (variant_equal(&kernel->variant, variant))
            return kernel;
    }
    return NULL;
}

/* Returns a loaded kernel, or a new one for the caller to load. NULL if out of memory. */
static struct kernel *claim(struct kernel_cache *cache, const struct variant *variant)
{
    struct link *bucket = &cache->buckets[variant_hash(variant) % BUCKET_COUNT];
    struct kernel *kernel;

    pthread_mutex_lock(&cache->mutex);
    while ((kernel = find(bucket, variant)) && !kernel->is_loaded)
        pthread_cond_wait(&cache->load_ended, &cache->mutex);
    if (kernel) {
        link_remove(&kernel->in_idle);
        kernel->user_count++;
    } else if ((kernel = malloc(sizeof *kernel))) {
        *kernel = (struct kernel){.cache = cache, .user_count = 1, .variant = *variant};
        link_init(&kernel->in_idle);
        list_append(bucket, &kernel->in_bucket);
        cache->count++;
    }
    pthread_mutex_unlock(&cache->mutex);
    return kernel;
}

/* A failure is not remembered: whoever waited tries again. */
static bool load(struct kernel *kernel, struct error *err)
{
    struct kernel_cache *cache = kernel->cache;
    const struct module_loader *loader = &cache->loader;

    kernel->cubin = compiler_build(&kernel->variant, loader->architecture, err);
    const bool ok =
        kernel->cubin && loader->load(loader->context, kernel->cubin,
                                      kernel->variant.family->entries, &kernel->module, err);
    pthread_mutex_lock(&cache->mutex);
    kernel->is_loaded = ok;
    if (!ok)
        forget(kernel);
    pthread_cond_broadcast(&cache->load_ended);
    pthread_mutex_unlock(&cache->mutex);
    return ok;
}

struct kernel *kernel_acquire(struct kernel_cache *cache, const struct variant *variant,
                              struct error *err)
{
    struct kernel *kernel = claim(cache, variant);

    if (!kernel) {
        error_no_memory(err);
        return NULL;
    }
    if (kernel->is_loaded)
        return kernel;
    if (!load(kernel, err)) {
        free(kernel->cubin);
        free(kernel);
        return NULL;
    }
    shrink(cache, cache->capacity);
    return kernel;
}

void kernel_release(struct kernel *kernel)
{
    if (!kernel)
        return;
    struct kernel_cache *cache = kernel->cache;
    pthread_mutex_lock(&cache->mutex);
    if (--kernel->user_count == 0)
        list_append(&cache->idle, &kernel->in_idle);
    pthread_mutex_unlock(&cache->mutex);
}

const struct variant *kernel_variant(const struct kernel *kernel)
{
    return &kernel->variant;
}

cudaKernel_t kernel_entry(const struct kernel *kernel, int entry)
{
    return kernel->module.entries[entry];
}
