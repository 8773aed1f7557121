/* LU factors and solves: cuBLAS for many small matrices, and cuSOLVER for the rest. */
#include "core/base/util.h"
#include "kernels/cuda/linalg/libraries.h"
#include "kernels/cuda/linalg/linalg.h"
#include "kernels/cuda/map/map.h"
#include "kernels/cuda/runtime/arguments.h"

enum { MAX_BATCHED_ORDER = 512, ORDER_PER_MATRIX = 16 };

/* cuBLAS gives each matrix a single block, so it needs more of them than other batches do. */
static bool suits_batching(const struct matrices *a)
{
    return a->batch > 1 && a->rows <= MIN(MAX_BATCHED_ORDER, a->batch * ORDER_PER_MATRIX);
}

/* cuSOLVER's routines for matrices of any size have 64-bit pivots, which are kept in scratch. */
static size_t wide_pivot_bytes(const struct matrices *a)
{
    return align_up((size_t)(a->batch * a->rows) * sizeof(int64_t), SCRATCH_ALIGNMENT);
}

static bool convert_pivots(struct launch *launch, const struct lu_work *work, bool widen,
                           struct error *err)
{
    const enum dtype from = widen ? DTYPE_INT32 : DTYPE_INT64;
    const enum dtype to = widen ? DTYPE_INT64 : DTYPE_INT32;
    const struct expr pivots = {
        .shape = {1, {work->a.batch * work->a.rows}},
        .node_count = 2,
        .input_count = 1,
        .nodes = {{EXPR_INPUT, from}, {EXPR_CAST, to, .arg_count = 1}},
        .inputs = {{widen ? work->pivots : launch->scratch, {1}}},
    };
    const struct map_work map = {&pivots,
                                 {widen ? launch->scratch : work->pivots, to, pivots.shape, {1}}};

    return cuda_map_itemwise(launch, &map, err);
}

static cusolverStatus_t measure(cusolverDnHandle_t solver, const void *subject,
                                struct workspace *workspace)
{
    const struct matrices *a = subject;
    const cudaDataType type = library_type(a->dtype);

    return cusolverDnXgetrf_bufferSize(solver, NULL, a->rows, a->rows, type, a->data, a->rows, type,
                                       &workspace->device_bytes, &workspace->host_bytes);
}

static bool factor_singly(struct launch *launch, const struct lu_work *work, struct error *err)
{
    const struct matrices *a = &work->a;
    const cudaDataType type = library_type(a->dtype);
    cusolverDnHandle_t solver = library_solver(launch, err);
    struct workspace workspace;

    if (!solver || !workspace_measure(&workspace, launch, measure, a, err))
        return false;
    if (launch_is_preparing(launch)) {
        launch->scratch_bytes = wide_pivot_bytes(a) + workspace.device_bytes;
        return convert_pivots(launch, work, false, err);
    }
    bool ok = workspace_allocate_host(&workspace, err);
    for (int64_t i = 0; ok && i < a->batch; i++)
        ok = library_check_solver(
            cusolverDnXgetrf(solver, NULL, a->rows, a->rows, type, library_matrix(a, i), a->rows,
                             (int64_t *)launch->scratch + i * a->rows, type,
                             (char *)launch->scratch + wide_pivot_bytes(a), workspace.device_bytes,
                             workspace.host, workspace.host_bytes, work->info + i),
            err);
    workspace_free_host(&workspace, launch);
    return ok && convert_pivots(launch, work, false, err);
}

static bool factor_together(struct launch *launch, const struct lu_work *work, struct error *err)
{
    const struct matrices *a = &work->a, *const lists[] = {a, NULL};
    const int n = (int)a->rows;
    cublasHandle_t blas = library_blas(launch, err);
    bool ok = blas && library_list_addresses(launch, lists, a->batch, err);

    if (launch_is_preparing(launch))
        return ok;
    for (int64_t i = 0; ok && i < a->batch; i += LIBRARY_MAX_BATCH)
        ok = library_check_blas(CALL_TYPED(a->dtype, cublas, getrfBatched, blas, n,
                                           library_addresses(launch, i), n, work->pivots + i * n,
                                           work->info + i,
                                           (int)MIN(a->batch - i, LIBRARY_MAX_BATCH)),
                                "factor a matrix", err);
    return ok;
}

bool cuda_getrf(struct launch *launch, const struct lu_work *work, struct error *err)
{
    return suits_batching(&work->a) ? factor_together(launch, work, err)
                                    : factor_singly(launch, work, err);
}

static cublasOperation_t operation_of(const struct lu_work *work)
{
    if (!work->adjoint)
        return CUBLAS_OP_N;
    return dtype_is(work->a.dtype, KIND_COMPLEX) ? CUBLAS_OP_C : CUBLAS_OP_T;
}

static bool solve_singly(struct launch *launch, const struct lu_work *work, struct error *err)
{
    const struct matrices *a = &work->a, *b = &work->b;
    const cudaDataType type = library_type(a->dtype);
    cusolverDnHandle_t solver = library_solver(launch, err);
    bool ok = solver && convert_pivots(launch, work, true, err);

    if (launch_is_preparing(launch)) {
        launch->scratch_bytes = wide_pivot_bytes(a) + sizeof(int);
        return ok;
    }
    int *unread_info = (int *)((char *)launch->scratch + wide_pivot_bytes(a));
    for (int64_t i = 0; ok && i < a->batch; i++)
        ok = library_check_solver(cusolverDnXgetrs(solver, NULL, operation_of(work), a->rows,
                                                   b->rows, type, library_matrix(a, i), a->rows,
                                                   (int64_t *)launch->scratch + i * a->rows, type,
                                                   library_matrix(b, i), a->rows, unread_info),
                                  err);
    return ok;
}

static bool solve_together(struct launch *launch, const struct lu_work *work, struct error *err)
{
    const struct matrices *a = &work->a, *const lists[] = {a, &work->b, NULL};
    const int n = (int)a->rows;
    cublasHandle_t blas = library_blas(launch, err);
    bool ok = blas && library_list_addresses(launch, lists, a->batch, err);
    int unread_info; /* it only repeats the status */

    if (launch_is_preparing(launch))
        return ok;
    for (int64_t i = 0; ok && i < a->batch; i += LIBRARY_MAX_BATCH)
        ok = library_check_blas(CALL_TYPED(a->dtype, cublas, getrsBatched, blas, operation_of(work),
                                           n, (int)work->b.rows, library_addresses(launch, i), n,
                                           work->pivots + i * n,
                                           library_addresses(launch, a->batch + i), n, &unread_info,
                                           (int)MIN(a->batch - i, LIBRARY_MAX_BATCH)),
                                "solve a linear system", err);
    return ok;
}

bool cuda_getrs(struct launch *launch, const struct lu_work *work, struct error *err)
{
    if (suits_batching(&work->a) && work->b.rows <= work->a.batch * MAX_BATCHED_ORDER &&
        work->b.rows <= LIBRARY_MAX_BATCH)
        return solve_together(launch, work, err);
    return solve_singly(launch, work, err);
}
