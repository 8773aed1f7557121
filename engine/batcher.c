#include "engine/batcher.h"

#include "engine/program/compute.h"
#include "engine/stack.h"

enum { POLL_INTERVAL_US = 50000 };

/* A thread within batcher_run. Guarded by the mutex. */
struct batch_caller {
    pthread_cond_t wake;
    int unfinished;
};

void batcher_init(struct batcher *batcher)
{
    pthread_mutex_init(&batcher->mutex, NULL);
    link_init(&batcher->waiting);
    link_init(&batcher->running);
}

static struct engine_job *job_of(struct link *link)
{
    return LINK_OWNER(link, struct engine_job, link);
}

static bool can_share_stack(const struct engine_job *a, const struct engine_job *b)
{
    return stack_matches(a->key, b->key);
}

/* Calls that leave the device open may keep every device busy. */
static bool may_start(struct engine *engine, const struct engine_job *job)
{
    const struct link *head = &engine->batcher.running;
    int room = job->key->device ? 1 : engine->pool->device_count;

    for (struct link *link = head->next; link != head; link = link->next)
        room -= can_share_stack(job, job_of(link));
    return room > 0;
}

/* The first waiting job after `link` that can share a stack with `job`, or NULL. */
static struct engine_job *find_match(struct batcher *batcher, struct link *link,
                                     const struct engine_job *job)
{
    for (link = link->next; link != &batcher->waiting; link = link->next)
        if (can_share_stack(job, job_of(link)))
            return job_of(link);
    return NULL;
}

static int gather(struct batcher *batcher, struct engine_job *first, struct engine_job **stack)
{
    const int capacity = first->key->capacity;
    struct link *link = &batcher->waiting;
    int count = 0;

    list_move_to_end(&batcher->running, &first->link);
    stack[count++] = first;
    for (struct engine_job *job; count < capacity && (job = find_match(batcher, link, first));) {
        link = job->link.previous;
        link_remove(&job->link);
        stack[count++] = job;
    }
    return count;
}

static void run_alone(struct engine *engine, struct engine_job *job)
{
    job->reply = compute_call(engine, &job->request, job->key->op, job->err);
    job->answered = true;
}

/* Holds the mutex, but drops it while the stack runs. */
static void lead(struct engine *engine, struct engine_job *first)
{
    struct batcher *batcher = &engine->batcher;
    struct engine_job *stack[STACK_MAX_CALLS];
    const int count = gather(batcher, first, stack);
    const int64_t started_us = monotonic_us();

    pthread_mutex_unlock(&batcher->mutex);
    if (count == 1)
        run_alone(engine, first);
    else
        stack_run(engine, stack, count);
    pthread_mutex_lock(&batcher->mutex);
    link_remove(&first->link);
    const struct engine_job *next = find_match(batcher, &batcher->waiting, first);
    if (next)
        pthread_cond_signal(&next->caller->wake);
    for (int i = 0; i < count; i++) {
        stack[i]->started_us = started_us;
        if (--stack[i]->caller->unfinished == 0)
            pthread_cond_signal(&stack[i]->caller->wake);
    }
}

/* The caller's oldest queued call that could start now. A thread that is woken for one must look at
 * them all, since nobody else has been. */
static struct engine_job *find_ready(struct engine *engine, struct engine_job *const *jobs,
                                     int count)
{
    const struct engine_job *blocked = NULL;

    for (int i = 0; i < count; i++) {
        if (link_is_alone(&jobs[i]->link) || (blocked && can_share_stack(blocked, jobs[i])))
            continue;
        if (may_start(engine, jobs[i]))
            return jobs[i];
        blocked = jobs[i];
    }
    return NULL;
}

/* Holds the mutex, but drops it meanwhile. Takes the calls that nobody wants out of the queue. */
static void wait_for_turn(struct batcher *batcher, struct engine_job *const *jobs, int count)
{
    const struct timespec until = timespec_from_us(monotonic_us() + POLL_INTERVAL_US);
    struct batch_caller *caller = jobs[0]->caller;

    if (pthread_cond_clockwait(&caller->wake, &batcher->mutex, CLOCK_MONOTONIC, &until) == 0)
        return;
    for (int i = 0; i < count; i++) {
        if (link_is_alone(&jobs[i]->link))
            continue;
        struct error cause;
        pthread_mutex_unlock(&batcher->mutex);
        const bool is_wanted = request_is_wanted(&jobs[i]->request, &cause);
        pthread_mutex_lock(&batcher->mutex);
        if (is_wanted || link_is_alone(&jobs[i]->link))
            continue;
        link_remove(&jobs[i]->link);
        *jobs[i]->err = cause;
        jobs[i]->answered = true;
        caller->unfinished--;
    }
}

void batcher_run(struct engine *engine, struct engine_job *const *jobs, int count)
{
    struct batcher *batcher = &engine->batcher;
    struct batch_caller caller = {PTHREAD_COND_INITIALIZER, count};
    const int64_t arrived_us = monotonic_us();

    pthread_mutex_lock(&batcher->mutex);
    for (int i = 0; i < count; i++) {
        request_limit_time(&jobs[i]->request, engine->limits.call_timeout_ms);
        jobs[i]->caller = &caller;
        list_append(&batcher->waiting, &jobs[i]->link);
    }
    while (caller.unfinished > 0) {
        struct engine_job *job = find_ready(engine, jobs, count);

        if (job)
            lead(engine, job);
        else
            wait_for_turn(batcher, jobs, count);
    }
    pthread_mutex_unlock(&batcher->mutex);
    pthread_cond_destroy(&caller.wake);

    for (int i = 0; i < count; i++) {
        struct engine_job *job = jobs[i];

        job->caller = NULL;
        if (!job->reply && !job->answered) {
            job->started_us = monotonic_us();
            run_alone(engine, job);
        }
        struct value *queue_us = value_find(value_find(job->reply, "stats"), "queue_us");
        if (queue_us)
            queue_us->integer += job->started_us - arrived_us;
    }
}
