/* An opened GPU. Several may share an ordinal; each has its own pool, kernels and handles. */
#pragma once

#include "core/device/backend.h"
#include "kernels/cuda/runtime/status.h"

struct backend_device {
    int ordinal;
    int architecture; /* 90 for compute capability 9.0 */
    bool has_clusters;
    size_t shared_bytes; /* the most that a block may have */
    uint64_t
        distant_gpus; /* those of the pool whose memory it cannot address: see cuda_device_bit */
    cudaMemPool_t pool;
    cudaStream_t capturing; /* made by the first recording */
    struct kernel_cache *kernels;
    struct libraries *libraries;
};

static inline uint64_t cuda_device_bit(const struct backend_device *device)
{
    return UINT64_C(1) << device->ordinal % 64;
}

int cuda_device_count(struct error *err);
bool cuda_device_is_usable(int ordinal, struct error *err);
struct backend_device *cuda_device_open(int ordinal, struct device_facts *facts, struct error *err);
void cuda_device_close(struct backend_device *device);

/* Makes it the calling thread's device. Costs nothing if it already is. */
cudaError_t cuda_device_select(const struct backend_device *device);
/* For a call that suits any GPU. On a thread that has none it would make a context on GPU 0, which
 * may belong to someone else. Some device must have been opened. */
cudaError_t cuda_device_select_any(void);
/* cuda_device_select, checked. */
bool cuda_device_enter(const struct backend_device *device, struct error *err);

/* Must follow the making of a library's plan or handle, before anything uses it. Libraries set
 * these up with copies on the default stream, which may still be pending when they return, and our
 * streams do not wait for that one. cuFFT passes a new kernel the address of its twiddle factors
 * this way. */
bool cuda_device_await_setup(const struct backend_device *device, struct error *err);
