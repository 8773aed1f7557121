/* Devices, streams and events. A strict stream queues its copies; any other has nothing pending.
 * Any thread may call. */
#pragma once

#include "core/device/backend.h"

struct cpu_device {
    bool strict;
};

static inline bool cpu_device_is_strict(const struct backend_device *device)
{
    return ((const struct cpu_device *)device)->strict;
}

struct backend_stream *cpu_stream_create(struct backend_device *device, bool is_urgent,
                                         struct error *err);
void cpu_stream_destroy(struct backend_stream *handle);
bool cpu_stream_is_strict(const struct backend_stream *handle);
/* A strict stream poisons the memory in its turn, so that any earlier use on another one fails. */
void *cpu_stream_alloc(struct backend_stream *handle, size_t size_bytes, struct error *err);
bool cpu_stream_copy(struct backend_stream *handle, const struct copy_work *work,
                     struct error *err);
/* Carries out every queued copy. */
void cpu_stream_drain(struct backend_stream *handle);
bool cpu_stream_sync(struct backend_stream *handle, struct error *err);
bool cpu_stream_wait(struct backend_stream *stream, struct backend_event *event, struct error *err);

struct backend_event *cpu_event_create(struct backend_device *device, struct error *err);
void cpu_event_destroy(struct backend_event *handle);
bool cpu_event_record(struct backend_event *handle, struct backend_stream *stream,
                      struct error *err);
bool cpu_event_sync(struct backend_event *handle, struct error *err);

/* Opens every kernel: false while preparing, and otherwise true once earlier work is done. */
bool cpu_launch_begin(struct launch *launch);
