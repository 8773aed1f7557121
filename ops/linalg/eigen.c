/* Eigenvalues and eigenvectors, of Hermitian and of general matrices. */
#include "ops/base/rearrange.h"
#include "ops/linalg/decomposition.h"

struct eigen_args {
    struct tensor *x;
    bool upper;
};

static const struct param hermitian_params[] = {
    {PARAM(eigen_args, x, PARAM_ARRAY), .required = true,
     .doc = "Shape (..., n, n). Only the named triangle is read."},
    {PARAM(eigen_args, upper, PARAM_BOOL), .doc = "The matrix is given by its upper triangle."},
    {OPPOSITE("lower", eigen_args, upper)},
    {0},
};

static const struct param general_params[] = {
    {PARAM(eigen_args, x, PARAM_ARRAY), .required = true, .doc = "Shape (..., n, n)."},
    {0},
};

/* The lower triangle of the Hermitian matrices that a triangle of `x` stands for. */
static struct tensor *lower_triangle(struct tensor *x, bool upper)
{
    const int64_t n = matrix_rows(x);

    x = upper ? matrix_transposed(x) : x;
    if (dtype_is(x->dtype, KIND_COMPLEX))
        x = tensor_where(diagonal_numbers(x->graph, n, n), upper ? tensor_unary(EXPR_CONJ, x) : x,
                         tensor_cast(tensor_unary(EXPR_REAL, x), x->dtype));
    return matrix_triangle(x, false, tensor_zero(x));
}

static void infer_hermitian(struct call *call)
{
    const struct eigen_args *args = call->args;
    const bool has_vectors = call->result_count > 1;

    if (!call_square_matrices(call, args->x, "x"))
        return;
    const struct scaled a = scaled_from(lower_triangle(args->x, args->upper), SCALED_MATRICES, "x");
    const struct decomposition found =
        decomposition_of(a.items, DECOMPOSITION_EIGH, has_vectors ? matrix_rows(args->x) : 0, "x");

    call->results[0] = scaled_restore(found.values, a.units);
    if (has_vectors)
        call->results[1] = found.a;
}

/* The columns before or after each, going round at the ends. */
static struct tensor *neighbours(struct tensor *x, int64_t step)
{
    int64_t shifts[MAX_DIMS] = {0};

    if (x->graph->failed)
        return x;
    shifts[x->shape.ndim - 1] = -step;
    return roll_axes(x, shifts);
}

/* A real matrix's vectors, from the form that DECOMPOSITION_EIG describes. */
static struct tensor *complex_vectors(struct tensor *packed, struct tensor *values)
{
    if (packed->graph->failed || dtype_is(packed->dtype, KIND_COMPLEX))
        return packed;
    struct tensor *parts =
        matrix_transposed(with_trailing_axes(tensor_unary(EXPR_IMAG, values), 1));
    struct tensor *zero = tensor_zero(packed);
    struct tensor *is_first = tensor_binary(EXPR_LESS, zero, parts);
    struct tensor *is_second = tensor_binary(EXPR_LESS, parts, zero);

    packed = tensor_dense(packed);
    return tensor_binary(
        EXPR_COMPLEX, tensor_where(is_second, neighbours(packed, -1), packed),
        tensor_where(is_first, neighbours(packed, 1),
                     tensor_where(is_second, tensor_unary(EXPR_NEGATIVE, packed), zero)));
}

static void infer_general(struct call *call)
{
    struct tensor *x = ((const struct eigen_args *)call->args)->x;
    const bool has_vectors = call->result_count > 1;

    if (!call_square_matrices(call, x, "x"))
        return;
    const struct scaled a = scaled_from(x, SCALED_MATRICES, "x");
    const struct decomposition found =
        decomposition_of(a.items, DECOMPOSITION_EIG, has_vectors ? matrix_rows(x) : 0, "x");

    call->results[0] = scaled_restore(found.values, a.units);
    if (has_vectors)
        call->results[1] = complex_vectors(found.u, found.values);
}

#define EIGENPAIRS RESULTS("eigenvalues", "eigenvectors")

const struct op eigen_ops[] = {
    {"eigh", "Ascending eigenvalues and orthonormal eigenvectors of Hermitian matrices.",
     "{\"x\": [[2, 1], [1, 2]]}", hermitian_params, sizeof(struct eigen_args), EIGENPAIRS,
     .splits = true, .infer = infer_hermitian},
    {"eigvalsh", "Ascending eigenvalues of Hermitian matrices.", "{\"x\": [[2, 1], [1, 2]]}",
     hermitian_params, sizeof(struct eigen_args), .splits = true, .infer = infer_hermitian},
    {"eig", "Complex eigenvalues, in no order, and right eigenvectors of length 1.",
     "{\"x\": [[0, -1], [1, 0]]}", general_params, sizeof(struct eigen_args), EIGENPAIRS,
     .splits = true, .infer = infer_general},
    {"eigvals", "Complex eigenvalues, in no order.", "{\"x\": [[0, -1], [1, 0]]}", general_params,
     sizeof(struct eigen_args), .splits = true, .infer = infer_general},
    {0},
};
