#include "core/device/lease.h"

#include "core/base/util.h"

enum { POLL_INTERVAL_US = 20000 };

/* Each waiter sleeps on its own condition, so that a hand-over wakes one thread. */
struct waiter {
    struct link link;
    pthread_cond_t granted;
    int64_t *account_us;
};

void lease_init(struct lease *lease)
{
    *lease = (struct lease){0};
    pthread_mutex_init(&lease->mutex, NULL);
    link_init(&lease->waiters);
}

void lease_destroy(struct lease *lease)
{
    pthread_mutex_destroy(&lease->mutex);
}

static void grant(struct lease *lease, int64_t *account_us)
{
    lease->holder = account_us;
    lease->floor_us = *account_us;
    lease->taken_at_us = monotonic_us();
}

static bool wait_for_turn(struct lease *lease, const struct lease_claim *claim)
{
    struct waiter waiter = {.granted = PTHREAD_COND_INITIALIZER, .account_us = claim->account_us};
    bool waiting = true;

    list_append(&lease->waiters, &waiter.link);
    while (waiting && !link_is_alone(&waiter.link)) {
        const struct timespec until = timespec_from_us(monotonic_us() + POLL_INTERVAL_US);

        if (pthread_cond_clockwait(&waiter.granted, &lease->mutex, CLOCK_MONOTONIC, &until) == 0 ||
            !claim->keep_waiting)
            continue;
        pthread_mutex_unlock(&lease->mutex);
        waiting = claim->keep_waiting(claim->context);
        pthread_mutex_lock(&lease->mutex);
    }
    const bool granted = link_is_alone(&waiter.link);
    link_remove(&waiter.link);
    pthread_cond_destroy(&waiter.granted);
    return granted;
}

bool lease_take(struct lease *lease, const struct lease_claim *claim)
{
    bool granted = true;

    pthread_mutex_lock(&lease->mutex);
    *claim->account_us = MAX(*claim->account_us, lease->floor_us);
    if (lease->holder)
        granted = wait_for_turn(lease, claim);
    else
        grant(lease, claim->account_us);
    pthread_mutex_unlock(&lease->mutex);
    return granted;
}

bool lease_is_wanted(struct lease *lease)
{
    pthread_mutex_lock(&lease->mutex);
    const bool is_wanted = !link_is_alone(&lease->waiters);
    pthread_mutex_unlock(&lease->mutex);
    return is_wanted;
}

void lease_return(struct lease *lease)
{
    struct waiter *next = NULL;

    pthread_mutex_lock(&lease->mutex);
    *lease->holder += monotonic_us() - lease->taken_at_us + 1;
    lease->holder = NULL;
    for (struct link *link = lease->waiters.next; link != &lease->waiters; link = link->next) {
        struct waiter *waiter = LINK_OWNER(link, struct waiter, link);

        if (!next || *waiter->account_us < *next->account_us)
            next = waiter;
    }
    if (next) {
        grant(lease, next->account_us);
        link_remove(&next->link);
        pthread_cond_signal(&next->granted);
    }
    pthread_mutex_unlock(&lease->mutex);
}

void lease_charge(struct lease *lease, int64_t *account_us, int64_t time_us)
{
    pthread_mutex_lock(&lease->mutex);
    *account_us += time_us;
    pthread_mutex_unlock(&lease->mutex);
}
