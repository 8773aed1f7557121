/* The ragged reductions of reduce.h. The inputs are the values and the offsets, and the results
 * the lists' and a status. */
#include "core/graph/reduce.h"

static bool launch_segment(struct invocation *call, struct error *err)
{
    const struct segment_work work = {call->expr,
                                      reducer_unpack(call->params),
                                      call->inputs[1].data,
                                      call->results[0].shape.dims[0],
                                      call->results[0].data,
                                      call->results[1].data};

    return invoke(call, KERNEL_SEGMENT, &work, err);
}

/* Any list may hold any of the values, so a piece of the lists needs all of axis 0 of them. */
static int segment_splits(const struct tensor *node, struct split *splits)
{
    for (int i = 0; i < node->shape.ndim; i++) {
        splits[i] = split_new(node->shape.dims[i], false);
        splits[i].results[0] = splits[i].inputs[i == 0] = (signed char)i;
    }
    return node->shape.ndim;
}

static bool divide_segment(const struct tensor *node, size_t most_bytes, struct tensor **results);

static const struct primitive segment = {
    "segment", {FORM_FUSED, FORM_DENSE}, .launch = launch_segment, .divide = divide_segment};
/* The same, where nothing looks at the status, which would count from the start of a piece. */
static const struct primitive unchecked_segment = {
    "segment", {FORM_FUSED, FORM_DENSE}, .launch = launch_segment, .splits = segment_splits};

static bool divide_segment(const struct tensor *node, size_t most_bytes, struct tensor **results)
{
    const struct tensor_type types[] = {tensor_type_of(node), tensor_result_type(node, 1)};

    (void)most_bytes;
    results[1] = tensor_first_bad_offset(node->inputs[1], node->inputs[0]->shape.dims[0]);
    results[0] = primitive_apply(
        node->graph, &(struct application){&unchecked_segment, node->params, node->params_bytes,
                                           node->inputs, 2, types, 2});
    return true;
}

struct tensor *tensor_first_bad_offset(struct tensor *offsets, int64_t length)
{
    struct tensor *positions = tensor_iota(offsets->graph, offsets->shape.dims[0], 0);
    struct tensor *previous = tensor_gather(offsets, tensor_with_int(EXPR_SUBTRACT, positions, 1));
    struct tensor *past_end = tensor_not(tensor_with_int(EXPR_LESS_EQUAL, offsets, length));

    return tensor_first_true(
        tensor_binary(EXPR_OR, tensor_binary(EXPR_LESS, offsets, previous), past_end));
}

struct tensor *tensor_segment_reduce(struct tensor *x, struct tensor *offsets,
                                     struct reducer reducer, struct tensor **status)
{
    struct graph *graph = x->graph;
    const struct reducer_params params = reducer_pack(reducer);
    struct tensor_type types[] = {{reducer_dtype(reducer.kind, x->dtype), x->shape, graph->device},
                                  {DTYPE_INT64, {0}, graph->device}};

    types[0].shape.dims[0] = offsets->shape.dims[0] - 1;
    offsets = tensor_cast(offsets, DTYPE_INT64);
    struct tensor *lists =
        primitive_apply(graph, &(struct application){&segment, WITH_PARAMS(params),
                                                     WITH_INPUTS(x, offsets), types, 2});
    /* No kernel runs for an empty result. */
    *status = shape_count(&lists->shape) ? primitive_result(lists, 1)
                                         : tensor_first_bad_offset(offsets, x->shape.dims[0]);
    return lists;
}
