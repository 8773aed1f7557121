/* Device memory, pinned memory and copies, as core/device/backend.h describes them. */
#pragma once

#include "core/device/backend.h"
#include "kernels/cuda/runtime/status.h"

/* Whether an allocation that ended so is worth another try. The pool may hold enough, in pieces or
 * behind frees that have not happened yet, and this gives that back to the driver. */
bool cuda_reclaim_after(cudaError_t status, struct backend_stream *stream);
void *cuda_alloc(struct backend_stream *stream, size_t size_bytes, struct error *err);
void cuda_free(struct backend_stream *stream, void *data, size_t size_bytes);
void *cuda_pinned_alloc(struct backend_device *device, size_t size_bytes, struct error *err);
void cuda_pinned_free(void *data);
bool cuda_copy(struct backend_stream *stream, const struct copy_work *work, struct error *err);
