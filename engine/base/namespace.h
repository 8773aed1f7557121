/* A namespace: what some tokens keep together, apart from all others. Any thread may call. */
#pragma once

#include "engine/base/request.h"
#include "engine/base/turns.h"

/* One namespace's jobs, each list oldest first. Guarded by the jobs' mutex. */
struct job_lists {
    struct link known, queued, finished;
    struct link turn; /* among the namespaces that have queued jobs */
    int running;
};

/* Spelled in two words because `namespace` is a keyword to the tools that also read C++. */
struct name_space {
    char name[NAMESPACE_MAX_BYTES + 1]; /* first, so that a name can stand for it in a search */
    struct name_space *next;
    uint64_t id; /* random: tells a client whether two addresses lead to the same names */
    struct share share;
    struct store *store;
    struct groups *groups;
    struct function_table *functions;
    struct turns turns;
    /* Held by whoever changes a name, so that what it has checked stays true while it syncs. */
    pthread_mutex_t writing;
    int64_t name_padding_bytes, name_ledger_bytes; /* guarded by `writing`: see name_costs.h */
    _Atomic int64_t next_expiry_ms;
    _Atomic int64_t kept_bytes;                     /* of names, functions, open uploads and jobs */
    int64_t lease_us[LANE_COUNT][POOL_MAX_DEVICES]; /* each guarded by its lane's lease */
    int64_t next_round; /* the scheduler's; guarded by the pool's mutex */
    struct job_lists jobs;
};

/* `action` completes "the role may not ...". */
bool caller_may(const struct caller *caller, enum role needed, const char *action,
                struct error *err);

/* Whether an array of this size could ever be within the caller's quota. */
bool caller_could_keep(const struct caller *caller, size_t size_bytes, struct error *err);
/* Adds to kept_bytes, within the quota. A negative amount always succeeds. */
bool caller_charge(const struct caller *caller, int64_t bytes, struct error *err);
