/* A few places in the order of each row of real values, as tensor_sort would have them. The rows
 * are the last axis, which is not empty. */
#pragma once

#include "core/graph/storage.h"

/* The first `k` values, for k from 1 to the length. `*positions` becomes where they were. */
struct tensor *tensor_top(struct tensor *x, int64_t k, bool descending, struct tensor **positions);

/* In place of each row, the neighbours of quantile_work, pair after pair. `fractions` is a float64
 * vector. `*numbers` becomes each row's count of values that are not NaN. */
struct tensor *tensor_quantile_neighbours(struct tensor *x, struct tensor *fractions,
                                          struct quantile_rule rule, struct tensor **numbers);
/* Where the rule puts those quantiles, in float64, which may be beyond either end. */
struct tensor *tensor_quantile_places(struct tensor *numbers, struct tensor *fractions,
                                      struct quantile_rule rule);
