/* Convolves long rows with a short filter, in frames that overlap and that one kernel can hold. */
#pragma once

#include "ops/fft/transform.h"

/* `whole` is what would convolve them in one piece, and `kept` the shape of the result. */
bool overlap_save_suits(const struct transform *whole, const struct tensor *a,
                        const struct tensor *b, const struct shape *kept);
/* The full convolution along the last axis, from `start` on. Either array may be the filter. */
struct tensor *overlap_save(struct tensor *a, struct tensor *b, int64_t start,
                            const struct shape *kept);
