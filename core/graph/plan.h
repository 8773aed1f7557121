/* A compiled graph: tasks in order, the slots of memory that they read and write, and the peak.
 * A plan never changes, and any number of threads may run it at once. Addresses, the values of
 * parameters and FFT plans belong to a run. */
#pragma once

#include <stdatomic.h>

#include "core/graph/primitive.h"

enum { SLOT_ALIGNMENT = 256 };
#define NOT_STAGED SIZE_MAX
/* The work between two pauses, unless one task is longer. Twice this is ahead of the device. */
#define PLAN_STRETCH_US 2000.0

enum slot_home {
    SLOT_UNUSED,
    SLOT_INPUT,      /* input `index` of the graph */
    SLOT_IN_BLOCK,   /* at `offset` in the one block that a run has on the slot's device */
    SLOT_OWN,        /* an allocation of its own: a result, or anything in main memory */
    SLOT_IN_RESULT,  /* in the memory of slot `index`, before that is written */
    SLOT_IN_STAGING, /* a small upload or result, which its kernel reads or writes in pinned memory
                      */
};

struct slot {
    struct device *device; /* NULL for main memory */
    size_t size_bytes;
    enum slot_home home;
    enum { SLOT_TEMPORARY, SLOT_FETCHED, SLOT_KEPT } use;
    int index;
    size_t offset;
    size_t staging_offset; /* where it passes through its lane's staging buffer, or NOT_STAGED */
    bool is_pinned;        /* of one in main memory */
    int first_task, last_task; /* -1 if none uses it */
};

struct slot_use {
    int slot; /* or -1 */
    int64_t offset_bytes;
};

enum task_timing {
    TASK_EARLY_UPLOAD,  /* before the lease is taken, while other calls compute */
    TASK_STAGED_UPLOAD, /* through the staging buffer */
    TASK_PRESET,        /* the host writes its one scalar to the staging buffer */
    TASK_ENQUEUED,
    TASK_BLOCKING,
};

struct task {
    const struct primitive *primitive;
    const void *params;
    struct device *device; /* NULL for one that the host does alone */
    device_set others;     /* whose work on its slots it follows and precedes */
    /* A copy from another device waits only for the task that `signals` its source. That device
     * waits in turn only after the last of the copies that follow each other: `burst_end`. */
    bool signals, is_signalled;
    int burst_end; /* or 0 */
    enum task_timing timing;
    struct launch launch; /* as it was prepared */

    /* The uses are the inputs, the results, the expression's inputs and tables, and the scratch. */
    int input_count, result_count, use_count;
    struct slot_use *uses;
    struct view *views;               /* of the inputs and results, without addresses */
    struct expr *expr;                /* likewise; may be NULL */
    int parameters[EXPR_MAX_SCALARS]; /* that of each of its scalars, or -1 for a constant */
    int copied_slot;                  /* if all that it does is to copy that to its result; or -1 */

    /* Before it, the executor waits for all but the latest work, and lets other calls in. */
    bool pauses;
    bool drains; /* before it, the executor waits for all work and returns the leases */
    double cost_us;
    size_t moved_bytes;
    int step, step_count, *steps; /* its primitive's, and all that it does work of */
};

/* An output whose shards on this server are the further outputs from `first_shard` on. */
struct sharded_output {
    int output, first_shard;
    enum dtype dtype;
    struct shape shape;
    const struct sharding *sharding;
};

struct plan_sharding {
    const struct sharded_output *outputs;
    int output_count;
    uint64_t
        digest; /* equal on the servers of a group if their plans go together; 0 if unsharded */
    size_t received_bytes;
};

struct plan {
    atomic_int references;
    uint64_t serial;              /* no other plan has had it */
    struct arena arena, retained; /* the latter holds what its tilings refer to */
    struct pool *pool;
    enum lane_id lane;
    bool is_capped; /* see struct invocation */
    bool
        is_streamed; /* inputs of devices that its slots place in main memory stay where they are */
    bool is_hopeless; /* one array is beyond a device's budget, so it has only a peak */
    struct warnings warnings;
    struct plan_sharding sharding;

    struct task *tasks;
    struct slot *slots;
    int *outputs; /* the slot of each */
    struct fft_request *ffts;
    int task_count, slot_count, output_count, fft_count;
    int most_operands; /* of any task */

    device_set devices;
    size_t block_bytes[POOL_MAX_DEVICES];
    size_t peak_bytes[POOL_MAX_DEVICES];  /* what a run adds */
    size_t input_bytes[POOL_MAX_DEVICES]; /* what it needs to be there already */
    size_t crossing_bytes;                /* that its tasks copy between devices */
    double cost_us;
};

struct plan *plan_retain(struct plan *plan);
/* Takes void so that it can be deferred. */
void plan_release(void *plan);
/* Of main memory, for the plan itself. */
size_t plan_size_bytes(const struct plan *plan);
/* The most that a run adds on any device. */
size_t plan_peak_bytes(const struct plan *plan);

/* What a run, or the preparing of a plan, gives to its tasks. */
struct task_bindings {
    char *const *addresses; /* of each slot; NULL while preparing */
    const union scalar *parameters;
    const struct fft_plan *const *ffts;
    const struct run_services *services;
    struct view *views; /* room for most_operands */
};

char *slot_use_address(struct slot_use use, char *const *addresses);
/* Prepares the task if the launch has no stream, and otherwise runs it. */
bool task_invoke(const struct plan *plan, const struct task *task,
                 const struct task_bindings *bindings, struct launch *launch, struct error *err);

static inline bool slot_is_staged_result(const struct slot *slot)
{
    return slot->use == SLOT_FETCHED && slot->staging_offset != NOT_STAGED;
}

static inline int task_result_slot(const struct task *task, int result)
{
    return task->uses[task->input_count + result].slot;
}

static inline struct slot_use *task_scratch(const struct task *task)
{
    return &task->uses[task->use_count - 1];
}
