#include "server/service/busy_poll.h"

#include <poll.h>
#include <sched.h>

#include "core/base/util.h"

/* A yield this long means that others need the core. A sleeping thread gets it back sooner than one
 * that yields, so polling then rests for a while. */
enum { CROWDED_US = 500, REST_US = 250000 };

void busy_poll_note_request(const struct busy_poll *busy, struct pace *pace, int64_t now_us)
{
    const int64_t pause_us = now_us - pace->replied_at_us;
    const bool suits = pause_us >= BUSY_POLL_LEAST_PAUSE_US && pause_us < busy->limit_us;

    pace->streak = suits ? MIN(pace->streak + 1, BUSY_POLL_STREAK) : 0;
}

static bool poll_unless_resting(struct busy_poll *busy, int socket, int64_t started_us)
{
    struct pollfd peer = {.fd = socket, .events = POLLIN};
    int64_t now_us = started_us;

    if (now_us < busy->rests_until_us)
        return false;
    while (poll(&peer, 1, 0) == 0 && now_us - started_us < busy->limit_us) {
        const int64_t yielded_us = now_us;

        sched_yield(); /* the client may be waiting for this very core */
        now_us = monotonic_us();
        if (now_us - yielded_us > CROWDED_US) {
            busy->rests_until_us = now_us + REST_US;
            break;
        }
    }
    return true;
}

bool busy_poll_after_reply(struct busy_poll *busy, struct pace *pace, int socket, int64_t now_us)
{
    pace->replied_at_us = now_us;
    if (pace->streak < BUSY_POLL_STREAK || atomic_exchange(&busy->is_taken, true))
        return false;
    const bool polled = poll_unless_resting(busy, socket, now_us);
    busy->is_taken = false;
    return polled;
}
