/* The sources and windows of tensor.h. */
#include "core/graph/tensor.h"

#include <string.h>

#include "core/device/shards.h"
#include "core/graph/sharded.h"

struct tensor *tensor_input(struct graph *graph, const struct tensor_type *type,
                            struct graph_input data)
{
    const int index = GRAPH_APPEND(graph, graph->inputs, data);

    return graph_add(
        graph, &(struct tensor){
                   .kind = NODE_INPUT, type->dtype, type->shape, type->device, .index = index});
}

static struct tensor *input_of(struct graph *graph, const struct array *array, struct buffer *whole)
{
    struct buffer *buffer = array->buffer;
    /* Only the buffers of devices change their place. */
    const bool is_pinned = !buffer->home && buffer->place == PLACE_PAGE_LOCKED;

    return tensor_input(graph, &(struct tensor_type){array->dtype, array->shape, buffer->home},
                        (struct graph_input){buffer, .is_pinned = is_pinned, .whole = whole});
}

static bool check_members(struct graph *graph, const struct shards *shards)
{
    const struct members *members = graph->context->members;

    if (!members)
        return !*shards->group ||
               graph_fail(graph, ERROR_INVALID_ARGUMENT, "group",
                          "an input is sharded over the group \"%s\", so every node must get this "
                          "call, with that as its `group`",
                          shards->group);
    if (strcmp(shards->group, members->group) != 0)
        return graph_fail(graph, ERROR_INVALID_ARGUMENT, "group",
                          "the call runs over the group \"%s\", and an input is sharded over %s%s",
                          members->group, *shards->group ? "the group " : "this server's devices",
                          shards->group);
    return (shards->sharding->count == members->count && shards->first == members->first &&
            shards->parts.count == members->devices.count) ||
           graph_fail(graph, ERROR_CONFLICT, "group",
                      "an input was sharded when this server had %d of %d ranks from rank %d on; "
                      "form the group \"%s\" so again",
                      shards->parts.count, shards->sharding->count, shards->first, shards->group);
}

struct tensor *tensor_from_array(struct graph *graph, const struct array *array)
{
    const struct shards *shards = buffer_shards(array->buffer);
    struct tensor *parts[SHARDING_MAX_SHARDS];

    if (!shards)
        return input_of(graph, array, NULL);
    if (!check_members(graph, shards))
        return &graph->placeholder;
    for (int i = 0; i < shards->parts.count; i++) {
        const struct array part = {shards->parts.items[i], array->dtype,
                                   shards_part_shape(shards, i)};
        const int64_t member = shards->sharding->shards[shards->first + i].member;

        parts[i] = part.buffer
                       ? input_of(graph, &part, array->buffer)
                       : tensor_input(graph,
                                      &(struct tensor_type){part.dtype, part.shape,
                                                            graph_member_device(graph, member)},
                                      (struct graph_input){.whole = array->buffer});
    }
    return tensor_shard_join(parts, shards->parts.count, &shards->shape, shards->sharding);
}

struct tensor *tensor_empty(struct graph *graph, enum dtype dtype, const struct shape *shape)
{
    return graph_add(
        graph, &(struct tensor){.kind = NODE_EMPTY, dtype, *shape, graph->device, .index = -1});
}

/* Constants are compared as bytes, so those that the dtype does not use are cleared. */
static struct tensor *add_scalar(struct graph *graph, enum dtype dtype, union scalar value,
                                 int index)
{
    struct tensor model = {.kind = NODE_SCALAR, dtype, .device = graph->device, .index = index};

    value = scalar_cast(value, dtype, dtype);
    memcpy(&model.value, &value, dtype_is(dtype, KIND_COMPLEX) ? sizeof value : sizeof value.i);
    return graph_add(graph, &model);
}

struct tensor *tensor_scalar(struct graph *graph, enum dtype dtype, union scalar value)
{
    return add_scalar(graph, dtype, value, -1);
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

struct tensor *tensor_variable(struct graph *graph, enum dtype dtype, struct parameter parameter)
{
    parameter.value = scalar_cast(parameter.value, dtype, dtype);
    return add_scalar(graph, dtype, parameter.value,
                      GRAPH_APPEND(graph, graph->parameters, parameter));
}

struct tensor *tensor_parameter(struct graph *graph, enum dtype dtype, union scalar value)
{
    return tensor_variable(graph, dtype, (struct parameter){value});
}

struct tensor *tensor_real_parameter(struct graph *graph, enum dtype dtype, double value)
{
    return tensor_parameter(graph, dtype,
                            scalar_cast((union scalar){.re = value}, DTYPE_FLOAT64, dtype));
}

bool tensor_has_value(const struct tensor *x)
{
    const struct graph *graph = x->graph;

    return x->kind == NODE_SCALAR &&
           (x->index < 0 || (graph->owns_parameters &&
                             graph->parameters.items[x->index].source == PARAMETER_GIVEN));
}

bool tensor_scalar_now(const struct tensor *x, union scalar *value)
{
    *value = x->value;
    return x->kind == NODE_SCALAR && x->shape.ndim == 0 &&
           (x->index < 0 || !x->graph->parameters.items[x->index].stream);
}

struct tensor *tensor_index(struct graph *graph, const struct shape *shape, const int64_t *strides)
{
    struct window window = {*shape};
    int64_t words[WINDOW_MAX_WORDS];

