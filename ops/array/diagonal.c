/* Diagonals and triangles of matrices. */
#include "ops/base/arguments.h"
#include "ops/base/casts.h"
#include "ops/base/rearrange.h"
#include "ops/base/variables.h"

struct diagonal_args {
    struct tensor *x;
    int64_t offset, axis1, axis2;
};

static const struct param diagonal_params[] = {
    {PARAM(diagonal_args, x, PARAM_ARRAY), .required = true, .doc = "Two or more dimensions."},
    {PARAM(diagonal_args, offset, PARAM_INT), .doc = "Positive is above the main diagonal."},
    {PARAM(diagonal_args, axis1, PARAM_INT), .doc = "The axis of the rows."},
    {PARAM(diagonal_args, axis2, PARAM_INT), .fallback = 1, .doc = "The axis of the columns."},
    {0},
};

static void infer_diagonal(struct call *call)
{
    const struct diagonal_args *args = call->args;
    const struct shape *shape = &args->x->shape;
    int order[MAX_DIMS], rows = 0, columns = 0, count = 0;

    if (!call_min_rank(call, args->x, 2, "x") ||
        !call_axis(call, shape, args->axis1, "axis1", &rows) ||
        !call_axis(call, shape, args->axis2, "axis2", &columns))
        return;
    if (rows == columns) {
        call_refuse(call, "axis2", "axis1 and axis2 are both axis %d", rows);
        return;
    }
    for (int i = 0; i < shape->ndim; i++)
        if (i != rows && i != columns)
            order[count++] = i;
    order[count] = rows;
    order[count + 1] = columns;
    const int cut = args->offset < 0 ? rows : columns;
    const int64_t length = shape->dims[cut];
    const int64_t skipped =
        args->offset < 0 ? -MAX(args->offset, -length) : MIN(args->offset, length);
    call->results[0] = tensor_diagonal(
        tensor_permute(tensor_slice(args->x, cut, skipped, length - skipped, 1), order));
}

struct set_diagonal_args {
    struct tensor *x, *values;
    bool add, overwrite;
};

static const struct param set_diagonal_params[] = {
    {PARAM(set_diagonal_args, x, PARAM_ARRAY), .required = true, .doc = "Shape (..., m, n)."},
    {PARAM(set_diagonal_args, values, PARAM_ARRAY), .required = true,
     .doc = "Broadcasts to (..., min(m, n)), and takes the dtype of `x`, with a warning if that "
            "changes a value."},
    {PARAM(set_diagonal_args, add, PARAM_BOOL), .doc = "Add to the diagonal, not replace it."},
    {OVERWRITE_PARAM(set_diagonal_args)},
    {0},
};

static void infer_set_diagonal(struct call *call)
{
    const struct set_diagonal_args *args = call->args;

    if (!call_min_rank(call, args->x, 2, "x"))
        return;
    struct window part = window_of(&args->x->shape);
    window_diagonal(&part);
    struct shape both = part.shape;
    if (!shape_broadcast(&both, &args->values->shape) || !shape_equal(&both, &part.shape))
        call_refuse(call, "values", "values of shape %s do not fit a diagonal of shape %s",
                    shape_format(&args->values->shape).text, shape_format(&part.shape).text);
    call->results[0] =
        tensor_update(args->x, &part,
                      args->add ? cast_sum(tensor_window(args->x, &part), args->values)
                                : cast_implicitly(args->values, args->x->dtype));
}

struct triangle_args {
    struct tensor *x;
    struct variable k;
};

static const struct param triangle_params[] = {
    {PARAM(triangle_args, x, PARAM_ARRAY), .required = true, .doc = "Shape (..., m, n)."},
    {PARAM(triangle_args, k, PARAM_INT), OR_INTEGER_ARRAY,
     .doc = "The last diagonal kept; positive is higher."},
    {0},
};

static void infer_triangle(struct call *call)
{
    const struct triangle_args *args = call->args;
    const struct shape *shape = &args->x->shape;

    if (!call_min_rank(call, args->x, 2, "x"))
        return;
    struct tensor *inside =
        triangle_mask(shape->dims[shape->ndim - 2], shape->dims[shape->ndim - 1],
                      call_int(call, &args->k, "k"), *(const bool *)call->op->variant);
    call->results[0] = tensor_where(inside, args->x, tensor_zero(args->x));
}

const struct op diagonal_ops[] = {
    {"diagonal", "Take a diagonal, which becomes the last axis.", "{\"x\": [[1, 2], [3, 4]]}",
     TAKES(diagonal), .infer = infer_diagonal},
    {"set_diagonal", "Replace or add to the main diagonal of each matrix.",
     "{\"x\": [[1, 2], [3, 4]], \"values\": 10, \"add\": true}", TAKES(set_diagonal),
     .infer = infer_set_diagonal},
    {"tril", "Zero what lies above a diagonal.", "{\"x\": [[1, 2], [3, 4]]}", TAKES(triangle),
     .variant = &(const bool){false}, .infer = infer_triangle},
    {"triu", "Zero what lies below a diagonal.", "{\"x\": [[1, 2], [3, 4]]}", TAKES(triangle),
     .variant = &(const bool){true}, .infer = infer_triangle},
    {0},
};
