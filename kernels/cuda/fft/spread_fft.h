/* cuFFT's multi-GPU plans, as core/device/backend.h describes them. */
#pragma once

#include "core/device/backend.h"

struct backend_spread_fft *cuda_spread_fft_create(struct backend_device *const *devices,
                                                  int device_count, const struct fft_layout *layout,
                                                  struct fft_cost *cost, struct error *err);
void cuda_spread_fft_destroy(struct backend_spread_fft *plan);
bool cuda_spread_fft(const struct spread_fft_work *work, struct error *err);
