/* A stage is a node and as much of what leads to it as can be computed piece by piece along with
 * it, by the primitives' rules for splitting. What it cannot take in is read from memory, as
 * leaves. */
#pragma once

#include "core/graph/streaming/tiling.h"

/* For each axis of an array: the stage's split that it follows, or -1 if it is needed whole. */
struct axis_map {
    signed char splits[MAX_DIMS];
};

/* A node, as one of its users needs it. An expression may be a member more than once. */
struct member {
    struct tensor *node;
    struct axis_map maps[PRIMITIVE_MAX_OPERANDS]; /* of each result */
    int inputs[PRIMITIVE_MAX_OPERANDS];           /* members */

    bool is_leaf;
    bool is_fused;       /* a kernel evaluates its user, and so could read it anywhere */
    bool is_in_place;    /* it does, since no piece of it would fit in a frame */
    struct tensor *base; /* what a leaf is a window on */
    struct region region;
};

/* An array that the stage reads, writes or only imagines. */
struct footprint {
    double bytes, elements;
    axis_set splits; /* that it follows */
    bool is_stored;
    int leaf;                              /* its member, or -1 */
    int64_t strides[PRIMITIVE_MAX_SPLITS]; /* in its array, along each split; 0 for a temporary */
};

/* The first member is a primitive. Or else it has no node, and its input is the one result. */
struct stage {
    bool is_primitive;
    struct split splits[PRIMITIVE_MAX_SPLITS];
    int split_count;
    axis_set cuttable; /* the splits that every member allows */
    double flops;
    GRAPH_LIST(struct member) members;
    GRAPH_LIST(struct footprint) footprints;
};

struct stage_rules {
    size_t piece_bytes; /* the most that the least piece of an array should have */
    int most_leaves;    /* a stage that has this many takes in no further expression */
    bool takes_in_primitives;
    /* By id: the results of each node that are stored, as bits. The stage adds its leaves. */
    unsigned *stored;
};

/* Marks `x` as stored. A node that is not a primitive or one of its results is stored dense. */
void stage_rules_store(const struct stage_rules *rules, const struct tensor *x);

/* The bytes of the largest operand of a primitive's least piece. */
double primitive_least_piece_bytes(const struct tensor *node);

/* These record failures in the node's graph. With `is_computed`, `x` is no leaf of itself, though
 * it is marked as stored. */
void stage_of_primitive(struct stage *stage, struct tensor *node, const struct stage_rules *rules);
void stage_of_expression(struct stage *stage, struct tensor *x, bool is_computed,
                         const struct stage_rules *rules);

/* Builds all of a stage in another graph. `leaf` gives the values of a leaf. */
void stage_build_whole(const struct stage *stage, struct graph *graph,
                       struct tensor *(*leaf)(const struct member *member, struct graph *graph,
                                              void *context),
                       void *context, struct tensor **results);

/* Its context is a stage whose leaves have their regions. Results that it is not to write have a
 * negative array. */
extern const struct tiled_work stage_in_pieces;
