#include "kernels/cuda/linalg/libraries.h"

#include <pthread.h>
#include <stdlib.h>

#include "core/base/util.h"
#include "kernels/cuda/map/map.h"
#include "kernels/cuda/runtime/peer_wait.h"
#include "kernels/cuda/runtime/recording.h"

enum { MAX_BATCHED_ORDER = 4096, ORDER_PER_MATRIX = 256 };

/* What cuBLAS advises for Hopper. Without a workspace of ours, a recording would allocate its own.
 */
#define BLAS_WORKSPACE_BYTES (32 * MIB)

struct libraries {
    pthread_mutex_t mutex; /* guards the making of handles, and every use of `sizer` */
    cusolverDnHandle_t sizer;
    cusolverDnHandle_t
        solver[LANE_COUNT]; /* these and `blas` belong to the holders of the leases */
    cublasHandle_t blas[LANE_COUNT];
    void *blas_workspaces[LANE_COUNT];
};

struct libraries *libraries_create(void)
{
    struct libraries *libraries = calloc(1, sizeof *libraries);

    if (libraries)
        pthread_mutex_init(&libraries->mutex, NULL);
    return libraries;
}

void libraries_destroy(struct libraries *libraries)
{
    if (!libraries)
        return;
    if (libraries->sizer)
        cusolverDnDestroy(libraries->sizer);
    for (int i = 0; i < LANE_COUNT; i++) {
        if (libraries->solver[i])
            cusolverDnDestroy(libraries->solver[i]);
        if (libraries->blas[i])
            cublasDestroy(libraries->blas[i]);
        if (libraries->blas_workspaces[i])
            cudaFree(libraries->blas_workspaces[i]);
    }
    pthread_mutex_destroy(&libraries->mutex);
    free(libraries);
}

bool library_check_blas(cublasStatus_t status, const char *action, struct error *err)
{
    return status == CUBLAS_STATUS_SUCCESS ||
           cuda_library_failed("cuBLAS", (int)status, status == CUBLAS_STATUS_ALLOC_FAILED, action,
                               err);
}

bool library_check_solver(cusolverStatus_t status, struct error *err)
{
    return status == CUSOLVER_STATUS_SUCCESS ||
           cuda_library_failed("cuSOLVER", (int)status, status == CUSOLVER_STATUS_ALLOC_FAILED,
                               "factor a matrix", err);
}

/* Drops the mutex meanwhile, for the calls whose handles exist. So another may make this one's. */
static void outlast_peer_waits(struct backend_device *device)
{
    pthread_mutex_unlock(&device->libraries->mutex);
    peer_waits_outlast(device->ordinal);
    pthread_mutex_lock(&device->libraries->mutex);
}

static bool make_blas(struct backend_device *device, enum lane_id lane, struct error *err)
{
    void **workspace = &device->libraries->blas_workspaces[lane];
    cublasHandle_t made;

    if (!device->libraries->blas[lane])
        outlast_peer_waits(device);
    if (device->libraries->blas[lane])
        return true;
    recording_forbid();
    const bool ok = (*workspace || cuda_check(cudaMalloc(workspace, BLAS_WORKSPACE_BYTES),
                                              "start linear algebra", err)) &&
                    library_check_blas(cublasCreate(&made), "start linear algebra", err);
    recording_allow();
    if (!ok)
        return false;
    device->libraries->blas[lane] = made;
    return cuda_device_await_setup(device, err);
}

static bool make_solver(struct backend_device *device, cusolverDnHandle_t *handle,
                        struct error *err)
{
    cusolverDnHandle_t made;

    if (!*handle)
        outlast_peer_waits(device);
    if (*handle)
        return true;
    recording_forbid();
    const cusolverStatus_t status = cusolverDnCreate(&made);
    recording_allow();
    if (!library_check_solver(status, err))
        return false;
    *handle = made;
    return cuda_device_await_setup(device, err);
}

/* Setting the stream also resets the workspace. */
static cublasStatus_t aim_blas(const struct libraries *libraries, const struct launch *launch)
{
    cublasHandle_t blas = libraries->blas[launch->lane];
    const cublasStatus_t status = cublasSetStream(blas, launch->stream->handle);

    return status != CUBLAS_STATUS_SUCCESS
               ? status
               : cublasSetWorkspace(blas, libraries->blas_workspaces[launch->lane],
                                    BLAS_WORKSPACE_BYTES);
}

