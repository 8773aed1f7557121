/* Streams, events and graphs. Without a GPU all work is done as it is enqueued. */
#include "tests/shim/streams.h"

#include "tests/shim/owners.h"

static _Thread_local struct {
    bool is_active, has_copy;
} capture;

bool mock_capture_takes_copy(void)
{
    capture.has_copy |= capture.is_active;
    return capture.is_active;
}

STAND_IN(cudaError_t, cudaDeviceGetStreamPriorityRange, int *lowest, int *highest)
{
    shim_current_gpu("cudaDeviceGetStreamPriorityRange");
    return FORWARD(cudaDeviceGetStreamPriorityRange, lowest, highest);
}

static cudaError_t add_stream(cudaError_t status, cudaStream_t *stream)
{
    if (!shim.forwards)
        *stream = mock_object_create();
    if (status == cudaSuccess)
        owners_add("cudaStreamCreate", OWNED_STREAM, *stream);
    return status;
}

STAND_IN(cudaError_t, cudaStreamCreateWithFlags, cudaStream_t *stream, unsigned flags)
{
    return add_stream(FORWARD(cudaStreamCreateWithFlags, stream, flags), stream);
}

STAND_IN(cudaError_t, cudaStreamCreateWithPriority, cudaStream_t *stream, unsigned flags,
         int priority)
{
    return add_stream(FORWARD(cudaStreamCreateWithPriority, stream, flags, priority), stream);
}

STAND_IN(cudaError_t, cudaStreamDestroy, cudaStream_t stream)
{
    owners_remove("cudaStreamDestroy", OWNED_STREAM, (uintptr_t)stream);
    const cudaError_t status = FORWARD(cudaStreamDestroy, stream);
    mock_object_destroy(stream);
    return status;
}

STAND_IN(cudaError_t, cudaStreamSynchronize, cudaStream_t stream)
{
    owners_check_stream("cudaStreamSynchronize", stream);
    return FORWARD(cudaStreamSynchronize, stream);
}

/* The event may be any GPU's. */
STAND_IN(cudaError_t, cudaStreamWaitEvent, cudaStream_t stream, cudaEvent_t event, unsigned flags)
{
    owners_check_stream("cudaStreamWaitEvent", stream);
    owners_get("cudaStreamWaitEvent", OWNED_EVENT, (uintptr_t)event);
    return FORWARD(cudaStreamWaitEvent, stream, event, flags);
}

STAND_IN(cudaError_t, cudaEventCreateWithFlags, cudaEvent_t *event, unsigned flags)
{
    const cudaError_t status = FORWARD(cudaEventCreateWithFlags, event, flags);

    if (!shim.forwards)
        *event = mock_object_create();
    if (status == cudaSuccess)
        owners_add("cudaEventCreateWithFlags", OWNED_EVENT, *event);
    return status;
}

STAND_IN(cudaError_t, cudaEventDestroy, cudaEvent_t event)
{
    owners_remove("cudaEventDestroy", OWNED_EVENT, (uintptr_t)event);
    const cudaError_t status = FORWARD(cudaEventDestroy, event);
    mock_object_destroy(event);
    return status;
}

STAND_IN(cudaError_t, cudaEventRecord, cudaEvent_t event, cudaStream_t stream)
{
    owners_check_stream("cudaEventRecord", stream);
    owners_check("cudaEventRecord", OWNED_EVENT, (uintptr_t)event);
    return FORWARD(cudaEventRecord, event, stream);
}

STAND_IN(cudaError_t, cudaEventSynchronize, cudaEvent_t event)
{
    owners_check("cudaEventSynchronize", OWNED_EVENT, (uintptr_t)event);
    return FORWARD(cudaEventSynchronize, event);
}

STAND_IN(cudaError_t, cudaStreamBeginCapture, cudaStream_t stream, enum cudaStreamCaptureMode mode)
{
    owners_check_stream("cudaStreamBeginCapture", stream);
    capture.is_active = true;
    capture.has_copy = false;
    return FORWARD(cudaStreamBeginCapture, stream, mode);
}

STAND_IN(cudaError_t, cudaStreamEndCapture, cudaStream_t stream, cudaGraph_t *graph)
{
    owners_check_stream("cudaStreamEndCapture", stream);
    capture.is_active = false;
    if (!shim.forwards)
        *graph = mock_object_create();
    return FORWARD(cudaStreamEndCapture, stream, graph);
}

STAND_IN(cudaError_t, cudaGraphDestroy, cudaGraph_t graph)
{
    const cudaError_t status = FORWARD(cudaGraphDestroy, graph);

    mock_object_destroy(graph);
    return status;
}

/* A mock graph has one node, and the thread that captured it asks about that next. */
STAND_IN(cudaError_t, cudaGraphGetNodes, cudaGraph_t graph, cudaGraphNode_t *nodes, size_t *count)
{
    if (shim.forwards)
        return real_cudaGraphGetNodes(graph, nodes, count);
    *count = 1;
    if (nodes)
        *nodes = NULL;
    return cudaSuccess;
}

STAND_IN(cudaError_t, cudaGraphNodeGetType, cudaGraphNode_t node, enum cudaGraphNodeType *type)
{
    *type = capture.has_copy ? cudaGraphNodeTypeHost : cudaGraphNodeTypeKernel;
    return FORWARD(cudaGraphNodeGetType, node, type);
}

STAND_IN(cudaError_t, cudaGraphMemcpyNodeGetParams, cudaGraphNode_t node,
         struct cudaMemcpy3DParms *copy)
{
    return shim.forwards ? real_cudaGraphMemcpyNodeGetParams(node, copy) : cudaErrorInvalidValue;
}

STAND_IN(cudaError_t, cudaGraphInstantiate, cudaGraphExec_t *instance, cudaGraph_t graph,
         unsigned long long flags)
{
    const cudaError_t status = FORWARD(cudaGraphInstantiate, instance, graph, flags);

    if (!shim.forwards)
        *instance = mock_object_create();
    if (status == cudaSuccess)
        owners_add("cudaGraphInstantiate", OWNED_GRAPH, *instance);
    return status;
}

STAND_IN(cudaError_t, cudaGraphLaunch, cudaGraphExec_t instance, cudaStream_t stream)
{
    owners_check_stream("cudaGraphLaunch", stream);
    owners_check("cudaGraphLaunch", OWNED_GRAPH, (uintptr_t)instance);
    return FORWARD(cudaGraphLaunch, instance, stream);
}

STAND_IN(cudaError_t, cudaGraphExecDestroy, cudaGraphExec_t instance)
{
    owners_remove("cudaGraphExecDestroy", OWNED_GRAPH, (uintptr_t)instance);
    const cudaError_t status = FORWARD(cudaGraphExecDestroy, instance);
    mock_object_destroy(instance);
    return status;
}
