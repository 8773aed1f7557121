/* Which Fourier transform is meant. */
#pragma once

#include "core/device/work.h"

struct transform {
    enum fft_type type;
    bool inverse;
    bool prefers_library; /* nothing around it is worth fusing */
    int axis_count;
    int axes[MAX_DIMS];        /* distinct; the last is the real one, where there is one */
    int64_t lengths[MAX_DIMS]; /* of the real side, where there is one */
};
