/* Kernel matrices, and products with them that never hold one. */
#include <assert.h>
#include <inttypes.h>
#include <limits.h>

#include "ops/base/rearrange.h"
#include "ops/base/variables.h"
#include "ops/linalg/matrix.h"
#include "ops/pairwise/function.h"
#include "ops/pairwise/pairwise.h"

struct kernel_args {
    struct tensor *x, *y, *v, *w;
    struct kernel_spec kernel;
    bool diag;
    struct variable jitter;
};

#define REAL_PARAM(member) PARAM(kernel_args, member, PARAM_ARRAY), .kinds = KINDS_REAL
#define POINTS_PARAMS                                                                              \
    {REAL_PARAM(x), .required = true, .doc = "Points, of shape (n, d); or (n), for d = 1."},       \
        {REAL_PARAM(y), .doc = "Points, of shape (m, d); by default `x`."},                        \
    {                                                                                              \
        PARAM(kernel_args, kernel, PARAM_OBJECT),                                                  \
            .required = true, .fields = kernel_spec_fields,                                        \
            .doc = "The function, such as {\"name\": \"gaussian\", \"sigma\": 2}."                 \
    }

static const struct param matrix_params[] = {
    POINTS_PARAMS,
    {PARAM(kernel_args, diag, PARAM_BOOL), .doc = "Give only K(x[i], y[i]), as a vector."},
    {PARAM(kernel_args, jitter, PARAM_REAL), OR_REAL_ARRAY, .doc = "Added to the diagonal."},
    {0},
};

static const struct param matvec_params[] = {
    POINTS_PARAMS,
    {REAL_PARAM(v), .required = true, .doc = "Shape (m) or (m, t)."},
    {0},
};

static const struct param dmmv_params[] = {
    POINTS_PARAMS,
    {REAL_PARAM(v), .doc = "Shape (m) or (m, t); zero by default."},
    {REAL_PARAM(w), .doc = "Shape (n) or (n, t); zero by default."},
    {0},
};

/* The arguments as matrices. Those that are absent are NULL. */
struct problem {
    struct pairwise_function function;
    enum dtype dtype;
    struct tensor *x, *y, *v, *w, *settings;
};

static bool as_matrix(struct call *call, struct tensor *given, const char *param,
                      struct tensor **matrix, enum dtype *dtype)
{
    *matrix = given;
    if (!given)
        return true;
    if (given->shape.ndim != 1 && given->shape.ndim != 2)
        return call_refuse(call, param, "%s must have one or two dimensions, not shape %s", param,
                           shape_format(&given->shape).text);
    *matrix = with_trailing_axes(given, given->shape.ndim == 1);
    *dtype = dtype_promote(*dtype, dtype_for_library(given->dtype));
    return !call->graph->failed &&
           (MAX(matrix_rows(*matrix), matrix_columns(*matrix)) <= INT_MAX ||
            call_refuse(call, param, "%s has an axis longer than %d; work in pieces", param,
                        INT_MAX));
}

static bool has_row_for_each(struct call *call, const struct tensor *weights, const char *param,
                             const struct tensor *points, const char *of)
{
    return !weights || matrix_rows(weights) == matrix_rows(points) ||
           call_refuse(call, param,
                       "%s has %" PRId64 " rows, and needs one for each of the %" PRId64
                       " points of %s",
                       param, matrix_rows(weights), matrix_rows(points), of);
}

