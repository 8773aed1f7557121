#include "core/graph/streaming/stages.h"

#include <limits.h>

#include "core/graph/passes/passes.h"
#include "core/graph/storage.h"

/* A step holds several frames and its scratch, so one array's piece gets this part of the room. */
enum { PIECES_IN_ROOM = 24, MAX_LEAVES = 8 };

struct finder {
    struct stage_list *list;
    struct graph *graph;
    struct stage_rules rules;
};

static bool is_shared(const struct tensor *node)
{
    return node->devices && node->primitive->shares_devices;
}

/* It has no pieces, so as a stage it would have to fetch its inputs whole. */
static bool computes_nothing(const struct tensor *node)
{
    if (!node->device || shape_count(&node->shape) > 0)
        return false;
    return node->kind == NODE_ELEMENTWISE ||
           (node->kind == NODE_PRIMITIVE && node->result_count == 1 &&
            node->primitive != &primitive_move);
}

/* Each stage fetches what it reads, so only a move that makes an output is left. */
static struct tensor *make_splittable(struct tensor *node, void *state)
{
    const struct stage_rules *rules = state;

    if (node->primitive == &primitive_move && !node->is_output)
        return node->inputs[0];
    if (computes_nothing(node)) {
        struct tensor *nothing = tensor_broadcast(tensor_zero(node), &node->shape);

        return node->primitive ? tensor_copy(nothing) : nothing;
    }
    if (node->primitive && node->primitive->divide &&
        (rules->takes_in_primitives || is_shared(node)))
        return pass_replace_primitive(node, node->primitive->divide, rules->piece_bytes);
    return node;
}

static bool needs_blocks(const struct finder *finder, const struct tensor *node)
{
    const double least_bytes = primitive_least_piece_bytes(node);

    return node->primitive->blocked && shape_count(&node->shape) > 0 &&
           (least_bytes > (double)finder->rules.piece_bytes ||
            (is_shared(node) && least_bytes >= (double)tensor_bytes(node)));
}

/* What is overwritten is copied whole if it must be, so it cannot be a part of something. */
static struct tensor *store_base(const struct finder *finder, struct tensor *x)
{
    if (x->kind != NODE_EMPTY)
        stage_rules_store(&finder->rules, tensor_is_whole(x) ? tensor_base(x) : x);
    return x;
}

static void list_blocked_inputs(const struct finder *finder, struct scheduled *scheduled)
{
    struct tensor *node = scheduled->node;
    struct stage *stage = &scheduled->stage;
    struct member root = {node};

    for (int i = 0; i < node->input_count; i++)
        root.inputs[i] = 1 + i;
    for (int i = 0; i < PRIMITIVE_MAX_OPERANDS; i++)
        for (int axis = 0; axis < MAX_DIMS; axis++)
            root.maps[i].splits[axis] = -1;
    stage->is_primitive = true;
    (void)GRAPH_APPEND(finder->graph, stage->members, root);
    for (int i = 0; i < node->input_count; i++) {
        struct tensor *x = node->inputs[i];
        const bool is_overwritten = i == 0 && node->primitive->blocked_in_place;
        struct tensor *base = is_overwritten && !tensor_is_whole(x) ? x : tensor_base(x);

        if (is_overwritten)
            scheduled->base = x;
        stage_rules_store(&finder->rules, base);
        (void)GRAPH_APPEND(
            finder->graph, stage->members,
            (struct member){
                x, .is_leaf = true, .base = base,
                .region = {0, x->dtype, base == x ? window_of(&x->shape) : tensor_layout(x)}});
    }
}

static void find_stage(const struct finder *finder, struct scheduled *scheduled)
{
    struct tensor *node = scheduled->node;
    const struct primitive *primitive = node->primitive;

    if (!primitive) {
        stage_of_expression(&scheduled->stage, node, true, &finder->rules);
    } else if (primitive == &primitive_update) {
        scheduled->base = store_base(finder, node->inputs[1]);
        stage_of_expression(&scheduled->stage, node->inputs[0], false, &finder->rules);
    } else if (primitive == &primitive_store || primitive == &primitive_store_on_host ||
               primitive == &primitive_move) {
        stage_of_expression(&scheduled->stage, node->inputs[0], false, &finder->rules);
    } else if (needs_blocks(finder, node)) {
        scheduled->is_blocked = true;
        list_blocked_inputs(finder, scheduled);
    } else {
        stage_of_primitive(&scheduled->stage, node, &finder->rules);
    }
}

static void note_reader(const struct finder *finder, struct tensor *x, int reader)
{
    int *last = &finder->list->last_readers[producer_of(x)->id];

    *last = MAX(*last, reader);
}

static void schedule_node(const struct finder *finder, struct tensor *node)
{
    struct graph *graph = finder->graph;
    struct scheduled *scheduled = graph_alloc(graph, sizeof *scheduled);

    if (!scheduled)
        return;
    scheduled->node = node;
    scheduled->device = node->primitive == &primitive_move
                            ? &graph->context->pool->devices[*(const int64_t *)node->params]
                        : node->device ? node->device
                                       : graph->device;
    find_stage(finder, scheduled);
    finder->list->items[node->id] = scheduled;
    for (int i = 0; i < scheduled->stage.members.count; i++)
        if (scheduled->stage.members.items[i].is_leaf)
            note_reader(finder, scheduled->stage.members.items[i].base, node->id);
    if (scheduled->base)
        note_reader(finder,
                    tensor_is_whole(scheduled->base) ? tensor_base(scheduled->base)
                                                     : scheduled->base,
                    node->id);
}

void stages_find(struct stage_list *list, struct graph *graph, size_t room_bytes, int shortening,
                 bool only_shared)
{
    struct finder finder = {
        list,
        graph,
        {room_bytes / PIECES_IN_ROOM / (size_t)shortening, MAX_LEAVES / shortening, !only_shared}};

    if (graph->failed)
        return;
    graph_count_users(graph);
    graph_rewrite(graph, make_splittable, &finder.rules);
    pass_drop_dead(graph);
    pass_push_windows(graph);
    pass_drop_dead(graph);
    list->items = graph_alloc(graph, (size_t)graph->node_count * sizeof(struct scheduled *));
    list->stored = finder.rules.stored =
        graph_alloc(graph, (size_t)graph->node_count * sizeof *list->stored);
    list->last_readers = graph_alloc(graph, (size_t)graph->node_count * sizeof *list->last_readers);
    if (graph->failed)
        return;
    graph_count_users(graph);
    for (int i = 0; i < graph->outputs.count; i++) {
        stage_rules_store(&finder.rules, tensor_base(graph->outputs.items[i].tensor));
        note_reader(&finder, tensor_base(graph->outputs.items[i].tensor), INT_MAX);
    }
    for (struct tensor *node = graph->last; node && !graph->failed; node = node->previous)
        if (list->stored[node->id] && node->kind != NODE_INPUT)
            schedule_node(&finder, node);
}
