#include "core/graph/storage.h"

#include "core/graph/block.h"
#include "core/graph/host_copy.h"

static bool launch_store(struct invocation *call, struct error *err)
{
    return invoke(call, KERNEL_MAP, &(struct map_work){call->expr, call->results[0]}, err);
}

static int store_splits(const struct tensor *node, struct split *splits)
{
    return splits_of_batch(node, (const int[]){0}, (const int[]){0}, splits);
}

const struct primitive primitive_store = {"map",
                                          {FORM_FUSED},
                                          .launch = launch_store,
                                          .may_read_host = true,
                                          .may_write_to_host = true,
                                          .splits = store_splits};

static bool launch_store_on_host(struct invocation *call, struct error *err)
{
    (void)err;
    if (!launch_is_preparing(&call->launch))
        host_copy(&call->results[0], &call->inputs[0]);
    return true;
}

const struct primitive primitive_store_on_host = {
    "host_copy", {FORM_STRIDED}, .launch = launch_store_on_host, .is_blocking = true};

/* Runs are copied one by one only from main memory. A device packs them faster with a kernel. */
static bool move_accepts(const struct tensor *node, int input, const struct window *window)
{
    return !node->inputs[input]->device || window_is_dense(window);
}

static bool copy_packed(struct invocation *call, char *to, struct error *err)
{
    const struct view *from = call->inputs;
    struct window window = {from->shape};

    for (int i = 0; i < from->shape.ndim; i++)
        window.strides[i] = from->strides[i];
    const struct block block = block_exact(&window);
    return block_copy(call->backend, call->launch.stream, &block.runs, dtype_size(from->dtype),
                      from->data, to, false, err);
}

static bool launch_move(struct invocation *call, struct error *err)
{
    return launch_is_preparing(&call->launch) || copy_packed(call, call->results[0].data, err);
}

const struct primitive primitive_move = {
    "copy", {FORM_STRIDED}, .accepts = move_accepts, .launch = launch_move, .splits = store_splits};

/* Shorter runs go faster if a kernel packs them first. */
enum { LEAST_RUN_BYTES = 1024 };

bool window_moves_well(const struct window *window, enum dtype dtype)
{
    int last = window->shape.ndim - 1;

    if (window_is_dense(window))
        return true;
    for (int i = 0; i < window->shape.ndim; i++)
        if (window->shape.dims[i] > 1 && window->strides[i] <= 0)
            return false;
    while (window->shape.dims[last] == 1)
        last--;
    if (window->strides[last] != 1)
        return false;
    const struct window runs = block_exact(window).runs;
    return runs.shape.ndim == 2 && runs.strides[0] >= runs.shape.dims[1] &&
           (size_t)runs.shape.dims[1] * dtype_size(dtype) >= LEAST_RUN_BYTES;
}

/* A copy may have gaps at one of its ends. */
static bool has_few_gaps(const struct window *from, const struct window *to, enum dtype dtype)
{
    return window_is_dense(from) || (window_is_dense(to) && window_moves_well(from, dtype));
}

bool tensor_moves_as_it_is(struct tensor *x, const struct window *place)
{
    const struct window window = tensor_layout(x);

    return !tensor_is_expression(tensor_base(x)) && has_few_gaps(&window, place, x->dtype);
}

static bool move_into_accepts(const struct tensor *node, int input, const struct window *window)
{
    const struct window place = window_unpack(node->params);

    (void)input;
    return has_few_gaps(window, &place, node->dtype);
}

static bool launch_move_into(struct invocation *call, struct error *err)
{
    const struct view *from = call->inputs;
    const struct window place = window_unpack(call->params);
    const size_t item_bytes = dtype_size(from->dtype);
    char *to = call->results[0].data;

    if (launch_is_preparing(&call->launch))
        return true;
    if (window_is_dense(&place))
        return copy_packed(call, to + place.offset * (int64_t)item_bytes, err);
    const struct block block = block_exact(&place);
    return block_copy(call->backend, call->launch.stream, &block.runs, item_bytes, to, from->data,
                      true, err);
}

