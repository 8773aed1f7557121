/* Memory that a request or a reply holds on its way, for as long as its client cares to take.
 *
 * A token may have as much on its way as it may keep. Beyond that, and so for every reader, the
 * bytes must fit in the namespace's share of --transit-memory. One thread at a time. */
#pragma once

#include "engine/base/request.h"

/* All zeroes is empty. */
struct transit {
    struct share *share;
    int64_t bytes;
};

bool transit_add(struct transit *transit, const struct caller *caller, size_t size_bytes,
                 struct error *err);
/* Makes the transit cover a reply's arrays, so a second call for the same ones cannot fail. Those
 * that were read from a name count only if the transport copies them. */
bool transit_cover(struct transit *transit, const struct caller *caller, const struct value *reply,
                   bool copies_named, struct error *err);
/* For a reply that it is too late to refuse. */
void transit_force(struct transit *transit, const struct caller *caller, size_t size_bytes);
/* Holds the bytes until the arena is cleared. */
bool transit_add_to_arena(struct arena *arena, const struct caller *caller, size_t size_bytes,
                          struct error *err);
/* Moves some of the bytes, as far as there are any, to a transit that may end at another time. */
struct transit transit_split(struct transit *transit, size_t size_bytes);
/* Takes void so that it can be deferred. */
void transit_clear(void *transit);
