#include "core/graph/signature.h"

#include <string.h>

/* Without `words`, it only counts. */
static void put(struct signature *signature, uint64_t word)
{
    if (signature->words) {
        signature->words[signature->count] = word;
        signature->hash = (signature->hash ^ word) * UINT64_C(0x9e3779b97f4a7c15);
        signature->hash ^= signature->hash >> 29;
    }
    signature->count++;
}

static void put_bytes(struct signature *signature, const void *bytes, size_t size_bytes)
{
    for (size_t at = 0; at < size_bytes; at += sizeof(uint64_t)) {
        uint64_t word = 0;

        memcpy(&word, (const char *)bytes + at, MIN(sizeof word, size_bytes - at));
        put(signature, word);
    }
}

static void put_type(struct signature *signature, enum dtype dtype, const struct shape *shape,
                     const struct device *device)
{
    put(signature, (uint64_t)device_bit(device) << 32 | (uint64_t)shape->ndim << 8 | dtype);
    for (int i = 0; i < shape->ndim; i++)
        put(signature, (uint64_t)shape->dims[i]);
}

static void put_node(struct signature *signature, const struct tensor *node)
{
    put(signature, (uint64_t)(uint32_t)node->index << 32 | (uint64_t)node->input_count << 16 |
                       (uint64_t)node->op << 8 | node->kind);
    put_type(signature, node->dtype, &node->shape, node->device);
    for (int i = 0; i < node->input_count; i++)
        put(signature, (uint64_t)node->inputs[i]->id);
    if (node->kind == NODE_SCALAR && node->index < 0)
        put_bytes(signature, &node->value, sizeof node->value);
    if (node->kind == NODE_PRIMITIVE) {
        const int device_count = node->devices ? node->devices->count : 0;

        put(signature, (uintptr_t)node->primitive);
        put(signature,
            node->params_bytes << 32 | (uint64_t)device_count << 16 | (uint64_t)node->result_count);
        for (int i = 0; i < device_count; i++)
            put(signature, (uint64_t)node->devices->items[i]->index);
        for (int i = 1; i < node->result_count; i++) {
            const struct tensor_type *type = &node->more_results[i - 1];

            put_type(signature, type->dtype, &type->shape, type->device);
        }
    }
    put_bytes(signature, node->params, node->params_bytes);
}

static void put_members(struct signature *signature, const struct members *members)
{
    put(signature, members ? (uint64_t)members->count << 32 | (uint64_t)members->first : 0);
    for (int i = 0; members && i < members->devices.count; i++)
        put(signature, (uint64_t)members->devices.items[i]->index);
    if (members)
        put_bytes(signature, members->leads, (size_t)members->count * sizeof *members->leads);
}

static void put_graph(struct signature *signature, const struct graph *graph)
{
    put_members(signature, graph->context->members);
    put(signature, graph->context->cap_bytes);
    put(signature, (uint64_t)graph->node_count << 33 | (uint64_t)graph->context->repeats << 32 |
                       device_bit(graph->device));
    GRAPH_FOR_EACH (node, graph) {
        const bool is_pinned =
            node->kind == NODE_INPUT && graph->inputs.items[node->index].is_pinned;

        put(signature, (uint64_t)(uint32_t)node->step << 1 | is_pinned);
        put_node(signature, node);
    }
    for (int i = 0; i < graph->outputs.count; i++) {
        const struct graph_output *output = &graph->outputs.items[i];

        put(signature,
            (uint64_t)output->tensor->id << 32 | (uint64_t)output->use << 1 | output->is_placed);
        put(signature, output->target ? (uint64_t)output->target->id : UINT64_MAX);
    }
}

static struct signature make_room(struct graph *graph, const struct signature *counted)
{
    return (struct signature){graph_alloc(graph, counted->count * sizeof(uint64_t)), 0, HASH_SEED};
}

struct signature signature_of_node(const struct tensor *node)
{
    struct signature signature = {0};

    put_node(&signature, node);
    signature = make_room(node->graph, &signature);
    if (signature.words)
        put_node(&signature, node);
    return signature;
}

struct signature signature_of_graph(struct graph *graph, const uint64_t *more, size_t more_count)
{
    struct signature signature = {.count = more_count};

    put_graph(&signature, graph);
    signature = make_room(graph, &signature);
    if (signature.words) {
        put_graph(&signature, graph);
        put_bytes(&signature, more, more_count * sizeof *more);
    }
    return signature;
}

bool signature_equal(const struct signature *a, const struct signature *b)
{
    return a->hash == b->hash && a->count == b->count &&
           memcmp(a->words, b->words, a->count * sizeof *a->words) == 0;
}
