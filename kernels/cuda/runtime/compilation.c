/* A call starts all of its compilations, and then awaits one after another. Those that are awaited
 * go first, in order, so calls take turns however many kernels each has. Threads that are left over
 * take the newest of the others, so that a small call is not stuck behind a large one. */
#include "kernels/cuda/runtime/compilation.h"

#include <limits.h>
#include <pthread.h>
#include <sched.h>
#include <stdlib.h>

#include "core/base/list.h"
#include "core/base/util.h"
#include "kernels/cuda/runtime/compiler.h"

enum { BUCKET_COUNT = 1021 };

struct compilation {
    struct link in_bucket, in_queue;
    int references; /* the thread that is compiling it has one */
    enum { QUEUED, QUEUED_AND_AWAITED, RUNNING, ENDED } state;
    void *cubin; /* once it has ended, either this or the error */
    struct error error;
    int architecture;
    struct variant variant;
};

static struct {
    pthread_mutex_t mutex;
    pthread_cond_t has_work, has_ended;
    int open_count;
    int thread_count, most_threads;
    int unfinished_count; /* queued or running */
    pthread_t threads[COMPILATION_MAX_THREADS];
    struct link awaited, others; /* the queues, oldest first */
    struct link buckets[BUCKET_COUNT];
} all = {PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER, PTHREAD_COND_INITIALIZER};

int compilations_thread_limit(void)
{
    cpu_set_t set;
    const int processors = sched_getaffinity(0, sizeof set, &set) == 0 ? CPU_COUNT(&set) : INT_MAX;

    return MIN(MAX(processors, 2), COMPILATION_MAX_THREADS);
}

void compilations_open(void)
{
    pthread_mutex_lock(&all.mutex);
    if (all.open_count++ == 0) {
        all.most_threads = compilations_thread_limit();
        link_init(&all.awaited);
        link_init(&all.others);
        for (int i = 0; i < BUCKET_COUNT; i++)
            link_init(&all.buckets[i]);
    }
    pthread_mutex_unlock(&all.mutex);
}

void compilations_close(void)
{
    pthread_mutex_lock(&all.mutex);
    const int ending_count = --all.open_count == 0 ? all.thread_count : 0;
    all.thread_count -= ending_count;
    pthread_cond_broadcast(&all.has_work);
    pthread_mutex_unlock(&all.mutex);
    for (int i = 0; i < ending_count; i++)
        pthread_join(all.threads[i], NULL);
}

/* This and the other static functions below need the mutex. */
static void drop_reference(struct compilation *compilation)
{
    if (--compilation->references > 0)
        return;
    all.unfinished_count -= compilation->state != ENDED;
    link_remove(&compilation->in_bucket);
    link_remove(&compilation->in_queue);
    free(compilation->cubin);
    free(compilation);
}

static void run(struct compilation *compilation)
{
    link_remove(&compilation->in_queue);
    compilation->state = RUNNING;
    compilation->references++;
    pthread_mutex_unlock(&all.mutex);
    void *cubin =
        compiler_build(&compilation->variant, compilation->architecture, &compilation->error);
    pthread_mutex_lock(&all.mutex);
    compilation->cubin = cubin;
    compilation->state = ENDED;
    all.unfinished_count--;
    pthread_cond_broadcast(&all.has_ended);
    drop_reference(compilation);
}

static void *work(void *unused)
{
    pthread_mutex_lock(&all.mutex);
    while (all.open_count > 0) {
        if (!link_is_alone(&all.awaited))
            run(LINK_OWNER(all.awaited.next, struct compilation, in_queue));
        else if (!link_is_alone(&all.others))
            run(LINK_OWNER(all.others.previous, struct compilation, in_queue));
        else
            pthread_cond_wait(&all.has_work, &all.mutex);
    }
    pthread_mutex_unlock(&all.mutex);
    return unused;
}

/* Starts a thread for one more compilation, if all are busy. Returns whether there is any. */
static bool provide_thread(void)
{
    if (all.thread_count <= all.unfinished_count && all.thread_count < all.most_threads &&
        pthread_create(&all.threads[all.thread_count], NULL, work, NULL) == 0)
        all.thread_count++;
    return all.thread_count > 0;
}

static struct compilation *find_or_queue(const struct variant *variant, int architecture)
{
    struct link *bucket = &all.buckets[variant_hash(variant) % BUCKET_COUNT];
    struct compilation *compilation;

    for (struct link *link = bucket->next; link != bucket; link = link->next) {
        compilation = LINK_OWNER(link, struct compilation, in_bucket);
        if (compilation->architecture == architecture &&
            variant_equal(&compilation->variant, variant))
            return compilation;
    }
    compilation = provide_thread() ? malloc(sizeof *compilation) : NULL;
    if (!compilation)
        return NULL;
    *compilation = (struct compilation){.architecture = architecture, .variant = *variant};
    list_append(bucket, &compilation->in_bucket);
    list_append(&all.others, &compilation->in_queue);
    all.unfinished_count++;
    pthread_cond_signal(&all.has_work);
    return compilation;
}

struct compilation *compilation_start(const struct variant *variant, int architecture,
                                      struct error *err)
{
    pthread_mutex_lock(&all.mutex);
    struct compilation *compilation = find_or_queue(variant, architecture);
    if (compilation)
        compilation->references++;
    pthread_mutex_unlock(&all.mutex);
    if (!compilation)
        error_no_memory(err);
    return compilation;
}

void compilation_release(struct compilation *compilation)
{
    if (!compilation)
        return;
    pthread_mutex_lock(&all.mutex);
    drop_reference(compilation);
    pthread_mutex_unlock(&all.mutex);
}

bool compilation_await(struct compilation *compilation, int64_t until_us, const void **cubin,
                       struct error *err)
{
    const struct timespec until = timespec_from_us(until_us);

    pthread_mutex_lock(&all.mutex);
    if (compilation->state == QUEUED) {
        compilation->state = QUEUED_AND_AWAITED;
        list_move_to_end(&all.awaited, &compilation->in_queue);
    }
    while (compilation->state != ENDED &&
           pthread_cond_clockwait(&all.has_ended, &all.mutex, CLOCK_MONOTONIC, &until) == 0)
        continue;
    const bool has_failed = compilation->state == ENDED && !compilation->cubin;
    *cubin = compilation->cubin;
    pthread_mutex_unlock(&all.mutex);
    if (has_failed)
        *err = compilation->error;
    return !has_failed;
}

const struct variant *compilation_variant(const struct compilation *compilation)
{
    return &compilation->variant;
}
