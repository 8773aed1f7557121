/* The right to enqueue on one of a device's lanes. It goes to the waiter whose account has held
 * it for the least time, and among those to the first that came. */
#pragma once

#include <pthread.h>
#include <stdint.h>

#include "core/base/list.h"

struct lease {
    pthread_mutex_t mutex;
    struct link waiters;
    int64_t *holder; /* its account; NULL while the lease is free */
    int64_t taken_at_us;
    int64_t floor_us; /* no account starts below this, so idleness earns no credit */
};

/* `account_us` is guarded by the lease, and shared by callers that count as one. */
struct lease_claim {
    int64_t *account_us;
    bool (*keep_waiting)(void *context); /* optional; polled */
    void *context;
};

void lease_init(struct lease *lease);
void lease_destroy(struct lease *lease);
/* False if the claim stopped waiting. Several leases are taken in device order. */
bool lease_take(struct lease *lease, const struct lease_claim *claim);
/* Whether anyone is waiting for it. */
bool lease_is_wanted(struct lease *lease);
void lease_return(struct lease *lease);
/* Counts that time as if the account had held the lease. */
void lease_charge(struct lease *lease, int64_t *account_us, int64_t time_us);
