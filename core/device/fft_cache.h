/* FFT plans, kept in one LRU for each device and shared by all clients. Any thread may call. */
#pragma once

#include "core/device/pool.h"

enum { FFT_MAX_PARTS = POOL_MAX_DEVICES * 6 };

/* What makes two calls share a plan. Zero it before filling it in: it is compared as memory. */
struct fft_key {
    struct shape shape; /* after padding, on the real side where there is one */
    enum fft_type type;
    bool is_double;
    int8_t axis_count, device_count;
    int8_t axes[MAX_DIMS];
    int8_t devices[POOL_MAX_DEVICES];
};

/* One library plan. A transform has several when its axes need passes, or its batch is split. */
struct fft_part {
    struct device *device;
    struct fft_layout layout;
    struct backend_fft *handle;
};

/* Immutable once made, apart from what the pool's plan mutex guards. */
struct fft_plan {
    struct pool *pool;
    struct fft_key key;
    int64_t id;
    size_t scratch_bytes;
    struct fft_cache_entry {
        struct link link; /* in the cache of key.devices[i]; every slot is linked, or none */
        struct fft_plan *plan;
        size_t held_bytes;
    } slots[POOL_MAX_DEVICES];
    bool charged; /* false when a cache or ledger had no room: the call then reserves held_bytes */
    int references;
    struct fft_plan *next_doomed;
    struct backend_spread_fft *spread; /* instead of parts */
    int part_count;
    struct fft_part parts[];
};

struct fft_request {
    struct fft_key key;
    const struct fft_part *parts; /* their handles are ignored */
    int part_count;
    bool is_spread; /* instead of parts: one transform over all the key's devices */
    struct fft_layout spread;
};

/* Returns a reference that stays valid even if the plan is evicted. Slow on a miss. With
 * `is_unobserved`, the caches and their counters stay as they are. */
struct fft_plan *fft_plan_acquire(struct pool *pool, const struct fft_request *request,
                                  bool is_unobserved, bool *hit, struct error *err);
void fft_plan_release(void *plan);

/* Evicts at once to meet the new limits. NULL keeps a limit. */
void fft_cache_configure(struct device *device, const int64_t *max_count, const int64_t *max_bytes);
/* Also zeroes the counters. */
void fft_cache_clear(struct device *device);
/* Evicts the oldest plan that no call is using; false if there is none. */
bool fft_cache_drop_idle(struct device *device);

/* Calls visit, under the lock, for each plan from the most recent, and returns the counters. */
struct fft_cache fft_cache_visit(struct device *device,
                                 void (*visit)(const struct fft_cache_entry *, void *),
                                 void *context);
