#include "kernels/cuda/runtime/export.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>

#include "kernels/cuda/runtime/disposal.h"
#include "kernels/cuda/runtime/memory.h"
#include "kernels/cuda/runtime/stream.h"

static_assert(sizeof(cudaIpcMemHandle_t) == EXPORT_HANDLE_BYTES, "a handle fits exactly");

struct cuda_export {
    struct exported_memory memory; /* first, so that it leads back here */
    const struct backend_device *device;
};

/* A pool's memory has no such handles, and sharing the pool would expose every array in it. */
static bool allocate(struct backend_stream *stream, struct exported_memory *memory,
                     struct error *err)
{
    void *data = NULL;
    cudaError_t status = cudaMalloc(&data, memory->size_bytes);

    if (cuda_reclaim_after(status, stream))
        status = cudaMalloc(&data, memory->size_bytes);
    memory->data = status == cudaSuccess ? data : NULL;
    return cuda_check(status, "allocate memory to share", err);
}

static bool clear(struct backend_stream *stream, const struct exported_memory *memory,
                  struct error *err)
{
    return cuda_check(cudaMemsetAsync(memory->data, 0, memory->size_bytes, stream->handle),
                      "clear memory to share", err) &&
           cuda_stream_sync(stream, err);
}

static bool make_handle(struct exported_memory *memory, struct error *err)
{
    cudaIpcMemHandle_t handle = {0};

    if (!cuda_check(cudaIpcGetMemHandle(&handle, memory->data), "share memory", err))
        return false;
    memcpy(memory->handle, &handle, sizeof handle);
    return true;
}

struct exported_memory *cuda_export_alloc(struct backend_stream *stream, size_t size_bytes,
                                          struct error *err)
{
    struct cuda_export *exported = malloc(sizeof *exported);

    if (!exported) {
        error_no_memory(err);
        return NULL;
    }
    *exported = (struct cuda_export){{.size_bytes = size_bytes}, stream->device};
    disposal_make_room(size_bytes);
    if (cuda_device_enter(stream->device, err) && allocate(stream, &exported->memory, err) &&
        clear(stream, &exported->memory, err) && make_handle(&exported->memory, err))
        return &exported->memory;
    cuda_export_free(&exported->memory);
    return NULL;
}

static void dispose(void *object)
{
    struct cuda_export *exported = object;

    if (exported->memory.data && cuda_device_select(exported->device) == cudaSuccess)
        cudaFree(exported->memory.data);
    free(exported);
}

void cuda_export_free(struct exported_memory *memory)
{
    if (memory)
        disposal_submit(dispose, memory);
}
