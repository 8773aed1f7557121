/* Main memory that one request holds, counted against --host-memory and --transit-memory. One
 * thread at a time. */
#pragma once

#include "engine/base/transit.h"

/* Starts as {.pool = pool, .caller = caller}. Without a pool, nothing is refused. */
struct charge {
    struct pool *pool;
    const struct caller *caller; /* once it is known, the next charge_add counts all against it */
    size_t used_bytes, charged_bytes;
    struct transit transit;
};

bool charge_add(struct charge *charge, size_t size_bytes, struct error *err);
/* Refunds everything. The charge can be used again. */
void charge_clear(struct charge *charge);

/* Charges what an arena grows by for a while, `weight` times over, since what is built there often
 * leads to more elsewhere. */
struct metering {
    struct arena_budget budget; /* first, so that it leads back here */
    struct arena *arena;
    struct charge *charge;
    size_t weight;
    bool has_refused;
    struct error refusal;
};

void metering_begin(struct metering *metering, struct arena *arena, struct charge *charge,
                    size_t weight);
/* Fails if the arena is exhausted. One that only the charge stopped can be used again. */
bool metering_end(struct metering *metering, struct error *err);
