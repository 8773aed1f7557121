/* Batches of small systems and determinants, which one kernel does in one pass. */
#pragma once

#include "ops/linalg/matrix.h"

struct system_params {
    int32_t form, conjugates; /* as in small_solve_work */
};

/* Given the shape of the solutions, with a vector as a column. */
bool system_is_small(const struct shape *shape);
/* Gives the call its results, the first of that shape, and its check. `a` and `b` have one dtype.
 */
void small_infer_solve(struct call *call, struct tensor *a, struct tensor *b,
                       const struct shape *shape, struct system_params params);

/* fraction·2^exponent, for each matrix: in double precision, and as int64. */
struct determinants {
    struct tensor *fractions, *exponents;
};

/* Of matrices that are small, and not empty. */
struct determinants small_determinants(struct tensor *x);
