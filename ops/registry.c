#include "ops/registry.h"

/* The lists of operations, in the order of the reference. */
#define FAMILIES(X)                                                                                \
    X(fft_ops)                                                                                     \
    X(frequency_ops)                                                                               \
    X(cosine_ops)                                                                                  \
    X(convolve_ops)                                                                                \
    X(diff_ops)                                                                                    \
    X(interp_ops)                                                                                  \
    X(cholesky_ops)                                                                                \
    X(triangular_ops)                                                                              \
    X(lauum_ops)                                                                                   \
    X(lu_ops)                                                                                      \
    X(eigen_ops)                                                                                   \
    X(qr_ops)                                                                                      \
    X(svd_ops)                                                                                     \
    X(least_squares_ops)                                                                           \
    X(matmul_ops)                                                                                  \
    X(einsum_ops)                                                                                  \
    X(pairwise_ops)                                                                                \
    X(reduction_ops)                                                                               \
    X(norm_ops)                                                                                    \
    X(quantile_ops)                                                                                \
    X(sorting_ops)                                                                                 \
    X(set_ops)                                                                                     \
    X(ragged_ops)                                                                                  \
    X(arranging_ops)                                                                               \
    X(tuple_ops)                                                                                   \
    X(histogram_ops)                                                                               \
    X(histogramdd_ops)                                                                             \
    X(bincount_ops)                                                                                \
    X(unary_ops)                                                                                   \
    X(binary_ops)                                                                                  \
    X(layout_ops)                                                                                  \
    X(axes_ops)                                                                                    \
    X(indexing_ops)                                                                                \
    X(update_ops)                                                                                  \
    X(searching_ops)                                                                               \
    X(joining_ops)                                                                                 \
    X(repeating_ops)                                                                               \
    X(diagonal_ops)                                                                                \
    X(creation_ops)                                                                                \
    X(random_ops)

#define DECLARATION(list) extern const struct op list[];
FAMILIES(DECLARATION)

#define ENTRY(list) list,
const struct op *const op_families[] = {FAMILIES(ENTRY) NULL};
