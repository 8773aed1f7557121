/* Breaks a transform on one device into the plans that a library offers. */
#pragma once

#include "core/device/fft_cache.h"
#include "core/graph/storage.h"

enum { MAX_PASSES = (MAX_DIMS + FFT_MAX_RANK - 1) / FFT_MAX_RANK };

struct passes {
    int count;
    struct pass {
        struct fft_layout layout;
        int order[MAX_DIMS]; /* the axes as the plan wants them in memory */
    } items[MAX_PASSES];
};

/* `shape` is the key's, or the piece of it that one device takes. */
void passes_choose(struct passes *passes, const struct fft_key *key, const struct shape *shape);

/* Which of a graph's FFT plans, and which of its parts. */
struct part_number {
    int32_t plan, part;
};

/* The unscaled transform of `x`, which has the right dtype and lengths. The plans of the passes are
 * consecutive parts, on the graph's device. */
struct tensor *passes_build(const struct passes *passes, struct part_number first, struct tensor *x,
                            bool inverse);
