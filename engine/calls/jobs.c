#include "engine/calls/jobs.h"

#include <search.h>
#include <stdlib.h>
#include <string.h>

#include "engine/calls/job.h"

enum { POLL_INTERVAL_US = 20000 };

struct jobs {
    struct pool *pool;
    const struct engine_limits *limits;
    struct job_runner runner;
    pthread_mutex_t mutex;
    pthread_cond_t idle; /* the last thread has ended */
    void *by_id;         /* a tsearch tree of the jobs that are listed */
    void *by_deadline;   /* and one of those that are unfinished */
    struct link backlog; /* the job_lists that have queued jobs, and so also a running one */
    struct link aging;   /* finished jobs, oldest first */
    int64_t thread_count;
};

struct jobs *jobs_create(struct pool *pool, const struct engine_limits *limits,
                         struct job_runner runner, struct error *err)
{
    struct jobs *jobs = malloc(sizeof *jobs);

    if (!jobs) {
        error_no_memory(err);
        return NULL;
    }
    *jobs =
        (struct jobs){pool, limits, runner, PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER};
    link_init(&jobs->backlog);
    link_init(&jobs->aging);
    return jobs;
}

static struct name_space *owner(const struct job *job)
{
    return job->request.caller.space;
}

static int compare_ids(const void *a, const void *b)
{
    return strcmp(a, b);
}

static int64_t deadline_of(const struct job *job)
{
    return job->request.deadline_us ? job->request.deadline_us : INT64_MAX;
}

static int compare_deadlines(const void *a, const void *b)
{
    const int64_t first = deadline_of(a), second = deadline_of(b);

    return first != second ? (first > second) - (first < second) : compare_ids(a, b);
}

static int compare_due(const void *time_us, const void *job)
{
    return deadline_of(job) <= *(const int64_t *)time_us ? 0 : -1;
}

/* Any unfinished job whose deadline is no later than this. */
static struct job *find_due(struct jobs *jobs, int64_t time_us)
{
    struct job *const *found = tfind(&time_us, &jobs->by_deadline, compare_due);

    return found ? *found : NULL;
}

static void forget(struct job *job)
{
    share_return(&owner(job)->share, LIMIT_KEPT_JOBS, !link_is_alone(&job->aging));
    tdelete(job, &job->jobs->by_id, compare_ids);
    link_remove(&job->known);
    link_remove(&job->waiting);
    link_remove(&job->aging);
    job_release(job);
}

/* A namespace that has no room for one more gives up its own oldest, which may be this one. */
static void keep(struct job *job)
{
    struct name_space *space = owner(job);
    struct error ignored;
    const bool has_room = share_check(&space->share, LIMIT_KEPT_JOBS, 1, &ignored);

    job->finished_us = monotonic_us();
    share_force(&space->share, LIMIT_KEPT_JOBS, 1);
    list_append(&space->jobs.finished, &job->waiting);
    list_append(&job->jobs->aging, &job->aging);
    if (!has_room)
        forget(LINK_OWNER(space->jobs.finished.next, struct job, waiting));
}

static void leave_queue(struct job *job)
{
    struct job_lists *lists = &owner(job)->jobs;

    link_remove(&job->waiting);
    if (link_is_alone(&lists->queued))
        link_remove(&lists->turn);
}

static bool take_places(struct share *share, bool awaited, struct error *err)
{
    if (!share_take(share, LIMIT_TIMED_CALLS, awaited, err))
        return false;
    if (share_take(share, LIMIT_JOBS, 1, err))
        return true;
    share_return(share, LIMIT_TIMED_CALLS, awaited);
    return false;
}

static void return_places(struct share *share, bool awaited)
{
    share_return(share, LIMIT_TIMED_CALLS, awaited);
    share_return(share, LIMIT_JOBS, 1);
}

/* May free the job, unless the caller holds a reference. */
static void settle(struct job *job, enum job_state state)
{
    if (job->state == JOB_QUEUED) {
        job_clear_call(job);
        leave_queue(job);
        return_places(&owner(job)->share, job->awaited);
    }
    job->state = state;
    tdelete(job, &job->jobs->by_deadline, compare_deadlines);
    if (job->awaited)
        pthread_cond_signal(&job->settled);
    else
        keep(job);
}

static void fail(struct job *job, const struct error *err)
{
    job->err = *err;
    settle(job, err->code == ERROR_CANCELLED ? JOB_CANCELLED : JOB_FAILED);
}

/* Leaves a job that has begun to publish to finish, whatever its deadline. */
static void give_up(struct job *job, const struct error *err)
{
    const struct job_runner *runner = &job->jobs->runner;
    int open = COMMITMENT_OPEN;

    if (job_has_finished(job) ||
        !atomic_compare_exchange_strong(&job->commitment, &open, COMMITMENT_REFUSED)) {
        tdelete(job, &job->jobs->by_deadline, compare_deadlines);
        return;
    }
    if (job->state == JOB_QUEUED && !job->awaited)
        runner->observe(runner->engine, &job->request, NULL, err);
    fail(job, err);
}

