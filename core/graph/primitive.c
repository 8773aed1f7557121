#include "core/graph/primitive.h"

#include <string.h>

struct tensor *primitive_apply(struct graph *graph, const struct application *application)
{
    const struct tensor_type *first = application->results;

    return graph_add(graph, &(struct tensor){
                                .kind = NODE_PRIMITIVE,
                                .dtype = first->dtype,
                                .shape = first->shape,
                                .device = first->device,
                                .primitive = application->primitive,
                                .devices = graph->devices,
                                .index = -1,
                                .input_count = application->input_count,
                                .result_count = application->result_count,
                                .inputs = (struct tensor **)application->inputs,
                                .more_results = first + 1,
                                .params = application->params,
                                .params_bytes = application->params_bytes,
                            });
}

struct tensor *primitive_result(struct tensor *node, int result)
{
    if (result == 0 || node->graph->failed)
        return node;
    const struct tensor_type *type = &node->more_results[result - 1];
    return graph_add(node->graph, &(struct tensor){.kind = NODE_RESULT,
                                                   type->dtype,
                                                   type->shape,
                                                   type->device,
                                                   .index = result,
                                                   .input_count = 1,
                                                   .inputs = &node});
}

struct tensor *primitive_reapply(struct graph *graph, const struct tensor *node,
                                 struct tensor *const *inputs, const struct tensor_type *results)
{
    return primitive_apply(
        graph, &(struct application){node->primitive, node->params, node->params_bytes, inputs,
                                     node->input_count, results, node->result_count});
}

bool invoke(struct invocation *invocation, enum kernel_kind kind, const void *work,
            struct error *err)
{
    const struct backend *backend = invocation->backend;

    if (!backend->kernels[kind])
        return error_set(err, ERROR_UNSUPPORTED, NULL, "the %s backend has no %s kernel",
                         backend->name, kernel_name(kind));
    return backend->kernels[kind](&invocation->launch, work, err);
}

struct split split_new(int64_t length, bool is_joined)
{
    struct split split = {length, is_joined};

    memset(split.inputs, -1, sizeof split.inputs);
    memset(split.results, -1, sizeof split.results);
    return split;
}

int splits_of_batch(const struct tensor *node, const int *input_ndims, const int *result_ndims,
                    struct split *splits)
{
    const int count = node->shape.ndim - result_ndims[0];

    for (int axis = 0; axis < count; axis++) {
        splits[axis] = split_new(node->shape.dims[axis], false);
        for (int i = 0; i < node->input_count; i++)
            splits[axis].inputs[i] =
                (signed char)MAX(node->inputs[i]->shape.ndim - input_ndims[i] - count + axis, -1);
        for (int i = 0; i < node->result_count; i++)
            splits[axis].results[i] = (signed char)MAX(
                tensor_result_type(node, i).shape.ndim - result_ndims[i] - count + axis, -1);
    }
    return count;
}
