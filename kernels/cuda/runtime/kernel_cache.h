/* One device's loaded kernels, least recently used first out. Any thread may call. */
#pragma once

#include <cuda_runtime_api.h>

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

/* Kernels in use may take it beyond `capacity`. NULL if out of memory. */
struct kernel_cache *kernel_cache_create(const struct module_loader *loader, int capacity);
/* No kernel may be in use. */
void kernel_cache_destroy(struct kernel_cache *cache);

/* Keeps the kernel loaded until kernel_release. A miss compiles without blocking other variants,
 * and threads that miss together wait for one compilation. */
struct kernel *kernel_acquire(struct kernel_cache *cache, const struct variant *variant,
                              struct error *err);
void kernel_release(struct kernel *kernel);

const struct variant *kernel_variant(const struct kernel *kernel);
cudaKernel_t kernel_entry(const struct kernel *kernel, int entry);
