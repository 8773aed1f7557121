#include "engine/janitor.h"

#include <semaphore.h>
#include <stdlib.h>

#include "core/device/heap.h"

enum { INTERVAL_US = 200000, ROUNDS_PER_TRIM = 10, MOST_QUIET_CALLS = 20 };

struct janitor {
    struct pool *pool;
    struct chores chores;
    struct backend_stream *probes[POOL_MAX_DEVICES]; /* always empty, so never slow to wait for */
    sem_t stop;
    pthread_t thread;
    bool started;
};

static void make_round(const struct janitor *janitor)
{
    const struct chores *chores = &janitor->chores;
    struct error err;

    for (int i = 0; i < janitor->pool->device_count; i++)
        if (!janitor->pool->backend->stream_sync(janitor->probes[i], &err))
            chores->note_failure(chores->engine, &err);
    chores->tidy(chores->engine);
}

/* Returning free memory would slow a busy server. */
static void trim_heap_if_quiet(const struct janitor *janitor)
{
    if (atomic_exchange(janitor->chores.recent_calls, 0) <= MOST_QUIET_CALLS)
        heap_trim();
}

static void *work(void *context)
{
    struct janitor *janitor = context;

    for (uint64_t round = 1;; round++) {
        const struct timespec until = timespec_from_us(monotonic_us() + INTERVAL_US);

        if (sem_clockwait(&janitor->stop, CLOCK_MONOTONIC, &until) == 0)
            return NULL;
        make_round(janitor);
        if (round % ROUNDS_PER_TRIM == 0)
            trim_heap_if_quiet(janitor);
    }
}

static bool start(struct janitor *janitor, struct error *err)
{
    const struct pool *pool = janitor->pool;

    for (int i = 0; i < pool->device_count; i++) {
        janitor->probes[i] = pool->backend->stream_create(pool->devices[i].handle, false, err);
        if (!janitor->probes[i])
            return false;
    }
    janitor->started = pthread_create(&janitor->thread, NULL, work, janitor) == 0;
    return janitor->started || error_set(err, ERROR_INTERNAL, NULL, "cannot start a thread");
}

struct janitor *janitor_start(struct pool *pool, struct chores chores, struct error *err)
{
    struct janitor *janitor = calloc(1, sizeof *janitor);

    if (!janitor) {
        error_no_memory(err);
        return NULL;
    }
    janitor->pool = pool;
    janitor->chores = chores;
    sem_init(&janitor->stop, 0, 0);
    if (start(janitor, err))
        return janitor;
    janitor_stop(janitor);
    return NULL;
}

void janitor_stop(struct janitor *janitor)
{
    if (!janitor)
        return;
    sem_post(&janitor->stop);
    if (janitor->started)
        pthread_join(janitor->thread, NULL);
    for (int i = 0; i < POOL_MAX_DEVICES; i++)
        janitor->pool->backend->stream_destroy(janitor->probes[i]);
    sem_destroy(&janitor->stop);
    free(janitor);
}
