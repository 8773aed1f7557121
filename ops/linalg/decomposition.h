/* What the eigenvalue, QR and singular value decompositions share: the checks and the scaling of
 * their input, and the backend's routines as primitives. */
#pragma once

#include "ops/linalg/matrix.h"

/* x = items·units, exactly unless an item underflows. The largest item of each part is near 1. */
struct scaled {
    struct tensor *items; /* of a dtype that the libraries take */
    struct tensor *units; /* real powers of two, of shape (..., 1, 1) or (..., 1, n) */
};

enum scaled_part { SCALED_MATRICES, SCALED_COLUMNS };

/* It fails the call if anything is not finite. Such a part has zeros for its items, so that no
 * library ever sees it. */
struct scaled scaled_from(struct tensor *x, enum scaled_part part, const char *param);
/* Values of shape (..., k) that were found from the items of whole matrices, for `x` itself. */
struct tensor *scaled_restore(struct tensor *values, struct tensor *units);

/* As in decomposition_work, but with rows and columns the usual way round. */
struct decomposition {
    struct tensor *a, *values, *u, *vh;
};

/* `a` is scaled, and may be empty. It fails the call if a matrix does not converge. */
struct decomposition decomposition_of(struct tensor *a, enum decomposition_kind kind,
                                      int64_t vector_count, const char *param);

bool call_matrices(struct call *call, const struct tensor *x, const char *param);
