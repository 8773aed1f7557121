/* Limits on what clients can make the server hold, and each namespace's share of them.
 *
 * One rule serves them all. A namespace may take more while the total stays within the limit, or
 * while its own part stays within an equal share. So a namespace that is alone gets the whole
 * limit, none can crowd another out, and the total can approach twice the limit.
 * Any thread may call, with any lock held. */
#pragma once

#include <pthread.h>
#include <stdatomic.h>

#include "core/base/error.h"

enum limit {
    LIMIT_CONNECTIONS,    /* --max-connections */
    LIMIT_CALLS,          /* --max-queued */
    LIMIT_ARRAYS,         /* --max-arrays */
    LIMIT_UPLOADS,        /* --max-uploads */
    LIMIT_JOBS,           /* --max-jobs */
    LIMIT_TIMED_CALLS,    /* --max-timed-calls */
    LIMIT_KEPT_JOBS,      /* --jobs-kept */
    LIMIT_JOB_BYTES,      /* --job-memory */
    LIMIT_TRANSIT_BYTES,  /* --transit-memory */
    LIMIT_CHAINS,         /* --chains-kept */
    LIMIT_FUNCTIONS,      /* --max-functions */
    LIMIT_FUNCTION_BYTES, /* --function-memory */
    LIMIT_WATCHERS,       /* --max-watchers */
    LIMIT_PIPELINES,      /* --max-pipelines */
    LIMIT_REGIONS,        /* --max-regions */
    LIMIT_COUNT
};

struct shared_limits {
    int64_t most[LIMIT_COUNT];
    atomic_int namespace_count; /* of those that have a token now; at least 1 */
    pthread_mutex_t mutex;      /* makes checking and taking one step */
    _Atomic int64_t used[LIMIT_COUNT];
};

/* What one namespace holds. It starts as {limits}. */
struct share {
    struct shared_limits *limits;
    _Atomic int64_t held[LIMIT_COUNT];
};

/* The refusal names the flag. An amount of zero or less always succeeds. */
bool share_take(struct share *share, enum limit limit, int64_t amount, struct error *err);
/* Whether share_take would succeed just now. */
bool share_check(const struct share *share, enum limit limit, int64_t amount, struct error *err);
/* Takes what can no longer be refused, such as arrays that were persisted before a restart. */
void share_force(struct share *share, enum limit limit, int64_t amount);
void share_return(struct share *share, enum limit limit, int64_t amount);
