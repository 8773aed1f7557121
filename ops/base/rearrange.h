/* Ways to pick and place elements, which several families build on. */
#pragma once

#include "core/graph/storage.h"

/* Integers as int64. An unsigned one that is too large stays too large, instead of wrapping. */
struct tensor *as_positions(struct tensor *integers);
/* Adds the length to the negative ones. */
struct tensor *positions_from_start(struct tensor *positions, int64_t length);
/* Appends axes of length one. */
struct tensor *with_trailing_axes(struct tensor *x, int count);

/* As NumPy's take. A position outside the axis gives an unspecified element or zero. */
struct tensor *take_along(struct tensor *x, struct tensor *positions, int axis);
/* Along each axis i that has them, element j comes from positions[i][j], which is in range. */
struct tensor *remap_axes(struct tensor *x, struct tensor *const *positions);
struct tensor *reversed_along(struct tensor *x, int axis);
/* As NumPy's roll, by shifts[i] along each axis i. */
struct tensor *roll_axes(struct tensor *x, const int64_t *shifts);
/* The part of `x` that starts at `starts`, or at the origin if that is NULL. */
struct tensor *crop(struct tensor *x, const int64_t *starts, const struct shape *shape);
/* A new array of `fill`, and of its dtype, that holds `x` from `starts` on. */
struct tensor *embed(struct tensor *x, const int64_t *starts, const struct shape *shape,
                     struct tensor *fill);

/* Filtering by a vector of bools: how many are true up to and including each, the total of those
 * ranks, and the `count` slices of `x` that the mask selects. */
struct tensor *mask_ranks(struct tensor *mask);
struct tensor *mask_total(struct tensor *ranks);
struct tensor *mask_select(struct tensor *x, int axis, struct tensor *mask, struct tensor *ranks,
                           int64_t count);

/* True on and above diagonal `k` of the last two axes, or on and below it. */
struct tensor *triangle_mask(int64_t rows, int64_t columns, struct tensor *k, bool upper);
/* Each element's column less its row. */
struct tensor *diagonal_numbers(struct graph *graph, int64_t rows, int64_t columns);
