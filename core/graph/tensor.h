/* Builds the nodes of a graph. Windows and elementwise functions cost nothing by themselves: the
 * passes move them into the kernels that use them.
 *
 * No function here returns NULL: see graph.h. Operands must be on the graph's current device. */
#pragma once

#include "core/device/buffer.h"
#include "core/graph/primitive.h"

/* Sources. */

/* The caller keeps the data alive until the graph has run. */
struct tensor *tensor_input(struct graph *graph, const struct tensor_type *type,
                            struct graph_input data);
struct tensor *tensor_from_array(struct graph *graph, const struct array *array);
struct tensor *tensor_empty(struct graph *graph, enum dtype dtype, const struct shape *shape);
/* A constant. A graph with another has another plan. */
struct tensor *tensor_scalar(struct graph *graph, enum dtype dtype, union scalar value);
struct tensor *tensor_int(struct graph *graph, int64_t value);
struct tensor *tensor_real(struct graph *graph, enum dtype dtype, double value);
/* A scalar whose value belongs to the run, so that one plan serves every value. */
struct tensor *tensor_parameter(struct graph *graph, enum dtype dtype, union scalar value);
struct tensor *tensor_real_parameter(struct graph *graph, enum dtype dtype, double value);
/* The same, from any source. */
struct tensor *tensor_variable(struct graph *graph, enum dtype dtype, struct parameter parameter);
/* Whether it is a scalar whose `value` may shape the graph. */
bool tensor_has_value(const struct tensor *x);
/* Whether it is a 0-d scalar that the host knows for this run. No plan may depend on the value. */
bool tensor_scalar_now(const struct tensor *x, union scalar *value);
/* The int64 positions that a window selects. */
struct tensor *tensor_positions(struct graph *graph, const struct window *window);
/* The int64 sum of each axis's position times its stride. */
struct tensor *tensor_index(struct graph *graph, const struct shape *shape, const int64_t *strides);
/* 0 to length - 1, followed by `trailing` axes of length one. */
struct tensor *tensor_iota(struct graph *graph, int64_t length, int trailing);

/* Elementwise functions. Arguments broadcast, and are promoted to a common dtype. */

struct tensor *tensor_cast(struct tensor *x, enum dtype dtype);
struct tensor *tensor_bitcast(struct tensor *x, enum dtype dtype);
struct tensor *tensor_unary(enum expr_op op, struct tensor *x);
struct tensor *tensor_binary(enum expr_op op, struct tensor *a, struct tensor *b);
/* With a constant, which takes the dtype of `a`. */
struct tensor *tensor_with_int(enum expr_op op, struct tensor *a, int64_t b);
struct tensor *tensor_with_real(enum expr_op op, struct tensor *a, double b);
struct tensor *tensor_where(struct tensor *condition, struct tensor *a, struct tensor *b);
struct tensor *tensor_not(struct tensor *x);
struct tensor *tensor_is_finite(struct tensor *x);
struct tensor *tensor_zero(struct tensor *like);
/* Elements of the flattened table; zero for positions outside it. */
struct tensor *tensor_gather(struct tensor *table, struct tensor *positions);
/* For each axis of a table: the axis of the positions, counted from 1 at the end, along which they
 * run through it and nothing else does; or 0. Those axes are a batch, which shards can follow. */
struct gather_axes {
    int8_t from_end[MAX_DIMS];
};

struct tensor *tensor_gather_batch(struct tensor *table, struct tensor *positions,
                                   const struct gather_axes *axes);
/* As NumPy's take_along_axis. A position outside the axis gives an unspecified element or zero. */
struct tensor *tensor_gather_along(struct tensor *x, struct tensor *positions, int axis);
/* How many entries of the sorted table are at most each value. */
struct tensor *tensor_search(struct tensor *table, struct tensor *values);
/* Turns positions among the elements of a window into positions in its array. */
struct tensor *tensor_locate(struct tensor *positions, const struct window *window);
/* As tensor_broadcast, but an expression stays an elementwise node. */
struct tensor *tensor_widen(struct tensor *x, const struct shape *shape);
/* The function that `node` is, on other inputs of the same dtypes. It has their shape. */
struct tensor *tensor_like(struct graph *graph, const struct tensor *node,
                           struct tensor *const *inputs);

/* Windows. Arguments must be in range. */

/* A window on the elements of `x`, counted in row-major order. */
struct tensor *tensor_window(struct tensor *x, const struct window *window);
/* A window on the bytes of a node that is not itself a window, as elements of `dtype`. */
struct tensor *tensor_window_as(struct tensor *base, enum dtype dtype, const struct window *window);
struct tensor *tensor_broadcast(struct tensor *x, const struct shape *shape);
struct tensor *tensor_reshape(struct tensor *x, const struct shape *shape);
struct tensor *tensor_flatten(struct tensor *x);
/* Axis i of the result is axis order[i] of x. */
struct tensor *tensor_permute(struct tensor *x, const int *order);
struct tensor *tensor_swap_axes(struct tensor *x, int a, int b);
struct tensor *tensor_reverse_axes(struct tensor *x);
struct tensor *tensor_slice(struct tensor *x, int axis, int64_t start, int64_t count, int64_t step);
/* The main diagonal of the last two axes. */
struct tensor *tensor_diagonal(struct tensor *x);
