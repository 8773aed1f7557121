/* Opens and closes the parts, and hands their threads what to call. What the parts call on while
 * they run is in base/state.c. */
#include "engine/engine.h"

#include <stdlib.h>

#include "core/device/fft_cache.h"
#include "engine/calls/batcher.h"
#include "engine/calls/jobs.h"
#include "engine/dispatch.h"
#include "engine/files/data_dir.h"
#include "engine/files/exchange_dir.h"
#include "engine/functions/keep.h"
#include "engine/functions/warmth.h"
#include "engine/janitor.h"
#include "engine/names/names.h"
#include "engine/names/uploads.h"
#include "engine/namespaces.h"
#include "engine/neighbours/neighbours.h"
#include "engine/pipelines/pipelines.h"
#include "engine/program/plan_cache.h"
#include "engine/restore.h"
#include "engine/restore_functions.h"
#include "engine/run/scheduler.h"

/* The engine, and the parts that last exactly as long and cannot fail to start. */
struct whole {
    struct engine engine;
    struct scheduler scheduler;
    struct plan_cache plans;
    struct batcher batcher;
    struct neighbours neighbours;
};

static void init_shared_limits(struct engine *engine)
{
    const struct engine_limits *limits = &engine->limits;
    const size_t host_bytes = engine->pool->host_budget_bytes;

    engine->shared = (struct shared_limits){
        .most = {[LIMIT_CALLS] = limits->max_queued,
                 [LIMIT_ARRAYS] = limits->max_arrays,
                 [LIMIT_UPLOADS] = limits->max_uploads,
                 [LIMIT_JOBS] = limits->max_jobs,
                 [LIMIT_TIMED_CALLS] = limits->max_timed_calls,
                 [LIMIT_KEPT_JOBS] = limits->jobs_kept,
                 [LIMIT_JOB_BYTES] = (int64_t)amount_of(limits->job_memory, host_bytes),
                 [LIMIT_TRANSIT_BYTES] = (int64_t)amount_of(limits->transit_memory, host_bytes),
                 [LIMIT_WATCHERS] = limits->max_watchers,
                 [LIMIT_PIPELINES] = limits->max_pipelines,
                 [LIMIT_REGIONS] = limits->max_regions,
                 [LIMIT_CHAINS] = limits->chains_kept,
                 [LIMIT_FUNCTIONS] = limits->max_functions,
                 [LIMIT_FUNCTION_BYTES] = (int64_t)amount_of(limits->function_memory, host_bytes)},
        .namespace_count = 1,
        .mutex = PTHREAD_MUTEX_INITIALIZER,
    };
}

static void tidy(struct engine *engine)
{
    enum { SIGNATURE_FILES = 32 };

    jobs_tidy(engine->jobs);
    uploads_tidy(engine->uploads);
    neighbours_tidy(engine->neighbours);
    pipelines_census(engine->pipelines);
    for (struct name_space *space = engine->spaces; space; space = space->next) {
        names_expire(engine, space);
        functions_expire(engine, space);
        warmth_save(engine, space, SIGNATURE_FILES);
    }
}

static bool open_parts(struct engine *engine, struct error *err)
{
    const struct engine_limits *limits = &engine->limits;
    const struct job_runner runner = {engine, engine_dispatch, engine_observe};

    engine->default_namespace = engine_namespace(engine, "default", err);
    engine->uploads = uploads_create(limits, err);
    engine->jobs = jobs_create(engine->pool, limits, runner, err);
    engine->pipelines = pipelines_create(runner, err);
    if (!engine->default_namespace || !engine->uploads || !engine->jobs || !engine->pipelines)
        return false;
    if (limits->exchange_dir) {
        engine->exchange_dir = exchange_dir_open(limits->exchange_dir, err);
        if (!engine->exchange_dir)
            return false;
    }
    if (limits->data_dir) {
        engine->data_dir = data_dir_open(limits->data_dir, err);
        if (!engine->data_dir || !restore_functions(engine, err) || !restore_arrays(engine, err))
            return false;
        engine->warmer = warmer_start(engine);
    }
    engine->janitor = janitor_start(
        engine->pool, (struct chores){engine, tidy, engine_note_failure, &engine->recent_calls},
        err);
    return engine->janitor != NULL;
}

struct engine *engine_open(struct pool *pool, const struct engine_limits *limits, struct error *err)
{
    struct whole *whole = calloc(1, sizeof *whole);

    if (!whole) {
        error_no_memory(err);
        return NULL;
    }
    struct engine *engine = &whole->engine;
    engine->scheduler = &whole->scheduler;
    engine->plans = &whole->plans;
    engine->batcher = &whole->batcher;
    engine->neighbours = &whole->neighbours;
    engine->catalog = engine_catalog();
    engine->pool = pool;
    engine->limits = *limits;
    init_shared_limits(engine);
    pthread_mutex_init(&engine->namespaces_mutex, NULL);
    scheduler_init(engine->scheduler, pool, limits->memory_wait_ms);
    plan_cache_init(engine->plans, (size_t)limits->compiled_bytes);
    batcher_init(engine->batcher);
    neighbours_init(engine->neighbours, engine);
    sem_init(&engine->file_permits, 0, (unsigned)limits->file_threads);
    if (open_parts(engine, err))
        return engine;
    engine_close(engine);
    return NULL;
}

void engine_close(struct engine *engine)
{
    if (!engine)
        return;
    janitor_stop(engine->janitor);
    pipelines_destroy(engine->pipelines);
    warmer_destroy(engine->warmer);
    jobs_destroy(engine->jobs);
    for (struct name_space *space = engine->spaces; space; space = space->next)
        warmth_save(engine, space, SIZE_MAX);
    plan_cache_clear(engine->plans);
    uploads_destroy(engine->uploads);
    neighbours_clear(engine->neighbours);
    engine_destroy_namespaces(engine);
    data_dir_close(engine->data_dir);
    exchange_dir_close(engine->exchange_dir);
    sem_destroy(&engine->file_permits);
    pthread_mutex_destroy(&engine->namespaces_mutex);
    for (int i = 0; i < engine->pool->device_count; i++)
        fft_cache_clear(&engine->pool->devices[i]);
    free(engine);
}

int64_t engine_unfinished_jobs(struct engine *engine)
{
    return engine->shared.used[LIMIT_JOBS];
}

int64_t engine_last_job_end_us(struct engine *engine)
{
    return jobs_last_end_us(engine->jobs);
}

void engine_cancel_jobs(struct engine *engine)
{
    jobs_cancel_all(engine->jobs);
    warmer_cancel(engine->warmer);
}

bool engine_is_warming(const struct engine *engine)
{
    return warmer_is_busy(engine->warmer);
}
