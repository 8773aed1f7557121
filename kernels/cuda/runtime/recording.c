#include "kernels/cuda/runtime/recording.h"

#include <pthread.h>
#include <stdlib.h>

struct backend_recording {
    struct backend_device *device;
    cudaGraphExec_t graph;
    struct kernel **kernels;
    size_t kernel_count;
};

/* The one thread that is recording holds it for writing. */
static pthread_rwlock_t permission = PTHREAD_RWLOCK_INITIALIZER;

void recording_forbid(void)
{
    pthread_rwlock_rdlock(&permission);
}

void recording_allow(void)
{
    pthread_rwlock_unlock(&permission);
}

bool recording_hold(struct backend_recording *recording, struct kernel *kernel, struct error *err)
{
    struct kernel **kernels =
        realloc(recording->kernels, (recording->kernel_count + 1) * sizeof(struct kernel *));

    if (!kernels)
        return error_no_memory(err);
    recording->kernels = kernels;
    kernels[recording->kernel_count++] = kernel_retain(kernel);
    return true;
}

/* A library may allocate, or copy from its own stack, and neither can be repeated later. */
static bool is_repeatable(cudaGraphNode_t node)
{
    enum cudaGraphNodeType type;
    struct cudaMemcpy3DParms copy;
    struct cudaPointerAttributes source;

    if (cudaGraphNodeGetType(node, &type) != cudaSuccess)
        return false;
    if (type != cudaGraphNodeTypeMemcpy)
        return type == cudaGraphNodeTypeKernel || type == cudaGraphNodeTypeMemset ||
               type == cudaGraphNodeTypeEmpty;
    return cudaGraphMemcpyNodeGetParams(node, &copy) == cudaSuccess &&
           cudaPointerGetAttributes(&source, copy.srcPtr.ptr) == cudaSuccess &&
           source.type == cudaMemoryTypeDevice;
}

static bool has_only_repeatable_nodes(cudaGraph_t graph)
{
    size_t count = 0;

    if (cudaGraphGetNodes(graph, NULL, &count) != cudaSuccess || count == 0)
        return false;
    cudaGraphNode_t *nodes = malloc(count * sizeof(cudaGraphNode_t));
    bool ok = nodes && cudaGraphGetNodes(graph, nodes, &count) == cudaSuccess;
    for (size_t i = 0; ok && i < count; i++)
        ok = is_repeatable(nodes[i]);
    free(nodes);
    return ok;
}

/* Not on the lane's own stream, where other threads free memory at any time. */
static cudaGraph_t capture(struct backend_recording *recording, stream_filler *fill, void *context)
{
    struct backend_device *device = recording->device;
    cudaGraph_t graph = NULL;
    struct error ignored; /* the launches will be made one by one, and meet it again */

    if (!device->capturing &&
        cudaStreamCreateWithFlags(&device->capturing, cudaStreamNonBlocking) != cudaSuccess)
        return NULL;
    if (cudaStreamBeginCapture(device->capturing, cudaStreamCaptureModeThreadLocal) != cudaSuccess)
        return NULL;
    const bool ok =
        fill(context, &(struct backend_stream){device, device->capturing, recording}, &ignored);
    if (cudaStreamEndCapture(device->capturing, &graph) == cudaSuccess && ok)
        return graph;
    if (graph)
        cudaGraphDestroy(graph);
    return NULL;
}

struct backend_recording *cuda_record(struct backend_device *device, stream_filler *fill,
                                      void *context)
{
    struct backend_recording *recording = calloc(1, sizeof *recording);
    cudaGraph_t graph = NULL;

    if (!recording)
        return NULL;
    recording->device = device;
    if (cuda_device_select(device) == cudaSuccess && pthread_rwlock_trywrlock(&permission) == 0) {
        graph = capture(recording, fill, context);
        pthread_rwlock_unlock(&permission);
    }
    const bool ok = graph && has_only_repeatable_nodes(graph) &&
                    cudaGraphInstantiate(&recording->graph, graph, 0) == cudaSuccess;
    if (graph)
        cudaGraphDestroy(graph);
    if (ok)
        return recording;
    cudaGetLastError();
    cuda_recording_destroy(recording);
    return NULL;
}

bool cuda_replay(struct backend_stream *stream, struct backend_recording *recording,
                 struct error *err)
{
    return cuda_device_enter(stream->device, err) &&
           cuda_check(cudaGraphLaunch(recording->graph, stream->handle), "replay kernels", err);
}

void cuda_recording_destroy(struct backend_recording *recording)
{
    cuda_device_select(recording->device);
    if (recording->graph)
        cudaGraphExecDestroy(recording->graph);
    for (size_t i = 0; i < recording->kernel_count; i++)
        kernel_release(recording->kernels[i]);
    free(recording->kernels);
    free(recording);
}