static bool problem_begin(struct call *call, struct problem *p)
{
    const struct kernel_args *args = call->args;

    assert(args->x);
    *p = (struct problem){.dtype = DTYPE_FLOAT32};
    if (!as_matrix(call, args->x, "x", &p->x, &p->dtype) ||
        !as_matrix(call, args->y, "y", &p->y, &p->dtype) ||
        !as_matrix(call, args->v, "v", &p->v, &p->dtype) ||
        !as_matrix(call, args->w, "w", &p->w, &p->dtype))
        return false;
    p->y = p->y ? p->y : p->x;
    if (matrix_columns(p->x) == 0)
        return call_refuse(call, "x", "the points of x have no coordinates");
    if (matrix_columns(p->y) != matrix_columns(p->x))
        return call_refuse(
            call, "y", "the points of x have %" PRId64 " coordinates, and those of y have %" PRId64,
            matrix_columns(p->x), matrix_columns(p->y));
    if (p->v && p->w &&
        (args->v->shape.ndim != args->w->shape.ndim ||
         matrix_columns(p->v) != matrix_columns(p->w)))
        return call_refuse(call, "w", "w of shape %s needs the columns of v, of shape %s",
                           shape_format(&args->w->shape).text, shape_format(&args->v->shape).text);
    return has_row_for_each(call, p->v, "v", p->y, "y") &&
           has_row_for_each(call, p->w, "w", p->x, "x") &&
           has_row_for_each(call, args->diag ? p->y : NULL, "y", p->x, "x") &&
           call_kernel_function(call, &args->kernel, p->dtype, matrix_columns(p->x), &p->function,
                                &p->settings);
}

static struct pairwise pairwise_of(const struct problem *p)
{
    return (struct pairwise){p->function, p->dtype, p->settings};
}

static struct tensor *with_jitter(struct call *call, struct tensor *out)
{
    const struct kernel_args *args = call->args;
    struct tensor *array = args->jitter.array;
    struct window diagonal = window_of(&out->shape);

    if ((!array && args->jitter.real == 0) || !call_is_number(call, array, "jitter"))
        return out;
    if (!args->diag)
        window_diagonal(&diagonal);
    struct tensor *jitter = array
                                ? tensor_cast(array, out->dtype)
                                : tensor_real_parameter(out->graph, out->dtype, args->jitter.real);
    return tensor_update(out, &diagonal,
                         tensor_binary(EXPR_ADD, tensor_window(out, &diagonal), jitter));
}

static void infer_matrix(struct call *call)
{
    const struct kernel_args *args = call->args;
    struct problem p;

    if (!problem_begin(call, &p))
        return;
    struct tensor *out = with_jitter(call, pairwise_matrix(pairwise_of(&p), p.x, p.y, args->diag));
    call->results[0] = args->diag ? tensor_flatten(out) : out;
}

static bool is_dmmv(const struct call *call)
{
    return call->op->params == dmmv_params;
}

static void infer_product(struct call *call)
{
    const struct kernel_args *args = call->args;
    struct problem p;

    if (!problem_begin(call, &p))
        return;
    if (!p.v && !p.w) {
        call_refuse(call, "v", "kernel_dmmv needs v, w or both");
        return;
    }
    struct tensor *result = p.v ? pairwise_product(pairwise_of(&p), p.x, p.y, p.v, p.w) : p.w;
    if (is_dmmv(call))
        result = pairwise_product(pairwise_of(&p), p.y, p.x, result, NULL);
    call->results[0] =
        (args->v ? args->v : args->w)->shape.ndim == 1 ? tensor_flatten(result) : result;
}

#define KERNEL_OP(op_name, text, arguments, table, function)                                       \
    {                                                                                              \
        (op_name), (text),                                                                         \
            "{\"x\": [[0], [1]], " arguments                                                       \
            "\"kernel\": {\"name\": \"gaussian\", \"sigma\": 2}}",                                 \
            (table), sizeof(struct kernel_args), .splits = true, .infer = (function)               \
    }

const struct op pairwise_ops[] = {
    KERNEL_OP("kernel_matrix", "The kernel function of every pair of points, K(x, y).", "",
              matrix_params, infer_matrix),
    KERNEL_OP("kernel_matvec", "K(x, y)·v, without holding K.", "\"v\": [1, 2], ", matvec_params,
              infer_product),
    KERNEL_OP("kernel_dmmv", "Kᵀ·(K·v + w) for K = K(x, y), without holding K.",
              "\"v\": [1, 2], \"w\": [0, 1], ", dmmv_params, infer_product),
    {0},
};
