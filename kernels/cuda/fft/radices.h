/* How a block of threads shares out transforms of one length: see stockham.cuh. */
#pragma once

#include <stdbool.h>

enum { MAX_RADIX = 16, MAX_RADICES = 5 };

struct radices {
    int count;
    int items[MAX_RADICES]; /* from the largest */
    int team_threads;       /* that hold one row between them */
    int teams;              /* in a block */
};

/* `points` counts complex values, in a row that chain_serves. The choice does not depend on the
 * GPU, so that results do not either: every block fits the least that any GPU offers. */
struct radices radices_choose(int points, bool is_double, bool by_columns);
