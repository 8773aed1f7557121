/* The backends decompose square matrices. A tall one is first reduced to the R of its QR factors,
 * and a wide one is the transpose of a tall one. */
#include "ops/linalg/svd.h"

#include "ops/base/rearrange.h"
#include "ops/linalg/decomposition.h"
#include "ops/linalg/matmul.h"

static struct svd factor_square(struct tensor *a, enum basis basis, const char *param)
{
    const int64_t vector_count = a->graph->failed || basis == BASIS_NONE ? 0 : matrix_rows(a);
    const struct decomposition found = decomposition_of(a, DECOMPOSITION_SVD, vector_count, param);

    /* LAPACK leaves some zeros negative. */
    return (struct svd){found.u, tensor_unary(EXPR_ABS, found.values), found.vh};
}

static struct svd factor_tall(struct tensor *a, enum basis basis, const char *param)
{
    const int64_t m = matrix_rows(a), n = matrix_columns(a);
    const int last = a->shape.ndim - 1;
    const struct qr qr = qr_factor(a, basis, param);
    struct svd svd = factor_square(tensor_slice(qr.r, last - 1, 0, n, 1), basis, param);

    if (basis == BASIS_NONE)
        return svd;
    svd.u = matmul_build(tensor_slice(qr.q, last, 0, n, 1), svd.u);
    if (basis == BASIS_COMPLETE && !a->graph->failed)
        svd.u =
            tensor_join((struct tensor *[]){svd.u, tensor_slice(qr.q, last, n, m - n, 1)}, 2, last);
    return svd;
}

struct svd svd_factor(struct tensor *a, enum basis basis, const char *param)
{
    if (a->graph->failed || matrix_rows(a) == matrix_columns(a))
        return factor_square(a, basis, param);
    if (matrix_rows(a) > matrix_columns(a))
        return factor_tall(a, basis, param);
    const struct svd turned = svd_factor(matrix_transposed(a), basis, param);

    if (basis == BASIS_NONE)
        return turned;
    return (struct svd){matrix_transposed(turned.vh), turned.values, matrix_transposed(turned.u)};
}

struct tensor *svd_values(struct tensor *x, const char *param)
{
    const struct scaled a = scaled_from(x, SCALED_MATRICES, param);

    return scaled_restore(svd_factor(a.items, BASIS_NONE, param).values, a.units);
}

struct svd_args {
    struct tensor *x;
    bool full_matrices;
};

#define MATRICES_PARAM                                                                             \
    PARAM(svd_args, x, PARAM_ARRAY), .required = true, .doc = "Shape (..., m, n)."

static const struct param svd_params[] = {
    {MATRICES_PARAM},
    {PARAM(svd_args, full_matrices, PARAM_BOOL), .fallback = true,
     .doc = "U and Vh are square. Otherwise they have min(m, n) columns and rows."},
    {0},
};

static const struct param svdvals_params[] = {{MATRICES_PARAM}, {0}};

static void infer_svd(struct call *call)
{
    const struct svd_args *args = call->args;

    if (!call_matrices(call, args->x, "x"))
        return;
    const struct scaled a = scaled_from(args->x, SCALED_MATRICES, "x");
    const struct svd found =
        svd_factor(a.items, args->full_matrices ? BASIS_COMPLETE : BASIS_REDUCED, "x");

    call->results[0] = found.u;
    call->results[1] = scaled_restore(found.values, a.units);
    call->results[2] = found.vh;
}

static void infer_svdvals(struct call *call)
{
    struct tensor *x = ((const struct svd_args *)call->args)->x;

    if (call_matrices(call, x, "x"))
        call->results[0] = svd_values(x, "x");
}

const struct op svd_ops[] = {
    {"svd", "Factor matrices as U·diag(S)·Vh, with descending singular values in S.",
     "{\"x\": [[1, 2], [3, 4], [5, 6]], \"full_matrices\": false}", TAKES(svd),
     RESULTS("U", "S", "Vh"), .splits = true, .infer = infer_svd},
    {"svdvals", "Descending singular values.", "{\"x\": [[1, 2], [3, 4], [5, 6]]}", svdvals_params,
     sizeof(struct svd_args), .splits = true, .infer = infer_svdvals},
    {0},
};
