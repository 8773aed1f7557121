/* How the elements of a window travel between memories: as runs of consecutive elements, which end
 * up side by side in a tile. */
#pragma once

#include "core/device/backend.h"
#include "core/graph/window.h"

struct block {
    struct window runs; /* in the array; its last axis is one run. Strides are positive */
    struct window view; /* the window's own elements, in the tile */
};

/* The tile is the window itself, dense. The window must not repeat elements or run backwards, and
 * if all MAX_DIMS axes are longer than one, the last must be consecutive. */
struct block block_exact(const struct window *window);
/* The tile keeps the array's order, and holds repeated elements once. With `spans_gaps` it also
 * takes in small gaps, which copies faster than short runs would. */
struct block block_for_reading(const struct window *window, size_t item_bytes, bool spans_gaps);

/* Enqueues the copy of a block's runs from the array to the tile, or with `to_array` back. */
bool block_copy(const struct backend *backend, struct backend_stream *stream,
                const struct window *runs, size_t item_bytes, char *array, char *tile,
                bool to_array, struct error *err);
