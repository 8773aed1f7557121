/* The arguments that all transforms take. */
#pragma once

#include "ops/base/arguments.h"
#include "ops/fft/transform.h"

enum norm { NORM_BACKWARD, NORM_ORTHO, NORM_FORWARD };

struct fft_args {
    struct tensor *x;
    int64_t n, axis;
    struct int_list s, axes;
    int norm;
    int64_t type;          /* of a cosine or sine transform */
    const char *transform; /* these three are fft_plan's */
    struct int_list shape;
    enum dtype dtype;
};

#define SIGNAL_PARAM                                                                               \
    PARAM(fft_args, x, PARAM_ARRAY), .required = true, .doc = "Single precision stays single."
#define NORM_PARAM                                                                                 \
    PARAM(fft_args, norm, PARAM_ENUM),                                                             \
        .choices = (const char *const[]){"backward", "ortho", "forward", NULL},                    \
        .doc = "Which direction divides by the length; \"ortho\" shares it."
#define LENGTH_PARAM                                                                               \
    PARAM(fft_args, n, PARAM_INT), AT_LEAST(1),                                                    \
        .no_default = true, .doc = "The transform's length; `x` is cropped or padded with zeros."
#define AXIS_PARAM PARAM(fft_args, axis, PARAM_INT), .fallback = -1, .doc = "The axis to transform."
#define LENGTHS_PARAM                                                                              \
    PARAM(fft_args, s, PARAM_INTS), AT_LEAST(-1),                                                  \
        .doc = "The length on each axis; -1 keeps that of `x`."
#define AXES_PARAM                                                                                 \
    PARAM(fft_args, axes, PARAM_INTS),                                                             \
        .doc = "Distinct axes; by default the last two, or all for the n forms."

/* Fills in the axes and lengths of a transform whose type is set. `rank` is how many of the last
 * axes are the default, or 0 for all; with 1 the call has `n` and `axis`, and else `s` and `axes`.
 */
bool fft_choose_axes(struct call *call, int rank, struct transform *transform);
