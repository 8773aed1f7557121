/* Small helpers with no better home. */
#pragma once

#include <stddef.h>
#include <stdint.h>
#include <time.h>

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))
#define KIB ((size_t)1 << 10)
#define MIB ((size_t)1 << 20)
#define GIB ((size_t)1 << 30)

/* An empty array may be NULL, to which C lets nothing be added. The count is read at each step. */
// NOLINTBEGIN(bugprone-macro-parentheses)
#define FOR_EACH_OF(item, items, count)                                                            \
    for (__typeof__(&*(items)) item = (items); (count) > 0 && item < (items) + (count); item++)
// NOLINTEND(bugprone-macro-parentheses)

static inline int64_t divide_up(int64_t count, int64_t group)
{
    return count / group + (count % group != 0);
}

static inline size_t align_up(size_t size, size_t alignment)
{
    return (size + alignment - 1) / alignment * alignment;
}

static inline int64_t monotonic_us(void)
{
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC, &now);
    return (int64_t)now.tv_sec * 1000000 + now.tv_nsec / 1000;
}

/* Since 1970. */
static inline int64_t realtime_ms(void)
{
    struct timespec now;

    clock_gettime(CLOCK_REALTIME, &now);
    return (int64_t)now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

static inline struct timespec timespec_from_us(int64_t time_us)
{
    return (struct timespec){time_us / 1000000, time_us % 1000000 * 1000};
}

#define HASH_SEED UINT64_C(0xcbf29ce484222325)

/* FNV-1a. Start from HASH_SEED, or from an earlier result to hash several pieces. */
static inline uint64_t hash_bytes(uint64_t hash, const void *bytes, size_t size)
{
    for (size_t i = 0; i < size; i++)
        hash = (hash ^ ((const unsigned char *)bytes)[i]) * UINT64_C(0x100000001b3);
    return hash;
}