const struct primitive primitive_move_into = {"copy",
                                              {FORM_STRIDED, FORM_OVERWRITTEN},
                                              .accepts = move_into_accepts,
                                              .launch = launch_move_into};

static bool launch_update(struct invocation *call, struct error *err)
{
    const struct window part = window_unpack(call->params);
    struct map_work work = {call->expr, call->results[0]};

    work.out.data = (char *)work.out.data + part.offset * (int64_t)dtype_size(work.out.dtype);
    work.out.shape = part.shape;
    for (int i = 0; i < part.shape.ndim; i++)
        work.out.strides[i] = part.strides[i];
    return invoke(call, KERNEL_MAP, &work, err);
}

const struct primitive primitive_update = {
    "map", {FORM_FUSED, FORM_OVERWRITTEN}, .launch = launch_update};

static bool covers_base(struct tensor *x)
{
    const struct window window = tensor_layout(x);

    return x->kind != NODE_WINDOW || (window.offset == 0 && window_is_dense(&window) &&
                                      tensor_bytes(x) == tensor_bytes(tensor_base(x)));
}

bool tensor_is_whole(struct tensor *x)
{
    return !tensor_is_expression(tensor_base(x)) && covers_base(x);
}

const void *tensor_request_bytes(struct tensor *x)
{
    if (tensor_is_whole(x) && tensor_base(x)->primitive == &primitive_move)
        x = tensor_base(x)->inputs[0];
    if (!tensor_is_whole(x) || tensor_base(x)->kind != NODE_INPUT)
        return NULL;
    struct graph_input *input = &x->graph->inputs.items[tensor_base(x)->index];
    input->was_read |= input->bytes != NULL;
    return input->bytes;
}

bool tensor_is_dense(struct tensor *x)
{
    const struct window window = tensor_layout(x);

    return !tensor_is_expression(tensor_base(x)) && window_is_dense(&window) &&
           window.offset * (int64_t)dtype_size(x->dtype) % 16 == 0;
}

/* Main memory has no kernels, so the identity behind a reshaped window there is stored first. */
static struct tensor *without_expression(struct tensor *x)
{
    const struct tensor *base = tensor_base(x);
    const struct window window = tensor_layout(x);

    if (x->graph->failed || x->device || base->kind != NODE_ELEMENTWISE)
        return x;
    return tensor_window_as(tensor_copy(base->inputs[0]), x->dtype, &window);
}

struct tensor *tensor_copy(struct tensor *x)
{
    const struct tensor_type type = tensor_type_of(x);

    x = without_expression(x);
    return primitive_apply(
        x->graph, &(struct application){x->device ? &primitive_store : &primitive_store_on_host,
                                        WITH_INPUTS(x), WITH_RESULT(type)});
}

struct tensor *tensor_dense(struct tensor *x)
{
    return x->graph->failed || tensor_is_dense(x) ? x : tensor_copy(x);
}

struct tensor *tensor_whole(struct tensor *x)
{
    x = without_expression(x);
    if (x->graph->failed || tensor_is_whole(x))
        return x;
    if (x->kind != NODE_WINDOW || !covers_base(x))
        return tensor_copy(x);
    const struct window window = tensor_layout(x);
    return tensor_window_as(tensor_copy(tensor_base(x)), x->dtype, &window);
}

struct tensor *tensor_move(struct tensor *x, struct device *device)
{
    const struct tensor_type type = {x->dtype, x->shape, device};
    const struct device *carrier = device ? device : x->device ? x->device : x->graph->device;
    const int64_t index = carrier ? carrier->index : 0;

    return primitive_apply(x->graph, &(struct application){&primitive_move, WITH_PARAMS(index),
                                                           WITH_INPUTS(x), WITH_RESULT(type)});
}

struct tensor *tensor_to_device(struct tensor *x, struct device *device)
{
    struct graph *graph = x->graph;

