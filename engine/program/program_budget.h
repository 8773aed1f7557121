/* Charges the memory that a large program takes to describe and compile: to --host-memory, and to
 * its namespace as memory in transit. One thread at a time. */
#pragma once

#include "engine/base/transit.h"

struct program_budget {
    struct arena_budget arenas; /* first, so that it leads back here */
    struct pool *pool;
    const struct caller *caller;
    size_t charged_bytes;
    struct transit transit;
    /* An arena says only that it is out of memory, so the cause waits here. */
    bool has_refused;
    struct error refusal;
};

void program_budget_init(struct program_budget *budget, struct pool *pool,
                         const struct caller *caller);
/* Its arenas must be empty. */
void program_budget_end(struct program_budget *budget);
