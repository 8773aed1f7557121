#include "core/graph/graph.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

void graph_init(struct graph *graph, struct graph_context *context, struct arena *arena)
{
    *graph = (struct graph){context, arena, context->err, .step = -1,
                            .placeholder = {graph, NODE_SCALAR, .index = -1}};
}

bool graph_require(struct graph *graph, bool ok)
{
    if (!ok && !graph->failed) {
        graph->failed = true;
        graph->context->failed_step = graph->step;
    }
    return !graph->failed;
}

bool graph_fail(struct graph *graph, enum error_code code, const char *param, const char *format,
                ...)
{
    va_list args;

    if (graph->failed)
        return false;
    error_record(graph->err, code, param, "%s", "");
    va_start(args, format);
    vsnprintf(graph->err->message, sizeof graph->err->message, format, args);
    va_end(args);
    graph_require(graph, false);
    return false;
}

void warnings_add(struct warnings *warnings, struct warning warning)
{
    for (int i = 0; i < warnings->count; i++)
        if (strcmp(warnings->items[i].code, warning.code) == 0)
            return;
    if (warnings->count < MAX_WARNINGS)
        warnings->items[warnings->count++] = warning;
}

void *graph_alloc(struct graph *graph, size_t size_bytes)
{
    if (graph->failed)
        return NULL;
    void *memory = arena_alloc(graph->arena, size_bytes);
    if (!memory)
        graph_require(graph, error_no_memory(graph->err));
    return memory;
}

void *graph_copy_bytes(struct graph *graph, const void *bytes, size_t size_bytes)
{
    void *copy = graph_alloc(graph, size_bytes);

    return copy && size_bytes ? memcpy(copy, bytes, size_bytes) : copy;
}

bool graph_grow(struct graph *graph, void *items, int *capacity, size_t item_bytes)
{
    const int larger = 2 * *capacity + 4;
    void *old, *room = graph_alloc(graph, (size_t)larger * item_bytes);

    if (!room)
        return false;
    memcpy(&old, items, sizeof old);
    if (*capacity > 0)
        memcpy(room, old, (size_t)*capacity * item_bytes);
    memcpy(items, &room, sizeof room);
    *capacity = larger;
    return true;
}

static void append(struct graph *graph, struct tensor *node)
{
    node->id = graph->node_count++;
    node->previous = graph->last;
    node->next = NULL;
    *(graph->last ? &graph->last->next : &graph->first) = node;
    graph->last = node;
}

struct tensor *graph_add(struct graph *graph, const struct tensor *model)
{
    const size_t inputs_bytes = (size_t)model->input_count * sizeof(struct tensor *);
    const size_t types_bytes =
        (size_t)MAX(model->result_count - 1, 0) * sizeof *model->more_results;
    bool ok = graph->failed || shape_check(&model->shape, model->dtype, NULL, graph->err);

    graph_require(graph, ok);
    struct tensor *node =
        graph_alloc(graph, sizeof *node + inputs_bytes + types_bytes + model->params_bytes);
    if (!node)
        return &graph->placeholder;
    char *rest = (char *)(node + 1);
    *node = *model;
    node->graph = graph;
    node->step = graph->step;
    node->users = 0;
    node->is_output = false;
    node->visit = 0;
    node->replacement = NULL;
    node->replaced_results = NULL;
    node->inputs = inputs_bytes ? memcpy(rest, model->inputs, inputs_bytes) : NULL;
    node->more_results =
        types_bytes ? memcpy(rest + inputs_bytes, model->more_results, types_bytes) : NULL;
    node->params = model->params_bytes ? memcpy(rest + inputs_bytes + types_bytes, model->params,
                                                model->params_bytes)
                                       : NULL;
    append(graph, node);
    return node;
}

