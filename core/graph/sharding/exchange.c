#include "core/graph/sharding/exchange.h"

#include "core/graph/storage.h"

static bool launch_exchange(struct invocation *call, struct error *err)
{
    return launch_is_preparing(&call->launch) || call->services->exchange(call, err);
}

const struct primitive primitive_exchange = {"exchange", .launch = launch_exchange,
                                             .is_blocking = true, .has_effect = true};

void exchange_build(struct graph *graph, struct device *device, const struct crossing *crossings,
                    int count)
{
    struct member_transfer *transfers = graph_alloc(graph, (size_t)count * sizeof *transfers);
    struct tensor **inputs = graph_alloc(graph, (size_t)count * sizeof(struct tensor *));
    struct tensor_type *types = graph_alloc(graph, ((size_t)count + 1) * sizeof *types);
    int input_count = 0, result_count = 1;

    if (graph->failed)
        return;
    types[0] = (struct tensor_type){DTYPE_UINT8, {1}, device};
    for (int i = 0; i < count; i++) {
        struct tensor *x = *crossings[i].tensor;
        struct device *receiver = crossings[i].receiver;

        transfers[i] = (struct member_transfer){crossings[i].from, crossings[i].to};
        if (receiver)
            types[result_count++] = (struct tensor_type){x->dtype, x->shape, receiver};
        else
            inputs[input_count++] = x;
    }
    struct tensor *node =
        primitive_apply(graph, &(struct application){&primitive_exchange, transfers,
                                                     (size_t)count * sizeof *transfers, inputs,
                                                     input_count, types, result_count});
    tensor_output(node, OUTPUT_EFFECT);
    for (int i = 0, result = 1; i < count; i++)
        if (crossings[i].receiver)
            *crossings[i].tensor = primitive_result(node, result++);
}
