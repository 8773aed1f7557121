/* Products and triangular solves on cuBLAS. */
#include "core/base/util.h"
#include "kernels/cuda/linalg/libraries.h"
#include "kernels/cuda/linalg/linalg.h"

/* A real number that can be read as the real or the complex dtype of one precision. */
union factor {
    cuComplex in_single;
    cuDoubleComplex in_double;
};

static const cublasOperation_t operations[] = {[TRANSPOSE_NO] = CUBLAS_OP_N,
                                               [TRANSPOSE_YES] = CUBLAS_OP_T,
                                               [TRANSPOSE_CONJUGATE] = CUBLAS_OP_C};

static const void *set_factor(union factor *factor, enum dtype dtype, double value)
{
    if (dtype_real(dtype) != DTYPE_FLOAT64)
        factor->in_single = (cuComplex){(float)value, 0};
    else
        factor->in_double = (cuDoubleComplex){value, 0};
    return factor;
}

static cublasFillMode_t transposed_fill(bool upper)
{
    return upper ? CUBLAS_FILL_MODE_LOWER : CUBLAS_FILL_MODE_UPPER;
}

/* Transposed, c = op(a)·op(b) is cᵀ = op(bᵀ)·op(aᵀ). */
static cublasStatus_t enqueue_gemm(cublasHandle_t blas, const struct gemm_work *work)
{
    const struct matrices *a = &work->a, *b = &work->b, *c = &work->c;
    const cublasOperation_t op_a = operations[work->trans_a], op_b = operations[work->trans_b];
    const int64_t depth = work->trans_a == TRANSPOSE_NO ? a->columns : a->rows;
    const int64_t lda = library_leading_dimension(a), ldb = library_leading_dimension(b);
    const int64_t ldc = library_leading_dimension(c);
    union factor factors[2];
    const void *alpha = set_factor(&factors[0], c->dtype, work->alpha);
    const void *beta = set_factor(&factors[1], c->dtype, work->beta);

    if (a->dtype == DTYPE_FLOAT16 && c->batch == 1)
        return cublasGemmEx_64(blas, op_b, op_a, c->columns, c->rows, depth, alpha, b->data,
                               CUDA_R_16F, ldb, a->data, CUDA_R_16F, lda, beta, c->data,
                               library_type(c->dtype), ldc, CUBLAS_COMPUTE_32F,
                               CUBLAS_GEMM_DEFAULT);
    if (a->dtype == DTYPE_FLOAT16)
        return cublasGemmStridedBatchedEx_64(blas, op_b, op_a, c->columns, c->rows, depth, alpha,
                                             b->data, CUDA_R_16F, ldb, b->batch_stride, a->data,
                                             CUDA_R_16F, lda, a->batch_stride, beta, c->data,
                                             library_type(c->dtype), ldc, c->batch_stride, c->batch,
                                             CUBLAS_COMPUTE_32F, CUBLAS_GEMM_DEFAULT);
    if (c->batch == 1)
        return CALL_TYPED(c->dtype, cublas, gemm_64, blas, op_b, op_a, c->columns, c->rows, depth,
                          alpha, b->data, ldb, a->data, lda, beta, c->data, ldc);
    return CALL_TYPED(c->dtype, cublas, gemmStridedBatched_64, blas, op_b, op_a, c->columns,
                      c->rows, depth, alpha, b->data, ldb, b->batch_stride, a->data, lda,
                      a->batch_stride, beta, c->data, ldc, c->batch_stride, c->batch);
}

/* By default, cuBLAS may add the partial sums of a long product in the dtype of the result. */
static cublasStatus_t enqueue_half_gemm(cublasHandle_t blas, const struct gemm_work *work)
{
    cublasStatus_t status =
        cublasSetMathMode(blas, CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION);

    if (status == CUBLAS_STATUS_SUCCESS)
        status = enqueue_gemm(blas, work);
    cublasSetMathMode(blas, CUBLAS_DEFAULT_MATH);
    return status;
}

