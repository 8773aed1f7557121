/* Singular value decompositions, for the operations that are made of them. */
#pragma once

#include "ops/linalg/qr.h"

struct svd {
    struct tensor *u, *values, *vh; /* the vectors are NULL for BASIS_NONE */
};

/* `a` has been through scaled_from. */
struct svd svd_factor(struct tensor *a, enum basis basis, const char *param);
/* Of any matrices. It fails the call if they are not finite. */
struct tensor *svd_values(struct tensor *x, const char *param);
