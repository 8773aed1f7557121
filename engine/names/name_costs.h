/* What a namespace pays for its names: a share of --max-arrays, its quota, and main memory.
 *
 * A name takes up to NAME_COST_BYTES of the heap, whatever its array's size. That is charged to
 * --host-memory, and is the least that an array counts for in the quota. Each namespace is let off
 * the cost of its first FREE_NAMES, so that ordinary use sees the arrays' bytes alone.
 * These need the namespace's `writing`. */
#pragma once

#include "engine/base/state.h"
#include "engine/names/store.h"

enum { NAME_COST_BYTES = 512, FREE_NAMES = 1024 };

/* What a publication adds, less what it replaces. It starts as zeroes. */
struct name_bill {
    int64_t names, array_bytes;
    int64_t padding_bytes;             /* what small arrays lack of NAME_COST_BYTES */
    int64_t quota_bytes, ledger_bytes; /* what name_bill_pay took */
};

/* `replaced` may be NULL. */
void name_bill_add(struct name_bill *bill, const struct stored *added,
                   const struct stored *replaced);
/* Takes all or nothing. */
bool name_bill_pay(struct name_bill *bill, struct pool *pool, const struct caller *caller,
                   struct error *err);
void name_bill_refund(const struct name_bill *bill, struct pool *pool, struct name_space *space);

/* For a name that is about to go. */
void name_costs_release(struct pool *pool, struct name_space *space, const struct stored *stored);

/* A name that was acknowledged before a restart is never refused. Its memory is left for
 * name_costs_charge_restored, to be called once when all arrays have theirs. */
void name_costs_force(struct name_space *space, const struct stored *stored);
void name_costs_charge_restored(struct engine *engine);
