/* Memory that another process maps through CUDA IPC, as core/device/backend.h describes it. */
#pragma once

#include "core/device/backend.h"

struct exported_memory *cuda_export_alloc(struct backend_stream *stream, size_t size_bytes,
                                          struct error *err);
void cuda_export_free(struct exported_memory *memory);
