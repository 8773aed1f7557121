/* What a call will do, written down before any of it runs: tasks that read and write slots.
 * Operations describe their work here, and the engine derives memory and order from it.
 *
 * Errors are sticky. After the first, builders return placeholders and record nothing, so code can
 * chain them and test `failed` once. Everything lives in the arena. One thread at a time. */
#pragma once

#include "core/arena.h"
#include "core/buffer.h"

/* One allocation. */
struct slot {
    struct slot *next;
    struct device *device; /* NULL for main memory */
    size_t size_bytes;
    struct buffer *buffer; /* set for arrays that exist: inputs, and results once they have run */
    const void *bytes;     /* a request's own data, or a small result once it has been fetched */
    struct slot *origin;   /* the slot in main memory that this one is filled from before the run */
    struct slot *copies, *next_copy; /* the same contents on other devices */
    /* A status word that its one kernel touches only on failure, and so can work on in the mailbox.
     * While `mail` is set, the executor has made it STATUS_OK. */
    bool is_rare_status;

    /* The executor's. */
    char *data;
    struct task *last_task;
    enum { SLOT_TEMPORARY, SLOT_FETCHED, SLOT_KEPT } fate;
    bool needed, allocated;
    bool owns_buffer;
    char *mail; /* where a fetched slot lands in the mailbox */
};

enum { TASK_MAX_SLOTS = 2 * POOL_MAX_DEVICES + 4 };

struct task {
    struct task *next;
    struct device *device;
    /* Called twice, like a backend's kernel function: to prepare, and to enqueue. */
    bool (*run)(struct task *task, struct error *err);
    void *context;
    /* The task does its work before it returns, instead of enqueuing it. Earlier tasks have
     * finished by then, and no lease is held. */
    bool blocking;
    struct launch launch;
    int step;
    int slot_count;
    struct slot *slots[TASK_MAX_SLOTS];
};

struct warning {
    const char *code, *message; /* string literals */
};

/* Reads an int64 status word after the one synchronisation. */
struct check {
    struct check *next;
    struct slot *slot;
    /* Fills in the error. Called only when the status is not STATUS_OK. */
    void (*explain)(const struct check *check, int64_t status, struct error *err);
    /* The call succeeds with this if the status is STATUS_DOUBTFUL, or there is no `explain`. */
    const struct warning *warning;
    const char *param;
    int64_t number; /* whatever the explanation needs */
    int64_t origin; /* added to the status, when what was looked at is a part of an array */
    int step;
};

enum { GRAPH_MAX_WARNINGS = 8 };

struct graph {
    struct arena *arena;
    struct pool *pool;
    struct error *err;
    bool failed;
    bool dry_run;
    struct device *device; /* where new tensors and tasks go */
    int step;
    size_t cap_bytes; /* the most that the call may add on a device */

    /* Long tasks call this between tiles, with the share that is done, and stop if it fails. */
    bool (*proceed)(const void *context, double progress, struct error *err);
    const void *proceed_context;
    int64_t *lease_accounts_us; /* one for each device */

    struct slot *slots;
    struct task *tasks, **task_end;
    struct check *checks, **check_end;
    unsigned visit; /* marks tensors during a walk */
    struct tensor *placeholder;
    bool fills_host_slot; /* later steps can read such a slot only once the graph has run */

    int warning_count;
    struct warning warnings[GRAPH_MAX_WARNINGS];

    /* Set as plans are acquired. */
    enum { PLANS_NONE, PLANS_HIT, PLANS_MISSED } plans;
    size_t new_plan_bytes[POOL_MAX_DEVICES];       /* made for this call, and in the ledger */
    size_t uncharged_plan_bytes[POOL_MAX_DEVICES]; /* for the call to reserve */
};

bool graph_init(struct graph *graph, struct arena *arena, struct pool *pool, struct error *err);

/* How much has been recorded. */
struct graph_mark {
    struct slot *slots;
    struct task **task_end;
    struct check **check_end;
};

struct graph_mark graph_mark(const struct graph *graph);
/* Forgets what was recorded after the mark. Older tensors that were computed since are the
 * caller's to restore. */
void graph_rewind(struct graph *graph, struct graph_mark mark);
/* Makes graph_copy_slot copy afresh, for when a slot is about to change. */
void graph_forget_copies(struct graph *graph);

/* Records an error unless there is one already, and returns false. */
bool graph_fail(struct graph *graph, enum error_code code, const char *param, const char *format,
                ...) __attribute__((format(printf, 4, 5)));

/* A reply carries each code once. */
void graph_warn(struct graph *graph, const char *code, const char *message);

static inline void graph_warn_not_split(struct graph *graph)
{
    graph_warn(graph, "not_split", "this call cannot be split, so it ran on the first of devices");
}

/* These return NULL once the graph has failed. */
void *graph_alloc(struct graph *graph, size_t size_bytes);
struct slot *graph_add_slot(struct graph *graph, struct device *device, size_t size_bytes);
/* The task gets its own copy of the context. */
struct task *graph_add_task(struct graph *graph, bool (*run)(struct task *, struct error *),
                            const void *context, size_t context_bytes);

/* Unless the status is STATUS_OK, warns in the graph or fails with the check's explanation. */
bool check_passes(const struct check *check, int64_t status, struct graph *graph);

/* Declares that the task reads or writes the slot. Either may be NULL. */
void task_use_slot(struct task *task, struct slot *slot);

/* While preparing, this is an aligned address that must not be read. */
char *slot_data(const struct slot *slot);

/* Reads the start of a slot that a run has kept or fetched. */
bool slot_read(const struct slot *slot, void *to, size_t size_bytes, struct error *err);

/* Records a copy of a whole slot into one of the same size. At most one is in main memory. */
void graph_add_copy(struct graph *graph, struct slot *to, struct slot *from);

/* The same contents on another device, copied at most once. */
struct slot *graph_copy_slot(struct graph *graph, struct slot *slot, struct device *device);
