/* Arrays as operations see them while a graph is built: a shape, a dtype, and a recipe.
 *
 * A tensor is a strided window on a slot, or an expression of other tensors that has not been
 * computed. Windows cost nothing, and an expression is computed inside whichever kernel first needs
 * it. That is all there is to fusion, within an operation and across the steps of a program.
 *
 * No function here returns NULL: see graph.h. Operands must be on the graph's current device. */
#pragma once

#include "core/graph.h"

struct tensor {
    struct graph *graph;
    struct device *device; /* NULL for main memory */
    enum dtype dtype;
    struct shape shape;

    enum expr_op op;           /* EXPR_INPUT for a window */
    struct slot *slot;         /* of a window, or the table of a gather or search */
    int64_t offset;            /* into the slot: in elements for a window, in bytes for a table */
    int64_t strides[MAX_DIMS]; /* of a window or an index */
    int64_t table_count;
    union scalar value;
    int arg_count;
    struct tensor *args[3];

    unsigned visit;
    int node;
};

/* Sources. */

/* The caller keeps the array's buffer alive until the graph is gone. */
struct tensor *tensor_from_array(struct graph *graph, const struct array *array);
struct tensor *tensor_from_bytes(struct graph *graph, enum dtype dtype, const struct shape *shape,
                                 const void *bytes);
/* A window on a new slot, for a task to fill. */
struct tensor *tensor_empty(struct graph *graph, enum dtype dtype, const struct shape *shape);
/* The same in main memory. */
struct tensor *tensor_empty_on_host(struct graph *graph, enum dtype dtype,
                                    const struct shape *shape);
struct tensor *tensor_scalar(struct graph *graph, enum dtype dtype, union scalar value);
struct tensor *tensor_int(struct graph *graph, int64_t value);
struct tensor *tensor_real(struct graph *graph, enum dtype dtype, double value);
/* The int64 sum of each axis's position times its stride. */
struct tensor *tensor_index(struct graph *graph, const struct shape *shape, const int64_t *strides);
/* 0 to length - 1, followed by `trailing` axes of length one. */
struct tensor *tensor_iota(struct graph *graph, int64_t length, int trailing);

/* Expressions. Arguments broadcast, and are promoted to a common dtype. */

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
/* How many entries of the sorted table are at most each value. */
struct tensor *tensor_search(struct tensor *table, struct tensor *values);
/* Only for tensor_scatter. */
struct tensor *tensor_place(struct tensor *values, struct tensor *positions);

/* Windows. These compute `x` first if it is an expression. Arguments must be in range. */

/* A new window with the strides of `x`, for the caller to adjust. */
struct tensor *tensor_window(struct tensor *x);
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

/* Memory. */

bool tensor_is_dense(const struct tensor *x);
/* A dense copy in a slot of its own, which the caller may let a task overwrite. */
struct tensor *tensor_copy(struct tensor *x);
/* Dense and aligned for the libraries; copies only if it must. */
struct tensor *tensor_dense(struct tensor *x);
/* Dense and filling its slot, as a result must be. Works on any device. */
bool tensor_is_whole(const struct tensor *x);
struct tensor *tensor_whole(struct tensor *x);
struct tensor *tensor_to_device(struct tensor *x, struct device *device);
/* Writes into a window on a slot that the caller made. `from` broadcasts, and is cast. */
void tensor_assign(struct tensor *to, struct tensor *from);

/* For tasks: the address of a window's first element. */
void *tensor_data(const struct tensor *window);
/* Marks every slot that `x` reads as needed after the run. */
void tensor_keep(struct tensor *x);
bool tensor_reads_slot(struct tensor *x, const struct slot *slot);

/* Shared by the files that implement this header. A failed graph gives its placeholder. */
struct tensor *tensor_new(struct graph *graph, enum expr_op op, enum dtype dtype,
                          const struct shape *shape);
/* Computes the largest arguments on their own until the rest fits in one kernel. */
void tensor_fit_in_kernel(struct tensor *x);
/* Turns an expression into a window, in place, so that it is computed only once. */
void tensor_compute(struct tensor *x);
