/* What the host passes to kernels. Compiled as C and by NVRTC, so it includes nothing. */
#pragma once

/* A kernel declares only the loops that it runs, so that a launch copies no more than that. */
#ifndef LOOP_DEPTH
#define LOOP_DEPTH 16
#endif

enum {
    WARP_BITS = 5,
    WARP_THREADS = 1 << WARP_BITS,
    BLOCK_BITS = 8,
    BLOCK_THREADS = 1 << BLOCK_BITS,
    SEGMENT_BITS = 7,
    SEGMENT_THREADS = 1 << SEGMENT_BITS,
    VECTOR_BYTES = 16,
    SCRATCH_ALIGNMENT = 256,
    REDUCER_MAX_BYTES = 64,
    PRIVATE_BINS = 4096,
    OPERAND_OUTPUT = 8, /* follows the inputs */
    OPERAND_COUNT,
    SCALAR_CAPACITY = 16,
    TABLE_CAPACITY = 4,
};

/* A kernel runs over two nests of loops. Packs of neighbouring items lie along the innermost loop
 * of the inner nest. */
enum nest_role { NEST_INNER, NEST_OUTER };

/* How an operand's items lie within a pack. */
enum access {
    ACCESS_STRIDED,
    ACCESS_VECTOR, /* adjacent, and aligned as a whole */
    ACCESS_REPEATED,
    ACCESS_ALTERNATE, /* every second one, as the real parts of interleaved pairs */
};

struct loop {
    long long length;         /* in packs, where they lie along this loop */
    unsigned long long magic; /* n / length is (high(n * magic) + n) >> shift */
    int shift;
    long long strides[OPERAND_COUNT]; /* in items */
};

struct table {
    const void *data;
    long long count;
};

/* Which bits of a thread's index count the lanes that share one result. */
struct lane_layout {
    int first_bit, bit_count;
};

struct list_arguments {
    const long long *offsets;
    long long count, tile_count;
    long long *status;
    long long *ended;    /* how many lists end before each tile, and before the end of the last */
    void *heads, *tails; /* for each column and tile: up to its first list end, after its last */
};

struct row_arguments {
    int count;                  /* of a block */
    int pitch;                  /* items from one held row to the next */
    unsigned magic;             /* n / (packs in a row) is high(2n * magic) */
    int starts[OPERAND_OUTPUT]; /* of each held input, in bytes of shared memory */
};

struct chain_arguments {
    long long line_rows;  /* by columns, a run of rows that starts a block */
    unsigned line_groups; /* the blocks or clusters that it takes */
    int skipped, kept;    /* of each row of the last transform */
};

struct kernel_arguments {
    void *out;
    const void *inputs[OPERAND_OUTPUT];
    struct table tables[TABLE_CAPACITY];
    unsigned long long scalars[SCALAR_CAPACITY][2]; /* each as an element of its own dtype */
    long long inner_count, outer_count;             /* in items */
    long long out_count;
    double ddof;
    struct lane_layout lanes;
    int split_count; /* blocks that share one result */
    void *partials;  /* a reducer for each split and result */
    union {
        struct list_arguments lists;
        struct row_arguments rows;
        struct chain_arguments chain;
    };
    struct loop loops[LOOP_DEPTH][2]; /* innermost first, by nest_role */
};

struct transpose_arguments {
    void *data;
    long long batch, batch_stride, row_stride;
    int order;
};

enum { SMALL_THREADS = 64 };

struct small_arguments {
    const void *in;
    void *out;
    long long batch;
    int *info;
    long long *status;
};

/* As strided_matrices. */
struct small_operand {
    const void *data;
    long long period, inner_stride, outer_stride;
    int row_stride, column_stride;
    int is_dense; /* by rows or by columns, with no gaps, and aligned to VECTOR_BYTES */
};

struct system_arguments {
    struct small_operand a, b;
    void *out;
    long long batch;
    int *outcomes; /* or the exponents of determinants */
    long long *status;
    int side_count, conjugates;
};

enum { PRODUCT_THREADS = 128, PRODUCT_TILE = 4 };

struct product_arguments {
    struct small_operand a, b;
    void *out;
    long long batch;
};

struct medium_arguments {
    const void *in;
    void *out;
    int *info;
    int order, upper, clean;
};

struct substitute_arguments {
    const void *a, *original;
    void *b;
    long long batch, a_batch_stride, b_batch_stride, b_row_stride;
    long long a_row_stride, a_column_stride; /* exchanged for a transposed matrix */
    int order, columns;
    int upwards, conjugates;
};

enum {
    SPLIT_PANEL = 1024, /* rows that are factored between updates */
    SPLIT_STRIP = 2048, /* rows that one matrix product updates */
    SPLIT_PARTS = 4,
};

struct split_arguments {
    float *data;
    long long row_stride;
    int order, first; /* `first` is the panel's top row */
    float *scales;
    float *saved; /* SPLIT_STRIP items for each row */
    void *parts;  /* float16: SPLIT_PARTS panels, one below the other */
    long long part_stride;
    int *panel_infos, *info;
};

enum {
    PAIRWISE_THREADS = 128,
    PAIRWISE_TILE = 64, /* points in shared memory at once */
    GRAM_RUN = 256,
};

struct point_set {
    const void *data;
    int count;
    void *centred, *squares; /* for matrix products: scaled offsets from the centre, and norms² */
};

struct pairwise_arguments {
    struct point_set x, y;
    int dimension;
    const void *scales;
    double scale, beta, gamma, degree;
    const void *coefficients; /* unless null, the last three instead */
    void *out;
    long long out_stride;
    void *centre;
    const void *v;
    void *vector_out; /* of a product whose inner products are in `out` */
    int v_columns, accumulate;
    int span;                    /* of the streamed points, for each split */
    int split_count;             /* blocks that share one result */
    double *partials;            /* a sum for each split and result, if there are several splits */
    unsigned char *were_centred; /* for each block of x, if centred_product has run */
};