    /* The shape may be a client's, and packing counts its elements. */
    if (graph->failed || !graph_require(graph, shape_check(shape, DTYPE_INT64, NULL, graph->err)))
        return &graph->placeholder;
    memcpy(window.strides, strides, (size_t)shape->ndim * sizeof *strides);
    return graph_add(graph, &(struct tensor){.kind = NODE_INDEX,
                                             DTYPE_INT64,
                                             *shape,
                                             graph->device,
                                             .index = -1,
                                             .params = words,
                                             .params_bytes = window_pack(&window, words)});
}

struct tensor *tensor_iota(struct graph *graph, int64_t length, int trailing)
{
    struct shape shape = {1 + trailing, {length}};

    for (int i = 1; i <= trailing; i++)
        shape.dims[i] = 1;
    return tensor_index(graph, &shape, (const int64_t[MAX_DIMS]){1});
}

struct tensor *tensor_window_as(struct tensor *base, enum dtype dtype, const struct window *window)
{
    struct graph *graph = base->graph;
    int64_t words[WINDOW_MAX_WORDS];

    if (graph->failed ||
        !graph_require(graph, shape_check(&window->shape, dtype, NULL, graph->err)))
        return &graph->placeholder;
    if (dtype == base->dtype && window->offset == 0 && shape_equal(&window->shape, &base->shape) &&
        window_is_dense(window))
        return base;
    if (dtype == base->dtype && base->kind == NODE_SCALAR) {
        struct tensor model = *base;

        model.shape = window->shape;
        return graph_add(graph, &model);
    }
    return graph_add(graph, &(struct tensor){.kind = NODE_WINDOW,
                                             dtype,
                                             window->shape,
                                             base->device,
                                             .index = -1,
                                             .input_count = 1,
                                             .inputs = &base,
                                             .params = words,
                                             .params_bytes = window_pack(window, words)});
}

struct tensor *tensor_window(struct tensor *x, const struct window *window)
{
    struct graph *graph = x->graph;
    const struct window inner = tensor_layout(x);
    struct window composed = *window;

    if (graph->failed ||
        !graph_require(graph, shape_check(&window->shape, x->dtype, NULL, graph->err)))
        return &graph->placeholder;
    if (x->kind == NODE_WINDOW && window_compose(&composed, &inner))
        return tensor_window_as(tensor_base(x), x->dtype, &composed);
    return tensor_window_as(graph_unwindowed(x), x->dtype, window);
}

/* Changing the strides of a window is all that most of the functions below need. */
static struct window layout_to_change(const struct tensor *x)
{
    return x->kind == NODE_WINDOW ? tensor_layout(x) : window_of(&x->shape);
}

static struct tensor *with_layout(struct tensor *x, const struct window *window)
{
    return tensor_window_as(tensor_base(x), x->dtype, window);
}

struct tensor *tensor_broadcast(struct tensor *x, const struct shape *shape)
{
    if (x->graph->failed || shape_equal(&x->shape, shape))
        return x;
    struct window window = layout_to_change(x);
    window_broadcast(&window, shape);
    return with_layout(x, &window);
}

struct tensor *tensor_reshape(struct tensor *x, const struct shape *shape)
{
    if (x->graph->failed || shape_equal(&x->shape, shape))
        return x;
    const struct window window = window_of(shape);
    return tensor_window(x, &window);
}

struct tensor *tensor_flatten(struct tensor *x)
{
    return tensor_reshape(x, &(struct shape){1, {shape_count(&x->shape)}});
}

struct tensor *tensor_permute(struct tensor *x, const int *order)
{
    if (x->graph->failed)
        return x;
    struct window window = layout_to_change(x);
    window_permute(&window, order);
    return with_layout(x, &window);
}

struct tensor *tensor_swap_axes(struct tensor *x, int a, int b)
{
    if (x->graph->failed)
        return x;
    struct window window = layout_to_change(x);
    window_swap_axes(&window, a, b);
    return with_layout(x, &window);
}

struct tensor *tensor_reverse_axes(struct tensor *x)
{
    int order[MAX_DIMS] = {0};

    for (int i = 0; i < x->shape.ndim; i++)
        order[i] = x->shape.ndim - 1 - i;
    return tensor_permute(x, order);
}

struct tensor *tensor_slice(struct tensor *x, int axis, int64_t start, int64_t count, int64_t step)
{
    if (x->graph->failed || (count == x->shape.dims[axis] && step == 1))
        return x;
    struct window window = layout_to_change(x);
    window_slice(&window, axis, start, count, step);
    return with_layout(x, &window);
}

struct tensor *tensor_diagonal(struct tensor *x)
{
    if (x->graph->failed)
        return x;
    struct window window = layout_to_change(x);
    window_diagonal(&window);
    return with_layout(x, &window);
}
