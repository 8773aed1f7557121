/* One run of a plan: admission, the executor, and the checks. */
#pragma once

#include "core/device/buffer.h"
#include "engine/run/execution.h"

/* Where an output of the graph has ended. One that is kept always has a buffer. */
struct run_output {
    struct buffer *buffer; /* the graph's arena holds a reference */
    const void *bytes;
    bool is_new; /* the run has made the buffer, and this is the first output in it */
};

/* Runs the plan on the inputs and parameters of `graph`, which has its signature. Returns an entry
 * for each output, or NULL with the graph failed. Their bytes are in `arena`. A dry run only notes
 * the peak, and its entries have no data. */
struct run_output *run_plan(struct execution *execution, const struct plan *plan,
                            struct graph *graph, struct arena *arena);

bool run_output_read(const struct run_output *output, size_t offset, void *to, size_t size_bytes,
                     struct error *err);