static void cancel(struct job *job)
{
    struct error err;

    error_record(&err, ERROR_CANCELLED, NULL, "the job was cancelled");
    give_up(job, &err);
}

static void finish(struct job *job, struct value_copy *reply, const struct error *err)
{
    if (job->state != JOB_RUNNING) {
        if (!reply->value && err->code == job->err.code)
            job->err = *err; /* it may say what became of an overwritten array */
        value_copy_clear(reply);
    } else if (reply->value) {
        job->reply = *reply;
        job->progress = 1;
        settle(job, JOB_DONE);
    } else {
        fail(job, err);
    }
}

static void start_queued(struct jobs *jobs, struct job_lists *changed);

static void *work(void *context)
{
    struct job *job = context;
    struct jobs *jobs = job->jobs;
    struct name_space *space = owner(job);
    struct value_copy reply = {0};
    struct error err;

    job_run(job, &jobs->runner, &reply, &err);
    pthread_mutex_lock(&jobs->mutex);
    finish(job, &reply, &err);
    const bool awaited = job->awaited;
    job_release(job);
    return_places(&space->share, awaited);
    space->jobs.running--;
    jobs->thread_count--;
    start_queued(jobs, &space->jobs);
    if (jobs->thread_count == 0)
        pthread_cond_broadcast(&jobs->idle);
    pthread_mutex_unlock(&jobs->mutex);
    return NULL;
}

static void start(struct job *job)
{
    pthread_t thread;
    struct error err;

    if (pthread_create(&thread, NULL, work, job) != 0) {
        error_record(&err, ERROR_OVERLOADED, NULL,
                     "the system has no thread for the job; retry later");
        give_up(job, &err);
        return;
    }
    pthread_detach(thread);
    leave_queue(job);
    job->state = JOB_RUNNING;
    job->references++;
    owner(job)->jobs.running++;
    job->jobs->thread_count++;
}

static void start_oldest(struct jobs *jobs, struct job_lists *lists)
{
    list_move_to_end(&jobs->backlog, &lists->turn);
    start(LINK_OWNER(lists->queued.next, struct job, waiting));
}

/* The namespace with the fewest running goes next, and one with none need not wait for a worker.
 * Only `changed` can have none, so the search is among fewer namespaces than there are workers. */
static void start_queued(struct jobs *jobs, struct job_lists *changed)
{
    while (changed->running == 0 && !link_is_alone(&changed->queued))
        start_oldest(jobs, changed);
    while (jobs->thread_count < jobs->limits->job_workers && !link_is_alone(&jobs->backlog)) {
        struct job_lists *next = LINK_OWNER(jobs->backlog.next, struct job_lists, turn);

        for (struct link *link = next->turn.next; link != &jobs->backlog; link = link->next)
            if (LINK_OWNER(link, struct job_lists, turn)->running < next->running)
                next = LINK_OWNER(link, struct job_lists, turn);
        start_oldest(jobs, next);
    }
}

/* The limits are checked first, so that a refusal costs no copy of the arguments. */
static struct job *admit(struct jobs *jobs, const struct request *request, bool awaited,
                         struct error *err)
{
    struct share *share = &request->caller.space->share;

    if (!take_places(share, awaited, err))
        return NULL;
    struct job *job = job_create(jobs->pool, request, awaited, err);
    if (job)
        job->jobs = jobs;
    else
        return_places(share, awaited);
    return job;
}

static bool enqueue(struct jobs *jobs, struct job *job)
{
    struct job_lists *lists = &owner(job)->jobs;

    if (!tsearch(job, &jobs->by_id, compare_ids))
        return false;
    if (!tsearch(job, &jobs->by_deadline, compare_deadlines)) {
        tdelete(job, &jobs->by_id, compare_ids);
        return false;
    }
    list_append(&lists->known, &job->known);
    list_append(&lists->queued, &job->waiting);
    if (link_is_alone(&lists->turn))
        list_append(&jobs->backlog, &lists->turn);
    start_queued(jobs, lists);
    return true;
}

struct value *jobs_submit(struct jobs *jobs, const struct request *request, struct error *err)
{
    struct job *job = admit(jobs, request, false, err);

    if (!job)
        return NULL;
    struct value *reply = value_new(request->arena, VALUE_OBJECT);
    value_set(reply, "job", value_string(request->arena, job->id));
    pthread_mutex_lock(&jobs->mutex);
    const bool queued = !request->arena->exhausted && enqueue(jobs, job);
    pthread_mutex_unlock(&jobs->mutex);
    if (queued)
        return reply;
    job_release(job);
    return_places(&request->caller.space->share, false);
    error_no_memory(err);
    return NULL;
}

static void await(struct jobs *jobs, struct job *job, const struct request *request)
{
    struct error err;

    while (!job_has_finished(job)) {
        const int64_t poll_us = monotonic_us() + POLL_INTERVAL_US;
        const struct timespec until = timespec_from_us(
            job->commitment == COMMITMENT_OPEN ? MIN(poll_us, request->deadline_us + 1) : poll_us);

        pthread_cond_clockwait(&job->settled, &jobs->mutex, CLOCK_MONOTONIC, &until);
        if (!request_is_wanted(request, &err))
            give_up(job, &err);
    }
}

