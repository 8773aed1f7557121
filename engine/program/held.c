#include "engine/program/held.h"

struct held held_from_array(const struct array *array)
{
    return (struct held){{array->dtype, array->shape, array->buffer->home},
                         window_of(&array->shape),
                         *array,
                         array->buffer->home,
                         .output = -1};
}

struct held held_from_tensor(struct tensor *x, bool is_stored, size_t *room_bytes)
{
    struct held held = {tensor_type_of(x),
                        window_of(&x->shape),
                        {NULL, x->dtype, x->shape},
                        x->device,
                        .output = -1};
    struct tensor *base = tensor_base(x);

    held.is_scalar = !is_stored && tensor_scalar_now(x, &held.value);
    if (held.is_scalar)
        return held;
    if (base->primitive == &primitive_move && tensor_is_whole(base->inputs[0]) && !is_stored)
        base = tensor_base(base->inputs[0]);
    const struct graph_input *input =
        base->kind == NODE_INPUT ? &x->graph->inputs.items[base->index] : NULL;
    if (input && !input->bytes) {
        held.window = tensor_layout(x);
        held.array = (struct array){input->buffer, base->dtype, base->shape};
        held.home = base->device;
        held.is_own = input->is_own;
    } else {
        const size_t size_bytes = x->device ? held_bytes(&held) : 0;
        const bool stays = size_bytes <= *room_bytes;

        *room_bytes -= stays ? size_bytes : 0;
        held.is_own = true;
        held.output = tensor_output(stays ? x : tensor_to_device(x, NULL), OUTPUT_KEPT);
    }
    return held;
}

size_t held_bytes(const struct held *held)
{
    return shape_bytes(&held->array.shape, held->array.dtype);
}

bool held_is_whole(const struct held *held)
{
    return !held->is_scalar && held->type.device == held->home && held->window.offset == 0 &&
           window_is_dense(&held->window) &&
           shape_bytes(&held->type.shape, held->type.dtype) == held_bytes(held);
}

struct tensor *held_to_tensor(const struct held *held, struct graph *graph)
{
    const struct tensor_type stored = {held->array.dtype, held->array.shape, held->home};

    if (held->is_scalar)
        return tensor_variable(graph, stored.dtype,
                               (struct parameter){held->value, PARAMETER_VARIABLE});
    struct tensor *base = held->array.buffer
                              ? tensor_from_array(graph, &held->array)
                              : tensor_input(graph, &stored, (struct graph_input){0});
    if (!graph->failed)
        graph->inputs.items[base->index].is_own = held->is_own;
    return tensor_to_device(tensor_window_as(base, held->type.dtype, &held->window),
                            held->type.device);
}
