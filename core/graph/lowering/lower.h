/* Makes a plan that runs a graph as it stands, with each node where it says. */
#pragma once

#include "core/graph/lowering/lowering.h"

/* The graph is used up. Returns a new reference, or NULL with the graph failed. The FFT plans that
 * it needs are in the context's set. */
struct plan *graph_lower(struct graph *graph, enum lowering_mode mode);
