#include "kernels/cuda/runtime/stream.h"

#include <stdlib.h>

struct backend_event {
    struct backend_device *device;
    cudaEvent_t handle;
};

struct backend_stream *cuda_stream_create(struct backend_device *device, bool is_urgent,
                                          struct error *err)
{
    struct backend_stream *stream = malloc(sizeof *stream);
    int highest = 0;

    if (!stream) {
        error_no_memory(err);
        return NULL;
    }
    *stream = (struct backend_stream){device};
    if (cuda_device_enter(device, err) &&
        cuda_check(cudaDeviceGetStreamPriorityRange(NULL, &highest), "create a stream", err) &&
        cuda_check(cudaStreamCreateWithPriority(&stream->handle, cudaStreamNonBlocking,
                                                is_urgent ? highest : 0),
                   "create a stream", err))
        return stream;
    free(stream);
    return NULL;
}

void cuda_stream_destroy(struct backend_stream *stream)
{
    if (!stream)
        return;
    cuda_device_select(stream->device);
    cudaStreamSynchronize(stream->handle);
    cudaStreamDestroy(stream->handle);
    free(stream);
}

bool cuda_stream_sync(struct backend_stream *stream, struct error *err)
{
    return cuda_device_enter(stream->device, err) &&
           cuda_check(cudaStreamSynchronize(stream->handle), "finish the GPU's work", err);
}

bool cuda_stream_wait(struct backend_stream *stream, struct backend_event *event, struct error *err)
{
    return cuda_device_enter(stream->device, err) &&
           cuda_check(cudaStreamWaitEvent(stream->handle, event->handle, 0), "order two streams",
                      err);
}

struct backend_event *cuda_event_create(struct backend_device *device, struct error *err)
{
    struct backend_event *event = malloc(sizeof *event);

    if (!event) {
        error_no_memory(err);
        return NULL;
    }
    event->device = device;
    if (cuda_device_enter(device, err) &&
        cuda_check(cudaEventCreateWithFlags(&event->handle, cudaEventDisableTiming),
                   "create an event", err))
        return event;
    free(event);
    return NULL;
}

void cuda_event_destroy(struct backend_event *event)
{
    if (!event)
        return;
    cuda_device_select(event->device);
    cudaEventDestroy(event->handle);
    free(event);
}

bool cuda_event_record(struct backend_event *event, struct backend_stream *stream,
                       struct error *err)
{
    return cuda_device_enter(stream->device, err) &&
           cuda_check(cudaEventRecord(event->handle, stream->handle), "record an event", err);
}

bool cuda_event_sync(struct backend_event *event, struct error *err)
{
    return cuda_device_enter(event->device, err) &&
           cuda_check(cudaEventSynchronize(event->handle), "finish the GPU's work", err);
}
