/* Streams and events, as core/device/backend.h describes them. */
#pragma once

#include "kernels/cuda/runtime/device.h"

struct backend_stream {
    struct backend_device *device;
    cudaStream_t handle;
    struct backend_recording *recording; /* that its work goes to, instead of being done; or NULL */
};

struct backend_stream *cuda_stream_create(struct backend_device *device, bool is_urgent,
                                          struct error *err);
void cuda_stream_destroy(struct backend_stream *stream);
bool cuda_stream_sync(struct backend_stream *stream, struct error *err);
bool cuda_stream_wait(struct backend_stream *stream, struct backend_event *event,
                      struct error *err);

struct backend_event *cuda_event_create(struct backend_device *device, struct error *err);
void cuda_event_destroy(struct backend_event *event);
bool cuda_event_record(struct backend_event *event, struct backend_stream *stream,
                       struct error *err);
bool cuda_event_sync(struct backend_event *event, struct error *err);
