/* Keeps a connection's thread awake between calls that follow each other closely. A thread that has
 * slept wakes on a cold core, where launching a kernel takes several times as long. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

enum {
    /* After a shorter pause the core is still warm, or the request was in a buffer already. */
    BUSY_POLL_LEAST_PAUSE_US = 50,
    /* Pauses in a row that must suit polling. It bounds the share of polls that are in vain. */
    BUSY_POLL_STREAK = 4,
};

/* One for a server. Only one thread polls at a time, so the cost is at most one core. */
struct busy_poll {
    int64_t limit_us;
    atomic_bool is_taken;
    int64_t rests_until_us; /* belongs to the taker */
};

/* One for an HTTP connection or the ZeroMQ socket, zeroed at first. */
struct pace {
    int64_t replied_at_us;
    int streak;
};

void busy_poll_note_request(const struct busy_poll *busy, struct pace *pace, int64_t now_us);

/* If the pace suits it, polls until the socket has input or `limit_us` have passed since the reply.
 * Returns whether it polled. */
bool busy_poll_after_reply(struct busy_poll *busy, struct pace *pace, int socket, int64_t now_us);
