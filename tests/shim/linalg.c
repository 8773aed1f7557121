/* The handles of cuBLAS and cuSOLVER. */
#include "tests/shim/linalg.h"

void linalg_check_handle(const char *call, const void *handle)
{
    owners_check(call, OWNED_HANDLE, (uintptr_t)handle);
    shim_trace("routine", shim_current_gpu(call));
}

void linalg_check_pointer(const char *call, const void *pointer)
{
    owners_check_address(call, (uintptr_t)pointer, shim_current_gpu(call));
}

STAND_IN(cublasStatus_t, cublasCreate_v2, cublasHandle_t *handle)
{
    shim_load_code("cublasCreate");
    const cublasStatus_t status = FORWARD(cublasCreate_v2, handle);

    if (!shim.forwards)
        *handle = mock_object_create();
    if (status == CUBLAS_STATUS_SUCCESS)
        owners_add("cublasCreate", OWNED_HANDLE, *handle);
    return status;
}

STAND_IN(cublasStatus_t, cublasDestroy_v2, cublasHandle_t handle)
{
    owners_remove("cublasDestroy", OWNED_HANDLE, (uintptr_t)handle);
    const cublasStatus_t status = FORWARD(cublasDestroy_v2, handle);
    mock_object_destroy(handle);
    return status;
}

STAND_IN(cusolverStatus_t, cusolverDnCreate, cusolverDnHandle_t *handle)
{
    shim_load_code("cusolverDnCreate");
    const cusolverStatus_t status = FORWARD(cusolverDnCreate, handle);

    if (!shim.forwards)
        *handle = mock_object_create();
    if (status == CUSOLVER_STATUS_SUCCESS)
        owners_add("cusolverDnCreate", OWNED_HANDLE, *handle);
    return status;
}

STAND_IN(cusolverStatus_t, cusolverDnDestroy, cusolverDnHandle_t handle)
{
    owners_remove("cusolverDnDestroy", OWNED_HANDLE, (uintptr_t)handle);
    const cusolverStatus_t status = FORWARD(cusolverDnDestroy, handle);
    mock_object_destroy(handle);
    return status;
}
