/* From a variant to machine code, through the disk cache and NVRTC. Needs no GPU. Any thread may
 * call. */
#pragma once

#include "kernels/cuda/runtime/variant.h"

/* Returns a cubin for the caller to free. `architecture` is 90 for sm_90. */
void *compiler_build(const struct variant *variant, int architecture, struct error *err);
