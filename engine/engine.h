/* All that a transport needs of the engine. Any thread may call. */
#pragma once

#include "engine/base/state.h"
#include "engine/bind/name.h"
#include "engine/commands/uploads.h"
#include "engine/commands/watcher.h"
#include "engine/dispatch.h"
#include "engine/namespaces.h"
#include "engine/operations.h"

struct engine;

/* The pool is borrowed, and must outlive the engine. */
struct engine *engine_open(struct pool *pool, const struct engine_limits *limits,
                           struct error *err);
/* No call may be running, and every request's arena must have been cleared. */
void engine_close(struct engine *engine);

int64_t engine_unfinished_jobs(struct engine *engine);
/* For a server that stops. The time is on monotonic_us, and 0 if no finished job is kept. */
int64_t engine_last_job_end_us(struct engine *engine);
/* Also ends the compiling of persisted functions that follows a start. */
void engine_cancel_jobs(struct engine *engine);
bool engine_is_warming(const struct engine *engine);
