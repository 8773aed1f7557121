#include "kernels/cuda/runtime/kernel_cache.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>

#include "core/base/list.h"
#include "kernels/cuda/runtime/compilation.h"

enum { BUCKET_COUNT = 1021 };

struct kernel {
    struct kernel_cache *cache;
    struct link in_bucket;
    struct link in_idle; /* while it is loaded and has no users */
    int user_count;
    /* The driver may read its machine code for as long as the module is loaded. */
    struct compilation *compilation;
    pthread_mutex_t loading;
    atomic_bool is_loaded;
    struct module module;
};

struct kernel_cache {
    struct module_loader loader;
    pthread_mutex_t mutex;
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
    link_init(&cache->idle);
    for (int i = 0; i < BUCKET_COUNT; i++)
        link_init(&cache->buckets[i]);
    compilations_open();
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
static void destroy(struct kernel *kernel)
{
    if (kernel->is_loaded)
        kernel->cache->loader.unload(&kernel->module);
    compilation_release(kernel->compilation);
    pthread_mutex_destroy(&kernel->loading);
    free(kernel);
}

static void shrink(struct kernel_cache *cache, int count)
{
    for (struct kernel *kernel; (kernel = evict_beyond(cache, count));)
        destroy(kernel);
}

void kernel_cache_destroy(struct kernel_cache *cache)
{
    if (!cache)
        return;
    shrink(cache, 0);
    compilations_close();
    pthread_mutex_destroy(&cache->mutex);
    free(cache);
}

static struct kernel *find(const struct link *bucket, const struct variant *variant)
{
    for (struct link *link = bucket->next; link != bucket; link = link->next) {
        struct kernel *kernel = LINK_OWNER(link, struct kernel, in_bucket);

        if (variant_equal(kernel_variant(kernel), variant))
            return kernel;
    }
    return NULL;
}

static struct kernel *add(struct kernel_cache *cache, struct link *bucket,
                          const struct variant *variant, struct error *err)
{
    struct compilation *compilation = compilation_start(variant, cache->loader.architecture, err);
    struct kernel *kernel = compilation ? malloc(sizeof *kernel) : NULL;

    if (!kernel) {
        if (compilation)
            error_no_memory(err);
        compilation_release(compilation);
        return NULL;
    }
    *kernel = (struct kernel){.cache = cache, .compilation = compilation};
    pthread_mutex_init(&kernel->loading, NULL);
    link_init(&kernel->in_idle);
    list_append(bucket, &kernel->in_bucket);
    cache->count++;
    return kernel;
}

struct kernel *kernel_acquire(struct kernel_cache *cache, const struct variant *variant,
                              struct error *err)
{
    struct link *bucket = &cache->buckets[variant_hash(variant) % BUCKET_COUNT];

    pthread_mutex_lock(&cache->mutex);
    struct kernel *kernel = find(bucket, variant);
    if (!kernel)
        kernel = add(cache, bucket, variant, err);
    if (kernel) {
        link_remove(&kernel->in_idle);
        kernel->user_count++;
    }
    pthread_mutex_unlock(&cache->mutex);
    return kernel;
}

/* A failure is not remembered: the next to await the kernel tries again. */
static bool load(struct kernel *kernel, const void *cubin, struct error *err)
{
    const struct module_loader *loader = &kernel->cache->loader;

    pthread_mutex_lock(&kernel->loading);
    const bool ok = kernel->is_loaded ||
                    loader->load(loader->context, cubin, kernel_variant(kernel)->family->entries,
                                 &kernel->module, err);
    kernel->is_loaded = ok;
    pthread_mutex_unlock(&kernel->loading);
    if (ok)
        shrink(kernel->cache, kernel->cache->capacity);
    return ok;
}

enum launch_state kernel_await(struct kernel *kernel, int64_t until_us, struct error *err)
{
    const void *cubin = NULL;

    if (kernel->is_loaded)
        return LAUNCH_READY;
    if (!compilation_await(kernel->compilation, until_us, &cubin, err))
        return LAUNCH_FAILED;
    if (!cubin)
        return LAUNCH_PENDING;
    return load(kernel, cubin, err) ? LAUNCH_READY : LAUNCH_FAILED;
}

struct kernel *kernel_retain(struct kernel *kernel)
{
    pthread_mutex_lock(&kernel->cache->mutex);
    kernel->user_count++;
    pthread_mutex_unlock(&kernel->cache->mutex);
    return kernel;
}

void kernel_release(struct kernel *kernel)
{
    if (!kernel)
        return;
    struct kernel_cache *cache = kernel->cache;
    pthread_mutex_lock(&cache->mutex);
    const bool is_abandoned = --kernel->user_count == 0 && !kernel->is_loaded;
    if (is_abandoned)
        forget(kernel);
    else if (kernel->user_count == 0)
        list_append(&cache->idle, &kernel->in_idle);
    pthread_mutex_unlock(&cache->mutex);
    if (is_abandoned)
        destroy(kernel);
}

const struct variant *kernel_variant(const struct kernel *kernel)
{
    return compilation_variant(kernel->compilation);
}

cudaKernel_t kernel_entry(const struct kernel *kernel, int entry)
{
    return kernel->module.entries[entry];
}
