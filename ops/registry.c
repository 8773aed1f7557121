#include "ops/registry.h"

extern const struct op fft_ops[], frequency_ops[], cosine_ops[], convolve_ops[], diff_ops[],
    interp_ops[], cholesky_ops[], triangular_ops[], lauum_ops[], lu_ops[], matmul_ops[],
    einsum_ops[], pairwise_ops[], reduction_ops[], norm_ops[], ragged_ops[], histogram_ops[],
    bincount_ops[], unary_ops[], binary_ops[], layout_ops[], axes_ops[], indexing_ops[],
    update_ops[], searching_ops[], joining_ops[], repeating_ops[], diagonal_ops[], creation_ops[],
    random_ops[];

const struct op *const op_families[] = {
    fft_ops,       frequency_ops,  cosine_ops,    convolve_ops, diff_ops,      interp_ops,
    cholesky_ops,  triangular_ops, lauum_ops,     lu_ops,       matmul_ops,    einsum_ops,
    pairwise_ops,  reduction_ops,  norm_ops,      ragged_ops,   histogram_ops, bincount_ops,
    unary_ops,     binary_ops,     layout_ops,    axes_ops,     indexing_ops,  update_ops,
    searching_ops, joining_ops,    repeating_ops, diagonal_ops, creation_ops,  random_ops,
    NULL,
};
