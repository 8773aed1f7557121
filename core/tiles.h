/* Runs work a step at a time on blocks of arrays that stay where they are, usually in main memory.
 *
 * Each device has a lane: a few frames of one size, which cache blocks, and scratch memory. A step
 * is a small graph over frames. Its blocks travel on the copy streams while earlier steps compute,
 * and the lease is held only to enqueue it. A block that a step has written is read correctly by
 * any later step on any lane, provided that blocks of one array are equal or disjoint.
 *
 * One thread at a time, which holds no lease. */
#pragma once

#include "core/tensor.h"

/* The least is room for any one step, and for a product's next operands to arrive meanwhile. */
enum { TILES_MIN_FRAMES = 6, TILES_MAX_FRAMES = 16, TILES_ALIGNMENT = 256 };

/* A lane's memory is its frames and then its scratch. */
struct lane_layout {
    int frame_count;
    size_t frame_bytes, scratch_bytes;
};

struct tiles;

/* Without `memories`, one for each device, steps are only rehearsed: nothing is moved or run.
 * Failures here and in every step go to the owner. */
struct tiles *tiles_open(const struct device_list *devices, struct slot *const *memories,
                         struct lane_layout layout, struct graph *owner);
/* Waits for every step, whether or not all is `ok` so far, and returns whether it still is. */
bool tiles_close(struct tiles *tiles, bool ok);
/* The most scratch that a step has needed. */
size_t tiles_scratch_bytes(const struct tiles *tiles);

/* The graph may have a few checks, which fail a later step or tiles_close. */
struct graph *tiles_begin_step(struct tiles *tiles, int lane);
bool tiles_end_step(struct tiles *tiles);

/* Within a step: waits for what has been written so far, after which it may be read in any blocks.
 */
void tiles_finish_writes(struct tiles *tiles);

/* A block is one matrix of any dtype, and its tile is a dense copy that lasts for the step. */
struct tensor *tile_read(struct tiles *tiles, struct matrices block);
/* The tile starts as `from`, or undefined if that is NULL. It keeps its contents for the lane's
 * later steps, and is written to the block after the one that says it is the `last`. */
struct tensor *tile_write(struct tiles *tiles, struct matrices block, const struct matrices *from,
                          bool last);
