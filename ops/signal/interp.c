/* Linear interpolation in a table. */
#include <inttypes.h>

#include "core/graph/reduce.h"
#include "ops/base/arguments.h"
#include "ops/base/casts.h"

struct interp_args {
    struct tensor *x, *xp, *fp, *left, *right;
};

static const struct param interp_params[] = {
    {PARAM(interp_args, x, PARAM_ARRAY), .required = true, .kinds = KINDS_REAL, .own_dtype = true,
     .doc = "Where to interpolate; any shape."},
    {PARAM(interp_args, xp, PARAM_ARRAY), .required = true, .kinds = KINDS_REAL, .own_dtype = true,
     .doc = "A vector of points that does not decrease."},
    {PARAM(interp_args, fp, PARAM_ARRAY), .required = true, .own_dtype = true,
     .doc = "The value at each of them."},
    {PARAM(interp_args, left, PARAM_ARRAY), .own_dtype = true,
     .doc = "The value before the first point; by default, that at it."},
    {PARAM(interp_args, right, PARAM_ARRAY), .own_dtype = true, .doc = "The same, after the last."},
    {0},
};

static void explain_points(const struct check *check, int64_t status, struct error *err)
{
    error_record(err, ERROR_INVALID_ARGUMENT, check->param,
                 "xp must not decrease, and the point at position %" PRId64
                 " is not at most the next",
                 status);
    error_add_detail(err, "position", status);
}

/* Each x, and the two points around it. Beyond an end of the table, both are that end. */
struct interval {
    struct tensor *x, *first, *second, *low, *high;
};

static struct interval find_interval(struct tensor *x, struct tensor *xp)
{
    struct tensor *passed = tensor_search(xp, x);
    struct tensor *first =
        tensor_with_int(EXPR_MAXIMUM, tensor_with_int(EXPR_SUBTRACT, passed, 1), 0);
    struct tensor *second = tensor_with_int(EXPR_MINIMUM, passed, shape_count(&xp->shape) - 1);

    return (struct interval){x, first, second, tensor_gather(xp, first), tensor_gather(xp, second)};
}

static struct tensor *unless_nan(struct tensor *x, struct tensor *otherwise)
{
    return tensor_where(tensor_unary(EXPR_ISNAN, x), otherwise, x);
}

static struct tensor *along_line(struct tensor *slope, struct tensor *x, struct tensor *point,
                                 struct tensor *value)
{
    struct tensor *distance = tensor_binary(EXPR_SUBTRACT, x, point);

    return tensor_binary(EXPR_ADD, tensor_binary(EXPR_MULTIPLY, slope, distance), value);
}

/* An infinite value makes the line NaN from its own side, so the other side is tried too. */
static struct tensor *interpolate(const struct interval *at, struct tensor *fp)
{
    struct tensor *from = tensor_gather(fp, at->first), *to = tensor_gather(fp, at->second);
    struct tensor *slope = tensor_binary(EXPR_DIVIDE, tensor_binary(EXPR_SUBTRACT, to, from),
                                         tensor_binary(EXPR_SUBTRACT, at->high, at->low));
    struct tensor *line =
        unless_nan(along_line(slope, at->x, at->low, from), along_line(slope, at->x, at->high, to));
    struct tensor *is_on_point =
        tensor_binary(EXPR_OR, tensor_binary(EXPR_EQUAL, at->first, at->second),
                      tensor_binary(EXPR_EQUAL, at->x, at->low));
    struct tensor *is_level = tensor_binary(EXPR_EQUAL, from, to);

    return tensor_where(tensor_binary(EXPR_OR, is_on_point, is_level), from, line);
}

static bool check_table(struct call *call, const struct tensor *xp, const struct tensor *fp)
{
    if (xp->shape.ndim != 1 || xp->shape.dims[0] == 0)
        return call_refuse(call, "xp", "xp must be a vector of at least one point, not shape %s",
                           shape_format(&xp->shape).text);
    return shape_equal(&xp->shape, &fp->shape) ||
           call_refuse(call, "fp", "fp has shape %s, and xp has shape %s",
                       shape_format(&fp->shape).text, shape_format(&xp->shape).text);
}

static void infer_interp(struct call *call)
{
    const struct interp_args *args = call->args;
    const enum dtype dtype = dtype_promote(args->fp->dtype, DTYPE_FLOAT64);

    if (!check_table(call, args->xp, args->fp))
        return;
    const int64_t gaps = args->xp->shape.dims[0] - 1;
    struct tensor *x = tensor_cast(args->x, DTYPE_FLOAT64), *fp = tensor_cast(args->fp, dtype);
    struct tensor *xp = tensor_cast(args->xp, DTYPE_FLOAT64);
    struct tensor *ordered = tensor_binary(EXPR_LESS_EQUAL, tensor_slice(xp, 0, 0, gaps, 1),
                                           tensor_slice(xp, 0, 1, gaps, 1));
    tensor_check(tensor_first_true(tensor_not(ordered)),
                 (struct check){.explain = explain_points, .param = "xp"});

    const struct interval at = find_interval(x, xp);
    struct tensor *y =
        dtype == DTYPE_FLOAT64
            ? interpolate(&at, fp)
            : tensor_binary(EXPR_COMPLEX, interpolate(&at, tensor_unary(EXPR_REAL, fp)),
                            interpolate(&at, tensor_unary(EXPR_IMAG, fp)));
    if (args->left)
        y = tensor_where(tensor_binary(EXPR_LESS, x, at.low),
                         call_single_value(call, args->left, dtype, "left"), y);
    if (args->right)
        y = tensor_where(tensor_binary(EXPR_LESS, at.high, x),
                         call_single_value(call, args->right, dtype, "right"), y);
    call->results[0] = tensor_where(tensor_unary(EXPR_ISNAN, x), x, y);
}

const struct op interp_ops[] = {
    {"interp", "Interpolate linearly between points, in double precision.",
     "{\"x\": [0.5, 3], \"xp\": [0, 1, 2], \"fp\": [0, 10, 30]}", TAKES(interp),
     .infer = infer_interp},
    {0},
};
