/* LU factors with partial pivoting, and what can be read from them. */
#pragma once

#include "core/graph/storage.h"

/* The libraries multiply by the reciprocals of pivots, which overflow where those are subnormal,
 * and on a GPU they lose complex pivots whose squares underflow. So what is factored is the matrix
 * with each column multiplied by a power of two. That changes neither the choice of pivots nor any
 * rounding. */
struct lu {
    struct tensor *factors; /* transposed, as the backend wants them */
    struct tensor *pivots, *info;
    struct tensor *shifts; /* the exponents of those powers: int64, of shape (..., n) */
};

struct lu lu_factor(struct tensor *a, enum dtype dtype);
/* `sides` broadcasts to `shape`, in which each right-hand side is a row. So is each solution. */
struct tensor *lu_solve(const struct lu *lu, struct tensor *sides, const struct shape *shape);
/* ‖A‖∞·‖A⁻¹‖∞ for each matrix, in float64. It is estimated from below, at the cost of two solves,
 * and closely where it matters: for a matrix that is nearly singular. */
struct tensor *lu_condition(const struct lu *lu, struct tensor *a);
/* The pivots of what was factored, in double precision, negated where rows were exchanged. */
struct tensor *lu_signed_pivots(const struct lu *lu);
