/* Fourier transforms over any axes, through the plan cache. */
#pragma once

#include "core/device/fft_cache.h"
#include "core/graph/storage.h"
#include "ops/fft/transform_kind.h"

/* Finds or makes the plan for the graph's device or devices, and builds nothing. NULL after a
 * failure, or if `x` is an empty batch. */
const struct fft_plan *transform_plan(const struct transform *transform, const struct tensor *x);
/* The unscaled transform of `x`, cropped or padded with zeros to the lengths. It takes one slot in
 * the plan cache. */
struct tensor *transform_build(const struct transform *transform, struct tensor *x);
/* The product of the lengths. */
double transform_size(const struct transform *transform);
/* The circular convolution of two arrays of one dtype, over the transform's axes and lengths. */
struct tensor *transform_convolve(struct transform transform, struct tensor *a, struct tensor *b);
