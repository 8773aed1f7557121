/* The bins along one axis of a histogram. */
#pragma once

#include "ops/base/op.h"

enum { DEFAULT_BINS = 10 };
#define BAD_RANGE "range must be two finite numbers, the lesser first"

/* The least and greatest of some floats. The call fails unless they are a finite way apart. */
void bins_data_range(struct tensor *x, struct tensor **low, struct tensor **high);
/* The ends of a vector of two, as floats. The call fails unless they are finite and in order. */
bool bins_given_range(struct call *call, struct tensor *range, struct tensor **low,
                      struct tensor **high);

/* The edges of `count` equal bins, in the dtype of the ends. Ends that are equal move apart by 1.
 */
struct tensor *bins_equal_edges(struct tensor *low, struct tensor *high, int64_t count);
/* A client's edges, checked, in the dtype that data of `dtype` is compared with them in. NULL if
 * they are refused. */
struct tensor *bins_given_edges(struct call *call, struct tensor *edges, enum dtype dtype,
                                const char *param);

/* Each value's bin. It is -1, or the number of bins, for one that is outside them or NaN. */
struct tensor *bins_find(struct tensor *edges, struct tensor *x);
/* How many values each of `count` bins has, or if there are weights, their float64 sum. */
struct tensor *bins_fill(struct tensor *bins, struct tensor *weights, int64_t count);
