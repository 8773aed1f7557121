/* The backend for machines without a GPU: FFTW, OpenBLAS, LAPACKE and an interpreter.
 *
 * Work is normally done before the function that enqueues it returns. A device opened while
 * ARRAYD_CPU_STRICT=1 is as unforgiving as a GPU instead: copies wait until something waits for
 * them, and memory whose contents are undefined is poisoned. */
#pragma once

#include "core/device/backend.h"

extern const struct backend cpu_backend;
