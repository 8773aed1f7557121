/* NVIDIA GPUs: cuFFT, cuBLAS, cuSOLVER, and kernels of our own that NVRTC compiles on first use. */
#pragma once

#include "core/device/backend.h"

extern const struct backend cuda_backend;
