#include "kernels/cuda/runtime/status.h"

/* After these, every call on the device fails until the process restarts. */
static bool is_sticky(cudaError_t status)
{
    switch (status) {
    case cudaErrorAssert:
    case cudaErrorContained:
    case cudaErrorContextIsDestroyed:
    case cudaErrorECCUncorrectable:
    case cudaErrorExternalDevice:
    case cudaErrorHardwareStackError:
    case cudaErrorIllegalAddress:
    case cudaErrorIllegalInstruction:
    case cudaErrorInvalidAddressSpace:
    case cudaErrorInvalidPc:
    case cudaErrorLaunchFailure:
    case cudaErrorLaunchTimeout:
    case cudaErrorMisalignedAddress:
    case cudaErrorMpsClientTerminated:
    case cudaErrorNvlinkUncorrectable:
    case cudaErrorTensorMemoryLeak:
    case cudaErrorUnknown:
        return true;
    default:
        return false;
    }
}

static bool out_of_memory_for(const char *action, struct error *err)
{
    return error_set(err, ERROR_OUT_OF_MEMORY, NULL,
                     "cannot %s: CUDA is out of memory; delete arrays, or lower --device-memory if "
                     "other programs share the GPU",
                     action);
}

bool cuda_check(cudaError_t status, const char *action, struct error *err)
{
    if (status == cudaSuccess)
        return true;
    cudaGetLastError(); /* or a library would take it for its own */
    if (status == cudaErrorMemoryAllocation)
        return out_of_memory_for(action, err);
    if (is_sticky(status))
        return error_set(err, ERROR_DEVICE_LOST, NULL,
                         "cannot %s: %s; the GPU is unusable until the server restarts", action,
                         cudaGetErrorString(status));
    return error_set(err, ERROR_INTERNAL, NULL, "cannot %s: %s", action,
                     cudaGetErrorString(status));
}

bool cuda_check_alive(const char *action, struct error *err)
{
    const cudaError_t status = cudaStreamQuery(cudaStreamPerThread);

    cudaGetLastError();
    return !is_sticky(status) || cuda_check(status, action, err);
}

bool cuda_library_failed(const char *library, int status, bool out_of_memory, const char *action,
                         struct error *err)
{
    if (!cuda_check_alive(action, err))
        return false;
    if (out_of_memory)
        return out_of_memory_for(action, err);
    return error_set(err, ERROR_INTERNAL, NULL, "cannot %s: %s returned status %d", action, library,
                     status);
}
