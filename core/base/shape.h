/* Shapes, and views: borrowed, strided windows on memory. */
#pragma once

#include "core/base/dtype.h"
#include "core/base/error.h"

enum { MAX_DIMS = 16 };

/* No array is this large, and sums of many such sizes still fit in 64 bits. */
#define MAX_ARRAY_BYTES (INT64_C(1) << 46)

struct shape {
    int ndim;
    int64_t dims[MAX_DIMS];
};

struct view {
    void *data;
    enum dtype dtype;
    struct shape shape;
    int64_t strides[MAX_DIMS]; /* in elements; zero and negative are ordinary */
};

/* Bit i stands for axis i. */
typedef uint32_t axis_set;

struct shape_text {
    char text[MAX_DIMS * 22 + 4];
};

/* Refuses negative lengths and sizes beyond MAX_ARRAY_BYTES, counting empty axes as one. The
 * functions below rely on that. */
bool shape_check(const struct shape *shape, enum dtype dtype, const char *param, struct error *err);

/* The product of the lengths of axes first to end - 1. */
int64_t shape_span(const struct shape *shape, int first, int end);
int64_t shape_count(const struct shape *shape);
size_t shape_bytes(const struct shape *shape, enum dtype dtype);
bool shape_equal(const struct shape *a, const struct shape *b);
void shape_dense_strides(const struct shape *shape, int64_t *strides);
struct shape shape_reversed(const struct shape *shape);
axis_set shape_all_axes(const struct shape *shape);

/* Widens `shape` to hold `other` as well, by NumPy's rule. False if they do not broadcast. */
bool shape_broadcast(struct shape *shape, const struct shape *other);

/* Resolves an axis that may count from the end. */
bool shape_axis(const struct shape *shape, int64_t given, const char *param, int *axis,
                struct error *err);

/* As Python prints a tuple: "(2, 3)". */
struct shape_text shape_format(const struct shape *shape);
