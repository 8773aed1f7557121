/* What stands in for device and pinned memory. Any thread may call. */
#pragma once

#include <stddef.h>

#include "core/base/error.h"

/* Strict memory is poisoned when it is allocated and when it is freed. */
void *cpu_memory_alloc(size_t size_bytes, bool strict, struct error *err);
void cpu_memory_free(void *data);
/* Whether the address is inside a live, strict allocation. */
bool cpu_memory_is_strict(const void *address);

/* Fills the first few MiB with bytes that read as NaN in every floating-point dtype. */
void cpu_memory_poison(void *data, size_t size_bytes);
