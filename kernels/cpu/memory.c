#include "kernels/cpu/memory.h"

#include <pthread.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>

#include "core/base/util.h"
#include "core/device/heap.h"

enum { ALIGNMENT_BYTES = 256 };
#ifdef __SANITIZE_THREAD__
#define MOST_POISONED_BYTES MIB /* it touches four more bytes for each */
#else
#define MOST_POISONED_BYTES (4 * MIB)
#endif

struct region {
    uintptr_t start, end;
};

static pthread_mutex_t regions_mutex = PTHREAD_MUTEX_INITIALIZER;
static void *regions; /* a search tree of the strict allocations */

/* Regions that overlap are equal, so that any byte finds its allocation. */
static int compare_regions(const void *left, const void *right)
{
    const struct region *a = left, *b = right;

    return (a->start >= b->end) - (a->end <= b->start);
}

static struct region *find_region(const void *address)
{
    const struct region key = {(uintptr_t)address, (uintptr_t)address + 1};
    struct region *const *found = tfind(&key, &regions, compare_regions);

    return found ? *found : NULL;
}

static bool add_region(const void *data, size_t size_bytes)
{
    struct region *region = malloc(sizeof *region);

    if (!region)
        return false;
    *region = (struct region){(uintptr_t)data, (uintptr_t)data + size_bytes};
    pthread_mutex_lock(&regions_mutex);
    const bool added = tsearch(region, &regions, compare_regions) != NULL;
    pthread_mutex_unlock(&regions_mutex);
    if (!added)
        free(region);
    return added;
}

void *cpu_memory_alloc(size_t size_bytes, bool strict, struct error *err)
{
    size_bytes = MAX(size_bytes, 1);
    void *data = heap_alloc_aligned(size_bytes, ALIGNMENT_BYTES);
    if (!data || (strict && !add_region(data, size_bytes))) {
        heap_free(data);
        error_no_memory(err);
        return NULL;
    }
    if (strict)
        cpu_memory_poison(data, size_bytes);
    return data;
}

void cpu_memory_free(void *data)
{
    if (!data)
        return;
    pthread_mutex_lock(&regions_mutex);
    struct region *region = find_region(data);
    if (region)
        tdelete(region, &regions, compare_regions);
    pthread_mutex_unlock(&regions_mutex);
    if (region)
        cpu_memory_poison(data, region->end - region->start);
    free(region);
    heap_free(data);
}

bool cpu_memory_is_strict(const void *address)
{
    pthread_mutex_lock(&regions_mutex);
    const bool found = find_region(address) != NULL;
    pthread_mutex_unlock(&regions_mutex);
    return found;
}

void cpu_memory_poison(void *data, size_t size_bytes)
{
    /* Only the start of a large block, or each start of a server would fill its whole ring. */
    memset(data, 0xff, MIN(size_bytes, MOST_POISONED_BYTES));
    /* Compilers drop a memset that is followed by a free. */
    __asm__ volatile("" : : "r"(data) : "memory");
}
