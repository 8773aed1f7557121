/* A function of every pair of points, as primitives. The points are the rows of matrices. */
#pragma once

#include "core/graph/storage.h"

struct pairwise {
    struct pairwise_function function;
    enum dtype dtype; /* that the operands are cast to */
    /* The function's `scales`, or for one of inner products its `coefficients`. May be NULL. */
    struct tensor *settings;
};

/* K(x, y), or with `paired` only its diagonal, as one column. */
struct tensor *pairwise_matrix(struct pairwise pairwise, struct tensor *x, struct tensor *y,
                               bool paired);
/* K(x, y)·v + w, without holding K. `w` may be NULL. */
struct tensor *pairwise_product(struct pairwise pairwise, struct tensor *x, struct tensor *y,
                                struct tensor *v, struct tensor *w);
