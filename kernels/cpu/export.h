/* Memory that another process can map, as core/device/backend.h describes it. A handle is the path
 * of a file in memory, which takes the server's own user to open. */
#pragma once

#include "core/device/backend.h"

/* Linux's boot id. The bytes stay as they are if it cannot be read. */
void cpu_machine_uuid(unsigned char uuid[DEVICE_UUID_BYTES]);

struct exported_memory *cpu_export_alloc(struct backend_stream *stream, size_t size_bytes,
                                         struct error *err);
void cpu_export_free(struct exported_memory *memory);
