/* The backend's matrix routines, on tensors. What they write is a dense window that the caller may
 * overwrite, and what they read is cast and copied if it must be. */
#pragma once

#include "core/tensor.h"

/* c = alpha·op(a)·op(b) + beta·c. Leading axes broadcast to those of `c`. */
void matrix_multiply(struct tensor *c, double alpha, struct tensor *a, enum transposition trans_a,
                     struct tensor *b, enum transposition trans_b, double beta);
/* As herk_job. */
void matrix_subtract_gram(struct tensor *c, struct tensor *a, bool upper);
/* As trsm_job, whose matrices are not read. */
void matrix_solve_triangle(struct tensor *a, struct tensor *b, struct trsm_job how);
/* The same, from the left, for a diagonal that may be subnormal. It takes a copy of `b`. */
void matrix_solve_any_triangle(struct tensor *a, struct tensor *b, struct trsm_job how);
void matrix_transpose_in_place(struct tensor *a);
