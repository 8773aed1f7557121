/* Transforms of one axis by our own kernels, which take in the expressions around them: see
 * core/device/fft_chain.h. They are for `expand`, since they neither split nor stack. */
#pragma once

#include "core/graph/storage.h"

/* The unscaled transform `op` of `x`, which has its dtype. The axis must be one that chain_serves.
 * pass_chain_transforms makes it part of a kernel. */
struct tensor *tensor_fourier(enum expr_op op, struct tensor *x, int axis, int64_t length);

/* For that pass. */

struct fourier_params {
    int32_t op, axis;
    int32_t length, given; /* as in struct chain_work */
};

struct chain_params {
    struct fourier_params first;
    int16_t transform_count, ending;
    int32_t combine;
    int64_t group_rows, parts, skipped;
    int64_t padding; /* unused items after each run along the last axis of what is stored */
};

extern const struct primitive primitive_fourier;

/* Runs an expression that has transforms among its nodes. With padding, the result is a window. */
struct tensor *tensor_chain(struct tensor *x, const struct chain_params *params);
/* As tensor_update, with such an expression for the values. */
struct tensor *tensor_chain_into(struct tensor *old, const struct window *part, struct tensor *x,
                                 const struct chain_params *params);
