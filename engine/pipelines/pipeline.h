/* A function that runs on a stream of bare ZeroMQ frames: what it was opened with, and how it is
 * doing. flow.c moves the data, and pipelines.c keeps them by name. */
#pragma once

#include "engine/base/transit.h"
#include "engine/calls/job.h"
#include "engine/pipelines/conveyor.h"
#include "engine/pipelines/port.h"
#include "ops/base/op.h"

struct pipeline_args {
    const char *name, *function, *input;
    enum dtype dtype;
    struct int_list shape;
    const struct value *args, *out;
    struct port_args source, sink;
};

enum pipeline_state {
    PIPELINE_RUNNING,
    PIPELINE_WAITING, /* its source has no peer */
    PIPELINE_STALLED, /* its sink takes nothing */
    PIPELINE_FAILING, /* its last block failed, or it lacks the memory to go on */
    PIPELINE_STATES
};
extern const char *const pipeline_state_names[PIPELINE_STATES];

enum pipeline_counter {
    PIPELINE_BLOCKS,
    PIPELINE_FAILED_BLOCKS,
    PIPELINE_RECEIVED_BYTES,
    PIPELINE_SENT_BYTES,
    PIPELINE_STALLS,
    PIPELINE_DISCONNECTS,
    PIPELINE_COUNTERS
};
extern const char *const pipeline_counter_names[PIPELINE_COUNTERS];

/* A stage has one block in hand, and a conveyor between two stages has the rest. */
enum { PIPELINE_BLOCKS_HELD = CONVEYOR_ITEMS + 2 };

struct pipeline {
    /* These do not change once it is created. */
    char name[NAME_MAX_BYTES + 1];
    struct job_runner runner;
    struct arena arena;     /* holds the function */
    struct request request; /* what the calls of all blocks have in common */
    struct value_copy args; /* of those calls, less the input */
    const struct function *function;
    const char *input;
    struct value_array block; /* only its dtype and shape */
    struct device *home;      /* of blocks; NULL for those that are too large for a device */
    int queued_results;       /* for each peer of the sink */
    struct transit transit;
    _Atomic int64_t *totals; /* the counters of all pipelines together */

    struct link link;
    struct port ports[PORT_SIDES];
    struct flow *flow;

    _Atomic int64_t counters[PIPELINE_COUNTERS];
    atomic_bool is_closing, is_stalled, last_block_failed;
    atomic_bool lacks_memory[PORT_SIDES];
    pthread_mutex_t mutex; /* guards the last error */
    bool has_failed;
    struct error err;
};

/* Checks the arguments and compiles the function, but opens no socket. */
struct pipeline *pipeline_create(struct job_runner runner, const struct request *request,
                                 const struct pipeline_args *args, struct error *err);
/* Its flow must have been destroyed. */
void pipeline_destroy(struct pipeline *pipeline);

/* The call of the function on `input`, within the arena. */
struct request pipeline_request(const struct pipeline *pipeline, struct arena *arena,
                                struct value *input);

/* Any thread may call these two. `block` counts from 0. */
void pipeline_count(struct pipeline *pipeline, enum pipeline_counter counter, int64_t amount);
void pipeline_note_error(struct pipeline *pipeline, int64_t block, const struct error *err);

/* One thread at a time may call these two, which first bring the ports' counts up to date. */
enum pipeline_state pipeline_state(struct pipeline *pipeline);
struct value *pipeline_describe(struct arena *arena, struct pipeline *pipeline);
