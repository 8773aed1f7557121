/* The backend's matrix routines, as primitives. Each gives the new value of the matrices that the
 * routine overwrites. What they read is cast, and copied if it must be. */
#pragma once

#include "core/graph/storage.h"

/* For launches: a view with contiguous rows and evenly spaced matrices, as the backend takes it. */
struct matrices matrices_of(const struct view *view);

/* For the kernels that take strided_matrices: a primitive's `accepts`, and for its launch a view
 * that this accepted. */
bool strided_accepts(const struct tensor *node, int input, const struct window *window);
struct strided_matrices strided_matrices_of(const struct view *view);

/* A matrix of order n takes n steps that wait for each other. Each is worth this many flops. */
#define FLOPS_PER_SERIAL_STEP 3e7

/* For `flops`: `factor` times the order times the elements of the node's first result. */
double matrix_flops(const struct tensor *node, int64_t order, double factor);

/* alpha·op(a)·op(b) + beta·c. Leading axes broadcast to those of `c`. */
struct tensor *matrix_multiply(struct tensor *c, double alpha, struct tensor *a,
                               enum transposition trans_a, struct tensor *b,
                               enum transposition trans_b, double beta);
/* As herk_work. */
struct tensor *matrix_subtract_gram(struct tensor *c, struct tensor *a, bool upper);

/* As in trsm_work. */
struct triangle_params {
    int32_t upper, trans, right;
};

/* For a triangle whose diagonal has reciprocals, as a Cholesky factor's does. */
struct tensor *matrix_solve_triangle(struct tensor *a, struct tensor *b,
                                     struct triangle_params how);
/* The same for any diagonal, and never from the right. It needs `b` beside the result. */
struct tensor *matrix_solve_any_triangle(struct tensor *a, struct tensor *b,
                                         struct triangle_params how);
/* The transposes of square matrices, which can take their memory. */
struct tensor *matrix_transpose_in_place(struct tensor *a);
