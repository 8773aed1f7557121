/* The running sums of reduce.h. Their parameter is the axis, counted from the end. */
#include "core/graph/reduce.h"

static int axis_of(const void *params, const struct shape *shape)
{
    return shape->ndim - 1 - *(const int *)params;
}

static bool launch_scan(struct invocation *call, struct error *err)
{
    const struct scan_work work = {call->expr, axis_of(call->params, &call->expr->shape),
                                   call->results[0].data};

    return invoke(call, KERNEL_SCAN, &work, err);
}

static int scan_splits(const struct tensor *node, struct split *splits)
{
    const int count = splits_of_batch(node, (const int[]){0}, (const int[]){0}, splits);

    splits[axis_of(node->params, &node->shape)].is_joined = true;
    return count;
}

/* The carry is the last sum so far. */
static void join_scan(struct piece *piece)
{
    const int axis = axis_of(piece->whole->params, &piece->whole->shape);
    struct tensor *sums = tensor_running_sum(tensor_for_accumulating(piece->inputs[0]), axis);

    if (!piece->is_first)
        sums = tensor_binary(EXPR_ADD, piece->carries[0], sums);
    piece->results[0] = tensor_cast(sums, piece->whole->dtype);
    piece->carries[0] = tensor_slice(sums, axis, piece->types[0].shape.dims[axis] - 1, 1, 1);
}

static const struct primitive scan = {
    "scan", {FORM_FUSED}, .launch = launch_scan, .splits = scan_splits, .join = join_scan};

struct tensor *tensor_running_sum(struct tensor *x, int axis)
{
    const struct tensor_type type = {x->dtype, x->shape, x->graph->device};
    const int from_end = x->shape.ndim - 1 - axis;

    return primitive_apply(x->graph, &(struct application){&scan, WITH_PARAMS(from_end),
                                                           WITH_INPUTS(x), WITH_RESULT(type)});
}
