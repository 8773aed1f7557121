/* Our own FFT down the columns of a matrix. */
#pragma once

#include "core/device/backend.h"

/* Whether cuda_column_fft can take the place of cuFFT, and is faster. */
bool cuda_column_fft_suits(const struct backend_device *device, const struct fft_layout *layout);
bool cuda_column_fft(struct launch *launch, const struct fft_layout *layout,
                     const struct fft_work *work, struct error *err);
