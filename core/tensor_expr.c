/* The part of tensor.h that builds expressions. */
#include <string.h>

#include "core/tensor.h"

struct usage {
    int nodes, inputs, scalars, tables;
};

static void count_usage(struct tensor *x, struct usage *usage)
{
    if (x->visit == x->graph->visit)
        return;
    x->visit = x->graph->visit;
    usage->nodes++;
    usage->inputs += x->op == EXPR_INPUT || x->op == EXPR_INDEX;
    usage->scalars += x->op == EXPR_SCALAR;
    usage->tables += x->op == EXPR_GATHER || x->op == EXPR_SEARCH;
    for (int i = 0; i < x->arg_count; i++)
        count_usage(x->args[i], usage);
}

static struct usage usage_of(struct tensor *x)
{
    struct usage usage = {0};

    x->graph->visit++;
    count_usage(x, &usage);
    return usage;
}

void tensor_fit_in_kernel(struct tensor *x)
{
    while (!x->graph->failed) {
        const struct usage usage = usage_of(x);
        struct tensor *largest = x->args[0];

        if (usage.nodes <= EXPR_MAX_NODES && usage.inputs <= EXPR_MAX_INPUTS &&
            usage.scalars <= EXPR_MAX_SCALARS && usage.tables <= EXPR_MAX_TABLES)
            return;
        for (int i = 1; i < x->arg_count; i++)
            if (usage_of(x->args[i]).nodes > usage_of(largest).nodes)
                largest = x->args[i];
        tensor_compute(largest);
    }
}

static struct tensor *make_node(enum expr_op op, enum dtype dtype, int arg_count,
                                struct tensor *const *args)
{
    enum { MAX_REPEATED_NODES = 6 };
    struct graph *graph = args[0]->graph;
    struct shape shape = args[0]->shape;

    for (int i = 1; i < arg_count; i++)
        if (!shape_broadcast(&shape, &args[i]->shape))
            graph_fail(graph, ERROR_INVALID_ARGUMENT, NULL, "shapes %s and %s do not broadcast",
                       shape_format(&shape).text, shape_format(&args[i]->shape).text);
    struct tensor *x = tensor_new(graph, op, dtype, &shape);
    if (graph->failed)
        return x;
    x->arg_count = arg_count;
    for (int i = 0; i < arg_count; i++) {
        x->args[i] = args[i];
        /* Broadcasting would repeat its work for every element. */
        if (shape_count(&args[i]->shape) < shape_count(&shape) &&
            usage_of(args[i]).nodes > MAX_REPEATED_NODES)
            tensor_compute(args[i]);
    }
    tensor_fit_in_kernel(x);
    return x;
}

struct tensor *tensor_scalar(struct graph *graph, enum dtype dtype, union scalar value)
{
    struct tensor *x = tensor_new(graph, EXPR_SCALAR, dtype, &(struct shape){0});

    x->value = scalar_cast(value, dtype, dtype);
    return x;
}

struct tensor *tensor_int(struct graph *graph, int64_t value)
{
    return tensor_scalar(graph, DTYPE_INT64, (union scalar){.i = value});
}

struct tensor *tensor_real(struct graph *graph, enum dtype dtype, double value)
{
    return tensor_scalar(graph, dtype,
                         scalar_cast((union scalar){.re = value}, DTYPE_FLOAT64, dtype));
}

struct tensor *tensor_zero(struct tensor *like)
{
    return tensor_real(like->graph, like->dtype, 0);
}

struct tensor *tensor_index(struct graph *graph, const struct shape *shape, const int64_t *strides)
{
    struct tensor *x = tensor_new(graph, EXPR_INDEX, DTYPE_INT64, shape);

    memcpy(x->strides, strides, (size_t)shape->ndim * sizeof *strides);
    return x;
}

struct tensor *tensor_iota(struct graph *graph, int64_t length, int trailing)
{
    struct shape shape = {1 + trailing, {length}};

    for (int i = 1; i <= trailing; i++)
        shape.dims[i] = 1;
    return tensor_index(graph, &shape, (const int64_t[MAX_DIMS]){1});
}

struct tensor *tensor_cast(struct tensor *x, enum dtype dtype)
{
    if (x->dtype == dtype)
        return x;
    if (x->op == EXPR_SCALAR)
        return tensor_broadcast(
            tensor_scalar(x->graph, dtype, scalar_cast(x->value, x->dtype, dtype)), &x->shape);
    return make_node(EXPR_CAST, dtype, 1, &x);
}

struct tensor *tensor_bitcast(struct tensor *x, enum dtype dtype)
{
    return make_node(EXPR_BITCAST, dtype, 1, &x);
}

struct tensor *tensor_unary(enum expr_op op, struct tensor *x)
{
    return make_node(op, expr_result_dtype(op, x->dtype), 1, &x);
}

struct tensor *tensor_binary(enum expr_op op, struct tensor *a, struct tensor *b)
{
    const enum dtype dtype = dtype_promote(a->dtype, b->dtype);
    struct tensor *args[] = {tensor_cast(a, dtype), tensor_cast(b, dtype)};

    return make_node(op, expr_result_dtype(op, dtype), 2, args);
}

struct tensor *tensor_with_int(enum expr_op op, struct tensor *a, int64_t b)
{
    return tensor_binary(op, a, tensor_cast(tensor_int(a->graph, b), a->dtype));
}

struct tensor *tensor_with_real(enum expr_op op, struct tensor *a, double b)
{
    return tensor_binary(op, a, tensor_real(a->graph, a->dtype, b));
}

struct tensor *tensor_where(struct tensor *condition, struct tensor *a, struct tensor *b)
{
    const enum dtype dtype = dtype_promote(a->dtype, b->dtype);
    struct tensor *args[] = {tensor_cast(condition, DTYPE_BOOL), tensor_cast(a, dtype),
                             tensor_cast(b, dtype)};

    return make_node(EXPR_WHERE, dtype, 3, args);
}

struct tensor *tensor_not(struct tensor *x)
{
    return tensor_unary(EXPR_INVERT, tensor_cast(x, DTYPE_BOOL));
}

struct tensor *tensor_is_finite(struct tensor *x)
{
    struct tensor *nan = tensor_unary(EXPR_ISNAN, x);

    return tensor_not(tensor_binary(EXPR_OR, nan, tensor_unary(EXPR_ISINF, x)));
}

static struct tensor *look_up(enum expr_op op, enum dtype dtype, struct tensor *table,
                              struct tensor *keys)
{
    table = tensor_dense(table);
    struct tensor *x = make_node(op, dtype, 1, &keys);
    x->slot = table->slot;
    x->offset = table->offset * (int64_t)dtype_size(table->dtype);
    x->table_count = shape_count(&table->shape);
    return x;
}

struct tensor *tensor_gather(struct tensor *table, struct tensor *positions)
{
    return look_up(EXPR_GATHER, table->dtype, table, tensor_cast(positions, DTYPE_INT64));
}

struct tensor *tensor_search(struct tensor *table, struct tensor *values)
{
    return look_up(EXPR_SEARCH, DTYPE_INT64, table, tensor_cast(values, table->dtype));
}

struct tensor *tensor_place(struct tensor *values, struct tensor *positions)
{
    struct tensor *args[] = {values, tensor_cast(positions, DTYPE_INT64)};

    return make_node(EXPR_PLACE, values->dtype, 2, args);
}
