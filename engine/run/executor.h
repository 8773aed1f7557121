/* Takes the tasks of a plan in order. It keeps little work ahead of the devices, and at the plan's
 * pauses it notices cancellation and lets other calls in. One thread at a time. */
#pragma once

#include "engine/run/leases.h"
#include "engine/run/memory.h"
#include "engine/run/replay.h"

struct executor {
    struct run_services services; /* first, so that a task's services lead back here */
    struct execution *execution;
    struct graph *graph; /* its failures are recorded there */
    const struct plan *plan;
    struct run_memory *memory;
    struct error *err;
    union scalar *parameters; /* of the current pass */
    struct task_bindings bindings;
    struct leases leases;
    int64_t leased_at_us;
    bool is_uploading; /* the upload streams have work of this run */
    int pause_count;   /* since the leases were taken */
    double done_us;    /* of the plan's cost */
    const struct task *task;
    struct stretch stretch; /* that the task is in */
    bool is_replayed;       /* that has been enqueued as a whole */
    int64_t pass_count;     /* that it has enqueued */
};

/* The memory has been reserved. The executor must not move afterwards. */
void executor_begin(struct executor *executor, struct execution *execution, struct graph *graph,
                    struct run_memory *memory, const struct fft_plan *const *ffts);
/* All the tasks, and the copies of staged results. Uploads are made only in the first pass. */
bool executor_enqueue_pass(struct executor *executor);
/* The devices are done with the run on return, even after a failure. Results that pass through a
 * staging buffer end in `arena`, where their addresses then point. */
bool executor_end(struct executor *executor, struct arena *arena);

/* These two leave it to the caller to fail the graph. */

/* Also makes the run's memory, the first time. */
bool executor_take_leases(struct executor *executor);
/* Waits for the work before the previous pause, so that the devices are never left without any. If
 * it `yields`, it waits for all work and returns the leases. */
bool executor_pause(struct executor *executor, bool yields);
