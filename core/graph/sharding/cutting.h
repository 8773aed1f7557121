/* A primitive's pieces along one of its splits, one for each member. */
#pragma once

#include "core/graph/sharding/fetch.h"

struct member_piece {
    int member;
    int64_t starts[PRIMITIVE_MAX_SPLITS], lengths[PRIMITIVE_MAX_SPLITS];
    struct piece piece;
    int holding; /* its place in the sharding */
};

struct cutting {
    struct partition *partition;
    const struct tensor *node;
    struct split splits[PRIMITIVE_MAX_SPLITS];
    int split_count;

    int across;                      /* the split, or -1 if every member does it all */
    const struct sharding *sharding; /* of that split */
    int count;                       /* of the pieces that are not empty */
    struct member_piece *pieces;
};

static inline const struct spread *cutting_input(const struct cutting *cutting, int input)
{
    return partition_value(cutting->partition, cutting->node->inputs[input]);
}

/* The axis of an input that a split cuts, or -1 if it has none or is broadcast along it. */
int cutting_axis(const struct cutting *cutting, int split, int input);

/* Makes the pieces, once `across` and `sharding` are set. */
bool cutting_begin(struct cutting *cutting);
/* Sets the types of the pieces' results, and those of their inputs whose bits are given. */
void cutting_fetch(struct cutting *cutting, unsigned inputs);
/* The results of a piece that needs no other. */
void cutting_compute(const struct cutting *cutting, struct member_piece *piece);
/* The box of a result that a piece gives. */
struct box cutting_result_box(const struct cutting *cutting, const struct member_piece *piece,
                              int result);
/* The spread of a result that each piece has its own part of. */
struct spread cutting_result(const struct cutting *cutting, int result);

/* Does all the rest, if `across` is a split whose pieces are joined. */
void cutting_join(struct cutting *cutting, struct spread *results);
