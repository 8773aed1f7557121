/* What an index selects from an array, by NumPy's rules, for both reading and writing. */
#pragma once

#include "ops/base/op.h"

struct selection {
    struct shape source; /* the array's, with the axes under a mask merged into one */
    struct shape shape;  /* of what is selected, as if a mask were true everywhere */
    struct selected_axis {
        int64_t start, step;
        int becomes;              /* an axis of `shape`, or -1 */
        struct tensor *positions; /* int64, or NULL; negative ones count from the end */
    } axes[MAX_DIMS];             /* one for each of `source` */
    /* The shape that the index arrays broadcast to, or a mask's one length, and the axis of `shape`
     * at which it starts. */
    struct shape points;
    int points_axis;
    bool has_positions;
    struct tensor *mask; /* flat, or NULL. It excludes `positions` */
};

/* Resolves the parameter "index". Arrays of positions are checked when the graph runs. */
bool call_selection(struct call *call, const struct shape *shape, const struct slice_list *index,
                    struct selection *selection);

/* What it selects from `whole`, which has the shape `source`, if all `positions` are zero. */
struct window selection_window(const struct selection *selection, const struct window *whole);
/* Where each selected element is in the array behind `whole`. */
struct tensor *selection_offsets(struct graph *graph, const struct selection *selection,
                                 const struct window *whole);
/* An array of the shape `points`, with axes added so that it broadcasts along those of `shape`. */
struct tensor *selection_align(const struct selection *selection, struct tensor *per_point);

/* Integers as int64. The call fails, for `param`, unless all are from -length to length - 1. */
struct tensor *positions_checked(struct tensor *integers, int64_t length, const char *param);
