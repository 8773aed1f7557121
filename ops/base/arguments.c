#include "ops/base/arguments.h"

bool params_given(const struct param *params, uint64_t given, size_t offset)
{
    for (; given; given &= given - 1)
        if (params[__builtin_ctzll(given)].offset == offset)
            return true;
    return false;
}

bool call_has(const struct call *call, const void *member)
{
    return params_given(call->op->params, call->given,
                        (size_t)((const char *)member - (const char *)call->args));
}

int op_result_count(const struct op *op)
{
    int count = 0;

    while (op->results && op->results[count])
        count++;
    return op->lists_results ? POOL_MAX_DEVICES : op->results ? count : 1;
}

bool call_axis(struct call *call, const struct shape *shape, int64_t given, const char *param,
               int *axis)
{
    struct graph *graph = call->graph;

    return !graph->failed &&
           graph_require(graph, shape_axis(shape, given, param, axis, graph->err));
}

bool call_axes(struct call *call, const struct shape *shape, const struct int_list *given,
               const char *param, int *axes)
{
    axis_set seen = 0;

    for (int i = 0; i < given->count; i++) {
        int axis = 0;

        if (!call_axis(call, shape, given->items[i], param, &axis))
            return false;
        if (seen >> axis & 1)
            return call_refuse(call, param, "%s names axis %d twice", param, axis);
        seen |= 1U << axis;
        axes[i] = axis;
    }
    return true;
}

bool call_axis_set(struct call *call, const struct shape *shape, const struct int_list *member,
                   const char *param, axis_set *axes)
{
    int list[MAX_DIMS] = {0};

    *axes = call_has(call, member) ? 0 : shape_all_axes(shape);
    if (!call_axes(call, shape, member, param, list))
        return false;
    for (int i = 0; i < member->count; i++)
        *axes |= 1U << list[i];
    return true;
}

bool call_axis_or_flatten(struct call *call, struct tensor **x, const int64_t *member, int *axis)
{
    if (call_has(call, member))
        return call_axis(call, &(*x)->shape, *member, "axis", axis);
    *x = tensor_flatten(*x);
    *axis = 0;
    return !call->graph->failed;
}

bool call_rank_fits(struct call *call, int ndim, const char *param)
{
    return ndim <= MAX_DIMS ||
           call_refuse(call, param, "the result would have %d dimensions, and the most is %d", ndim,
                       MAX_DIMS);
}

bool call_min_rank(struct call *call, const struct tensor *x, int ndim, const char *param)
{
    return x->shape.ndim >= ndim ||
           call_refuse(call, param, "%s needs %s of at least %d dimension%s, not shape %s",
                       call->op->name, param, ndim, ndim == 1 ? "" : "s",
                       shape_format(&x->shape).text);
}

bool call_shape(struct call *call, const struct int_list *given, const char *param,
                struct shape *shape)
{
    if (!call_rank_fits(call, given->count, param))
        return false;
    *shape = (struct shape){.ndim = given->count};
    for (int i = 0; i < given->count; i++)
        shape->dims[i] = given->items[i];
    return true;
}

union scalar numbers_at(const struct numbers *numbers, int64_t index, enum dtype as)
{
    const char *element =
        (const char *)numbers->bytes + index * (int64_t)dtype_size(numbers->dtype);

    return scalar_cast(scalar_load(numbers->dtype, element), numbers->dtype, as);
}

bool call_number(struct call *call, const struct numbers *numbers, const char *param,
                 enum dtype *dtype, union scalar *value)
{
    if (shape_count(&numbers->shape) != 1 || dtype_is(numbers->dtype, KIND_COMPLEX))
        return call_refuse(call, param, "%s must be one real number", param);
    *dtype = dtype_is(numbers->dtype, KIND_FLOAT) ? DTYPE_FLOAT64
             : numbers->dtype == DTYPE_UINT64     ? DTYPE_UINT64
                                                  : DTYPE_INT64;
    *value = numbers_at(numbers, 0, *dtype);
    return true;
}
