/* Recordings, as core/device/backend.h describes them, are CUDA graphs. */
#pragma once

#include "kernels/cuda/runtime/kernel_cache.h"
#include "kernels/cuda/runtime/stream.h"

struct backend_recording *cuda_record(struct backend_device *device, stream_filler *fill,
                                      void *context);
bool cuda_replay(struct backend_stream *stream, struct backend_recording *recording,
                 struct error *err);
void cuda_recording_destroy(struct backend_recording *recording);

/* Keeps a kernel loaded for as long as the recording that launches it. */
bool recording_hold(struct backend_recording *recording, struct kernel *kernel, struct error *err);

/* A thread that waits for a whole GPU fails if another is recording. So these go around every call
 * that may wait, as a library's set-up and tear-down do. Nothing is recorded meanwhile. */
void recording_forbid(void);
void recording_allow(void);
