#include "ops/linalg/qr.h"

#include "ops/base/scaling.h"
#include "ops/linalg/decomposition.h"

struct qr qr_factor(struct tensor *a, enum basis basis, const char *param)
{
    if (a->graph->failed)
        return (struct qr){a, a};
    const int64_t m = matrix_rows(a), k = basis == BASIS_COMPLETE ? m : MIN(m, matrix_columns(a));
    const struct decomposition found =
        decomposition_of(a, DECOMPOSITION_QR, basis == BASIS_NONE ? 0 : k, param);
    struct tensor *top = tensor_slice(found.a, a->shape.ndim - 2, 0, k, 1);

    return (struct qr){found.u, matrix_triangle(top, true, tensor_zero(top))};
}

enum { MODE_REDUCED, MODE_COMPLETE };

struct qr_args {
    struct tensor *x;
    int mode;
};

static const struct param qr_params[] = {
    {PARAM(qr_args, x, PARAM_ARRAY), .required = true, .doc = "Shape (..., m, n)."},
    {PARAM(qr_args, mode, PARAM_ENUM),
     .choices = (const char *const[]){"reduced", "complete", NULL},
     .doc = "Whether Q has min(m, n) columns, or m."},
    {0},
};

/* Scaling a column changes only the same column of R, so each has a unit of its own. */
static void infer_qr(struct call *call)
{
    const struct qr_args *args = call->args;

    if (!call_matrices(call, args->x, "x"))
        return;
    const struct scaled a = scaled_from(args->x, SCALED_COLUMNS, "x");
    const struct qr found =
        qr_factor(a.items, args->mode == MODE_COMPLETE ? BASIS_COMPLETE : BASIS_REDUCED, "x");

    call->results[0] = found.q;
    call->results[1] = times_real(found.r, a.units);
}

const struct op qr_ops[] = {
    {"qr", "Factor matrices as Q·R, with orthonormal columns in Q and an upper triangle in R.",
     "{\"x\": [[1, 2], [3, 4], [5, 6]]}", TAKES(qr), RESULTS("Q", "R"), .splits = true,
     .infer = infer_qr},
    {0},
};
