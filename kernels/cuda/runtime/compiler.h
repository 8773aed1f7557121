/* From a variant to machine code, through the disk cache and NVRTC. Needs no GPU. Any thread may
 * call. */
#pragma once

#include "kernels/cuda/runtime/variant.h"

/* An architecture is 90 for compute capability 9.0. */
int compiler_oldest_architecture(void);

/* Returns a cubin for the caller to free. For an architecture that NVRTC does not know, it is PTX
 * for the nearest older one, which the driver compiles as it loads it. */
void *compiler_build(const struct variant *variant, int architecture, struct error *err);
