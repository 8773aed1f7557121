#include "server/zmq/waiters.h"

#include <sys/stat.h>
#include <sys/timerfd.h>
#include <unistd.h>

enum { PROBE_INTERVAL_US = 250000 };

bool waiters_init(struct waiters *waiters, struct inbox *woken)
{
    *waiters = (struct waiters){woken, .due_us = INT64_MAX};
    link_init(&waiters->all);
    waiters->timer_fd = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC | TFD_NONBLOCK);
    return waiters->timer_fd >= 0;
}

void waiters_destroy(struct waiters *waiters)
{
    if (waiters->timer_fd >= 0)
        close(waiters->timer_fd);
}

static void set_timer(struct waiters *waiters, int64_t due_us)
{
    const struct itimerspec setting = {.it_value =
                                           timespec_from_us(due_us == INT64_MAX ? 0 : due_us)};

    waiters->due_us = due_us;
    timerfd_settime(waiters->timer_fd, TFD_TIMER_ABSTIME, &setting, NULL);
}

/* A ROUTER does not say when a peer leaves. But a message knows the descriptor that it came
 * through, and libzmq closes that. The inode tells it from a later one with the same number. */
static uint64_t find_connection(const struct message *message)
{
    const int fd = zmq_msg_get(&message->request.items[message->envelope_count], ZMQ_SRCFD);
    struct stat status;

    return fstat(fd, &status) == 0 ? status.st_ino : 0;
}

static void wake(void *context)
{
    struct message *message = context;

    inbox_put(message->waiting.woken, &message->link);
}

enum watcher_start waiters_offer(struct waiters *waiters, struct message *message)
{
    struct waiting *waiting = &message->waiting;

    if (!watcher_read(&waiting->watcher, message->service->engine, &message->pending.request))
        return WATCHER_READY;
    value_take(message->args, "after"); /* or the worker might wait for it again */
    waiting->woken = waiters->woken;
    const enum watcher_start start = watcher_begin(&waiting->watcher, wake, message, &message->err);
    if (start != WATCHER_WAITS)
        return start;
    message->stage = MESSAGE_WAITING;
    waiting->connection = find_connection(message);
    list_append(&waiters->all, &waiting->link);
    waiters->count++;
    const int64_t due_us = MIN(waiting->watcher.deadline_us, monotonic_us() + PROBE_INTERVAL_US);
    if (due_us < waiters->due_us)
        set_timer(waiters, due_us);
    return start;
}

bool waiters_take_back(struct waiters *waiters, struct message *message)
{
    link_remove(&message->waiting.link);
    waiters->count--;
    message->stage = MESSAGE_DECODED;
    return watcher_end(&message->waiting.watcher, &message->err);
}

static bool is_disconnected(const struct message *message)
{
    return !message->waiting.connection || find_connection(message) != message->waiting.connection;
}

void waiters_inspect(struct waiters *waiters)
{
    const int64_t now_us = monotonic_us();
    const bool probes = now_us >= waiters->probed_us + PROBE_INTERVAL_US;
    int64_t due_us = INT64_MAX;

    if (probes)
        waiters->probed_us = now_us;
    for (struct link *link = waiters->all.next; link != &waiters->all; link = link->next) {
        struct message *message = LINK_OWNER(link, struct message, waiting.link);
        struct watcher *watcher = &message->waiting.watcher;

        if (now_us >= watcher->deadline_us || message->sender->gone ||
            (probes && is_disconnected(message)))
            watcher_interrupt(watcher);
        else
            due_us = MIN(due_us, MIN(watcher->deadline_us, waiters->probed_us + PROBE_INTERVAL_US));
    }
    set_timer(waiters, due_us);
}