    if (x->device == device || graph->failed)
        return x;
    if (x->kind == NODE_SCALAR && device) {
        struct tensor model = *x;

        model.device = device;
        return graph_add(graph, &model);
    }
    /* An identity that a reshape left in main memory goes behind the move, where it can fuse. */
    struct tensor *base = tensor_base(x);
    struct window window = x->kind == NODE_WINDOW ? tensor_layout(x) : window_of(&x->shape);
    if (!x->device && base->kind == NODE_ELEMENTWISE && x->dtype == base->dtype)
        return tensor_window(tensor_to_device(base->inputs[0], device), &window);
    x = without_expression(x);
    base = tensor_base(x);
    if (tensor_bytes(x) >= tensor_bytes(base) && (device || covers_base(x)))
        return tensor_window_as(tensor_move(base, device), x->dtype, &window);
    if (x->device || shape_count(&x->shape) == 0)
        return tensor_move(x, device);
    const struct block block = block_for_reading(&window, dtype_size(x->dtype), true);
    return tensor_window(tensor_move(tensor_window_as(base, x->dtype, &block.runs), device),
                         &block.view);
}

struct tensor *tensor_update(struct tensor *x, const struct window *part, struct tensor *values)
{
    const struct tensor_type type = tensor_type_of(x);
    int64_t words[WINDOW_MAX_WORDS];

    if (x->graph->failed || shape_count(&part->shape) == 0)
        return x;
    values = tensor_broadcast(tensor_cast(values, x->dtype), &part->shape);
    return primitive_apply(x->graph,
                           &(struct application){&primitive_update, words, window_pack(part, words),
                                                 WITH_INPUTS(values, x), WITH_RESULT(type)});
}

struct tensor *tensor_move_into(struct tensor *x, const struct window *part, struct tensor *values)
{
    const struct tensor_type type = tensor_type_of(x);
    int64_t words[WINDOW_MAX_WORDS];

    return primitive_apply(
        x->graph, &(struct application){&primitive_move_into, words, window_pack(part, words),
                                        WITH_INPUTS(values, x), WITH_RESULT(type)});
}

struct tensor *tensor_overwrite(struct tensor *x, struct tensor *values)
{
    const struct window all = window_of(&x->shape);

    return tensor_update(x, &all, values);
}

struct tensor *tensor_join(struct tensor *const *arrays, int count, int axis)
{
    struct graph *graph = arrays[0]->graph;
    struct shape shape = arrays[0]->shape;
    enum dtype dtype = arrays[0]->dtype;

    if (count == 1)
        return arrays[0];
    for (int i = 1; i < count; i++) {
        shape.dims[axis] = MIN(shape.dims[axis] + arrays[i]->shape.dims[axis], 2 * MAX_ARRAY_BYTES);
        dtype = dtype_promote(dtype, arrays[i]->dtype);
    }
    struct tensor *result = tensor_empty(graph, dtype, &shape);
    for (int64_t i = 0, start = 0; i < count && !graph->failed; i++) {
        const int64_t length = arrays[i]->shape.dims[axis];
        struct window part = window_of(&shape);

        window_slice(&part, axis, start, length, 1);
        result = tensor_update(result, &part, arrays[i]);
        start += length;
    }
    return result;
}

int tensor_output(struct tensor *x, enum output_use use)
{
    struct graph *graph = x->graph;
    /* The call's own data is gone before the reply, or the name, that would refer to it. */
    const bool is_borrowed =
        !x->device && tensor_base(x)->kind == NODE_INPUT && tensor_request_bytes(x);
    const struct graph_output output = {is_borrowed ? tensor_copy(x) : tensor_whole(x), use};

    return graph->failed ? -1 : GRAPH_APPEND(graph, graph->outputs, output);
}

void tensor_check(struct tensor *status, struct check check)
{
    struct graph *graph = status->graph;

    check.step = graph->step;
    check.output = tensor_output(status, OUTPUT_FETCHED);
    if (!graph->failed)
        (void)GRAPH_APPEND(graph, graph->checks, check);
}
