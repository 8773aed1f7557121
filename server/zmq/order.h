/* Keeps one peer's calls in order wherever they name the same array. Each name is a fair
 * readers-writer lock, and a call queues for all of its names at once, so no cycle can form and
 * no call is ever compared with another. One thread at a time. */
#pragma once

#include "core/base/list.h"
#include "engine/accesses.h"

/* A call's place in the order. */
struct ticket {
    struct link link; /* in order->ready, once nothing is ahead of it */
    struct name_claim *claims;
    size_t claim_count, awaited_count;
};

struct order {
    void *names; /* a tsearch tree of those that are claimed */
    struct link ready;
};

void order_init(struct order *order);
/* The accesses are borrowed only until this returns. */
bool order_enter(struct order *order, struct ticket *ticket, const struct access *accesses,
                 struct error *err);
/* Whether a call that has entered, and not yet left, has any of these names. */
bool order_has_any(const struct order *order, const struct access *accesses);
/* As order_leave, which must still follow, but keeps the names of the first `count` accesses. */
void order_keep_only(struct order *order, struct ticket *ticket, size_t count);
/* For a ticket that has been taken from order->ready. Those that waited for it join that list. */
void order_leave(struct order *order, struct ticket *ticket);
