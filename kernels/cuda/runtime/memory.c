#include "kernels/cuda/runtime/memory.h"

#include "core/base/util.h"
#include "kernels/cuda/runtime/disposal.h"
#include "kernels/cuda/runtime/stream.h"

bool cuda_reclaim_after(cudaError_t status, struct backend_stream *stream)
{
    if (status != cudaErrorMemoryAllocation)
        return false;
    cudaGetLastError();
    cudaStreamSynchronize(stream->handle);
    cudaMemPoolTrimTo(stream->device->pool, 0);
    return true;
}

void *cuda_alloc(struct backend_stream *stream, size_t size_bytes, struct error *err)
{
    cudaMemPool_t pool = stream->device->pool;
    void *data = NULL;

    if (!cuda_device_enter(stream->device, err))
        return NULL;
    cudaError_t status = cudaMallocFromPoolAsync(&data, size_bytes, pool, stream->handle);
    if (cuda_reclaim_after(status, stream))
        status = cudaMallocFromPoolAsync(&data, size_bytes, pool, stream->handle);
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

    disposal_make_room(size_bytes);
    if (!cuda_device_enter(device, err))
        return NULL;
    const cudaError_t status = cudaHostAlloc(&data, size_bytes, cudaHostAllocPortable);
    return cuda_check(status, "allocate pinned memory", err) ? data : NULL;
}

static void free_pinned(void *data)
{
    if (cuda_device_select_any() == cudaSuccess)
        cudaFreeHost(data);
}

void cuda_pinned_free(void *data)
{
    if (data)
        disposal_submit(free_pinned, data);
}

/* The GPUs at the ends of a copy that must name them. Those of any other copy are equal. */
struct route {
    int to, from;
};

/* Memory from a pool is mapped only into the GPUs that have been given access to it. The others
 * reach it through the calls that name both GPUs, which pass the bytes through main memory. */
static struct route route_of(const struct backend_device *device, const struct copy_work *work)
{
    struct cudaPointerAttributes to, from;

    if (device->distant_gpus && cudaPointerGetAttributes(&to, work->to) == cudaSuccess &&
        cudaPointerGetAttributes(&from, work->from) == cudaSuccess &&
        to.type == cudaMemoryTypeDevice && from.type == cudaMemoryTypeDevice)
        return (struct route){to.device, from.device};
    return (struct route){0};
}

static cudaError_t copy_rows(const struct copy_work *work, struct route route, cudaStream_t stream)
{
    if (route.to == route.from)
        return cudaMemcpy2DAsync(work->to, work->to_pitch_bytes, work->from, work->from_pitch_bytes,
                                 work->row_bytes, work->rows, cudaMemcpyDefault, stream);
    const struct cudaMemcpy3DPeerParms copy = {
        .srcPtr = {(void *)work->from, work->from_pitch_bytes, work->row_bytes, work->rows},
        .srcDevice = route.from,
        .dstPtr = {work->to, work->to_pitch_bytes, work->row_bytes, work->rows},
        .dstDevice = route.to,
        .extent = {work->row_bytes, work->rows, 1},
    };
    return cudaMemcpy3DPeerAsync(&copy, stream);
}

static cudaError_t enqueue_copy(const struct copy_work *work, struct route route,
                                cudaStream_t stream)
{
    cudaError_t status = cudaSuccess;

    if (work->rows > 1 && MAX(work->to_pitch_bytes, work->from_pitch_bytes) <= INT32_MAX)
        return copy_rows(work, route, stream);
    for (size_t row = 0; status == cudaSuccess && row < work->rows; row++) {
        char *to = (char *)work->to + row * work->to_pitch_bytes;
        const char *from = (const char *)work->from + row * work->from_pitch_bytes;

        status = route.to == route.from
                     ? cudaMemcpyAsync(to, from, work->row_bytes, cudaMemcpyDefault, stream)
                     : cudaMemcpyPeerAsync(to, route.to, from, route.from, work->row_bytes, stream);
    }
    return status;
}

bool cuda_copy(struct backend_stream *stream, const struct copy_work *work, struct error *err)
{
    return cuda_device_enter(stream->device, err) &&
           cuda_check(enqueue_copy(work, route_of(stream->device, work), stream->handle),
                      "copy memory", err);
}
