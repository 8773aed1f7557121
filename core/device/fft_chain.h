/* A chain is one kernel for an expression that has Fourier transforms among its nodes.
 *
 * The transforms share an axis, a length and a precision, are all real or all complex, and take
 * turns in direction. They cut the expression into stages: each stage but the first reads the
 * transform before it, and no earlier one. The expression's shape is that of its last stage; along
 * the axis, the inputs of the others are as long as those are. A row is a line along the axis. */
#pragma once

#include "core/device/expr.h"

/* Each further one would add about a quarter of a second to a compilation. */
enum { CHAIN_MAX_TRANSFORMS = 3 };

/* One block holds enough columns of this length to read whole sectors of memory. */
enum { CHAIN_BLOCK_COLUMN_POINTS = 2048 };

enum chain_ending {
    CHAIN_STORE,
    CHAIN_REDUCE_ALONG,  /* one double-precision total for each row */
    CHAIN_REDUCE_ACROSS, /* double-precision rows, each a total of rows; the axis is the last */
};

struct chain_work {
    const struct expr *expr; /* with fewer than EXPR_MAX_INPUTS inputs */
    int axis;
    int64_t length; /* of the real side, where there is one */
    int64_t given;  /* how long the first stage is; zeros follow it */
    enum chain_ending ending;
    enum expr_op combine; /* of totals: EXPR_ADD, or for real values EXPR_MAXIMUM or EXPR_MINIMUM */
    /* Across rows: each run of `group_rows` gives `parts` totals. Row r goes to r % parts. */
    int64_t group_rows, parts;
    /* What is stored may be a part of the last transform: the expression's length from here on. */
    int64_t skipped;            /* even for real values */
    void *out;                  /* totals are dense */
    const int64_t *out_strides; /* of what is stored */
};

struct chain_stages {
    int count;          /* 1 for an expression without transforms, and then the rest is unset */
    enum expr_op first; /* of the transforms */
    enum dtype real;    /* their precision */
    struct chain_stage {
        int root;
        uint64_t nodes;  /* a bit for each that it evaluates, and for the transform that it reads */
        unsigned inputs; /* a bit for each */
    } items[CHAIN_MAX_TRANSFORMS + 1];
};

struct chain_stages chain_find_stages(const struct expr_node *nodes, int node_count);

/* Whether a chain is to transform that axis. The shape is the real side's, where there is one. */
bool chain_serves(const struct shape *shape, int axis, bool is_real, bool is_double,
                  bool has_clusters);

static inline bool expr_is_transform(enum expr_op op)
{
    return op >= EXPR_FFT && op <= EXPR_IRFFT;
}

static inline bool expr_is_inverse(enum expr_op op)
{
    return op == EXPR_IFFT || op == EXPR_IRFFT;
}

static inline bool expr_is_real_transform(enum expr_op op)
{
    return op == EXPR_RFFT || op == EXPR_IRFFT;
}

static inline bool chain_stage_is_spectrum(const struct chain_stages *stages, int stage)
{
    return expr_is_inverse(stages->first) == (stage % 2 == 0);
}

/* Along the axis, once it is padded. */
static inline int64_t chain_stage_length(const struct chain_stages *stages, int stage,
                                         int64_t length)
{
    const bool is_halved =
        expr_is_real_transform(stages->first) && chain_stage_is_spectrum(stages, stage);

    return is_halved ? length / 2 + 1 : length;
}
