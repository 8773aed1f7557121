/* An opened GPU. Several may share an ordinal; each has its own pool, kernels and handles. */
#pragma once

#include "core/device/backend.h"
#include "kernels/cuda/runtime/status.h"

struct backend_device {
    int ordinal;
    int architecture; /* 90 for compute capability 9.0 */
    bool has_clusters;
    size_t shared_bytes; /* the most that a block may have */
    cudaMemPool_t pool;
    cudaStream_t capturing; /* made by the first recording */
    struct kernel_cache *kernels;
    struct libraries *libraries;
};

int cuda_device_count(struct error *err);
struct backend_device *cuda_device_open(int ordinal, struct device_facts *facts, struct error *err);
void cuda_device_close(struct backend_device *device);

/* Makes it the calling thread's device. Costs nothing if it already is. */
cudaError_t cuda_device_select(const struct backend_device *device);
/* cuda_device_select, checked. */
bool cuda_device_enter(const struct backend_device *device, struct error *err);

/* Must follow the making of a library's plan or handle, before anything uses it. Libraries set
 * these up with copies on the default stream, which may still be pending when they return, and our
 * streams do not wait for that one. cuFFT passes a new kernel the address of its twiddle factors
 * this way. */
bool cuda_device_await_setup(const struct backend_device *device, struct error *err);
