/* From a request to the thread and the code that run it. Any thread may call. */
#pragma once

#include "engine/base/state.h"
#include "engine/calls/pending.h"

/* Runs a call on this thread and returns {"result", "stats", "warnings"}, or {"job"} for one with
 * `async`, or NULL with err set.
 * Data in the reply is VALUE_ARRAY, which each transport encodes in its own way. */
struct value *engine_call(struct engine *engine, const struct request *request, struct error *err);

struct pending_call engine_prepare_call(struct engine *engine, const struct request *request,
                                        struct error *err);
/* engine_call for each of several independent calls of one kind. */
void engine_call_together(struct engine *engine, struct pending_call *const *jobs, int count);

/* Runs the call on this thread, whatever its `async` and `timeout_ms`. */
struct value *engine_dispatch(struct engine *engine, const struct request *request,
                              struct error *err);
/* Reports a call's end. `err` counts only without a reply. */
void engine_observe(struct engine *engine, const struct request *request, const struct value *reply,
                    const struct error *err);
