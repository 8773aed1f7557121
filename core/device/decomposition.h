/* The work of eigenvalue, QR and singular value decompositions. Its layouts are LAPACK's: every
 * matrix is dense and column-major, and those of a batch follow one another. */
#pragma once

#include "core/base/dtype.h"
#include "core/base/util.h"

enum decomposition_kind {
    /* Of the Hermitian matrix whose lower triangle is in `a`. The values are real and ascend. The
     * vectors replace `a`. */
    DECOMPOSITION_EIGH,
    /* Of a square matrix. The values are complex, and the vectors, of length 1, go to `u`. A real
     * matrix has each conjugate pair side by side, the positive imaginary part first, and their
     * two columns hold the real and imaginary parts of the first one's vector. */
    DECOMPOSITION_EIG,
    /* R replaces the upper triangle of `a`, and the first columns of Q go to `u`. The values, of
     * the matrices' dtype, are only room to work in. */
    DECOMPOSITION_QR,
    /* Of a square matrix, as u·diag(values)·vh. The values are real and descend. */
    DECOMPOSITION_SVD,
};

/* The items are finite, and the largest of a matrix is zero or not far from 1. No matrix is empty,
 * or has more than INT_MAX items. */
struct decomposition_work {
    enum decomposition_kind kind;
    enum dtype dtype; /* float32, float64, complex64 or complex128 */
    int64_t batch;
    int rows, columns;
    int vector_count; /* 0 for none; else `rows`, or for QR any from the number of values to that */
    void *a;          /* destroyed */
    void *values;     /* MIN(rows, columns) for each matrix */
    int32_t *info;    /* for each matrix, 0 if it converged */
    void *u, *vh;     /* rows by vector_count, or NULL where the work has none */
};

static inline enum dtype decomposition_value_dtype(enum decomposition_kind kind, enum dtype dtype)
{
    if (kind == DECOMPOSITION_EIG)
        return dtype_promote(dtype, DTYPE_COMPLEX64);
    return kind == DECOMPOSITION_QR ? dtype : dtype_real(dtype);
}

/* The same work on `count` of its matrices. */
static inline struct decomposition_work decomposition_part(const struct decomposition_work *work,
                                                           int64_t first, int64_t count)
{
    const size_t column_bytes = (size_t)work->rows * dtype_size(work->dtype);
    const size_t vector_bytes = column_bytes * (size_t)work->vector_count;
    const size_t value_bytes = (size_t)MIN(work->rows, work->columns) *
                               dtype_size(decomposition_value_dtype(work->kind, work->dtype));
    struct decomposition_work part = *work;

    part.batch = count;
    if (!work->a)
        return part;
    part.a = (char *)work->a + (size_t)first * column_bytes * (size_t)work->columns;
    part.values = (char *)work->values + (size_t)first * value_bytes;
    part.info += first;
    part.u = work->u ? (char *)work->u + (size_t)first * vector_bytes : NULL;
    part.vh = work->vh ? (char *)work->vh + (size_t)first * vector_bytes : NULL;
    return part;
}

/* How many matrices one call of a GPU's library takes. Its workspace grows with them. */
static inline int64_t decomposition_group(const struct decomposition_work *work)
{
    enum { MOST_MATRICES = 1024, MOST_ITEMS = 1 << 24 };

    if (work->kind != DECOMPOSITION_EIGH)
        return 1;
    return MAX(1, MIN(MOST_MATRICES, MOST_ITEMS / work->rows / work->columns));
}

/* What a GPU's own kernels hold of each matrix and its vectors. */

static inline enum dtype decomposition_held_dtype(const struct decomposition_work *work)
{
    return dtype_promote(work->dtype, decomposition_value_dtype(work->kind, work->dtype));
}

static inline int64_t decomposition_held_columns(const struct decomposition_work *work)
{
    if (work->kind == DECOMPOSITION_QR)
        return MAX(work->columns, work->vector_count);
    return (int64_t)work->columns + (work->kind == DECOMPOSITION_EIGH ? 1 : work->vector_count);
}

/* Whether those take the work, all in one launch. A matrix has at most a warp, so the library is
 * faster for a few that are not very small. */
static inline bool decomposition_is_small(const struct decomposition_work *work)
{
    enum { MOST_BYTES = 88 << 10, ALWAYS_ORDER = 32, LEAST_BATCH = 8 };
    enum { MOST_EIGH_ORDER = 64, LEAST_EIGH_BATCH = 256 }; /* the library takes those in groups */
    const int order = MIN(work->rows, work->columns);

    if (work->rows * decomposition_held_columns(work) >
        (int64_t)(MOST_BYTES / dtype_size(decomposition_held_dtype(work))))
        return false;
    if (order <= ALWAYS_ORDER)
        return true;
    if (work->kind == DECOMPOSITION_EIGH)
        return order <= MOST_EIGH_ORDER && work->batch >= LEAST_EIGH_BATCH;
    return work->batch >= LEAST_BATCH;
}
