/* Each namespace has a queue of its own, and they take turns. */
#include "server/zmq/workers.h"

#include <stdlib.h>

struct workers {
    pthread_mutex_t mutex;
    pthread_cond_t changed;
    struct link turns; /* the namespaces that have messages, the longest waiting first */
    int idle_count;
    bool stopping;
    const struct service *service;
    struct inbox *finished;
    int count;
    pthread_t threads[];
};

/* A call may keep its worker for long, so turns are not enough. Where there are several namespaces,
 * one gets a worker only while it has fewer than are idle, which leaves some for those that have
 * none.
 */
static struct traffic *next_traffic(const struct workers *workers)
{
    const bool is_shared = engine_shared_limits(workers->service->engine)->namespace_count > 1;

    for (struct link *link = workers->turns.next; link != &workers->turns; link = link->next) {
        struct traffic *traffic = LINK_OWNER(link, struct traffic, turn);

        if ((is_shared ? traffic->busy_workers : 0) < workers->idle_count)
            return traffic;
    }
    return NULL;
}

/* One peer's messages are decoded by one worker, which keeps their order. */
static bool goes_with(const struct message *first, const struct message *other)
{
    if (first->stage == MESSAGE_RECEIVED)
        return other->stage == MESSAGE_RECEIVED && other->sender == first->sender;
    return other->pending.kind == first->pending.kind;
}

/* Takes the oldest message and those that go with it. A batch may span the namespace's peers. */
static int take_messages(struct traffic *traffic, struct message **messages)
{
    struct message *first = LINK_OWNER(list_pop(&traffic->messages), struct message, link);
    const bool has_company = first->stage == MESSAGE_RECEIVED || first->pending.kind;
    struct link *head = &traffic->messages, *link = head->next;
    int count = 0;

    messages[count++] = first;
    for (int seen = 1; has_company && link != head && seen < MESSAGES_MAX_TOGETHER; seen++) {
        struct message *message = LINK_OWNER(link, struct message, link);

        link = link->next;
        if (!goes_with(first, message))
            continue;
        link_remove(&message->link);
        messages[count++] = message;
    }
    return count;
}

/* The mutex is held, and let go of meanwhile. */
static void serve_traffic(struct workers *workers, struct traffic *traffic)
{
    struct message *messages[MESSAGES_MAX_TOGETHER];
    const int count = take_messages(traffic, messages);

    link_remove(&traffic->turn);
    if (!link_is_alone(&traffic->messages))
        list_append(&workers->turns, &traffic->turn);
    traffic->busy_workers++;
    workers->idle_count--;
    if (next_traffic(workers))
        pthread_cond_signal(&workers->changed);
    pthread_mutex_unlock(&workers->mutex);

    if (messages[0]->stage == MESSAGE_RECEIVED)
        for (int i = 0; i < count; i++)
            message_decode(messages[i]);
    else
        messages_answer(messages, count);
    for (int i = 0; i < count; i++)
        inbox_put(workers->finished, &messages[i]->link);

    pthread_mutex_lock(&workers->mutex);
    traffic->busy_workers--;
    workers->idle_count++;
}

static void *work(void *context)
{
    struct workers *workers = context;

    pthread_mutex_lock(&workers->mutex);
    for (struct traffic *traffic; (traffic = next_traffic(workers)) || !workers->stopping;)
        if (traffic)
            serve_traffic(workers, traffic);
        else
            pthread_cond_wait(&workers->changed, &workers->mutex);
    pthread_mutex_unlock(&workers->mutex);
    return NULL;
}

struct workers *workers_start(const struct service *service, struct inbox *finished,
                              struct error *err)
{
    const int count = (int)service->limits.workers;
    struct workers *workers = calloc(1, sizeof *workers + (size_t)count * sizeof(pthread_t));

    if (!workers) {
        error_no_memory(err);
        return NULL;
    }
    pthread_mutex_init(&workers->mutex, NULL);
    pthread_cond_init(&workers->changed, NULL);
    link_init(&workers->turns);
    workers->idle_count = count;
    workers->service = service;
    workers->finished = finished;
    for (; workers->count < count; workers->count++)
        if (pthread_create(&workers->threads[workers->count], NULL, work, workers) != 0) {
            error_record(err, ERROR_INTERNAL, NULL, "cannot start %d threads; lower --zmq-workers",
                         count);
            workers_stop(workers);
            return NULL;
        }
    return workers;
}

void workers_submit(struct workers *workers, struct message *const *messages, int count)
{
    pthread_mutex_lock(&workers->mutex);
    for (int i = 0; i < count; i++) {
        struct traffic *traffic = messages[i]->identity.traffic;

        list_append(&traffic->messages, &messages[i]->link);
        if (link_is_alone(&traffic->turn))
            list_append(&workers->turns, &traffic->turn);
    }
    pthread_mutex_unlock(&workers->mutex);
    pthread_cond_signal(&workers->changed);
}

void workers_stand_in(struct workers *workers, struct message *message)
{
    struct traffic *traffic = message->identity.traffic;

    pthread_mutex_lock(&workers->mutex);
    traffic->busy_workers++;
    workers->idle_count--;
    pthread_mutex_unlock(&workers->mutex);

    messages_answer(&message, 1);

    pthread_mutex_lock(&workers->mutex);
    traffic->busy_workers--;
    workers->idle_count++;
    if (next_traffic(workers))
        pthread_cond_signal(&workers->changed);
    pthread_mutex_unlock(&workers->mutex);
}

void workers_stop(struct workers *workers)
{
    if (!workers)
        return;
    pthread_mutex_lock(&workers->mutex);
    workers->stopping = true;
    pthread_mutex_unlock(&workers->mutex);
    pthread_cond_broadcast(&workers->changed);
    for (int i = 0; i < workers->count; i++)
        pthread_join(workers->threads[i], NULL);
    pthread_cond_destroy(&workers->changed);
    pthread_mutex_destroy(&workers->mutex);
    free(workers);
}
