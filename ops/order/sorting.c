/* Sorting along an axis, and the first few of a sort. */
#include <inttypes.h>

#include "core/graph/select.h"
#include "core/graph/sort.h"
#include "ops/base/arguments.h"

struct sort_args {
    struct tensor *x;
    int64_t axis;
    bool descending, stable;
};

static const struct param sort_params[] = {
    {PARAM(sort_args, x, PARAM_ARRAY), .required = true,
     .doc = "One or more dimensions. Complex values go by their real parts first."},
    {PARAM(sort_args, axis, PARAM_INT), .fallback = -1, .doc = "The axis to sort along."},
    {PARAM(sort_args, descending, PARAM_BOOL), .doc = "Greatest first. NaN is last either way."},
    {PARAM(sort_args, stable, PARAM_BOOL), .fallback = true,
     .doc = "Changes nothing: equal values always keep their order."},
    {0},
};

static void sort_along_axis(struct call *call, bool gives_positions)
{
    const struct sort_args *args = call->args;
    const int last = args->x->shape.ndim - 1;
    struct tensor *positions = NULL;
    int axis = 0;

    if (!call_min_rank(call, args->x, 1, "x") ||
        !call_axis(call, &args->x->shape, args->axis, "axis", &axis))
        return;
    struct tensor *values = tensor_sort(tensor_swap_axes(args->x, axis, last), args->descending,
                                        gives_positions ? &positions : NULL);
    call->results[0] = tensor_swap_axes(gives_positions ? positions : values, axis, last);
}

static void infer_sort(struct call *call)
{
    sort_along_axis(call, false);
}

static void infer_argsort(struct call *call)
{
    sort_along_axis(call, true);
}

enum mode { MODE_LARGEST, MODE_SMALLEST };

struct top_args {
    struct tensor *x;
    int64_t k, axis;
    int mode;
};

static const struct param top_params[] = {
    {PARAM(top_args, x, PARAM_ARRAY), .required = true, .kinds = KINDS_REAL,
     .doc = "One or more dimensions."},
    {PARAM(top_args, k, PARAM_INT), .required = true, AT_LEAST(0),
     .doc = "How many; at most the length of the axis."},
    {PARAM(top_args, axis, PARAM_INT), .fallback = -1, .doc = "The axis to select along."},
    {PARAM(top_args, mode, PARAM_ENUM),
     .choices = (const char *const[]){"largest", "smallest", NULL},
     .doc = "Which come first. NaN is last either way, and ties go by position."},
    {0},
};

static void infer_top_k(struct call *call)
{
    const struct top_args *args = call->args;
    const int last = args->x->shape.ndim - 1;
    int axis = 0;

    if (!call_min_rank(call, args->x, 1, "x") ||
        !call_axis(call, &args->x->shape, args->axis, "axis", &axis))
        return;
    if (args->k > args->x->shape.dims[axis]) {
        call_refuse(call, "k", "k is %" PRId64 ", and axis %d of x has only %" PRId64 " values",
                    args->k, axis, args->x->shape.dims[axis]);
        return;
    }
    struct tensor *rows = tensor_swap_axes(args->x, axis, last);
    struct tensor *values = tensor_slice(rows, last, 0, 0, 1);
    struct tensor *positions = tensor_cast(values, DTYPE_INT64);
    if (args->k > 0)
        values = tensor_top(rows, args->k, args->mode == MODE_LARGEST, &positions);
    call->results[0] = tensor_swap_axes(values, axis, last);
    call->results[1] = tensor_swap_axes(positions, axis, last);
}

const struct op sorting_ops[] = {
    {"sort", "Sort along an axis.", "{\"x\": [3, 1, 2]}", TAKES(sort), .infer = infer_sort},
    {"argsort", "The positions that would sort an axis.", "{\"x\": [3, 1, 2]}", TAKES(sort),
     .infer = infer_argsort},
    {"top_k", "The `k` largest or smallest values along an axis, in order, and their positions.",
     "{\"x\": [3, 1, 4, 1, 5], \"k\": 2}", TAKES(top), RESULTS("values", "indices"),
     .infer = infer_top_k},
    {0},
};
