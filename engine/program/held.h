/* A value that outlives a graph: a named array, or what an earlier run of the program has left. It
 * is a window on a buffer. One thread at a time. */
#pragma once

#include "core/graph/storage.h"

struct held {
    struct tensor_type type; /* of the value, whose device may not be the buffer's */
    struct window window;
    struct array array; /* without its buffer until the output has been computed, or in a dry run */
    struct device *home; /* the buffer's */
    bool is_own;         /* the program has made the buffer, and this is a reference to it */
    int output;          /* of the graph that it was taken from, or -1 */
    bool is_scalar;      /* it is `value` instead, and has no memory */
    union scalar value;
};

/* The caller keeps the buffer alive. */
struct held held_from_array(const struct array *array);
/* Makes `x` an output of its graph, unless it only selects from an input. Without `is_stored`, nor
 * does it for a number that the host knows, or a move of an input. It takes no reference.
 * An output on a device is deducted from `room_bytes`, or goes to the host if it is larger. */
struct held held_from_tensor(struct tensor *x, bool is_stored, size_t *room_bytes);
/* Whether it is all of its buffer, in order and where that is. */
bool held_is_whole(const struct held *held);
size_t held_bytes(const struct held *held);
/* Adds what it takes on each device, or with a sign of -1 subtracts it. */
void held_count(const struct held *held, int64_t sign, size_t *device_bytes);
struct tensor *held_to_tensor(const struct held *held, struct graph *graph);
