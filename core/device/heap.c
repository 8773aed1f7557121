#include "core/device/heap.h"

#include <fcntl.h>
#include <malloc.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "core/base/util.h"

enum { CACHE_BLOCKS = 64, LOOK_INTERVAL_US = 2000, THRIFT_US = 5000000 };
/* The ends of the range within which glibc would move its threshold for mmap. */
#define LARGE_BYTES (128 * KIB)
#define MOST_THRESHOLD_BYTES (32 * MIB)
#define AMPLE_BUDGET_BYTES (8 * GIB)

struct block {
    void *data;
    size_t size_bytes;
};

/* The most for the cache, and again for the growth of the rest; zero leaves it all to glibc. */
static atomic_size_t slack_bytes;
/* Of the large blocks that are in use or in the cache. */
static _Atomic int64_t block_bytes;

static struct {
    pthread_mutex_t mutex;
    struct block blocks[CACHE_BLOCKS]; /* oldest first */
    int count;
    size_t bytes;
} cache = {PTHREAD_MUTEX_INITIALIZER};

static struct {
    pthread_mutex_t mutex;
    int64_t looked_us, thrifty_until_us;
    int64_t least_bytes; /* of other_bytes, since free pages were last returned */
} watch = {PTHREAD_MUTEX_INITIALIZER};

/* What is resident besides the large blocks. */
static int64_t other_bytes(void)
{
    char text[128] = {0};
    const int fd = open("/proc/self/statm", O_RDONLY | O_CLOEXEC);
    const char *resident =
        fd >= 0 && read(fd, text, sizeof text - 1) > 0 ? strchr(text, ' ') : NULL;

    if (fd >= 0)
        close(fd);
    return (resident ? strtoll(resident, NULL, 10) * sysconf(_SC_PAGESIZE) : 0) - block_bytes;
}

/* False with another allocator, such as a sanitizer's. */
static bool set_threshold(size_t size_bytes)
{
    return mallopt(M_MMAP_THRESHOLD, (int)size_bytes) == 1 &&
           mallopt(M_TRIM_THRESHOLD, (int)(2 * size_bytes)) == 1;
}

void heap_fit(size_t budget_bytes)
{
    if (budget_bytes >= AMPLE_BUDGET_BYTES || getenv("MALLOC_MMAP_THRESHOLD_") ||
        !set_threshold(MOST_THRESHOLD_BYTES))
        return;
    watch.least_bytes = other_bytes();
    slack_bytes = budget_bytes / 4;
}

/* Needs the watch's mutex. */
static void look(int64_t now_us)
{
    const int64_t bytes = other_bytes();

    watch.looked_us = now_us;
    watch.least_bytes = MIN(watch.least_bytes, bytes);
    if (bytes - watch.least_bytes > (int64_t)MAX(slack_bytes, MOST_THRESHOLD_BYTES)) {
        set_threshold(MAX(slack_bytes / CACHE_BLOCKS, LARGE_BYTES));
        malloc_trim(0);
        watch.least_bytes = other_bytes();
        watch.thrifty_until_us = now_us + THRIFT_US;
    } else if (watch.thrifty_until_us && now_us > watch.thrifty_until_us) {
        set_threshold(MOST_THRESHOLD_BYTES);
        watch.thrifty_until_us = 0;
    }
}

void heap_note(size_t size_bytes)
{
    if (size_bytes < LARGE_BYTES || !slack_bytes || pthread_mutex_trylock(&watch.mutex) != 0)
        return;
    const int64_t now_us = monotonic_us();
    if (now_us - watch.looked_us >= LOOK_INTERVAL_US)
        look(now_us);
    pthread_mutex_unlock(&watch.mutex);
}

static void *count_in(void *block)
{
    const size_t size_bytes = malloc_usable_size(block);

    if (size_bytes >= LARGE_BYTES)
        block_bytes += (int64_t)size_bytes;
    return block;
}

static void release(void *block)
{
    const size_t size_bytes = malloc_usable_size(block);

    if (size_bytes >= LARGE_BYTES)
        block_bytes -= (int64_t)size_bytes;
    free(block);
}

/* Needs the cache's mutex. */
static void *take(int position)
{
    const struct block block = cache.blocks[position];

    cache.count--;
    cache.bytes -= block.size_bytes;
    memmove(cache.blocks + position, cache.blocks + position + 1,
            (size_t)(cache.count - position) * sizeof block);
    return block.data;
}

/* The newest block that wastes at most an eighth, or NULL. */
static void *reuse(size_t size_bytes, size_t alignment)
{
    void *data = NULL;

    if (size_bytes < LARGE_BYTES || !slack_bytes)
        return NULL;
    heap_note(size_bytes);
    pthread_mutex_lock(&cache.mutex);
    for (int i = cache.count - 1; !data && i >= 0; i--) {
        const struct block *block = &cache.blocks[i];

        if (block->size_bytes >= size_bytes && block->size_bytes - size_bytes <= size_bytes / 8 &&
            (uintptr_t)block->data % alignment == 0)
            data = take(i);
    }
    pthread_mutex_unlock(&cache.mutex);
    return data;
}

void *heap_alloc(size_t size_bytes)
{
    void *data = reuse(size_bytes, 1);

    return data ? data : count_in(malloc(size_bytes));
}

void *heap_alloc_aligned(size_t size_bytes, size_t alignment)
{
    void *data = reuse(size_bytes, alignment);

    if (data)
        return data;
    return posix_memalign(&data, alignment, size_bytes) == 0 ? count_in(data) : NULL;
}

/* Frees the oldest blocks until these fit. Unmapping is slow, so it lets go of the mutex for it. */
static void make_room(size_t size_bytes)
{
    while (cache.count > 0 &&
           (cache.count == CACHE_BLOCKS || cache.bytes + size_bytes > slack_bytes)) {
        void *oldest = take(0);

        pthread_mutex_unlock(&cache.mutex);
        release(oldest);
        pthread_mutex_lock(&cache.mutex);
    }
}

void heap_free(void *block)
{
    const size_t size_bytes = malloc_usable_size(block);

    if (size_bytes < LARGE_BYTES || size_bytes > slack_bytes) {
        release(block);
        return;
    }
    pthread_mutex_lock(&cache.mutex);
    make_room(size_bytes);
    cache.blocks[cache.count++] = (struct block){block, size_bytes};
    cache.bytes += size_bytes;
    pthread_mutex_unlock(&cache.mutex);
}

void heap_trim(void)
{
    pthread_mutex_lock(&cache.mutex);
    make_room(slack_bytes);
    pthread_mutex_unlock(&cache.mutex);
    malloc_trim(0);
}
