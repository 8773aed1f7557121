/* What the host passes to the kernels of this folder. Compiled as C and by NVRTC. */
#pragma once

enum {
    NETWORK_BITS = 4, /* a thread of a sorting network holds 2^this items */
    NETWORK_ITEMS = 1 << NETWORK_BITS,
    SHORT_BITS = 12, /* a block's network sorts up to 2^this items; longer lists go by radix */
    SHORT_LENGTH = 1 << SHORT_BITS,
    TINY_THREADS = 128,
    RADIX_BITS = 8,
    RADIX = 1 << RADIX_BITS,
};

struct long_list {
    long long start, length, first_tile;
};

/* They start as zero. */
struct sort_counters {
    unsigned long long queued[SHORT_BITS + 1]; /* lists of each size class */
    unsigned long long long_lists; /* how many in the upper half, and their tiles in the lower */
    unsigned tickets[8];           /* tiles that each pass has handed out */
};

/* A list's size class is the logarithm of its length, rounded up. */
struct sort_arguments {
    const void *in;
    void *values;
    long long *positions;
    long long count, list_count;
    int descending;

    long long row_length;
    int row_class;

    const long long *offsets, *status;
    unsigned long long *queues[SHORT_BITS + 1]; /* start · 2 · SHORT_LENGTH + length */
    struct long_list *long_lists;               /* in the order of their tiles */

    struct sort_counters *counters;
    void *digit_counts; /* for each long list, pass and digit; zero at first */
    void *lookback;     /* for each tile and digit; zero at first */
    unsigned *passes;   /* for each long list, a bit for each pass that moves anything */
    void *spare_values, *spare_positions;
    int pass;
};

enum {
    SELECT_BITS = 11,
    SELECT_BINS = 1 << SELECT_BITS,
    SELECT_CANDIDATES = 128,
    SEARCH_BYTES = 8 * SELECT_BINS + 16 * SELECT_CANDIDATES + 512,
};

struct select_arguments {
    const void *in;
    long long length;
    long long part_length; /* of the row, for each block that shares it */
    void *searches;        /* where blocks share rows: SEARCH_BYTES for each, zero at first */

    int descending, position_bits;
    long long k;
    long long *positions;

    long long fraction_count;
    const double *fractions;
    double excess, shift; /* as in quantile_rule */
    void *neighbours;
    long long *numbers;
};
