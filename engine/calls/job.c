#include "engine/calls/job.h"

#include <stdio.h>
#include <stdlib.h>

#include "engine/base/transit.h"
#include "engine/program/function.h"
#include "engine/program/program_ops.h"

static const char *const state_names[] = {"queued", "running", "done", "failed", "cancelled"};

static bool is_given_up(void *job)
{
    return ((struct job *)job)->commitment == COMMITMENT_REFUSED;
}

static void note_progress(void *job, double share)
{
    ((struct job *)job)->progress = share;
}

/* A call that has published has succeeded, so this is the last chance to refuse its reply. */
static bool check_room(void *context, struct value *arrays, struct error *err)
{
    const struct job *job = context;
    struct transit trial = {0};

    if (!job->awaited)
        return value_copy_would_fit(arrays, &job->request.caller, err);
    const bool fits = transit_cover(&trial, &job->request.caller, arrays, true, err);
    transit_clear(&trial);
    return fits;
}

static bool hold_functions(struct job *job, const struct function_use *uses, struct error *err)
{
    enum { BYTES_FOR_ONE = 64 };

    if (uses)
        arena_begin(&job->functions, BYTES_FOR_ONE);
    for (; uses; uses = uses->next) {
        struct function_use *use = arena_alloc(&job->functions, sizeof *use);

        if (!use ||
            !arena_defer(&job->functions, function_release, function_retain(uses->function)))
            return error_no_memory(err);
        *use = (struct function_use){uses->function, job->request.functions};
        job->request.functions = use;
    }
    return true;
}

struct job *job_create(struct pool *pool, const struct request *request, bool awaited,
                       struct error *err)
{
    const char *function = program_function_name(request->op, request->args);
    struct job *job = malloc(sizeof *job);

    if (!job) {
        error_no_memory(err);
        return NULL;
    }
    *job = (struct job){.references = 1, .awaited = awaited, .settled = PTHREAD_COND_INITIALIZER};
    snprintf(job->op, sizeof job->op, "%s", request->op);
    snprintf(job->function, sizeof job->function, "%s", function ? function : "");
    job->request = (struct request){
        .op = job->op,
        .caller = request->caller,
        .id = job->id,
        .is_abandoned = is_given_up,
        .prepare_reply = check_room,
        .on_progress = note_progress,
        .context = job,
        .deadline_us = request->deadline_us,
        .commitment = &job->commitment,
    };
    link_init(&job->known);
    link_init(&job->waiting);
    link_init(&job->aging);
    if (random_id(job->id, err) && hold_functions(job, request->functions, err) &&
        value_copy_make(&job->args, request->args, pool, &request->caller,
                        awaited ? COPY_IN_PASSING : COPY_WITHIN_LIMITS, err)) {
        job->request.args = job->args.value;
        return job;
    }
    job_release(job);
    return NULL;
}

void job_clear_call(struct job *job)
{
    value_copy_clear(&job->args);
    arena_clear(&job->functions);
}

void job_release(struct job *job)
{
    if (--job->references > 0)
        return;
    job_clear_call(job);
    value_copy_clear(&job->reply);
    pthread_cond_destroy(&job->settled);
    free(job);
}

static enum copy_terms terms_of_reply(const struct job *job)
{
    if (job->awaited)
        return COPY_IN_PASSING;
    return job->commitment == COMMITMENT_MADE ? COPY_BEYOND_LIMITS : COPY_WITHIN_LIMITS;
}

void job_run(struct job *job, const struct job_runner *runner, struct value_copy *reply,
             struct error *err)
{
    struct pool *pool = job->args.pool;
    struct request request = job->request;
    struct arena arena = {0};

    request.arena = &arena;
    const struct value *result = runner->dispatch(runner->engine, &request, err);
    if (result)
        value_copy_make(reply, result, pool, &request.caller, terms_of_reply(job), err);
    if (!job->awaited)
        runner->observe(runner->engine, &request, reply->value, err);
    arena_clear(&arena);
    job_clear_call(job);
}

struct value *job_describe(struct arena *arena, const struct job *job)
{
    struct value *item = value_new(arena, VALUE_OBJECT);

    value_set(item, "id", value_string(arena, job->id));
    value_set(item, "op", value_string(arena, job->op));
    if (*job->function)
        value_set(item, "function", value_string(arena, job->function));
    value_set(item, "state", value_string(arena, state_names[job->state]));
    value_set(item, "progress", value_real(arena, job->progress));
    return item;
}

struct value *job_reply(struct arena *arena, const struct job *job)
{
    if (job->state == JOB_DONE)
        return value_clone(arena, job->reply.value);
    struct value *reply = value_new(arena, job_has_finished(job) ? VALUE_OBJECT : VALUE_NULL);
    if (job_has_finished(job))
        value_set(reply, "error", value_error(arena, &job->err));
    return reply;
}
