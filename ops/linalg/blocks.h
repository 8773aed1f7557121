/* What the blocked algorithms share: matrices in tiles. See core/graph/streaming/tiling.h. */
#pragma once

#include "core/graph/streaming/tiling.h"

/* A length of at most `most` that cuts `length` into nearly equal parts, enough for the devices. */
int64_t blocks_length(int64_t length, int64_t most, int device_count);

/* The tile in `row` and `column` of one matrix, which is cut into tiles of `height` by `width`.
 * `index` counts the matrices of the tiling's first result, to which the region broadcasts. */
struct region blocks_tile(const struct tiling *tiling, const struct region *region, int64_t index,
                          const int64_t size[2], int64_t row, int64_t column);

static inline int64_t blocks_order(const struct tiling *tiling)
{
    const struct shape *shape = &tiling->results->window.shape;

    return shape->dims[shape->ndim - 2];
}

/* How many tiles the rows of the first result are cut into. lengths[0] is their height. */
static inline int64_t blocks_count(const struct tiling *tiling)
{
    return divide_up(blocks_order(tiling), tiling->lengths[0]);
}

/* Sets a wave for each row of tiles of each matrix. */
void blocks_count_waves(struct tiling *tiling);

/* A `cut` for square matrices in square tiles. */
void blocks_cut_square(struct tiling *tiling, int64_t side);
/* Square tile (i, j) of the step's matrix, or with `mirrored` tile (j, i). */
struct region blocks_square(const struct tile_step *step, const struct region *region, int64_t i,
                            int64_t j, bool mirrored);

/* A step that only copies a tile. */
void blocks_copy(struct tile_step *step, const struct region *to, const struct region *from);
