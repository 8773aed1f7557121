/* cuFFT plans, as core/device/backend.h describes them. They own no work area. */
#pragma once

#include <cufft.h>

#include "core/device/backend.h"

struct backend_fft *cuda_fft_create(struct backend_device *device, const struct fft_layout *layout,
                                    struct fft_cost *cost, struct error *err);
void cuda_fft_destroy(struct backend_fft *plan);
bool cuda_fft(struct launch *launch, const struct fft_work *work, struct error *err);

/* True on success. `action` completes "cannot ...". */
bool cuda_fft_check(cufftResult status, const char *action, struct error *err);
/* An estimate of the tables that a plan keeps. */
size_t cuda_fft_held_bytes(const struct fft_layout *layout);
