/* A resident array, as the store keeps it. */
#pragma once

#include "engine/bind/value.h"

struct stored {
    const char *name;
    struct array array;
    int64_t version;
    int64_t expires_ms; /* on realtime_ms; 0 for never */
    bool persisted;
    bool merged;              /* a restart gave it the buffer of an equal array: see unmerge.h */
    uint32_t expiry_position; /* the store's own */
};

static inline bool stored_has_expired(const struct stored *stored)
{
    return stored->expires_ms && stored->expires_ms <= realtime_ms();
}

/* The info that replies give. */
struct value *stored_describe(struct arena *arena, const struct stored *stored);
/* If the array is cut over a group, sets the object's "shard" to the range that this node has. */
void stored_describe_part(struct arena *arena, const struct buffer *buffer, struct value *object);
