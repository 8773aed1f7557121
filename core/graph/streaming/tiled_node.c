#include "core/graph/streaming/tiled_node.h"

#include <string.h>

#include "core/graph/storage.h"

struct assembly {
    const struct tiled_node *request;
    struct graph *graph;
    struct tiling *tiling;
    struct stage *stage; /* a copy, which refers to nothing in the graph that it was found in */
    GRAPH_LIST(struct tensor *) inputs;
    struct tensor_type types[PRIMITIVE_MAX_OPERANDS + POOL_MAX_DEVICES];
    int result_count;
};

static void *retain(const struct assembly *assembly, const void *bytes, size_t size_bytes)
{
    struct graph *graph = assembly->graph;
    void *memory = graph->failed ? NULL : arena_alloc(assembly->request->retained, size_bytes);

    if (!memory && !graph->failed)
        graph_require(graph, error_no_memory(graph->err));
    return memory && bytes && size_bytes ? memcpy(memory, bytes, size_bytes) : memory;
}

static struct tensor *retain_node(const struct assembly *assembly, const struct tensor *node)
{
    struct tensor *copy = node ? retain(assembly, node, sizeof *node) : NULL;

    if (copy) {
        copy->inputs = NULL;
        copy->devices = NULL;
        copy->params = retain(assembly, node->params, node->params_bytes);
        copy->more_results =
            retain(assembly, node->more_results,
                   (size_t)MAX(node->result_count - 1, 0) * sizeof *node->more_results);
    }
    return copy;
}

static bool retain_stage(struct assembly *assembly)
{
    const struct stage *original = &assembly->request->scheduled->stage;
    struct stage *stage = retain(assembly, original, sizeof *original);

    if (!stage)
        return false;
    stage->members.items = retain(assembly, original->members.items,
                                  (size_t)original->members.count * sizeof(struct member));
    stage->footprints.items = retain(assembly, original->footprints.items,
                                     (size_t)original->footprints.count * sizeof(struct footprint));
    for (int i = 0; !assembly->graph->failed && i < stage->members.count; i++)
        stage->members.items[i].node = retain_node(assembly, original->members.items[i].node);
    assembly->stage = stage;
    return !assembly->graph->failed;
}

/* Whether the leaf is just what the stage replaces, and so can be read from the result. */
static bool is_replaced(const struct scheduled *scheduled, int leaf)
{
    const struct member *member = &scheduled->stage.members.items[leaf];

    if (!scheduled->base || scheduled->is_blocked)
        return scheduled->base && leaf == 1;
    const struct window part = window_unpack(scheduled->node->params);
    return !member->is_in_place && tensor_is_whole(scheduled->base) &&
           member->base == tensor_base(scheduled->base) &&
           member->region.dtype == scheduled->node->dtype &&
           window_equal(&member->region.window, &part) &&
           memcmp(member->maps, scheduled->stage.members.items[0].maps, sizeof *member->maps) == 0;
}

static int array_of(struct assembly *assembly, struct tensor *x)
{
    const int first = assembly->request->overwritten != NULL;

    for (int i = first; i < assembly->inputs.count; i++)
        if (assembly->inputs.items[i] == x)
            return i;
    return GRAPH_APPEND(assembly->graph, assembly->inputs, x);
}

static void list_inputs(struct assembly *assembly)
{
    const struct tiled_node *request = assembly->request;
    struct member *members = assembly->stage->members.items;

    if (request->overwritten)
        (void)GRAPH_APPEND(assembly->graph, assembly->inputs, request->overwritten);
    for (int i = 0; i < assembly->stage->members.count; i++)
        if (members[i].is_leaf && !is_replaced(request->scheduled, i))
            members[i].region.array =
                array_of(assembly, request->source(request->context, members[i].base,
                                                   members[i].is_in_place));
    for (int i = 0; i < assembly->stage->members.count; i++) {
        if (members[i].is_leaf && is_replaced(request->scheduled, i))
            members[i].region.array = assembly->inputs.count;
        members[i].base = NULL;
    }
}

static void describe_operands(struct assembly *assembly)
{
    const struct tiled_node *request = assembly->request;
    const struct tensor *node = request->scheduled->node;
    const int count = MAX(node->result_count, 1), first_result = assembly->inputs.count;
    struct region *results = retain(assembly, NULL, (size_t)count * sizeof *results);
    struct region *inputs = retain(assembly, NULL, (size_t)node->input_count * sizeof *inputs);
    size_t *array_bytes = retain(assembly, NULL, (size_t)first_result * sizeof *array_bytes);

    if (assembly->graph->failed)
        return;
    for (int i = 0; i < first_result; i++)
        array_bytes[i] = tensor_bytes(assembly->inputs.items[i]);
    for (int i = 0; request->scheduled->is_blocked && i < node->input_count; i++)
        inputs[i] = assembly->stage->members.items[1 + i].region;
    for (int i = 0; i < count; i++) {
        const struct tensor_type type = tensor_result_type(node, i);

        results[i] = (struct region){-1, type.dtype, window_of(&type.shape)};
        if (!(request->wanted >> i & 1))
            continue;
        results[i].array = first_result + assembly->result_count;
        assembly->types[assembly->result_count++] =
            (struct tensor_type){type.dtype, type.shape, request->home};
    }
    if (node->primitive == &primitive_update)
        results[0].window = window_unpack(node->params);
    *assembly->tiling = (struct tiling){
        .work = request->scheduled->is_blocked ? node->primitive->blocked : &stage_in_pieces,
        .context = request->scheduled->is_blocked ? assembly->stage->members.items[0].node->params
                                                  : assembly->stage,
        .inputs = inputs,
        .results = results,
        .array_bytes = array_bytes,
        .first_result = first_result,
        .step = node->step,
        .devices = request->devices,
    };
}

static void add_node(struct assembly *assembly, struct tensor **results)
{
    const struct tiled_node *request = assembly->request;
    const struct tiling *tiling = assembly->tiling;
    const struct shape memory = {1, {(int64_t)tile_layout_bytes(&tiling->layout)}};

    for (int i = 0; i < tiling->devices.count; i++)
        assembly->types[assembly->result_count++] =
            (struct tensor_type){DTYPE_UINT8, memory, tiling->devices.items[i]};
    struct tensor *node = primitive_apply(
        assembly->graph,
        &(struct application){request->overwritten ? &primitive_tiles_in_place : &primitive_tiles,
                              &tiling, sizeof(struct tiling *), assembly->inputs.items,
                              assembly->inputs.count, assembly->types, assembly->result_count});
    for (int i = 0, position = 0; request->wanted >> i; i++)
        if (request->wanted >> i & 1)
            results[i] = primitive_result(node, position++);
}

bool tiled_node_add(const struct tiled_node *request, size_t room_bytes, struct tensor **results,
                    size_t *needed_bytes)
{
    struct assembly assembly = {request, request->graph};

    assembly.tiling = retain(&assembly, NULL, sizeof *assembly.tiling);
    if (!retain_stage(&assembly))
        return false;
    list_inputs(&assembly);
    describe_operands(&assembly);
    if (assembly.graph->failed)
        return false;
    const bool fits = tiling_fit(assembly.tiling, assembly.graph, room_bytes);
    *needed_bytes = tile_layout_bytes(&assembly.tiling->layout);
    if (fits)
        add_node(&assembly, results);
    return fits && !assembly.graph->failed;
}