void graph_clone(struct graph *copy, struct graph *graph, struct arena *arena)
{
    graph_init(copy, graph->context, arena);
    copy->device = graph->device;
    copy->inputs.items = graph->inputs.items;
    copy->inputs.count = copy->inputs.capacity = graph->inputs.count;
    copy->parameters.items = graph->parameters.items;
    copy->parameters.count = copy->parameters.capacity = graph->parameters.count;
    struct tensor **copies = graph_alloc(copy, (size_t)graph->node_count * sizeof(struct tensor *));
    GRAPH_FOR_EACH (node, graph) {
        copy->step = node->step;
        struct tensor *added = graph_add(copy, node);
        if (copy->failed)
            return;
        for (int i = 0; i < node->input_count; i++)
            added->inputs[i] = copies[node->inputs[i]->id];
        copies[node->id] = added;
    }
    for (int i = 0; copies && i < graph->outputs.count; i++) {
        struct graph_output output = graph->outputs.items[i];

        output.tensor = copies[output.tensor->id];
        output.target = output.target ? copies[output.target->id] : NULL;
        (void)GRAPH_APPEND(copy, copy->outputs, output);
    }
    copy->step = -1;
}

const struct fft_plan *graph_request_fft(struct graph *graph, const struct fft_request *request,
                                         int *number)
{
    const struct fft_plan *plan =
        graph->failed ? NULL : fft_set_acquire(graph->context->ffts, request, graph->err);

    *number = plan ? GRAPH_APPEND(graph, graph->ffts, *request) : -1;
    return *number >= 0 ? plan : NULL;
}

struct tensor *graph_unwindowed(struct tensor *x)
{
    if (x->kind != NODE_WINDOW)
        return x;
    return graph_add(x->graph, &(struct tensor){.kind = NODE_ELEMENTWISE,
                                                x->dtype,
                                                x->shape,
                                                x->device,
                                                .op = EXPR_CAST,
                                                .index = -1,
                                                .input_count = 1,
                                                .inputs = &x});
}

static struct tensor *latest(struct tensor *x)
{
    while (x->replacement)
        x = x->replacement;
    return x;
}

/* A window whose input has become a window is moved to the base of that, if strides can say it. */
static void settle_window(struct tensor *node)
{
    struct tensor *input = node->inputs[0];
    struct window window = tensor_layout(node);
    const struct window inner = tensor_layout(input);

    if (node->dtype == input->dtype && window_compose(&window, &inner)) {
        window_pack(&window, (int64_t *)node->params);
        node->inputs[0] = tensor_base(input);
    } else {
        node->inputs[0] = graph_unwindowed(input);
    }
}

static struct tensor *forward_inputs(struct tensor *node)
{
    if (node->kind == NODE_RESULT && node->inputs[0]->replaced_results)
        return node->inputs[0]->replaced_results[node->index];
    for (int i = 0; i < node->input_count; i++)
        node->inputs[i] = latest(node->inputs[i]);
    if (node->kind == NODE_WINDOW && node->inputs[0]->kind == NODE_WINDOW)
        settle_window(node);
    return node;
}

void graph_rewrite(struct graph *graph, struct tensor *(*rewrite)(struct tensor *node, void *state),
                   void *state)
{
    struct device *device = graph->device;
    struct tensor *node = graph->first;

    graph->first = graph->last = NULL;
    graph->node_count = 0;
    for (struct tensor *next; node && !graph->failed; node = next) {
        next = node->next;
        node->replacement = NULL;
        node->replaced_results = NULL;
        graph->step = node->step;
        graph->device = node->device ? node->device : device;
        struct tensor *result = forward_inputs(node);
        if (result == node && !graph->failed)
            result = rewrite(node, state);
        if (result == node)
            append(graph, node);
        else
            node->replacement = result;
    }
    for (int i = 0; !graph->failed && i < graph->outputs.count; i++)
        graph->outputs.items[i].tensor = latest(graph->outputs.items[i].tensor);
    graph->device = device;
    graph->step = -1;
}

void graph_count_users(struct graph *graph)
{
    GRAPH_FOR_EACH (node, graph) {
        node->users = 0;
        node->is_output = false;
        for (int i = 0; i < node->input_count; i++)
            node->inputs[i]->users++;
    }
    for (int i = 0; i < graph->outputs.count; i++) {
        graph->outputs.items[i].tensor->users++;
        tensor_base(graph->outputs.items[i].tensor)->is_output = true;
    }
}
