#include "engine/calls/batcher.h"

#include "engine/calls/stack.h"
#include "engine/program/compute.h"

enum { POLL_INTERVAL_US = 50000 };

/* A thread within batcher_run. It has a mutex of its own, since waking a thread takes microseconds,
 * and the next stack could not start while the last one's callers were woken under the batcher's.
 */
struct batch_caller {
    pthread_mutex_t mutex;
    pthread_cond_t changed;
    int unfinished;
    bool is_woken;
};

/* The caller may be gone as soon as its last call has finished. */
static void wake(struct batch_caller *caller, int finished_count)
{
    pthread_mutex_lock(&caller->mutex);
    caller->unfinished -= finished_count;
    caller->is_woken |= finished_count == 0 || caller->unfinished == 0;
    if (caller->is_woken)
        pthread_cond_signal(&caller->changed);
    pthread_mutex_unlock(&caller->mutex);
}

/* False if the interval passed first. */
static bool sleep_until_woken(struct batch_caller *caller)
{
    const struct timespec until = timespec_from_us(monotonic_us() + POLL_INTERVAL_US);
    int status = 0;

    pthread_mutex_lock(&caller->mutex);
    while (!caller->is_woken && status == 0)
        status = pthread_cond_clockwait(&caller->changed, &caller->mutex, CLOCK_MONOTONIC, &until);
    const bool is_woken = caller->is_woken;
    caller->is_woken = false;
    pthread_mutex_unlock(&caller->mutex);
    return is_woken;
}

static bool has_finished(struct batch_caller *caller)
{
    pthread_mutex_lock(&caller->mutex);
    const bool has_finished = caller->unfinished == 0;
    pthread_mutex_unlock(&caller->mutex);
    return has_finished;
}

void batcher_init(struct batcher *batcher)
{
    pthread_mutex_init(&batcher->mutex, NULL);
    link_init(&batcher->waiting);
    link_init(&batcher->running);
}

static struct pending_call *job_of(struct link *link)
{
    return LINK_OWNER(link, struct pending_call, link);
}

static bool can_share_stack(const struct pending_call *a, const struct pending_call *b)
{
    return stack_matches(a->key, b->key);
}

/* Calls that leave the device open may keep every device busy. */
static bool may_start(struct engine *engine, const struct pending_call *pending)
{
    const struct link *head = &engine->batcher->running;
    int room = pending->key->device ? 1 : engine->pool->device_count;

    for (struct link *link = head->next; link != head; link = link->next)
        room -= can_share_stack(pending, job_of(link));
    return room > 0;
}

/* The first waiting call after `link` that can share a stack with `call`, or NULL. */
static struct pending_call *find_match(struct batcher *batcher, struct link *link,
                                       const struct pending_call *pending)
{
    for (link = link->next; link != &batcher->waiting; link = link->next)
        if (can_share_stack(pending, job_of(link)))
            return job_of(link);
    return NULL;
}

static int gather(struct batcher *batcher, struct pending_call *first, struct pending_call **stack)
{
    const int capacity = first->key->capacity;
    struct link *link = &batcher->waiting;
    int count = 0;

    list_move_to_end(&batcher->running, &first->link);
    stack[count++] = first;
    for (struct pending_call *pending;
         count < capacity && (pending = find_match(batcher, link, first));) {
        link = pending->link.previous;
        link_remove(&pending->link);
        stack[count++] = pending;
    }
    return count;
}

static void run_alone(struct engine *engine, struct pending_call *pending)
{
    pending->reply = compute_call(engine, &pending->request, pending->key->op, pending->err);
    pending->answered = true;
}

/* Takes over the mutex from its caller, and returns without it. */
static void lead(struct engine *engine, struct pending_call *first)
{
    struct batcher *batcher = engine->batcher;
    struct pending_call *stack[STACK_MAX_CALLS];
    const int count = gather(batcher, first, stack);
    const int64_t started_us = monotonic_us();

    pthread_mutex_unlock(&batcher->mutex);
    if (count == 1)
        run_alone(engine, first);
    else
        stack_run(engine, stack, count);
    pthread_mutex_lock(&batcher->mutex);
    link_remove(&first->link);
    const struct pending_call *next = find_match(batcher, &batcher->waiting, first);
    if (next)
        wake(next->caller, 0);
    pthread_mutex_unlock(&batcher->mutex);
    for (int i = 0; i < count; i++) {
        stack[i]->started_us = started_us;
        wake(stack[i]->caller, 1);
    }
}

/* The caller's oldest queued call that could start now. A thread that is woken for one must look at
 * them all, since nobody else has been. */
static struct pending_call *find_ready(struct engine *engine, struct pending_call *const *calls,
                                       int count)
{
    const struct pending_call *blocked = NULL;

    for (int i = 0; i < count; i++) {
        if (link_is_alone(&calls[i]->link) || (blocked && can_share_stack(blocked, calls[i])))
            continue;
        if (may_start(engine, calls[i]))
            return calls[i];
        blocked = calls[i];
    }
    return NULL;
}

/* Takes the calls that nobody wants out of the queue. */
static void drop_unwanted(struct batcher *batcher, struct pending_call *const *calls, int count)
{
    pthread_mutex_lock(&batcher->mutex);
    for (int i = 0; i < count; i++) {
        if (link_is_alone(&calls[i]->link))
            continue;
        struct error cause;
        pthread_mutex_unlock(&batcher->mutex);
        const bool is_wanted = request_is_wanted(&calls[i]->request, &cause);
        pthread_mutex_lock(&batcher->mutex);
        if (is_wanted || link_is_alone(&calls[i]->link))
            continue;
        link_remove(&calls[i]->link);
        *calls[i]->err = cause;
        calls[i]->answered = true;
        wake(calls[i]->caller, 1);
    }
    pthread_mutex_unlock(&batcher->mutex);
}

void batcher_run(struct engine *engine, struct pending_call *const *calls, int count)
{
    struct batcher *batcher = engine->batcher;
    struct batch_caller caller = {PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER, count};
    const int64_t arrived_us = monotonic_us();

    pthread_mutex_lock(&batcher->mutex);
    for (int i = 0; i < count; i++) {
        request_limit_time(&calls[i]->request, engine->limits.call_timeout_ms);
        calls[i]->caller = &caller;
        list_append(&batcher->waiting, &calls[i]->link);
    }
    for (;;) {
        struct pending_call *pending = find_ready(engine, calls, count);

        if (pending) {
            lead(engine, pending);
        } else {
            pthread_mutex_unlock(&batcher->mutex);
            if (!sleep_until_woken(&caller))
                drop_unwanted(batcher, calls, count);
        }
        if (has_finished(&caller))
            break;
        pthread_mutex_lock(&batcher->mutex);
    }
    pthread_cond_destroy(&caller.changed);
    pthread_mutex_destroy(&caller.mutex);

    for (int i = 0; i < count; i++) {
        struct pending_call *pending = calls[i];

        pending->caller = NULL;
        if (!pending->reply && !pending->answered) {
            pending->started_us = monotonic_us();
            run_alone(engine, pending);
        }
        struct value *queue_us = value_find(value_find(pending->reply, "stats"), "queue_us");
        if (queue_us)
            queue_us->integer += pending->started_us - arrived_us;
    }
}
