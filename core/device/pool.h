/* The devices of one server and the ledger of their memory. */
#pragma once

#include <stdatomic.h>

#include "core/base/util.h"
#include "core/device/backend.h"
#include "core/device/lease.h"
#include "core/device/recordings.h"

enum { POOL_MAX_DEVICES = 32, RING_CHUNKS = 32 };
#define RING_CHUNK_BYTES MIB
#define STAGING_BYTES MIB

/* Guarded by the pool's mutex. The parts together never exceed the budget. Plans are what the
 * libraries keep between calls: FFT plans and communicators. Other processes map the regions. */
struct ledger {
    size_t budget_bytes, array_bytes, plan_bytes, reserved_bytes, region_bytes;
};

/* Guarded by the pool's plan mutex. A limit of -1 is no limit. */
struct fft_cache {
    struct link plans; /* least recently used first */
    int64_t max_count, max_bytes, count, bytes, hits, misses;
};

struct ring_chunk {
    pthread_mutex_t mutex;
    char *data;                 /* pinned */
    struct backend_event *done; /* recorded after the last copy that used the chunk */
    _Atomic uint64_t turn;      /* counts the times that it has been taken */

    /* Bytes that have yet to be sent on. The atomics may be read without the mutex, as hints. */
    char *_Atomic gathered_end; /* where they end on the device; NULL if there are none */
    size_t gathered_bytes;
    atomic_bool *lost;
};

/* What a run still needs of its lane once it has enqueued everything. */
struct tray {
    char *staging; /* pinned; small inputs and results pass through it */
    struct backend_event *done;
};

enum { LANE_TRAYS = 2 };

/* A stream for kernels. The rest belongs to the holder of its lease. */
struct lane {
    struct backend_stream *stream;
    struct lease lease;
    struct tray trays[LANE_TRAYS], *tray;
    struct tray *_Atomic spare_tray; /* NULL while an earlier holder has it */
    struct backend_event *handover;  /* orders the streams of two devices */
    struct backend_event *paces[2];  /* recorded at the last two pauses of a long plan */
    struct recordings recordings;
};

/* Gives the holder of the lease its tray to keep, and the lane the spare. NULL if there is none. */
static inline struct tray *lane_take_tray(struct lane *lane)
{
    struct tray *taken = lane->tray, *spare = atomic_exchange(&lane->spare_tray, NULL);

    if (!spare)
        return NULL;
    lane->tray = spare;
    return taken;
}

static inline void lane_return_tray(struct lane *lane, struct tray *tray)
{
    lane->spare_tray = tray;
}

struct device {
    struct pool *pool;
    const struct backend *backend;
    struct backend_device *handle;
    int index;   /* in the pool */
    int ordinal; /* in the backend; logical devices can share one */
    struct device_facts facts;
    struct lane lanes[LANE_COUNT];
    struct backend_stream *upload, *download;
    char *pinned; /* the staging buffers and the ring */
    struct ring_chunk ring[RING_CHUNKS];
    atomic_uint next_chunk;

    struct ledger ledger;
    struct link buffers; /* those in device memory, least recently used first; the pool's mutex */
    struct fft_cache fft_cache;
    pthread_mutex_t planning; /* so that calls that miss together make one plan */

    _Atomic int64_t spills, spilled_bytes; /* since the start */
    _Atomic int64_t regions_settle_us;     /* until then, a region may be about to be given back */
    atomic_int calls;                      /* placed here and not yet finished */
    _Atomic uint64_t random_key, random_counter;
};

/* Something kept in device memory that is dear to make again. */
struct last_resort {
    struct link link;
    /* Frees some of the device's memory, or returns false. */
    bool (*drop)(struct last_resort *resort, struct device *device);
};

struct pool {
    const struct backend *backend;
    int device_count;
    struct device devices[POOL_MAX_DEVICES];

    pthread_mutex_t mutex;
    pthread_cond_t changed; /* memory was returned, or a buffer became idle; monotonic clock */
    size_t host_budget_bytes, host_used_bytes;

    pthread_mutex_t fft_mutex; /* never held while taking `mutex` */
    int64_t last_plan_id;

    pthread_mutex_t resorts_mutex; /* never taken while holding the two above */
    struct link last_resorts;

    _Atomic uint32_t collective_gpus; /* by ordinal, those in a collective within this server */
};

struct device_list {
    int count;
    struct device *items[POOL_MAX_DEVICES];
};

/* Bit i stands for device i. */
typedef uint32_t device_set;

static inline device_set device_bit(const struct device *device)
{
    return device ? UINT32_C(1) << device->index : 0;
}

/* The first device of the set whose index is at least `from`, or NULL. */
static inline struct device *pool_next_in(struct pool *pool, device_set set, int from)
{
    const uint64_t rest = (uint64_t)set >> from;

    return rest ? &pool->devices[from + __builtin_ctzll(rest)] : NULL;
}

/* In index order, which is the order for taking leases. */
#define POOL_FOR_EACH(item, pool, set)                                                             \
    for (struct device * (item) = pool_next_in(pool, set, 0); (item);                              \
         (item) = pool_next_in(pool, set, (item)->index + 1))

/* A number of bytes, or a share of what there is. */
struct amount {
    size_t bytes;
    double share; /* used when positive */
};

size_t amount_of(struct amount amount, size_t whole_bytes);

struct pool_options {
    const struct backend *backend;
    int device_count;
    int ordinals[POOL_MAX_DEVICES];
    struct amount device_memory, host_memory, plan_memory;
    int64_t plan_count;
};

struct pool *pool_open(const struct pool_options *options, struct error *err);
/* Every buffer and plan must be gone. */
void pool_close(struct pool *pool);

/* Main memory, or the cgroup's limit if that is lower. */
size_t host_memory_bytes(void);

bool pool_charge_host(struct pool *pool, size_t size_bytes, struct error *err);
void pool_refund_host(struct pool *pool, size_t size_bytes);

void pool_add_last_resort(struct pool *pool, struct last_resort *resort);
void pool_remove_last_resort(struct pool *pool, struct last_resort *resort);
/* For when nothing else makes room. Returns whether memory was freed. */
bool device_use_last_resort(struct device *device);

static inline size_t ledger_used(const struct ledger *ledger)
{
    return ledger->array_bytes + ledger->plan_bytes + ledger->reserved_bytes + ledger->region_bytes;
}

struct ledger device_ledger(struct device *device);