/* Needs a reference. Lets go of the mutex while it copies what may be large. */
static struct value *copy_reply(struct job *job, struct arena *arena)
{
    if (job->state != JOB_DONE)
        return job_reply(arena, job);
    pthread_mutex_unlock(&job->jobs->mutex);
    struct value *reply = job_reply(arena, job);
    pthread_mutex_lock(&job->jobs->mutex);
    return reply;
}

struct value *jobs_run(struct jobs *jobs, const struct request *request, struct error *err)
{
    struct job *job = admit(jobs, request, true, err);
    struct value *reply = NULL;

    if (!job)
        return NULL;
    pthread_mutex_lock(&jobs->mutex);
    start(job);
    await(jobs, job, request);
    if (job->state == JOB_DONE)
        reply = copy_reply(job, request->arena);
    else
        *err = job->err;
    job_release(job);
    pthread_mutex_unlock(&jobs->mutex);
    return reply;
}

static struct job *find(struct jobs *jobs, const struct request *request, const char *id,
                        struct error *err)
{
    struct job *const *found = tfind(id, &jobs->by_id, compare_ids);

    if (found && owner(*found) == request->caller.space)
        return *found;
    error_record(err, ERROR_NOT_FOUND, "id",
                 "there is no job \"%.64s\"; finished ones go after --job-retention or --jobs-kept",
                 id);
    return NULL;
}

static struct value *report_on(struct job *job, struct arena *arena, bool cancels)
{
    const bool had_finished = job_has_finished(job);

    job->references++;
    if (cancels && had_finished)
        forget(job);
    else if (cancels)
        cancel(job);
    struct value *report = job_describe(arena, job);
    if (!cancels)
        value_set(report, "reply", copy_reply(job, arena));
    job_release(job);
    return report;
}

struct value *jobs_report(struct jobs *jobs, const struct request *request, const char *id,
                          bool cancels, struct error *err)
{
    struct value *report = NULL;

    pthread_mutex_lock(&jobs->mutex);
    struct job *job = find(jobs, request, id, err);
    if (job && (!cancels || job->request.caller.role == ROLE_READ ||
                caller_may(&request->caller, ROLE_WRITE, "cancel a writer's job", err)))
        report = report_on(job, request->arena, cancels);
    pthread_mutex_unlock(&jobs->mutex);
    return report;
}

struct value *jobs_list(struct jobs *jobs, const struct request *request, int64_t limit)
{
    const struct link *known = &request->caller.space->jobs.known;
    struct value *list = value_new(request->arena, VALUE_LIST);

    pthread_mutex_lock(&jobs->mutex);
    for (struct link *link = known->previous; link != known && limit-- > 0; link = link->previous)
        value_append(list, job_describe(request->arena, LINK_OWNER(link, struct job, known)));
    pthread_mutex_unlock(&jobs->mutex);
    return list;
}

static void forget_finished_before(struct jobs *jobs, int64_t time_us)
{
    for (struct link *link = jobs->aging.next, *next; link != &jobs->aging; link = next) {
        struct job *job = LINK_OWNER(link, struct job, aging);

        if (job->finished_us >= time_us)
            return;
        next = link->next;
        forget(job);
    }
}

void jobs_tidy(struct jobs *jobs)
{
    const int64_t now_us = monotonic_us();
    struct error err;

    pthread_mutex_lock(&jobs->mutex);
    for (struct job *job;
         (job = find_due(jobs, now_us - 1)) && !request_is_wanted(&job->request, &err);)
        give_up(job, &err);
    forget_finished_before(jobs, now_us - 1000 * jobs->limits->job_retention_ms);
    pthread_mutex_unlock(&jobs->mutex);
}

void jobs_cancel_all(struct jobs *jobs)
{
    struct error err;

    error_record(&err, ERROR_CANCELLED, NULL, "the server stopped before the call ended");
    pthread_mutex_lock(&jobs->mutex);
    for (struct job *job; (job = find_due(jobs, INT64_MAX));)
        give_up(job, &err);
    pthread_mutex_unlock(&jobs->mutex);
}

int64_t jobs_last_end_us(struct jobs *jobs)
{
    int64_t ended_us = 0;

    pthread_mutex_lock(&jobs->mutex);
    if (!link_is_alone(&jobs->aging))
        ended_us = LINK_OWNER(jobs->aging.previous, struct job, aging)->finished_us;
    pthread_mutex_unlock(&jobs->mutex);
    return ended_us;
}

void jobs_destroy(struct jobs *jobs)
{
    if (!jobs)
        return;
    jobs_cancel_all(jobs);
    pthread_mutex_lock(&jobs->mutex);
    while (jobs->thread_count > 0)
        pthread_cond_wait(&jobs->idle, &jobs->mutex);
    forget_finished_before(jobs, INT64_MAX);
    pthread_mutex_unlock(&jobs->mutex);
    free(jobs);
}
