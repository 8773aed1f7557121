/* QR factors by Householder reflections, for the operations that start from them. */
#pragma once

#include "core/graph/storage.h"

/* Which vectors a decomposition of an m by n matrix finds: none, MIN(m, n), or a whole basis. */
enum basis { BASIS_NONE, BASIS_REDUCED, BASIS_COMPLETE };

struct qr {
    struct tensor *q; /* NULL for BASIS_NONE */
    struct tensor *r; /* of MIN(m, n) rows, or m for BASIS_COMPLETE */
};

/* `a` has been through scaled_from. */
struct qr qr_factor(struct tensor *a, enum basis basis, const char *param);
