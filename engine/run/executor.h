/* Takes the tasks of a plan in order. It keeps little work ahead of the devices, and at the plan's
 * pauses it notices cancellation and lets other calls in. */
#pragma once

#include "engine/run/memory.h"

/* The memory has been reserved. The devices are done with the run on return, even after a failure,
 * which is recorded in the graph. Results that pass through a staging buffer end in `arena`, where
 * their addresses then point. */
bool executor_run(struct execution *execution, struct graph *graph, struct run_memory *memory,
                  const struct fft_plan *const *ffts, struct arena *arena);
