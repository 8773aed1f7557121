/* The scans of reduce.h. */
#include "core/graph/reduce.h"

struct scan_params {
    int32_t axis_from_end, kind;
};

static int axis_of(const struct scan_params *params, const struct shape *shape)
{
    return shape->ndim - 1 - params->axis_from_end;
}

static bool launch_scan(struct invocation *call, struct error *err)
{
    const struct scan_params *params = call->params;
    const struct scan_work work = {call->expr, axis_of(params, &call->expr->shape),
                                   call->results[0].data, params->kind};

    return invoke(call, KERNEL_SCAN, &work, err);
}

static int scan_splits(const struct tensor *node, struct split *splits)
{
    const int count = splits_of_batch(node, (const int[]){0}, (const int[]){0}, splits);

    splits[axis_of(node->params, &node->shape)].is_joined = true;
    return count;
}

/* The carry is the last total so far. It goes into the piece's first element, since the piece's own
 * product might overflow where the whole one does not. */
static void join_scan(struct piece *piece)
{
    const struct scan_params *params = piece->whole->params;
    const int axis = axis_of(params, &piece->whole->shape);
    struct tensor *x = tensor_for_accumulating(piece->inputs[0]);

    if (piece->is_apart) {
        struct shape last = x->shape;

        last.dims[axis] = 1;
        piece->carries[0] =
            tensor_reshape(tensor_reduce(x, 1U << axis, (struct reducer){params->kind}), &last);
        return;
    }
    if (!piece->is_first)
        x = tensor_where(tensor_iota(piece->graph, x->shape.dims[axis], params->axis_from_end), x,
                         tensor_binary(reducer_function(params->kind), piece->carries[0], x));
    struct tensor *totals = tensor_scan(x, axis, params->kind);
    piece->results[0] = tensor_cast(totals, piece->whole->dtype);
    piece->carries[0] = tensor_slice(totals, axis, piece->types[0].shape.dims[axis] - 1, 1, 1);
}

static void merge_scan(struct piece *piece, const struct piece *later)
{
    const struct scan_params *params = piece->whole->params;

    piece->carries[0] =
        tensor_binary(reducer_function(params->kind), piece->carries[0], later->carries[0]);
}

#define SCAN "scan", {FORM_FUSED}, .launch = launch_scan, .splits = scan_splits, .join = join_scan
static const struct primitive scan = {SCAN, .merge = merge_scan}, running_product = {SCAN};

struct tensor *tensor_scan(struct tensor *x, int axis, enum reducer_kind kind)
{
    const struct tensor_type type = {x->dtype, x->shape, x->graph->device};
    const struct scan_params params = {x->shape.ndim - 1 - axis, kind};

    return primitive_apply(
        x->graph, &(struct application){kind == REDUCER_PROD ? &running_product : &scan,
                                        WITH_PARAMS(params), WITH_INPUTS(x), WITH_RESULT(type)});
}
