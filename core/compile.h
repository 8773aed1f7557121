/* From a graph to a plan: simplifies it, and chooses between running it in core and streaming it.
 */
#pragma once

#include "core/graph/plan.h"

/* The graph's nodes are used up; its inputs, parameters and checks stay valid. Returns a new
 * reference, or NULL with the graph failed, as when nothing is within the context's cap. A plan
 * that no budget can hold is returned, for admission to refuse. */
struct plan *graph_compile(struct graph *graph);

/* Gives the error for a cap below `needed_bytes`, and returns false. */
bool refuse_cap(const struct graph_context *context, size_t needed_bytes);
