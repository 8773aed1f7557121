/* Work on arrays that stay where they are, usually in main memory, a tile at a time.
 *
 * The work is waves, one after another. A wave is chains of equally many steps, which are dealt out
 * to the devices. Step s of a chain follows step s of every earlier chain of its wave. Each step is
 * a small graph whose inputs are tiles, and is compiled and run like any other.
 *
 * A region that a step has written is read correctly by any later step on any device, provided
 * that the regions of a written array are equal or disjoint. */
#pragma once

#include "core/graph/block.h"
#include "core/graph/plan.h"
#include "core/graph/tensor.h"

/* A window on an operand of the tiled task, whose inputs come before its results. A negative
 * `array` is a carry: it has no home but its tile, and lasts until the chain closes it. */
struct region {
    int array;
    enum dtype dtype;
    struct window window;
};

/* What each device holds: frames of one size, which cache tiles, and then scratch for a step. */
struct tile_layout {
    int frame_count;
    size_t frame_bytes, scratch_bytes;
};

/* Immutable once it has been fitted. */
struct tiling {
    const struct tiled_work *work;
    const void *context; /* of a primitive's blocked algorithm, its parameters */
    /* All of each input and result, as the work sees them. One that is overwritten is its result.
     */
    const struct region *inputs, *results;
    const size_t *array_bytes;
    int first_result; /* the number of the first array that is written */
    int step;         /* of the program */
    struct device_list devices;

    /* Set by `cut`. */
    int64_t lengths[PRIMITIVE_MAX_SPLITS], waves;
    struct tile_layout layout;
};

struct wave {
    int64_t chains, steps;
};

struct tile {
    enum {
        TILE_READ,
        TILE_IN_PLACE, /* kernels read the array itself, so it needs no frame */
        TILE_OPEN,     /* stays in its frame for the chain's later steps */
        TILE_CLOSING,  /* goes to its array after this step */
    } mode;
    struct region region; /* its runs: see block.h */
    struct region start;  /* runs to fill a new frame with, unless its array is negative */
    struct tensor *input;
};

struct tile_step {
    const struct tiling *tiling;
    int64_t wave, chain, index;
    bool is_last; /* of its chain */
    bool is_rehearsal;
    struct graph graph;
    GRAPH_LIST(struct tile) tiles; /* tile i is the graph's input i */
};

/* Memory is measured by rehearsing the first two and last two waves, chains and steps, so those
 * must include the most demanding. */
struct tiled_work {
    /* Chooses tiles of about side² elements or fewer, and enough of them for the devices. */
    void (*cut)(struct tiling *tiling, int64_t side);
    struct wave (*wave)(const struct tiling *tiling, int64_t wave, bool is_rehearsal);
    void (*step)(struct tile_step *step);
    bool has_small_tiles;    /* its steps grow only in proportion as the tiles shrink */
    bool shortens_rehearsal; /* `wave` does so itself, and none of what it gives is skipped */
};

/* For steps. */

struct tensor *tile_read(struct tile_step *step, const struct region *region);
/* For what is too large for a frame. The array is pinned, or on the step's device. */
struct tensor *tile_in_place(struct tile_step *step, const struct region *region);
/* What earlier steps of the chain have written there. In the first, it is the values of `start`. */
struct tensor *tile_current(struct tile_step *step, const struct region *region,
                            const struct region *start);
/* With `is_final`, the tile goes to its array. NULL keeps the values as they are. */
void tile_write(struct tile_step *step, const struct region *region, struct tensor *values,
                bool is_final);

/* For the compiler and the executor. */

/* The first five members of the step are set. Failures go to the context. */
bool tile_step_build(struct tile_step *step, struct graph_context *context, struct arena *arena,
                     struct device *device);
/* Its temporaries are all in its block. */
struct plan *tile_step_compile(struct tile_step *step);

static inline size_t tile_layout_bytes(const struct tile_layout *layout)
{
    return (size_t)layout->frame_count * layout->frame_bytes + layout->scratch_bytes;
}

/* Chooses the largest tiles whose layout fits. If none does, the layout is the least there is. A
 * failure is recorded in the graph. */
bool tiling_fit(struct tiling *tiling, struct graph *graph, size_t room_bytes);

/* The parameter of these is the tiling. Their last results are each device's memory. The second
 * overwrites its first input with its first result. */
extern const struct primitive primitive_tiles, primitive_tiles_in_place;
