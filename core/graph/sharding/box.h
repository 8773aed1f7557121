/* Boxes: a range along each axis of an array. These are plain values. */
#pragma once

#include "core/graph/tensor.h"

struct box {
    struct shape shape;
    int64_t starts[MAX_DIMS];
};

static inline struct box box_of(const struct shape *shape)
{
    return (struct box){*shape};
}

/* With another range along one axis. An axis of -1 changes nothing. */
struct box box_cut(struct box box, int axis, int64_t start, int64_t stop);
/* With only the first position of these axes. */
struct box box_collapse(struct box box, axis_set axes);
/* What a box of a result needs of an argument that broadcasts to it. */
struct box box_of_argument(const struct box *box, const struct shape *argument);
/* False if they share no element. */
bool box_meet(const struct box *a, const struct box *b, struct box *common);
bool box_holds(const struct box *outer, const struct box *inner);

/* The inner box, among the elements of the outer. */
struct window box_window(const struct box *outer, const struct box *inner);
/* The inner box of an array that holds the outer. */
struct tensor *box_crop(struct tensor *x, const struct box *outer, const struct box *inner);

/* The axes along which a window repeats its elements. */
axis_set window_repeats(const struct window *window);

/* The least box of the array that holds a box of a window, which has that placement. */
struct box box_behind(const struct box *box, const struct placement *placement, int ndim);
/* That box of the window, among the elements of `behind`. */
struct window box_window_within(const struct box *box, const struct placement *placement,
                                const struct box *behind);

enum clipping { CLIP_NOTHING, CLIP_BOX, CLIP_IRREGULAR };

/* Finds the box of a window's elements that lie in a box of its array. The window must not run
 * backwards. */
enum clipping box_clip(const struct box *of_array, const struct shape *window,
                       const struct placement *placement, struct box *of_window);
