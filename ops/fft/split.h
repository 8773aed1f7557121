/* One transform on several devices: a batch by shares, or a single large one by a spread plan. */
#pragma once

#include "ops/fft/passes.h"

/* The batch axis to share out between that many devices, or -1 if there is no batch. */
int split_batch_axis(const struct fft_key *key, int device_count);
/* The passes of one device's share. With a single device, that is the whole. */
void split_passes(struct passes *passes, const struct fft_key *key, int member);

/* Whether a transform without a batch is within the limits of cuFFT's multi-GPU plans. */
bool split_can_spread(const struct fft_key *key, struct fft_layout *layout);

/* The transform by the graph's FFT plan `number`. It and `x` are on the plan's first device. */
struct tensor *split_build(const struct fft_plan *plan, int number, struct tensor *x,
                           const struct tensor_type *type, bool inverse);
