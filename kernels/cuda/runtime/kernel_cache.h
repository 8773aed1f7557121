/* One device's loaded kernels, least recently used first out. Any thread may call. */
#pragma once

#include <cuda_runtime_api.h>

#include "core/device/backend.h"
#include "kernels/cuda/runtime/variant.h"

struct module {
    cudaLibrary_t library;
    cudaKernel_t entries[FAMILY_MAX_ENTRIES]; /* in the family's order */
};

/* The one step that needs a GPU. */
struct module_loader {
    int architecture;
    void *context;
    bool (*load)(void *context, const void *cubin, const char *const *entries,
                 struct module *module, struct error *err);
    void (*unload)(struct module *module);
};

/* Kernels in use may take it beyond `capacity`. NULL if out of memory. Only one thread at a time
 * may create or destroy any cache. */
struct kernel_cache *kernel_cache_create(const struct module_loader *loader, int capacity);
/* No kernel may be in use. */
void kernel_cache_destroy(struct kernel_cache *cache);

/* Keeps the kernel until kernel_release. A miss only starts its compilation. */
struct kernel *kernel_acquire(struct kernel_cache *cache, const struct variant *variant,
                              struct error *err);
/* Loads the kernel once it is compiled, unless the monotonic clock reaches `until_us` first. */
enum launch_state kernel_await(struct kernel *kernel, int64_t until_us, struct error *err);
/* Of one that the caller holds. */
struct kernel *kernel_retain(struct kernel *kernel);
void kernel_release(struct kernel *kernel);

const struct variant *kernel_variant(const struct kernel *kernel);
/* Only of one that is ready. */
cudaKernel_t kernel_entry(const struct kernel *kernel, int entry);
