#include "engine/program/held.h"

#include "core/device/shards.h"
#include "core/graph/sharded.h"

struct held held_from_array(const struct array *array)
{
    return (struct held){{array->dtype, array->shape, array->buffer->home},
                         window_of(&array->shape),
                         *array,
                         array->buffer->home,
                         .output = -1};
}

/* The input that a node is, or the first shard of the sharded array that it is; or NULL. */
static const struct graph_input *input_behind(const struct tensor *base)
{
    const bool is_joined = base->primitive == &primitive_shard_join;
    const struct tensor *x = is_joined ? base->inputs[0] : base;
    const struct graph_input *input =
        x->kind == NODE_INPUT ? &base->graph->inputs.items[x->index] : NULL;

    return input && is_joined == (input->whole != NULL) ? input : NULL;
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
    const struct graph_input *input = input_behind(base);
    if (input && !input->bytes) {
        held.window = tensor_layout(x);
        held.array =
            (struct array){input->whole ? input->whole : input->buffer, base->dtype, base->shape};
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

void held_count(const struct held *held, int64_t sign, size_t *device_bytes)
{
    const struct shards *shards = buffer_shards(held->array.buffer);

    if (!shards && held->home)
        device_bytes[held->home->index] += (size_t)sign * held_bytes(held);
    for (int i = 0; shards && i < shards->parts.count; i++) {
        const struct buffer *part = shards->parts.items[i];

        if (part && part->home)
            device_bytes[part->home->index] += (size_t)sign * part->size_bytes;
    }
}

size_t held_bytes(const struct held *held)
{
    return shape_bytes(&held->array.shape, held->array.dtype);
}

bool held_is_whole(const struct held *held)
{
    return !held->is_scalar && !buffer_shards(held->array.buffer) &&
           held->type.device == held->home && held->window.offset == 0 &&
           window_is_dense(&held->window) &&
           shape_bytes(&held->type.shape, held->type.dtype) == held_bytes(held);
}

struct tensor *held_to_tensor(const struct held *held, struct graph *graph)
{
    const struct tensor_type stored = {held->array.dtype, held->array.shape, held->home};
    const int first_input = graph->inputs.count;

    if (held->is_scalar)
        return tensor_variable(graph, stored.dtype,
                               (struct parameter){held->value, PARAMETER_VARIABLE});
    struct tensor *base = held->array.buffer
                              ? tensor_from_array(graph, &held->array)
                              : tensor_input(graph, &stored, (struct graph_input){0});
    if (!graph->failed)
        graph->inputs.items[first_input].is_own = held->is_own;
    return tensor_to_device(tensor_window_as(base, held->type.dtype, &held->window),
                            held->type.device);
}
