/* Tensors that take a kernel of their own. An expression given to one is computed inside it. */
#pragma once

#include "core/tensor.h"

/* The result drops the reduced axes. */
struct tensor *tensor_reduce(struct tensor *x, axis_set axes, struct reducer reducer);
struct tensor *tensor_reduce_all(struct tensor *x, enum reducer_kind kind);
struct tensor *tensor_running_sum(struct tensor *x, int axis);

/* Reduces runs of axis 0. `*status` becomes a status word for the offsets, or NULL when the result
 * is empty and they were not looked at. */
struct tensor *tensor_segment_reduce(struct tensor *x, struct tensor *offsets,
                                     struct reducer reducer, struct tensor **status);

/* A vector of `count` elements, zero where nothing lands. */
struct tensor *tensor_scatter(struct tensor *values, struct tensor *positions, int64_t count,
                              enum scatter_mode mode);

/* A status word: the first flat position where `bad` is true. */
struct tensor *tensor_first_true(struct tensor *bad);

/* Fails the call, once it has run, unless the 0-d int64 `status` is STATUS_OK. Only `explain`,
 * `warning`, `param` and `number` of the check are read. */
void tensor_check(struct tensor *status, struct check check);
