/* One call that runs on a thread of its own. jobs.c decides when, and its mutex guards every member
 * but the atomic ones and `args`, which are the thread's while it runs. */
#pragma once

#include "engine/base/state.h"
#include "engine/base/value_copy.h"
#include "engine/bind/name.h"

/* What a job's thread calls. */
struct job_runner {
    struct engine *engine; /* only to be passed to these */
    struct value *(*dispatch)(struct engine *engine, const struct request *request,
                              struct error *err);
    void (*observe)(struct engine *engine, const struct request *request, const struct value *reply,
                    const struct error *err);
};

enum job_state { JOB_QUEUED, JOB_RUNNING, JOB_DONE, JOB_FAILED, JOB_CANCELLED };

/* A job that is given up has its final state at once, though its thread may go on until the device
 * is done. */
struct job {
    char id[RANDOM_ID_BYTES]; /* first, so that an id can stand for the job in a search */
    char op[32];
    char function[NAME_MAX_BYTES + 1]; /* that it calls or plans, or empty */
    struct jobs *jobs;
    struct link known;   /* in its namespace's `known` */
    struct link waiting; /* in its namespace's `queued` or `finished` */
    struct link aging;   /* among the finished jobs of all namespaces */
    int references;
    enum job_state state;
    bool awaited;           /* a synchronous call, which no namespace lists */
    pthread_cond_t settled; /* for the caller of such a call */
    atomic_int commitment;
    _Atomic double progress;
    struct request request;
    struct value_copy args, reply; /* the reply never changes once it is there */
    struct arena functions;        /* holds the request's, for as long as `args` lasts */
    struct error err;
    int64_t finished_us;
};

/* Copies the request and its arguments. Returns the first reference. */
struct job *job_create(struct pool *pool, const struct request *request, bool awaited,
                       struct error *err);
void job_release(struct job *job);
/* Lets go of the arguments and functions of a call that has ended, or will not start. */
void job_clear_call(struct job *job);

/* Without the mutex. Leaves the reply empty, and sets err, if the call fails. */
void job_run(struct job *job, const struct job_runner *runner, struct value_copy *reply,
             struct error *err);

static inline bool job_has_finished(const struct job *job)
{
    return job->state > JOB_RUNNING;
}

/* {"id", "op", "state", "progress"} */
struct value *job_describe(struct arena *arena, const struct job *job);
/* The call's reply, or {"error"}. Once the job is done, a reference is enough for this. */
struct value *job_reply(struct arena *arena, const struct job *job);
