/* Calls that run on a thread of their own: those with `async`, and those with `timeout_ms`, whose
 * callers must be free to answer while the device is still busy. Any thread may call. */
#pragma once

#include "engine/base/limits.h"
#include "engine/calls/job.h"

struct jobs;

/* The pool and the limits are borrowed. */
struct jobs *jobs_create(struct pool *pool, const struct engine_limits *limits,
                         struct job_runner runner, struct error *err);
/* Cancels what is unfinished, and waits for it to end. */
void jobs_destroy(struct jobs *jobs);

/* Both copy the request's arguments, and return a whole reply: {"job": id}, or the call's own. */
struct value *jobs_submit(struct jobs *jobs, const struct request *request, struct error *err);
struct value *jobs_run(struct jobs *jobs, const struct request *request, struct error *err);

/* {"id", "op", "state", "progress", "reply"}. Cancelling gives no reply, and forgets a job that
 * had finished. */
struct value *jobs_report(struct jobs *jobs, const struct request *request, const char *id,
                          bool cancels, struct error *err);
/* The newest of the caller's namespace first, without replies. */
struct value *jobs_list(struct jobs *jobs, const struct request *request, int64_t limit);

/* Fails the jobs whose deadline has passed, and forgets old ones. */
void jobs_tidy(struct jobs *jobs);
void jobs_cancel_all(struct jobs *jobs);
/* When the newest of the finished jobs ended, on monotonic_us; 0 if none is kept. */
int64_t jobs_last_end_us(struct jobs *jobs);
