#include "engine/program/held.h"

struct held held_from_array(const struct array *array)
{
    return (struct held){{array->dtype, array->shape, array->buffer->home},
                         window_of(&array->shape),
                         *array,
                         .output = -1};
}

struct held held_from_tensor(struct tensor *x)
{
    struct tensor *base = tensor_base(x);

    if (base->primitive == &primitive_move && tensor_is_whole(base->inputs[0]))
        base = tensor_base(base->inputs[0]);
    const struct graph_input *input =
        base->kind == NODE_INPUT ? &x->graph->inputs.items[base->index] : NULL;
    if (input && input->buffer)
        return (struct held){tensor_type_of(x),
                             tensor_layout(x),
                             {input->buffer, base->dtype, base->shape},
                             input->is_own,
                             -1};
    return (struct held){tensor_type_of(x),
                         window_of(&x->shape),
                         {NULL, x->dtype, x->shape},
                         true,
                         tensor_output(x, OUTPUT_KEPT)};
}

struct tensor *held_to_tensor(const struct held *held, struct graph *graph)
{
    struct tensor *base = tensor_from_array(graph, &held->array);

    if (!graph->failed)
        graph->inputs.items[base->index].is_own = held->is_own;
    return tensor_to_device(tensor_window_as(base, held->type.dtype, &held->window),
                            held->type.device);
}
