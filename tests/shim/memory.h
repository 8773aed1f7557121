#pragma once

#include "tests/shim/shim.h"

/* Between any kinds of memory, unchecked, after the stream's work. */
void shim_copy_now(void *to, const void *from, size_t size_bytes, cudaStream_t stream);
