/* What the runs of one call share. A call takes several runs when the shape of a later step depends
 * on the data of an earlier one. One thread at a time. */
#pragma once

#include "core/graph/plan.h"
#include "engine/run/scheduler.h"

/* An output of one pass that is an input of the next. They are dense, and of one type. */
struct feed {
    int input, output;
};

/* Asks a run to make further passes of a loop. If its plan does not allow that, it makes one. It
 * also ends after a pass whose flag or checks are not STATUS_OK. Its outputs are those of its last.
 */
struct repetition {
    int64_t pass, end; /* the run leaves `pass` at the last that it has made */
    const struct feed *feeds;
    int feed_count;
    int flag_output; /* a fetched 0-d int64, or -1 */
};

struct execution {
    struct graph_context context;
    struct scheduler *scheduler;
    const struct request *request;
    struct arena_budget *budget;
    void *call_context;            /* see struct run_services */
    struct repetition *repetition; /* for the next run; may be NULL */
    /* Set if the call has a group. Runs a task of the plan in which data crosses between nodes. */
    bool (*exchange)(struct execution *execution, const struct plan *plan,
                     const struct invocation *invocation, struct error *err);
    uint64_t shared_draws; /* the random numbers that it has taken from its members' stream */

    int64_t queue_us, run_us;
    int64_t replayed_count; /* of tasks */
    size_t peak_bytes;
    size_t moved_bytes; /* that devices here have received from other devices and nodes */
    bool has_begun;     /* a task may have written something */
};