bool cuda_gemm(struct launch *launch, const struct gemm_work *work, struct error *err)
{
    cublasHandle_t blas = library_blas(launch, err);

    return blas &&
           (launch_is_preparing(launch) ||
            library_check_blas(work->c.dtype == DTYPE_FLOAT16 ? enqueue_half_gemm(blas, work)
                                                              : enqueue_gemm(blas, work),
                               "multiply matrices", err));
}

/* Transposed, aᴴ·a is aᵀ·(aᵀ)ᴴ. */
static cublasStatus_t enqueue_herk(cublasHandle_t blas, const struct herk_work *work)
{
    const struct matrices *a = &work->a, *c = &work->c;
    const cublasOperation_t adjoint = dtype_is(c->dtype, KIND_COMPLEX) ? CUBLAS_OP_C : CUBLAS_OP_T;
    union factor factors[2];

#define UPDATE(routine)                                                                            \
    routine(blas, transposed_fill(work->upper), work->upper ? CUBLAS_OP_N : adjoint, c->rows,      \
            work->upper ? a->rows : a->columns, set_factor(&factors[0], c->dtype, -1), a->data,    \
            library_leading_dimension(a), set_factor(&factors[1], c->dtype, 1), c->data,           \
            library_leading_dimension(c))
    if (dtype_is(c->dtype, KIND_COMPLEX))
        return c->dtype == DTYPE_COMPLEX64 ? UPDATE(cublasCherk_64) : UPDATE(cublasZherk_64);
    return c->dtype == DTYPE_FLOAT32 ? UPDATE(cublasSsyrk_64) : UPDATE(cublasDsyrk_64);
#undef UPDATE
}

bool cuda_herk(struct launch *launch, const struct herk_work *work, struct error *err)
{
    cublasHandle_t blas = library_blas(launch, err);

    return blas && (launch_is_preparing(launch) ||
                    library_check_blas(enqueue_herk(blas, work), "multiply matrices", err));
}

/* Transposed, op(a)·x = b is xᵀ·op(aᵀ) = bᵀ: the other side and triangle, and the same op. */
static cublasStatus_t enqueue_trsm(cublasHandle_t blas, const struct launch *launch,
                                   const struct trsm_work *work, bool batched)
{
    const struct matrices *a = &work->a, *b = &work->b;
    const cublasSideMode_t side = work->right ? CUBLAS_SIDE_LEFT : CUBLAS_SIDE_RIGHT;
    const cublasFillMode_t fill = transposed_fill(work->upper);
    const int64_t lda = library_leading_dimension(a), ldb = library_leading_dimension(b);
    union factor factor;
    const void *one = set_factor(&factor, b->dtype, 1);
    cublasStatus_t status = CUBLAS_STATUS_SUCCESS;

    for (int64_t i = 0; status == CUBLAS_STATUS_SUCCESS && i < b->batch;
         i += batched ? LIBRARY_MAX_BATCH : 1) {
        if (batched)
            status = CALL_TYPED(b->dtype, cublas, trsmBatched, blas, side, fill,
                                operations[work->trans], CUBLAS_DIAG_NON_UNIT, (int)b->columns,
                                (int)b->rows, one, library_addresses(launch, i), (int)lda,
                                library_addresses(launch, b->batch + i), (int)ldb,
                                (int)MIN(b->batch - i, LIBRARY_MAX_BATCH));
        else
            status = CALL_TYPED(b->dtype, cublas, trsm_64, blas, side, fill,
                                operations[work->trans], CUBLAS_DIAG_NON_UNIT, b->columns, b->rows,
                                one, library_matrix(a, i), lda, library_matrix(b, i), ldb);
    }
    return status;
}

bool cuda_trsm(struct launch *launch, const struct trsm_work *work, struct error *err)
{
    if (work->repairs)
        return cuda_substitute(launch, work, err);
    const struct matrices *const lists[] = {&work->a, &work->b, NULL};
    const int64_t batch = work->b.batch;
    const bool batched =
        library_suits_batching(&work->a, batch) && library_suits_batching(&work->b, batch);
    cublasHandle_t blas = library_blas(launch, err);

    if (!blas || (batched && !library_list_addresses(launch, lists, batch, err)))
        return false;
    return launch_is_preparing(launch) ||
           library_check_blas(enqueue_trsm(blas, launch, work, batched),
                              "solve a triangular system", err);
}
