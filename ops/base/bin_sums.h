/* Sums of floats by bin. Only integers are added on the device, so every run gives the same bits.
 */
#pragma once

#include "core/graph/storage.h"

/* A vector of `count` sums, in double precision, real or complex as the weights are. `bins`
 * broadcasts to the weights, and those that it puts outside the vector are dropped. */
struct tensor *bin_sums(struct tensor *weights, struct tensor *bins, int64_t count);
