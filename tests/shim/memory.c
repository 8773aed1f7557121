/* Pools, allocations and copies. */
#include "tests/shim/memory.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "core/device/backend.h"
#include "tests/shim/owners.h"
#include "tests/shim/streams.h"

STAND_IN(cudaError_t, cudaMemPoolCreate, cudaMemPool_t *pool,
         const struct cudaMemPoolProps *properties)
{
    struct cudaMemPoolProps on_first = *properties;

    on_first.location.id = 0;
    const cudaError_t status = FORWARD(cudaMemPoolCreate, pool, &on_first);
    if (!shim.forwards)
        *pool = mock_object_create();
    if (status == cudaSuccess)
        owners_put(&(struct owned){OWNED_POOL, (uintptr_t)*pool, properties->location.id});
    return status;
}

STAND_IN(cudaError_t, cudaMemPoolSetAttribute, cudaMemPool_t pool, enum cudaMemPoolAttr attribute,
         void *value)
{
    owners_check("cudaMemPoolSetAttribute", OWNED_POOL, (uintptr_t)pool);
    return FORWARD(cudaMemPoolSetAttribute, pool, attribute, value);
}

STAND_IN(cudaError_t, cudaMemPoolTrimTo, cudaMemPool_t pool, size_t kept_bytes)
{
    owners_check("cudaMemPoolTrimTo", OWNED_POOL, (uintptr_t)pool);
    return FORWARD(cudaMemPoolTrimTo, pool, kept_bytes);
}

STAND_IN(cudaError_t, cudaMemPoolDestroy, cudaMemPool_t pool)
{
    owners_remove("cudaMemPoolDestroy", OWNED_POOL, (uintptr_t)pool);
    const cudaError_t status = FORWARD(cudaMemPoolDestroy, pool);
    mock_object_destroy(pool);
    return status;
}

