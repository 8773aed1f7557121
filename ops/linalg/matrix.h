/* What the linear algebra operations share. Matrices are the last two axes of a tensor. */
#pragma once

#include "ops/base/arguments.h"

static inline int64_t matrix_rows(const struct tensor *x)
{
    return x->shape.dims[x->shape.ndim - 2];
}

static inline int64_t matrix_columns(const struct tensor *x)
{
    return x->shape.dims[x->shape.ndim - 1];
}

static inline int64_t matrix_batch(const struct tensor *x)
{
    return shape_span(&x->shape, 0, x->shape.ndim - 2);
}

#define ON_ERROR_PARAM(type)                                                                       \
    PARAM(type, on_error, PARAM_ENUM),                                                             \
        .choices = (const char *const[]){"raise", "info", NULL}, .adds_results = true,             \
        .doc = "With `info`, a matrix that fails is no error, and there is a second result: for "  \
               "each matrix 0, or the pivot that failed."
#define RIGHT_SIDES_PARAM(type)                                                                    \
    PARAM(type, b, PARAM_ARRAY), .required = true,                                                 \
                                 .doc = "Shape (n) or (..., n, k); leading axes broadcast."

struct tensor *matrix_transposed(struct tensor *x);
/* The upper or lower triangle of `x`, with `other` in the rest. */
struct tensor *matrix_triangle(struct tensor *x, bool upper, struct tensor *other);
/* With the leading axes of `like`, unless it is one matrix. */
struct tensor *matrix_with_batch(struct tensor *x, const struct shape *like);

bool call_square_matrices(struct call *call, const struct tensor *x, const char *param);
/* The shape of the solution of a·x = b, with a vector as a column. `a` is the first parameter. */
bool call_system_shape(struct call *call, const struct tensor *a, const struct tensor *b,
                       struct shape *shape);

/* For a check: the matrix is singular to working precision, by condition_limit. */
extern const struct warning matrix_ill_conditioned;

static inline enum dtype system_dtype(const struct tensor *a, const struct tensor *b)
{
    return dtype_promote(dtype_for_library(a->dtype), dtype_for_library(b->dtype));
}

/* `bad` has shape (..., n), and `code` is not_positive_definite or singular. */

/* Fails the call if `bad` is true anywhere. The error gives the first such matrix and minor. */
void matrix_check(struct tensor *bad, enum error_code code, const char *param);
/* For each matrix, as int32: the first minor that is bad, or 0. */
struct tensor *matrix_info(struct tensor *bad);
/* One or the other, as `on_error` asks. */
void matrix_report(struct call *call, struct tensor *bad, enum error_code code, const char *param);

/* The same from that info, once the first result is set. */
void matrix_report_info(struct call *call, struct tensor *info, enum error_code code,
                        const char *param);
/* A status word for each matrix of order `n`. */
struct tensor *matrix_statuses_of_info(struct tensor *info, int64_t n);
/* A status word for the first matrix of order `n` whose info is not 0, and a check of one. */
struct tensor *matrix_status_of_info(struct tensor *info, int64_t n);
void matrix_check_status(struct tensor *status, int64_t n, enum error_code code, const char *param);
