/* The names that expire, soonest first, so that a sweep costs only what it removes. It starts as
 * zeroes. One thread at a time. */
#pragma once

#include "engine/names/stored.h"

struct expiries {
    struct stored **heap; /* borrowed; each knows its own position */
    size_t count, capacity;
};

/* Makes room for this many calls of expiries_add. */
bool expiries_reserve(struct expiries *expiries, size_t more, struct error *err);
/* Both ignore a name without an expiry. */
void expiries_add(struct expiries *expiries, struct stored *stored);
void expiries_remove(struct expiries *expiries, const struct stored *stored);
void expiries_clear(struct expiries *expiries);
