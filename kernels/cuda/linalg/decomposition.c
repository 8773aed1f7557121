/* Eigenvalue, QR and singular value decompositions on cuSOLVER. */
#include <float.h>

#include "kernels/cuda/linalg/libraries.h"
#include "kernels/cuda/linalg/linalg.h"
#include "kernels/cuda/runtime/recording.h"

/* Calls the routine for a dtype, where the complex ones have another name. */
#define CALL_NAMED(dtype, real, complex, ...)                                                      \
    ((dtype) == DTYPE_FLOAT32     ? cusolverDnS##real(__VA_ARGS__)                                 \
     : (dtype) == DTYPE_FLOAT64   ? cusolverDnD##real(__VA_ARGS__)                                 \
     : (dtype) == DTYPE_COMPLEX64 ? cusolverDnC##complex(__VA_ARGS__)                              \
                                  : cusolverDnZ##complex(__VA_ARGS__))

/* One call of a routine. Its scratch holds the workspace, and then a spare matrix if it needs one.
 */
struct step {
    struct decomposition_work work; /* the matrices that it takes */
    cudaDataType type, value_type;
    cusolverEigMode_t mode;
    cusolverDnParams_t params;
    cusolverDnHandle_t solver;
    struct workspace workspace;
    struct launch *launch;
    bool *is_refused; /* set if the library will not take matrices of this size */
};

#define WORKSPACE_OF(step)                                                                         \
    (step)->launch->scratch, (step)->workspace.device_bytes, (step)->workspace.host,               \
        (step)->workspace.host_bytes

static size_t column_bytes(const struct decomposition_work *work, int count)
{
    return (size_t)work->rows * (size_t)count * dtype_size(work->dtype);
}

static bool copy(const struct step *step, void *to, const void *from, int columns,
                 struct error *err)
{
    return cuda_check(cudaMemcpyAsync(to, from, column_bytes(&step->work, columns),
                                      cudaMemcpyDeviceToDevice, step->launch->stream->handle),
                      "copy a matrix", err);
}

/* The iterations report a breakdown on their data as a failure to execute. If it was the GPU that
 * failed, the next call to it says so. */
static bool check_iteration(const struct step *step, cusolverStatus_t status, struct error *err)
{
    if (status != CUSOLVER_STATUS_EXECUTION_FAILED)
        return library_check_solver(status, err);
    return cuda_check(cudaMemsetAsync(step->work.info, 1, (size_t)step->work.batch * sizeof(int),
                                      step->launch->stream->handle),
                      "decompose a matrix", err);
}

static cusolverStatus_t measure_eigh(cusolverDnHandle_t solver, const struct step *step,
                                     struct workspace *needs)
{
    const struct decomposition_work *work = &step->work;
    const int n = work->rows;

    if (work->batch > 1)
        return cusolverDnXsyevBatched_bufferSize(
            solver, step->params, step->mode, CUBLAS_FILL_MODE_LOWER, n, step->type, work->a, n,
            step->value_type, work->values, step->type, &needs->device_bytes, &needs->host_bytes,
            work->batch);
    return cusolverDnXsyevd_bufferSize(solver, step->params, step->mode, CUBLAS_FILL_MODE_LOWER, n,
                                       step->type, work->a, n, step->value_type, work->values,
                                       step->type, &needs->device_bytes, &needs->host_bytes);
}

static bool run_eigh(const struct step *step, struct error *err)
{
    const struct decomposition_work *work = &step->work;
    const int n = work->rows;

    return check_iteration(
        step,
        work->batch > 1
            ? cusolverDnXsyevBatched(step->solver, step->params, step->mode, CUBLAS_FILL_MODE_LOWER,
                                     n, step->type, work->a, n, step->value_type, work->values,
                                     step->type, WORKSPACE_OF(step), work->info, work->batch)
            : cusolverDnXsyevd(step->solver, step->params, step->mode, CUBLAS_FILL_MODE_LOWER, n,
                               step->type, work->a, n, step->value_type, work->values, step->type,
                               WORKSPACE_OF(step), work->info),
        err);
}

static cusolverStatus_t measure_eig(cusolverDnHandle_t solver, const struct step *step,
                                    struct workspace *needs)
{
    const struct decomposition_work *work = &step->work;
    const int n = work->rows;

    return cusolverDnXgeev_bufferSize(solver, step->params, CUSOLVER_EIG_MODE_NOVECTOR, step->mode,
                                      n, step->type, work->a, n, step->value_type, work->values,
                                      step->type, NULL, n, step->type, work->u, n, step->type,
                                      &needs->device_bytes, &needs->host_bytes);
}

static bool run_eig(const struct step *step, struct error *err)
{
    const struct decomposition_work *work = &step->work;
    const int n = work->rows;

    return check_iteration(step,
                           cusolverDnXgeev(step->solver, step->params, CUSOLVER_EIG_MODE_NOVECTOR,
                                           step->mode, n, step->type, work->a, n, step->value_type,
                                           work->values, step->type, NULL, n, step->type, work->u,
                                           n, step->type, WORKSPACE_OF(step), work->info),
                           err);
}

static cusolverStatus_t measure_qr(cusolverDnHandle_t solver, const struct step *step,
                                   struct workspace *needs)
{
    const struct decomposition_work *work = &step->work;
    const int m = work->rows;
    int count = 0;
    cusolverStatus_t status = cusolverDnXgeqrf_bufferSize(
        solver, step->params, m, work->columns, step->type, work->a, m, step->type, work->values,
        step->type, &needs->device_bytes, &needs->host_bytes);

    if (status == CUSOLVER_STATUS_SUCCESS && work->vector_count > 0)
        status =
            CALL_NAMED(work->dtype, orgqr_bufferSize, ungqr_bufferSize, solver, m,
                       work->vector_count, MIN(m, work->columns), work->u, m, work->values, &count);
    needs->device_bytes = MAX(needs->device_bytes, (size_t)count * dtype_size(work->dtype));
    return count < 0 ? CUSOLVER_STATUS_INVALID_VALUE : status;
}

static bool run_qr(const struct step *step, struct error *err)
{
    const struct decomposition_work *work = &step->work;
    const int m = work->rows, k = MIN(m, work->columns);
    const int count = (int)MIN(step->workspace.device_bytes / dtype_size(work->dtype), INT32_MAX);

    if (!library_check_solver(cusolverDnXgeqrf(step->solver, step->params, m, work->columns,
                                               step->type, work->a, m, step->type, work->values,
                                               step->type, WORKSPACE_OF(step), work->info),
                              err))
        return false;
    return work->vector_count == 0 ||
           (copy(step, work->u, work->a, k, err) &&
            library_check_solver(CALL_NAMED(work->dtype, orgqr, ungqr, step->solver, m,
                                            work->vector_count, k, work->u, m, work->values,
                                            step->launch->scratch, count, work->info),
                                 err));
}

static cusolverStatus_t measure_svd(cusolverDnHandle_t solver, const struct step *step,
                                    struct workspace *needs)
{
    const struct decomposition_work *work = &step->work;
    const signed char job = work->vector_count ? 'A' : 'N';
    const int n = work->rows;
    struct workspace polar = {0};
    cusolverStatus_t status = cusolverDnXgesvd_bufferSize(
        solver, step->params, job, job, n, n, step->type, work->a, n, step->value_type,
        work->values, step->type, work->u, n, step->type, work->vh, n, step->type,
        &needs->device_bytes, &needs->host_bytes);

    if (status == CUSOLVER_STATUS_SUCCESS && work->vector_count)
        status = cusolverDnXgesvdp_bufferSize(solver, step->params, step->mode, 1, n, n, step->type,
                                              work->a, n, step->value_type, work->values,
                                              step->type, work->u, n, step->type, work->vh, n,
                                              step->type, &polar.device_bytes, &polar.host_bytes);
    needs->device_bytes = MAX(needs->device_bytes, polar.device_bytes);
    needs->host_bytes = MAX(needs->host_bytes, polar.host_bytes);
    return status;
}

static bool store_adjoint(const struct step *step, void *to, const void *from, struct error *err)
{
    static const float singles[] = {1, 0, 0, 0};
    static const double doubles[] = {1, 0, 0, 0};
    const struct decomposition_work *work = &step->work;
    const bool is_single = dtype_real(work->dtype) == DTYPE_FLOAT32;
    const void *one = is_single ? (const void *)singles : doubles, *zero = doubles + 2;
    const int n = work->rows;
    cublasHandle_t blas = library_blas(step->launch, err);

    return blas &&
           library_check_blas(CALL_TYPED(work->dtype, cublas, geam, blas, CUBLAS_OP_C, CUBLAS_OP_N,
                                         n, n, one, from, n, zero, to, n, to, n),
                              "transpose a matrix", err);
}

/* The way through the polar decomposition is several times faster than QR iteration, but it
 * perturbs a matrix that is nearly singular. So it works on a copy, and may leave that undone. */
static bool try_polar(const struct step *step, bool *is_done, struct error *err)
{
    const struct decomposition_work *work = &step->work;
    cudaStream_t stream = step->launch->stream->handle;
    void *v = (char *)step->launch->scratch + step->workspace.device_bytes;
    const int n = work->rows;
    double perturbation = 0;
    int info = 0;

    if (!copy(step, work->vh, work->a, n, err) ||
        !check_iteration(step,
                         cusolverDnXgesvdp(step->solver, step->params, step->mode, 1, n, n,
                                           step->type, work->vh, n, step->value_type, work->values,
                                           step->type, work->u, n, step->type, v, n, step->type,
                                           WORKSPACE_OF(step), work->info, &perturbation),
                         err) ||
        !cuda_check(cudaMemcpyAsync(&info, work->info, sizeof info, cudaMemcpyDeviceToHost, stream),
                    "decompose a matrix", err) ||
        !cuda_check(cudaStreamSynchronize(stream), "decompose a matrix", err))
        return false;
    *is_done = info == 0 && perturbation == 0;
    return !*is_done || store_adjoint(step, work->vh, v, err);
}

static bool run_svd(const struct step *step, struct error *err)
{
    const struct decomposition_work *work = &step->work;
    const signed char job = work->vector_count ? 'A' : 'N';
    const int n = work->rows;
    bool is_done = false;

    if (work->vector_count && !try_polar(step, &is_done, err))
        return false;
    return is_done ||
           check_iteration(step,
                           cusolverDnXgesvd(step->solver, step->params, job, job, n, n, step->type,
                                            work->a, n, step->value_type, work->values, step->type,
                                            work->u, n, step->type, work->vh, n, step->type,
                                            WORKSPACE_OF(step), work->info),
                           err);
}

static const struct {
    cusolverStatus_t (*measure)(cusolverDnHandle_t, const struct step *, struct workspace *);
    bool (*run)(const struct step *, struct error *);
} routines[] = {
    [DECOMPOSITION_EIGH] = {measure_eigh, run_eigh},
    [DECOMPOSITION_EIG] = {measure_eig, run_eig},
    [DECOMPOSITION_QR] = {measure_qr, run_qr},
    [DECOMPOSITION_SVD] = {measure_svd, run_svd},
};

static cusolverStatus_t measure(cusolverDnHandle_t solver, const void *subject,
                                struct workspace *needs)
{
    const struct step *step = subject;
    const cusolverStatus_t status = routines[step->work.kind].measure(solver, step, needs);

    *step->is_refused = status == CUSOLVER_STATUS_INVALID_VALUE;
    needs->device_bytes = align_up(needs->device_bytes, 256);
    return status;
}

/* Sets the step's matrices, from `first` on, and what they need. */
static bool aim(struct step *step, const struct decomposition_work *work, int64_t first,
                struct error *err)
{
    step->work =
        decomposition_part(work, first, MIN(decomposition_group(work), work->batch - first));
    if (workspace_measure(&step->workspace, step->launch, measure, step, err))
        return true;
    if (*step->is_refused)
        error_record(err, ERROR_TOO_LARGE, NULL,
                     "a matrix of %d by %d is too large for cuSOLVER to decompose", work->rows,
                     work->columns);
    return false;
}

/* The last step may have fewer matrices, and so another routine. */
static bool prepare(struct step *step, const struct decomposition_work *work, struct error *err)
{
    const int64_t group = decomposition_group(work);
    const bool is_polar = work->kind == DECOMPOSITION_SVD && work->vector_count;

    if (!aim(step, work, (work->batch - 1) / group * group, err))
        return false;
    const size_t last_bytes = step->workspace.device_bytes;
    if (!aim(step, work, 0, err))
        return false;
    step->launch->scratch_bytes = MAX(last_bytes, step->workspace.device_bytes) +
                                  (is_polar ? column_bytes(work, work->columns) : 0);
    return !is_polar || library_blas(step->launch, err);
}

static bool run(struct step *step, const struct decomposition_work *work, struct error *err)
{
    bool ok = true;

    recording_forbid();
    for (int64_t first = 0; ok && first < work->batch; first += step->work.batch) {
        ok = aim(step, work, first, err) && workspace_allocate_host(&step->workspace, err) &&
             routines[work->kind].run(step, err);
        workspace_free_host(&step->workspace, step->launch);
    }
    recording_allow();
    return ok;
}

static bool decompose_by_library(struct launch *launch, const struct decomposition_work *work,
                                 struct error *err)
{
    bool is_refused = false;
    struct step step = {
        .type = library_type(work->dtype),
        .value_type = library_type(decomposition_value_dtype(work->kind, work->dtype)),
        .mode = work->vector_count ? CUSOLVER_EIG_MODE_VECTOR : CUSOLVER_EIG_MODE_NOVECTOR,
        .solver = library_solver(launch, err),
        .launch = launch,
        .is_refused = &is_refused,
    };

    if (!step.solver || !library_check_solver(cusolverDnCreateParams(&step.params), err))
        return false;
    const bool ok = launch_is_preparing(launch) ? prepare(&step, work, err) : run(&step, work, err);
    cusolverDnDestroyParams(step.params);
    return ok;
}

bool cuda_decompose(struct launch *launch, const struct decomposition_work *work, struct error *err)
{
    return cuda_decomposition_is_small(launch, work) ? cuda_small_decompose(launch, work, err)
                                                     : decompose_by_library(launch, work, err);
}
