/* Plans a graph that does not fit its devices, or whose primitives are shared between several.
 *
 * The graph is cut into stages, with the large values between them in main memory. A stage that
 * fits runs in core, with its inputs and results moved around it. Any other runs in tiles. */
#pragma once

#include "core/graph/plan.h"

/* The values that stay on a device between stages take no more than this part of the room. */
enum { STREAM_KEPT_FRACTION = 8 };

enum stream_policy {
    STREAM_ONLY_SHARED,  /* everything fits, and stays on its device */
    STREAM_HOLD_INPUTS,  /* the inputs that belong on a device are there throughout */
    STREAM_LEAVE_INPUTS, /* they are read wherever they are, and may be spilled to make room */
};

/* Returns a new reference. NULL either with the graph failed, or with `*needed_bytes` above the
 * cap: what it would have to be at the least, or SIZE_MAX if it is a budget that is too small. The
 * graph is not changed. `shortening` is 1 for stages of the usual length, and more for shorter. */
struct plan *graph_stream(struct graph *graph, enum stream_policy policy, size_t cap_bytes,
                          int shortening, size_t *needed_bytes);
