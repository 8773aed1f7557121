/* Operations that find positions. */
#include <math.h>

#include "core/graph/reduce.h"
#include "ops/base/arguments.h"
#include "ops/base/rearrange.h"
#include "ops/base/selection.h"

struct nonzero_args {
    struct tensor *x;
};

static const struct param nonzero_params[] = {
    {PARAM(nonzero_args, x, PARAM_ARRAY), .required = true, .doc = "One or more dimensions."},
    {0},
};

static struct tensor *measure_nonzero(struct call *call)
{
    struct nonzero_args *args = call->args;

    if (!call_min_rank(call, args->x, 1, "x"))
        return NULL;
    args->x = tensor_cast(args->x, DTYPE_BOOL);
    call->memo = mask_ranks(tensor_flatten(args->x));
    return mask_total(call->memo);
}

static void infer_nonzero(struct call *call)
{
    struct tensor *mask = ((const struct nonzero_args *)call->args)->x;
    const int64_t size = shape_count(&mask->shape), count = call->length < 0 ? size : call->length;
    struct tensor *flat =
        mask_select(tensor_iota(call->graph, size, 0), 0, tensor_flatten(mask), call->memo, count);
    struct tensor *rows[MAX_DIMS] = {0};

    for (int i = 0; i < mask->shape.ndim; i++) {
        struct window coordinate = {mask->shape};

        coordinate.strides[i] = 1;
        rows[i] = mask->shape.ndim > 1 && size > 0 ? tensor_locate(flat, &coordinate) : flat;
        rows[i] = tensor_reshape(rows[i], &(struct shape){2, {1, count}});
    }
    call->results[0] = tensor_join(rows, mask->shape.ndim, 0);
}

enum side { SIDE_LEFT, SIDE_RIGHT };

struct searchsorted_args {
    struct tensor *x, *values, *sorter;
    int side;
};

static const struct param searchsorted_params[] = {
    {PARAM(searchsorted_args, x, PARAM_ARRAY), .required = true, .kinds = KINDS_REAL,
     .own_dtype = true,
     .doc = "A vector in ascending order, with any NaN last. That is not checked."},
    {PARAM(searchsorted_args, values, PARAM_ARRAY), .required = true, .kinds = KINDS_REAL,
     .own_dtype = true, .doc = "Any shape."},
    {PARAM(searchsorted_args, side, PARAM_ENUM),
     .choices = (const char *const[]){"left", "right", NULL},
     .doc = "Whether a value goes before its equals or after them."},
    {PARAM(searchsorted_args, sorter, PARAM_ARRAY), .kinds = KINDS_INTEGER, .own_dtype = true,
     .doc = "The positions that put `x` in order, if it is not."},
    {0},
};

/* The entries that are less than a value are those that are at most the value before it. */
static struct tensor *count_less(struct tensor *table, struct tensor *values)
{
    struct graph *graph = table->graph;
    struct tensor *least = tensor_scalar(graph, table->dtype, scalar_limit(table->dtype, false));
    struct tensor *before = dtype_is(table->dtype, KIND_FLOAT)
                                ? tensor_where(tensor_unary(EXPR_ISNAN, values),
                                               tensor_real(graph, table->dtype, INFINITY),
                                               tensor_binary(EXPR_NEXTAFTER, values, least))
                                : tensor_with_int(EXPR_SUBTRACT, values, 1);

    return tensor_where(tensor_binary(EXPR_EQUAL, values, least), tensor_int(graph, 0),
                        tensor_search(table, before));
}

static struct tensor *count_at_most(struct tensor *table, struct tensor *values)
{
    struct tensor *counts = tensor_search(table, values);

    return dtype_is(table->dtype, KIND_FLOAT)
               ? tensor_where(tensor_unary(EXPR_ISNAN, values),
                              tensor_int(table->graph, shape_count(&table->shape)), counts)
               : counts;
}

static void infer_searchsorted(struct call *call)
{
    const struct searchsorted_args *args = call->args;
    const enum dtype common = dtype_promote(args->x->dtype, args->values->dtype);
    const enum dtype dtype = common == DTYPE_BOOL ? DTYPE_UINT8 : common;
    struct tensor *table = args->x;

    if (table->shape.ndim != 1)
        call_refuse(call, "x", "x must be a vector, not shape %s",
                    shape_format(&table->shape).text);
    if (args->sorter && !shape_equal(&args->sorter->shape, &table->shape))
        call_refuse(call, "sorter", "sorter has shape %s, and x has shape %s",
                    shape_format(&args->sorter->shape).text, shape_format(&table->shape).text);
    if (args->sorter) {
        const int64_t length = shape_count(&table->shape);

        table = tensor_gather(
            table, positions_from_start(positions_checked(args->sorter, length, "sorter"), length));
    }
    call->results[0] = (args->side == SIDE_LEFT ? count_less : count_at_most)(
        tensor_cast(table, dtype), tensor_cast(args->values, dtype));
}

const struct op searching_ops[] = {
    {"nonzero", "Positions of the non-zero elements, in row-major order: one row for each axis.",
     "{\"x\": [[0, 5], [7, 0]]}", TAKES(nonzero), .measure = measure_nonzero,
     .infer = infer_nonzero},
    {"searchsorted", "Where values would go in a sorted vector.",
     "{\"x\": [1, 3, 5], \"values\": [0, 3, 4]}", TAKES(searchsorted), .infer = infer_searchsorted},
    {0},
};
