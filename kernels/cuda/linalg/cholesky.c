/* Cholesky factors on cuSOLVER. */
#include "core/base/util.h"
#include "kernels/cuda/linalg/libraries.h"
#include "kernels/cuda/linalg/linalg.h"

static cusolverStatus_t measure(cusolverDnHandle_t solver, const void *subject,
                                struct workspace *workspace)
{
    const struct matrices *a = subject;
    const cudaDataType type = library_type(a->dtype);

    return cusolverDnXpotrf_bufferSize(solver, NULL, CUBLAS_FILL_MODE_LOWER, a->rows, type, a->data,
                                       library_leading_dimension(a), type, &workspace->device_bytes,
                                       &workspace->host_bytes);
}

static bool factor_together(cusolverDnHandle_t solver, struct launch *launch,
                            const struct potrf_work *work, struct error *err)
{
    const struct matrices *a = &work->a, *const lists[] = {a, NULL};
    bool ok = library_list_addresses(launch, lists, a->batch, err);

    if (launch_is_preparing(launch))
        return ok;
    for (int64_t i = 0; ok && i < a->batch; i += LIBRARY_MAX_BATCH)
        ok = library_check_solver(CALL_TYPED(a->dtype, cusolverDn, potrfBatched, solver,
                                             CUBLAS_FILL_MODE_LOWER, (int)a->rows,
                                             library_addresses(launch, i),
                                             (int)library_leading_dimension(a), work->info + i,
                                             (int)MIN(a->batch - i, LIBRARY_MAX_BATCH)),
                                  err);
    return ok;
}

static bool factor_singly(cusolverDnHandle_t solver, struct launch *launch,
                          const struct potrf_work *work, struct error *err)
{
    const struct matrices *a = &work->a;
    const cudaDataType type = library_type(a->dtype);
    struct workspace workspace;

    if (!workspace_measure(&workspace, launch, measure, a, err))
        return false;
    if (launch_is_preparing(launch)) {
        launch->scratch_bytes = workspace.device_bytes;
        return true;
    }
    bool ok = workspace_allocate_host(&workspace, err);
    for (int64_t i = 0; ok && i < a->batch; i++)
        ok = library_check_solver(
            cusolverDnXpotrf(solver, NULL, CUBLAS_FILL_MODE_LOWER, a->rows, type,
                             library_matrix(a, i), library_leading_dimension(a), type,
                             launch->scratch, launch->scratch_bytes, workspace.host,
                             workspace.host_bytes, work->info + i),
            err);
    workspace_free_host(&workspace, launch);
    return ok;
}

bool cuda_potrf_plain(struct launch *launch, const struct potrf_work *work, struct error *err)
{
    cusolverDnHandle_t solver = library_solver(launch, err);

    if (!solver)
        return false;
    if (library_suits_batching(&work->a, work->a.batch))
        return factor_together(solver, launch, work, err);
    return factor_singly(solver, launch, work, err);
}
