/* What an engine is opened with. */
#pragma once

#include "core/device/pool.h"
#include "engine/base/share.h"

struct call_record {
    const char *op;                 /* NULL if the call named no operation that exists */
    const char *space, *request_id; /* the id may be NULL; a job's is its own */
    const struct error *err;        /* NULL for a success */
    int64_t queue_us, run_us;       /* -1 where the reply has none */
    const char *function;           /* that it calls or plans, or NULL */
};

/* Each is optional, and is called from any thread. */
struct engine_hooks {
    void *context;
    void (*observe)(void *context, const struct call_record *record); /* each finished call */
    void (*notice)(void *context, const char *message); /* what an operator should know */
    /* The persisted functions have been compiled for this many signatures, after a start. */
    void (*warmed)(void *context, int64_t count);
};

/* A refusal names the flag that is given here. */
struct engine_limits {
    int64_t max_queued;             /* --max-queued */
    int64_t max_arrays;             /* --max-arrays */
    int64_t max_steps;              /* --max-steps */
    int64_t max_loop_times;         /* --max-loop-times */
    int64_t memory_wait_ms;         /* --memory-wait */
    int64_t group_wait_ms;          /* --group-wait */
    int64_t max_groups;             /* --max-groups */
    int64_t max_uploads;            /* --max-uploads */
    int64_t max_upload_ranges;      /* --max-upload-ranges */
    int64_t upload_idle_ms;         /* --upload-idle */
    int64_t npy_header_bytes;       /* --max-npy-header */
    int64_t max_members;            /* --max-members */
    int64_t member_index_bytes;     /* --max-member-index */
    int64_t file_threads;           /* --file-threads */
    const char *exchange_dir;       /* --exchange-dir; may be NULL */
    const char *data_dir;           /* --data-dir; may be NULL */
    int64_t call_timeout_ms;        /* --call-timeout */
    int64_t max_jobs;               /* --max-jobs */
    int64_t job_workers;            /* --job-workers */
    int64_t jobs_kept;              /* --jobs-kept */
    int64_t job_retention_ms;       /* --job-retention */
    int64_t max_timed_calls;        /* --max-timed-calls */
    int64_t chains_kept;            /* --chains-kept */
    int64_t compiled_bytes;         /* --compiled-memory */
    int64_t max_functions;          /* --max-functions */
    int64_t max_watchers;           /* --max-watchers */
    int64_t max_pipelines;          /* --max-pipelines */
    const char *pipeline_endpoints; /* --pipeline-endpoints; may be NULL */
    int64_t frame_bytes;            /* --max-frame-size */
    bool shares_gpu_memory;         /* --share-gpu-memory */
    int64_t max_regions;            /* --max-regions */
    int64_t neighbour_grace_ms;     /* --neighbour-grace */
    struct amount region_memory;    /* --region-memory */
    struct amount function_memory;  /* --function-memory */
    struct amount job_memory;       /* --job-memory */
    struct amount transit_memory;   /* --transit-memory */
    struct engine_hooks hooks;
};
