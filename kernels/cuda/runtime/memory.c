#include "kernels/cuda/runtime/memory.h"

#include "core/base/util.h"
#include "kernels/cuda/runtime/stream.h"

void *cuda_alloc(struct backend_stream *stream, size_t size_bytes, struct error *err)
{
    cudaMemPool_t pool = stream->device->pool;
    void *data = NULL;

    if (!cuda_device_enter(stream->device, err))
        return NULL;
    cudaError_t status = cudaMallocFromPoolAsync(&data, size_bytes, pool, stream->handle);
    if (status == cudaErrorMemoryAllocation) {
        /* The pool may hold enough, in pieces or behind frees that have not happened yet. */
        cudaGetLastError();
        cudaStreamSynchronize(stream->handle);
        cudaMemPoolTrimTo(pool, 0);
        status = cudaMallocFromPoolAsync(&data, size_bytes, pool, stream->handle);
    }
    return cuda_check(status, "allocate device memory", err) ? data : NULL;
}

void cuda_free(struct backend_stream *stream, void *data, size_t size_bytes)
{
    (void)size_bytes;
    if (data && cuda_device_select(stream->device) == cudaSuccess)
        cudaFreeAsync(data, stream->handle);
}

void *cuda_pinned_alloc(struct backend_device *device, size_t size_bytes, struct error *err)
{
    void *data = NULL;

    if (!cuda_device_enter(device, err))
        return NULL;
    const cudaError_t status = cudaHostAlloc(&data, size_bytes, cudaHostAllocPortable);
    return cuda_check(status, "allocate pinned memory", err) ? data : NULL;
}

void cuda_pinned_free(void *data)
{
    if (data)
        cudaFreeHost(data);
}

static cudaError_t enqueue_copy(const struct copy_work *work, cudaStream_t stream)
{
    cudaError_t status = cudaSuccess;

    if (work->rows > 1 && MAX(work->to_pitch_bytes, work->from_pitch_bytes) <= INT32_MAX)
        return cudaMemcpy2DAsync(work->to, work->to_pitch_bytes, work->from, work->from_pitch_bytes,
                                 work->row_bytes, work->rows, cudaMemcpyDefault, stream);
    for (size_t row = 0; status == cudaSuccess && row < work->rows; row++)
        status = cudaMemcpyAsync((char *)work->to + row * work->to_pitch_bytes,
                                 (const char *)work->from + row * work->from_pitch_bytes,
                                 work->row_bytes, cudaMemcpyDefault, stream);
    return status;
}

bool cuda_copy(struct backend_stream *stream, const struct copy_work *work, struct error *err)
{
    return cuda_device_enter(stream->device, err) &&
           cuda_check(enqueue_copy(work, stream->handle), "copy memory", err);
}

/* Where this fails, copies still work: the driver passes them through main memory. */
void cuda_share_memory(struct backend_device *owner, struct backend_device *reader)
{
    const struct cudaMemAccessDesc access = {{cudaMemLocationTypeDevice, reader->ordinal},
                                             cudaMemAccessFlagsProtReadWrite};
    int possible = 0;

    if (cudaDeviceCanAccessPeer(&possible, reader->ordinal, owner->ordinal) == cudaSuccess &&
        possible)
        cudaMemPoolSetAccess(owner->pool, &access, 1);
    cudaGetLastError();
}
