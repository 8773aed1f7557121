/* Finds the matrices that a library has got wrong, and gives it others to try in their place.
 *
 * cuSOLVER squares a column as it is to make a reflection. Where the squares are subnormal, as they
 * come to be in a matrix of ones or a graded one, the reflection is not unitary, and the results
 * are wrong or NaN with no failure reported. Noise as large as a rounding error keeps every column
 * clear of that. But it also costs structured matrices their exact zeros, so it comes second.
 *
 * Matrices are transposed here, as decomposition_work has them. */
#pragma once

#include "core/graph/storage.h"

struct attempt {
    const struct decomposition_work *work; /* its sizes */
    struct tensor *input;
    struct tensor *a, *values, *info, *u, *vh; /* its results; the last two may be NULL */
};

/* A bool for each matrix: it failed, or lengths that a unitary matrix keeps have changed. */
struct tensor *second_try_suspects(const struct attempt *attempt);
/* The attempt's `a`, in which each suspect is its input again, with noise. */
struct tensor *second_try_input(const struct attempt *attempt, struct tensor *suspects);
