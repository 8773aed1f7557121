/* Hands one task to its backend. */
#pragma once

#include "engine/run/execution.h"

/* The caller holds the leases of the plan's lane, unless the task is blocking. The task runs after
 * what other devices have done to its slots, and before what they do next. */
bool enqueue_task(const struct plan *plan, const struct task *task,
                  const struct task_bindings *bindings, struct error *err);
/* For a task that follows no other device. */
bool enqueue_task_on(struct backend_stream *stream, const struct plan *plan,
                     const struct task *task, const struct task_bindings *bindings,
                     struct error *err);

/* Finds the plan's FFT plans through the call's set. The list is in the graph's arena, and a
 * failure is recorded there. */
const struct fft_plan **enqueue_find_ffts(const struct plan *plan, struct graph *graph);
