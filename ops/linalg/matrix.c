#include "ops/linalg/matrix.h"

#include <inttypes.h>
#include <limits.h>

#include "core/graph/reduce.h"
#include "ops/base/rearrange.h"

const struct warning matrix_ill_conditioned = {
    "ill_conditioned", "a matrix is not finite, or its condition number is beyond what its dtype "
                       "can resolve, so the result may have no correct digit"};

struct tensor *matrix_transposed(struct tensor *x)
{
    return x->graph->failed ? x : tensor_swap_axes(x, x->shape.ndim - 2, x->shape.ndim - 1);
}

struct tensor *matrix_triangle(struct tensor *x, bool upper, struct tensor *other)
{
    if (x->graph->failed)
        return x;
    return tensor_where(
        triangle_mask(matrix_rows(x), matrix_columns(x), tensor_int(x->graph, 0), upper), x, other);
}

struct tensor *matrix_with_batch(struct tensor *x, const struct shape *like)
{
    struct shape shape = *like;

    if (x->graph->failed || matrix_batch(x) == 1)
        return x;
    shape.dims[shape.ndim - 2] = matrix_rows(x);
    shape.dims[shape.ndim - 1] = matrix_columns(x);
    return tensor_broadcast(x, &shape);
}

bool call_square_matrices(struct call *call, const struct tensor *x, const char *param)
{
    if (x->shape.ndim < 2 || matrix_rows(x) != matrix_columns(x))
        return call_refuse(call, param, "%s must have shape (..., n, n), not %s", param,
                           shape_format(&x->shape).text);
    return true;
}

bool call_system_shape(struct call *call, const struct tensor *a, const struct tensor *b,
                       struct shape *shape)
{
    struct shape sides = b->shape;

    if (!call_square_matrices(call, a, call->op->params[0].name))
        return false;
    if (sides.ndim == 1)
        sides.dims[sides.ndim++] = 1;
    *shape = a->shape;
    shape->dims[shape->ndim - 1] = 1;
    if (sides.ndim < 2 || sides.dims[sides.ndim - 2] != matrix_rows(a) ||
        !shape_broadcast(shape, &sides))
        return call_refuse(call, "b",
                           "b must have shape (%" PRId64 ",) or (..., %" PRId64
                           ", k) to go with shape %s, not %s",
                           matrix_rows(a), matrix_rows(a), shape_format(&a->shape).text,
                           shape_format(&b->shape).text);
    return sides.dims[sides.ndim - 1] <= INT_MAX ||
           call_refuse(call, "b", "b has more than %d columns; solve in pieces", INT_MAX);
}

static void locate(const struct check *check, int64_t status, struct error *err)
{
    error_add_detail(err, "batch_index", status / check->number);
    error_add_detail(err, "minor", status % check->number + 1);
}

static void explain_indefinite(const struct check *check, int64_t status, struct error *err)
{
    error_record(err, ERROR_NOT_POSITIVE_DEFINITE, check->param,
                 "leading minor %" PRId64 " of matrix %" PRId64 " is not positive and finite; "
                 "check for NaN, or add jitter to the diagonal",
                 status % check->number + 1, status / check->number);
    locate(check, status, err);
}

static void explain_singular(const struct check *check, int64_t status, struct error *err)
{
    error_record(err, ERROR_SINGULAR, check->param,
                 "matrix %" PRId64 " is singular: pivot %" PRId64 " is zero",
                 status / check->number, status % check->number + 1);
    locate(check, status, err);
}

void matrix_check_status(struct tensor *status, int64_t n, enum error_code code, const char *param)
{
    tensor_check(status, (struct check){.explain = code == ERROR_SINGULAR ? explain_singular
                                                                          : explain_indefinite,
                                        .warning = &matrix_ill_conditioned,
                                        .param = param,
                                        .number = n});
}

void matrix_check(struct tensor *bad, enum error_code code, const char *param)
{
    if (!bad->graph->failed)
        matrix_check_status(tensor_first_true(bad), bad->shape.dims[bad->shape.ndim - 1], code,
                            param);
}

struct tensor *matrix_info(struct tensor *bad)
{
    struct graph *graph = bad->graph;
    const int last = bad->shape.ndim - 1;

    if (graph->failed)
        return bad;
    struct tensor *minors =
        tensor_with_int(EXPR_ADD, tensor_iota(graph, bad->shape.dims[last], 0), 1);
    struct tensor *none = tensor_int(graph, STATUS_OK);
    struct tensor *first =
        tensor_reduce(tensor_where(bad, minors, none), 1U << last, (struct reducer){REDUCER_MIN});
    return tensor_cast(
        tensor_where(tensor_binary(EXPR_EQUAL, first, none), tensor_zero(first), first),
        DTYPE_INT32);
}

void matrix_report(struct call *call, struct tensor *bad, enum error_code code, const char *param)
{
    if (call->result_count > 1)
        call->results[1] = matrix_info(bad);
    else
        matrix_check(bad, code, param);
}

struct tensor *matrix_statuses_of_info(struct tensor *info, int64_t n)
{
    struct window firsts = window_of(&info->shape);

    for (int i = 0; i < firsts.shape.ndim; i++)
        firsts.strides[i] *= n;
    struct tensor *position =
        tensor_binary(EXPR_ADD, tensor_index(info->graph, &firsts.shape, firsts.strides),
                      tensor_with_int(EXPR_SUBTRACT, info, 1));
    return tensor_where(info, position, tensor_int(info->graph, STATUS_OK));
}

struct tensor *matrix_status_of_info(struct tensor *info, int64_t n)
{
    return tensor_reduce_all(matrix_statuses_of_info(info, n), REDUCER_MIN);
}

void matrix_report_info(struct call *call, struct tensor *info, enum error_code code,
                        const char *param)
{
    const int64_t n = call->graph->failed ? 0 : matrix_rows(call->results[0]);

    if (call->result_count > 1)
        call->results[1] = info;
    else
        matrix_check_status(matrix_status_of_info(info, n), n, code, param);
}
