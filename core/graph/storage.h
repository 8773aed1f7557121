/* Nodes that put values in memory, or move them between memories. */
#pragma once

#include "core/graph/tensor.h"

/* On a device, in main memory, and between the two or between devices. */
extern const struct primitive primitive_store, primitive_store_on_host, primitive_move;
/* Their inputs are the values and the array, and their parameters the packed window. */
extern const struct primitive primitive_update, primitive_move_into;

/* Whether it is all of one stored node, in any shape. */
bool tensor_is_whole(struct tensor *x);
/* Where `x` is all of some data that came with the call, or a move of that: the data. Else NULL. */
const void *tensor_request_bytes(struct tensor *x);
/* Whether it meets FORM_DENSE. */
bool tensor_is_dense(struct tensor *x);
/* Dense, in memory of its own, where `x` is. */
struct tensor *tensor_copy(struct tensor *x);
/* Stored, unless it is dense already: for a value that is dear and used often. */
struct tensor *tensor_dense(struct tensor *x);
/* As an output must be; copies only if it has to. */
struct tensor *tensor_whole(struct tensor *x);
/* The same values on a device, or in main memory for NULL. Only what `x` selects travels. */
struct tensor *tensor_to_device(struct tensor *x, struct device *device);
/* All of a node, copied to a device or to main memory. The graph's device does the work if neither
 * end is one. */
struct tensor *tensor_move(struct tensor *x, struct device *device);
/* `x`, with a window on it replaced by `values`, which broadcast and are cast. The window must not
 * repeat elements or run backwards. */
struct tensor *tensor_update(struct tensor *x, const struct window *part, struct tensor *values);
/* The same by a copy, from another device. The values have the dtype and shape already. */
struct tensor *tensor_move_into(struct tensor *x, const struct window *part, struct tensor *values);
/* Whether a copy reads or writes the window about as fast as a dense one. */
bool window_moves_well(const struct window *window, enum dtype dtype);
/* Whether tensor_move_into needs no kernel to pack `x` first. */
bool tensor_moves_as_it_is(struct tensor *x, const struct window *place);
/* As NumPy's concatenate, of at least one array. Their shapes must agree. */
struct tensor *tensor_join(struct tensor *const *arrays, int count, int axis);
/* `x` with all its elements replaced, which may happen in its own memory. */
struct tensor *tensor_overwrite(struct tensor *x, struct tensor *values);

/* Makes `x` an output, and returns its number or -1. */
int tensor_output(struct tensor *x, enum output_use use);
/* Fails the call, once it has run, unless the 0-d int64 `status` is STATUS_OK. The check's step and
 * output are filled in. */
void tensor_check(struct tensor *status, struct check check);
