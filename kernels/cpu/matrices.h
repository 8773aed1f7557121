/* Matrices as OpenBLAS and LAPACKE take them. */
#pragma once

#include <cblas.h>
#include <lapacke.h>

#include "core/device/work.h"

/* Calls the routine for a dtype. Pointers to void suit all four. */
#define CALL_LAPACK(dtype, routine, ...)                                                           \
    ((dtype) == DTYPE_FLOAT32     ? LAPACKE_s##routine##_work(LAPACK_COL_MAJOR, __VA_ARGS__)       \
     : (dtype) == DTYPE_FLOAT64   ? LAPACKE_d##routine##_work(LAPACK_COL_MAJOR, __VA_ARGS__)       \
     : (dtype) == DTYPE_COMPLEX64 ? LAPACKE_c##routine##_work(LAPACK_COL_MAJOR, __VA_ARGS__)       \
                                  : LAPACKE_z##routine##_work(LAPACK_COL_MAJOR, __VA_ARGS__))

static inline enum CBLAS_TRANSPOSE blas_transposition(enum transposition trans)
{
    if (trans == TRANSPOSE_NO)
        return CblasNoTrans;
    return trans == TRANSPOSE_YES ? CblasTrans : CblasConjTrans;
}

static inline void *element(const struct matrices *a, int64_t matrix, int64_t row, int64_t column)
{
    const int64_t offset = matrix * a->batch_stride + row * a->row_stride + column;

    return (char *)a->data + offset * (int64_t)dtype_size(a->dtype);
}

/* The stride of a single row is arbitrary, but the libraries check it. */
static inline int leading_dimension(const struct matrices *a)
{
    return (int)(a->rows > 1 ? a->row_stride : a->columns);
}

static inline const void *strided_element(const struct strided_matrices *x, enum dtype dtype,
                                          int64_t matrix, int64_t row, int64_t column)
{
    const int64_t offset = matrix % x->period * x->inner_stride +
                           matrix / x->period * x->outer_stride + row * x->row_stride +
                           column * x->column_stride;

    return (const char *)x->data + offset * (int64_t)dtype_size(dtype);
}
