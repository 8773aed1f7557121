/* Turns CUDA's status codes into errors. `action` completes "cannot ...". */
#pragma once

#include <cuda_runtime_api.h>

#include "core/base/error.h"

/* True on success. */
bool cuda_check(cudaError_t status, const char *action, struct error *err);

/* False if the thread's device is lost, which the libraries report as a failure of their own. */
bool cuda_check_alive(const char *action, struct error *err);

/* For a failed call to cuFFT, cuBLAS or cuSOLVER. Always false. */
bool cuda_library_failed(const char *library, int status, bool out_of_memory, const char *action,
                         struct error *err);