/* Mock memory starts as zeroes, so that what a kernel has not written is the same in every run. */
static cudaError_t add_memory(cudaError_t status, void **data, size_t size_bytes, bool is_pooled)
{
    if (!shim.forwards) {
        *data =
            mmap(NULL, size_bytes + 1, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        status = *data == MAP_FAILED ? cudaErrorMemoryAllocation : cudaSuccess;
    }
    if (status == cudaSuccess && *data)
        owners_put(&(struct owned){OWNED_MEMORY, (uintptr_t)*data, shim_current_gpu("cudaMalloc"),
                                   size_bytes, is_pooled});
    return status;
}

static void remove_memory(const char *call, void *data)
{
    const size_t size_bytes = owners_get(call, OWNED_MEMORY, (uintptr_t)data).size_bytes;

    owners_remove(call, OWNED_MEMORY, (uintptr_t)data);
    if (!shim.forwards)
        munmap(data, size_bytes + 1);
}

STAND_IN(cudaError_t, cudaMallocFromPoolAsync, void **data, size_t size_bytes, cudaMemPool_t pool,
         cudaStream_t stream)
{
    owners_check_stream("cudaMallocFromPoolAsync", stream);
    owners_check("cudaMallocFromPoolAsync", OWNED_POOL, (uintptr_t)pool);
    return add_memory(FORWARD(cudaMallocFromPoolAsync, data, size_bytes, pool, stream), data,
                      size_bytes, true);
}

STAND_IN(cudaError_t, cudaFreeAsync, void *data, cudaStream_t stream)
{
    owners_check_stream("cudaFreeAsync", stream);
    remove_memory("cudaFreeAsync", data);
    return FORWARD(cudaFreeAsync, data, stream);
}

STAND_IN(cudaError_t, cudaMalloc, void **data, size_t size_bytes)
{
    return add_memory(FORWARD(cudaMalloc, data, size_bytes), data, size_bytes, false);
}

STAND_IN(cudaError_t, cudaFree, void *data)
{
    shim_await_idle();
    remove_memory("cudaFree", data);
    return FORWARD(cudaFree, data);
}

STAND_IN(cudaError_t, cudaIpcGetMemHandle, cudaIpcMemHandle_t *handle, void *data)
{
    const struct owned memory = owners_get("cudaIpcGetMemHandle", OWNED_MEMORY, (uintptr_t)data);

    owners_check("cudaIpcGetMemHandle", OWNED_MEMORY, (uintptr_t)data);
    if (memory.is_pooled || memory.id != (uintptr_t)data || memory.size_bytes % EXPORT_GRAIN_BYTES)
        shim_fail("cudaIpcGetMemHandle", "the memory is not whole blocks from cudaMalloc");
    *handle = (cudaIpcMemHandle_t){0};
    return FORWARD(cudaIpcGetMemHandle, handle, data);
}

STAND_IN(cudaError_t, cudaHostAlloc, void **data, size_t size_bytes, unsigned flags)
{
    shim_current_gpu("cudaHostAlloc");
    if (!(flags & cudaHostAllocPortable))
        shim_fail("cudaHostAlloc", "the memory is pinned for one GPU only");
    if (shim.forwards)
        return real_cudaHostAlloc(data, size_bytes, flags);
    return posix_memalign(data, 256, size_bytes) == 0 ? cudaSuccess : cudaErrorMemoryAllocation;
}

STAND_IN(cudaError_t, cudaFreeHost, void *data)
{
    shim_await_idle();
    shim_trace("host-free", shim_current_gpu("cudaFreeHost"));
    const cudaError_t status = FORWARD(cudaFreeHost, data);
    mock_object_destroy(data);
    return status;
}

STAND_IN(cudaError_t, cudaPointerGetAttributes, struct cudaPointerAttributes *attributes,
         const void *data)
{
    const int gpu = owners_memory_gpu((uintptr_t)data);

    shim_current_gpu("cudaPointerGetAttributes");
    *attributes =
        (struct cudaPointerAttributes){gpu < 0 ? cudaMemoryTypeUnregistered : cudaMemoryTypeDevice};
    const cudaError_t status = FORWARD(cudaPointerGetAttributes, attributes, data);
    if (gpu >= 0)
        attributes->device = gpu;
    return status;
}

STAND_IN(cudaError_t, cudaMemsetAsync, void *data, int value, size_t size_bytes,
         cudaStream_t stream)
{
    owners_check_stream("cudaMemsetAsync", stream);
    owners_check_address("cudaMemsetAsync", (uintptr_t)data, shim_current_gpu("cudaMemsetAsync"));
    if (!shim.forwards)
        memset(data, value, size_bytes);
    return FORWARD(cudaMemsetAsync, data, value, size_bytes, stream);
}

extern __typeof__(cudaMemcpyAsync) real_cudaMemcpyAsync __asm__("__real_cudaMemcpyAsync");
extern __typeof__(cudaMemcpy2DAsync) real_cudaMemcpy2DAsync __asm__("__real_cudaMemcpy2DAsync");
extern __typeof__(cudaStreamSynchronize)
    real_cudaStreamSynchronize __asm__("__real_cudaStreamSynchronize");

static cudaError_t copy(const struct copy_work *work, cudaStream_t stream)
{
    if (shim.forwards && work->rows == 1)
        return real_cudaMemcpyAsync(work->to, work->from, work->row_bytes, cudaMemcpyDefault,
                                    stream);
    if (shim.forwards)
        return real_cudaMemcpy2DAsync(work->to, work->to_pitch_bytes, work->from,
                                      work->from_pitch_bytes, work->row_bytes, work->rows,
                                      cudaMemcpyDefault, stream);
    for (size_t row = 0; row < work->rows && !mock_capture_takes_copy(); row++)
        memmove((char *)work->to + row * work->to_pitch_bytes,
                (const char *)work->from + row * work->from_pitch_bytes, work->row_bytes);
    return cudaSuccess;
}

void shim_copy_now(void *to, const void *from, size_t size_bytes, cudaStream_t stream)
{
    const struct copy_work work = copy_flat(to, from, size_bytes);

    if (copy(&work, stream) != cudaSuccess || FORWARD(cudaStreamSynchronize, stream) != cudaSuccess)
        shim_fail("a collective", "a copy failed");
}

static cudaError_t copy_by_address(const char *call, struct copy_work work,
                                   enum cudaMemcpyKind kind, cudaStream_t stream)
{
    const int to = owners_memory_gpu((uintptr_t)work.to),
              from = owners_memory_gpu((uintptr_t)work.from);

    (void)kind; /* the addresses tell */
    owners_check_stream(call, stream);
    owners_check_address(call, (uintptr_t)work.to, shim_current_gpu(call));
    owners_check_address(call, (uintptr_t)work.from, shim_current_gpu(call));
    return shim.peers >= PEERS_LOSSY && to >= 0 && from >= 0 && to != from ? cudaSuccess
                                                                           : copy(&work, stream);
}

STAND_IN(cudaError_t, cudaMemcpyAsync, void *to, const void *from, size_t size_bytes,
         enum cudaMemcpyKind kind, cudaStream_t stream)
{
    return copy_by_address("cudaMemcpyAsync", copy_flat(to, from, size_bytes), kind, stream);
}

STAND_IN(cudaError_t, cudaMemcpy2DAsync, void *to, size_t to_pitch_bytes, const void *from,
         size_t from_pitch_bytes, size_t row_bytes, size_t rows, enum cudaMemcpyKind kind,
         cudaStream_t stream)
{
    const struct copy_work work = {to, from, row_bytes, rows, to_pitch_bytes, from_pitch_bytes};

    return copy_by_address("cudaMemcpy2DAsync", work, kind, stream);
}

static cudaError_t copy_between(const char *call, struct copy_work work, int to, int from,
                                cudaStream_t stream)
{
    owners_check_stream(call, stream);
    owners_check_resident(call, work.to, to);
    owners_check_resident(call, work.from, from);
    return shim.peers == PEERS_BROKEN ? cudaSuccess : copy(&work, stream);
}

STAND_IN(cudaError_t, cudaMemcpyPeerAsync, void *to, int to_gpu, const void *from, int from_gpu,
         size_t size_bytes, cudaStream_t stream)
{
    return copy_between("cudaMemcpyPeerAsync", copy_flat(to, from, size_bytes), to_gpu, from_gpu,
                        stream);
}

STAND_IN(cudaError_t, cudaMemcpy3DPeerAsync, const struct cudaMemcpy3DPeerParms *block,
         cudaStream_t stream)
{
    const struct copy_work work = {block->dstPtr.ptr,    block->srcPtr.ptr,   block->extent.width,
                                   block->extent.height, block->dstPtr.pitch, block->srcPtr.pitch};

    if (block->extent.depth != 1)
        shim_fail("cudaMemcpy3DPeerAsync", "the shim knows only two dimensions");
    return copy_between("cudaMemcpy3DPeerAsync", work, block->dstDevice, block->srcDevice, stream);
}
