/* Sorting, in the order of core/device/order_work.h. */
#pragma once

#include "core/graph/storage.h"

/* Along the last axis. Complex values go by their real parts first, and as NumPy has it, those with
 * NaN in either part come last. Unless NULL, `*positions` becomes where each value was. */
struct tensor *tensor_sort(struct tensor *x, bool descending, struct tensor **positions);
/* The same for the runs of a real vector. `status` is tensor_first_bad_offset of the int64 offsets.
 */
struct tensor *tensor_segment_sort(struct tensor *x, struct tensor *offsets, struct tensor *status,
                                   bool descending, struct tensor **positions);

/* The splits of a primitive whose one input and whose results are rows along their last axes. */
int splits_of_rows(const struct tensor *node, struct split *splits);
