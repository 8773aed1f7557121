/* Value trees that outlive the request they came with. */
#pragma once

#include "engine/base/namespace.h"

/* A deep copy. It shares arrays' buffers, and the arena holds its references to them. */
struct value *value_clone(struct arena *arena, const struct value *value);

/* A clone in an arena of its own, counted against the host budget. Zeroes are empty. */
struct value_copy {
    struct value *value;
    struct arena arena;
    struct pool *pool;
    struct name_space *space;
    size_t host_bytes;
    int64_t quota_bytes, share_bytes;
};

/* How a copy counts against the payer's quota and --job-memory. */
enum copy_terms {
    COPY_WITHIN_LIMITS,
    COPY_BEYOND_LIMITS, /* it counts, but it is too late to refuse it */
    COPY_IN_PASSING,    /* it lasts only as long as a call, and does not count */
};

bool value_copy_make(struct value_copy *copy, const struct value *value, struct pool *pool,
                     const struct caller *payer, enum copy_terms terms, struct error *err);
void value_copy_clear(struct value_copy *copy);
/* Whether --job-memory has room for a copy just now. */
bool value_copy_would_fit(const struct value *value, const struct caller *payer, struct error *err);
