/* Windows: strided selections from the elements of an array, counted in row-major order. Slices,
 * transposes, broadcasts, diagonals and reshapes are all windows. These are plain values, and the
 * arguments must be in range. */
#pragma once

#include "core/base/shape.h"

struct window {
    struct shape shape;
    int64_t offset, strides[MAX_DIMS]; /* in elements */
};

/* All of an array of that shape. */
struct window window_of(const struct shape *shape);

void window_slice(struct window *window, int axis, int64_t start, int64_t count, int64_t step);
/* Axis i becomes what axis order[i] was. */
void window_permute(struct window *window, const int *order);
void window_swap_axes(struct window *window, int a, int b);
/* The main diagonal of the last two axes. */
void window_diagonal(struct window *window);
void window_broadcast(struct window *window, const struct shape *shape);
/* Drops an axis, and keeps one position of it. */
void window_pick(struct window *window, int axis, int64_t position);

/* Whether its elements are consecutive, wherever they start. */
bool window_is_dense(const struct window *window);
/* Whether they select the same elements in the same shape. */
bool window_equal(const struct window *a, const struct window *b);

/* A window in the coordinates of its array: element (i0, i1, ...) is at
 * starts + i0·steps[0] + i1·steps[1] + ... */
struct placement {
    int64_t starts[MAX_DIMS];
    int64_t steps[MAX_DIMS][MAX_DIMS];
};

/* False if there is none, as when an axis of the window runs over the end of a row. */
bool window_place(const struct window *window, const struct shape *array,
                  struct placement *placement);
/* The inverse, for an array whose axes have these strides. It keeps the window's shape. */
void window_unplace(struct window *window, const struct placement *placement, int ndim,
                    const int64_t *strides);
/* Turns a window on the elements of `inner` into one on the array behind that. False, with no
 * change, if no strides can describe it. */
bool window_compose(struct window *window, const struct window *inner);

/* The form that nodes keep. Equal windows have equal bytes in it. */
enum { WINDOW_MAX_WORDS = 2 + 2 * MAX_DIMS };
/* Returns the size in bytes. */
size_t window_pack(const struct window *window, int64_t words[WINDOW_MAX_WORDS]);
struct window window_unpack(const int64_t *words);