cublasHandle_t library_blas(const struct launch *launch, struct error *err)
{
    struct libraries *libraries = launch->device->libraries;
    bool ok;

    if (!cuda_device_enter(launch->device, err))
        return NULL;
    if (launch_is_preparing(launch)) {
        pthread_mutex_lock(&libraries->mutex);
        ok = make_blas(launch->device, launch->lane, err);
        pthread_mutex_unlock(&libraries->mutex);
    } else {
        ok = library_check_blas(aim_blas(libraries, launch), "start linear algebra", err);
    }
    return ok ? libraries->blas[launch->lane] : NULL;
}

cusolverDnHandle_t library_solver(struct launch *launch, struct error *err)
{
    struct libraries *libraries = launch->device->libraries;
    bool ok;

    if (!cuda_device_enter(launch->device, err))
        return NULL;
    if (launch_is_preparing(launch)) {
        launch->is_unrecordable = true;
        pthread_mutex_lock(&libraries->mutex);
        ok = make_solver(launch->device, &libraries->solver[launch->lane], err);
        pthread_mutex_unlock(&libraries->mutex);
    } else {
        ok = library_check_solver(
            cusolverDnSetStream(libraries->solver[launch->lane], launch->stream->handle), err);
    }
    return ok ? libraries->solver[launch->lane] : NULL;
}

bool workspace_measure(struct workspace *workspace, const struct launch *launch,
                       workspace_query *measure, const void *subject, struct error *err)
{
    struct libraries *libraries = launch->device->libraries;

    *workspace = (struct workspace){0};
    if (!launch_is_preparing(launch))
        return library_check_solver(measure(libraries->solver[launch->lane], subject, workspace),
                                    err);
    pthread_mutex_lock(&libraries->mutex);
    const bool ok = make_solver(launch->device, &libraries->sizer, err) &&
                    library_check_solver(measure(libraries->sizer, subject, workspace), err);
    pthread_mutex_unlock(&libraries->mutex);
    return ok;
}

bool workspace_allocate_host(struct workspace *workspace, struct error *err)
{
    if (workspace->host_bytes == 0)
        return true;
    workspace->host = malloc(workspace->host_bytes);
    return workspace->host || error_no_memory(err);
}

void workspace_free_host(struct workspace *workspace, const struct launch *launch)
{
    if (workspace->host)
        cudaStreamSynchronize(launch->stream->handle);
    free(workspace->host);
    workspace->host = NULL;
}

cudaDataType library_type(enum dtype dtype)
{
    if (dtype == DTYPE_FLOAT16)
        return CUDA_R_16F;
    if (dtype_real(dtype) == DTYPE_FLOAT32)
        return dtype_is(dtype, KIND_COMPLEX) ? CUDA_C_32F : CUDA_R_32F;
    return dtype_is(dtype, KIND_COMPLEX) ? CUDA_C_64F : CUDA_R_64F;
}

void *library_matrix(const struct matrices *a, int64_t index)
{
    return (char *)a->data + index * a->batch_stride * (int64_t)dtype_size(a->dtype);
}

/* The stride of a single row is arbitrary, but the libraries check it. */
int64_t library_leading_dimension(const struct matrices *a)
{
    return a->rows > 1 ? a->row_stride : MAX(a->columns, 1);
}

/* The batched routines are written for small matrices. A few large ones fill the GPU better one at
 * a time. */
bool library_suits_batching(const struct matrices *a, int64_t batch)
{
    return batch > 1 && a->rows < batch * ORDER_PER_MATRIX &&
           MAX(a->rows, a->columns) <= MAX_BATCHED_ORDER &&
           library_leading_dimension(a) * a->rows <= INT32_MAX;
}

void *library_addresses(const struct launch *launch, int64_t first)
{
    return launch_is_preparing(launch) ? NULL : (void **)launch->scratch + first;
}

bool library_list_addresses(struct launch *launch, const struct matrices *const *lists,
                            int64_t batch, struct error *err)
{
    int64_t count = 0;

    for (const struct matrices *a; (a = *lists++); count += batch) {
        const struct expr addresses = {
            .shape = {1, {batch}},
            .node_count = 3,
            .input_count = 1,
            .scalar_count = 1,
            .nodes = {{EXPR_INDEX, DTYPE_INT64},
                      {EXPR_SCALAR, DTYPE_INT64},
                      {EXPR_ADD, DTYPE_INT64, .arg_count = 2, .args = {0, 1}}},
            .inputs = {{.strides = {a->batch_stride * (int64_t)dtype_size(a->dtype)}}},
            .scalars = {{.u = (uintptr_t)a->data}},
        };
        const struct map_work work = {
            &addresses, {library_addresses(launch, count), DTYPE_INT64, addresses.shape, {1}}};

        if (!cuda_map_itemwise(launch, &work, err))
            return false;
    }
    if (launch_is_preparing(launch))
        launch->scratch_bytes = (size_t)count * sizeof(void *);
    return true;
}
