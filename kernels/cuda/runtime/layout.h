/* Lays an expression out as two nests of loops, and describes that to a kernel. */
#pragma once

#include "kernels/cuda/runtime/variant.h"

/* Work this small is over before a better kernel could matter, so it gets the variant that
 * compiles fastest and suits the most calls. */
enum { SMALL_ITEM_COUNT = 8192 };

/* Each item of a pack is another copy of the expression to compile. */
enum { MAX_WIDTH = 8 };

struct layout {
    const struct expr *expr;
    void *out;
    size_t out_item_bytes;
    struct nest nests[2]; /* by nest_role; the outer one may have rank 0 */
    int width;            /* items in a pack */
    bool is_general;      /* assume nothing about strides and alignment */
};

/* Sets all but the nests, and leaves the outer one unused. */
void layout_init(struct layout *layout, const struct expr *expr, void *out, enum dtype out_dtype);

/* The input that spans the most memory, or -1 if none has any. */
int layout_lead_input(const struct expr *expr);
/* The size of the largest input item, or 1. */
size_t layout_input_item_bytes(const struct expr *expr);

/* How far an operand moves in one step of a loop. Not moving ranks as the farthest. */
int64_t nest_distance(const struct nest *nest, int depth, int operand);
/* Puts the loops along which the operand moves least innermost. */
void nest_sort(struct nest *nest, int operand);

static inline int64_t nest_inner_length(const struct nest *nest)
{
    return nest->dims[nest->rank - 1];
}

/* How many packs a thread should have in flight to keep the memory busy. */
static inline int layout_depth(int width, size_t item_bytes)
{
    return width * item_bytes < VECTOR_BYTES && width < MAX_WIDTH ? 4 : 2;
}

/* How an operand's items would lie in packs of the layout's width. */
enum access layout_access(const struct layout *layout, int operand);

/* Fills in all that the layout decides, and zeroes the rest. */
void layout_describe(const struct layout *layout, const struct family *family,
                     struct variant *variant, struct kernel_arguments *args);

/* How a block's threads share out `unit_count` results of `step_count` steps each. */
struct teamwork {
    struct lane_layout lanes;
    int64_t blocks;
    int splits;
};

struct workload {
    int64_t unit_count, step_count;
    int64_t adjacent_units; /* neighbours in memory; 1 if a unit's own steps are the neighbours */
    int depth;              /* steps that a thread loads at once */
    int wanted_blocks;      /* units are split between blocks to approach this */
};

/* Depends on the workload alone, never on the GPU, so that results do not either. */
struct teamwork layout_share(const struct workload *work);
