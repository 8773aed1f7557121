/* The watchers that wait, with no thread. Each comes back through an inbox, still in
 * MESSAGE_WAITING, once its name has changed, its time is up or its connection has closed. Only the
 * socket's thread may call. */
#pragma once

#include "server/zmq/message.h"

struct waiters {
    struct inbox *woken;
    struct link all;
    int64_t count;
    int timer_fd; /* readable when waiters_inspect is due */
    int64_t due_us, probed_us;
};

/* Call waiters_destroy even if this fails. */
bool waiters_init(struct waiters *waiters, struct inbox *woken);
void waiters_destroy(struct waiters *waiters);

/* For a decoded call of any kind whose turn has come. A refusal is in message->err. */
enum watcher_start waiters_offer(struct waiters *waiters, struct message *message);
/* For one that has come back. False, with message->err set, unless the call is to run. */
bool waiters_take_back(struct waiters *waiters, struct message *message);

/* Wakes those whose time is up or whose peers have gone. */
void waiters_inspect(struct waiters *waiters);
