/* The one dispatcher behind every transport. Any thread may call. */
#pragma once

#include "engine/share.h"
#include "engine/value.h"
#include "ops/op.h"

struct engine;

/* `read` may compute, `write` may also keep, and `admin` may also change plans and groups. */
enum role { ROLE_READ, ROLE_WRITE, ROLE_ADMIN };
/* NULL-terminated, in the order of the enum. */
extern const char *const role_names[];

enum { TENANT_NAME_MAX_BYTES = 64 };

struct caller {
    struct tenant *tenant; /* its namespace */
    enum role role;
    int64_t quota_bytes; /* on what the namespace keeps; -1 for none */
    bool is_alone;       /* the server has no tokens, so all of --exchange-dir is the caller's */
};

struct call_record {
    const char *op;                  /* NULL if the call named no operation that exists */
    const char *tenant, *request_id; /* the id may be NULL; a job's is its own */
    const struct error *err;         /* NULL for a success */
    int64_t queue_us, run_us;        /* -1 where the reply has none */
};

/* Each is optional, and is called from any thread. */
struct engine_hooks {
    void *context;
    void (*observe)(void *context, const struct call_record *record); /* each finished call */
    void (*notice)(void *context, const char *message); /* what an operator should know */
};

/* A refusal names the flag that is given here. */
struct engine_limits {
    int64_t max_queued;           /* --max-queued */
    int64_t max_arrays;           /* --max-arrays */
    int64_t max_steps;            /* --max-steps */
    int64_t memory_wait_ms;       /* --memory-wait */
    int64_t group_wait_ms;        /* --group-wait */
    int64_t max_groups;           /* --max-groups */
    int64_t max_uploads;          /* --max-uploads */
    int64_t max_upload_ranges;    /* --max-upload-ranges */
    int64_t upload_idle_ms;       /* --upload-idle */
    int64_t npy_header_bytes;     /* --max-npy-header */
    int64_t file_threads;         /* --file-threads */
    const char *exchange_dir;     /* --exchange-dir; may be NULL */
    const char *data_dir;         /* --data-dir; may be NULL */
    int64_t call_timeout_ms;      /* --call-timeout */
    int64_t max_jobs;             /* --max-jobs */
    int64_t job_workers;          /* --job-workers */
    int64_t jobs_kept;            /* --jobs-kept */
    int64_t job_retention_ms;     /* --job-retention */
    int64_t max_timed_calls;      /* --max-timed-calls */
    int64_t chains_kept;          /* --chains-kept */
    int64_t compiled_bytes;       /* --compiled-memory */
    struct amount job_memory;     /* --job-memory */
    struct amount transit_memory; /* --transit-memory */
    struct engine_hooks hooks;
};

/* The pool is borrowed, and must outlive the engine. */
struct engine *engine_open(struct pool *pool, const struct engine_limits *limits,
                           struct error *err);
/* No call may be running, and every request's arena must have been cleared. */
void engine_close(struct engine *engine);

/* Finds or adds a namespace, which lasts as long as the engine. */
struct tenant *engine_tenant(struct engine *engine, const char *name, struct error *err);
struct share *tenant_share(struct tenant *tenant);
/* The version that a name has just now; 0 if it is absent. */
int64_t tenant_version(struct tenant *tenant, const char *name);
struct shared_limits *engine_shared_limits(struct engine *engine);
/* The error does not repeat the name, which may be a misplaced token. */
bool engine_check_namespace(const char *name, struct error *err);
/* Everyone, on a server without tokens: an admin of the namespace "default". */
struct caller engine_default_caller(const struct engine *engine);

/* Fails with device_lost once a device has failed for good, as every call then does. */
bool engine_is_alive(const struct engine *engine, struct error *err);
int64_t engine_unfinished_jobs(struct engine *engine);
/* For a server that stops. The time is on monotonic_us, and 0 if no finished job is kept. */
int64_t engine_last_job_end_us(struct engine *engine);
void engine_cancel_jobs(struct engine *engine);

enum fate { FATE_OPEN, FATE_COMMITTED, FATE_GIVEN_UP };

struct request {
    struct arena *arena; /* holds the reply, and whatever the reply refers to */
    const char *op;
    const struct value *args; /* an object, without the transport's own keys */
    struct caller caller;
    const char *id; /* optional; for call records */
    /* Optional. Polled while the call waits, from the calling thread: true cancels it. */
    bool (*is_abandoned)(void *context);
    void *context;
    int64_t deadline_us; /* on monotonic_us; 0 for none */
    /* Optional. A call that both keeps results and returns others passes an object of the latter
     * here before it keeps anything, for the transport to make sure that it can send them. */
    bool (*prepare_reply)(void *context, struct value *arrays, struct error *err);
    /* Optional. Told between tiles what share of a step is done, with the same context. */
    void (*on_progress)(void *context, double share);
    atomic_int *fate; /* a job's: where publishing and giving up race */
};

/* Brings the deadline forward to `timeout_ms` from now, if that is sooner. */
void request_limit_time(struct request *request, int64_t timeout_ms);

/* Fails with `cancelled` once the request has been abandoned, or `timeout` after its deadline. */
bool request_is_wanted(const struct request *request, struct error *err);

enum { RANDOM_ID_BYTES = 33 };
bool random_id(char id[RANDOM_ID_BYTES], struct error *err);

/* Runs a call on this thread and returns {"result", "stats", "warnings"}, or {"job"} for one with
 * `async`, or NULL with err set.
 * Data in the reply is VALUE_ARRAY, which each transport encodes in its own way. */
struct value *engine_call(struct engine *engine, const struct request *request, struct error *err);

/* One of several calls that a transport has at hand. */
struct engine_job {
    struct request request;
    struct error *err;
    uint64_t kind; /* calls of the same kind may be able to run as one; 0 if it runs alone */
    struct value *reply;

    /* The batcher's. */
    const struct stack_key *key;
    struct link link;
    struct batch_caller *caller;
    int64_t started_us;
    bool answered;
};

struct engine_job engine_job_of(struct engine *engine, const struct request *request,
                                struct error *err);
/* engine_call for each of several independent calls of one kind. */
void engine_call_together(struct engine *engine, struct engine_job *const *jobs, int count);

/* Gives a large part of a request its `buffer` and `offset_bytes`, for the transport to stream it
 * into with buffer_write before the call. `device` is the call's `device` argument, or NULL. The
 * request's arena releases the memory. */
bool engine_place_part(struct engine *engine, const struct request *request,
                       const struct value *device, struct value_array *part, struct error *err);

/* Whether an array may have this name. `param` is blamed if not. */
bool engine_check_name(const char *name, const char *param, struct error *err);

/* The catalog needs no engine. Positions count from 0, and NULL follows the last operation. */
const struct op *engine_op_at(int position);
/* Fails with not_found, and suggests the nearest name. */
const struct op *engine_find_op(const char *name, struct error *err);
/* The same, without the cost of a message that suggests another name. */
const struct op *engine_op_named(const char *name);
/* The keys such as `out` and `device` that the operation takes besides op->params. */
const struct param *engine_common_params(const struct op *op);
