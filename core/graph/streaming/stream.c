#include "core/graph/streaming/stream.h"

#include <limits.h>

#include "core/graph/lowering/lower.h"
#include "core/graph/passes/passes.h"
#include "core/graph/storage.h"
#include "core/graph/streaming/tiled_node.h"

enum { MAX_ATTEMPTS = 8 };

/* A node of the old graph, once it is stored. */
struct stored_value {
    struct tensor *results[PRIMITIVE_MAX_OPERANDS];
    struct tensor *pinned_copy;
    size_t kept_bytes; /* that count against the room of `device` */
    struct device *device;
    bool is_placed, is_target, is_left; /* the last: a device's input that is read wherever it is */
};

struct streaming {
    enum stream_policy policy;
    size_t cap_bytes;
    int shortening;
    size_t overhead_bytes; /* what an earlier attempt turned out to need beside its largest stage */
    struct graph old, new;
    struct arena arena, retained;
    struct stage_list stages;
    struct stored_value *values; /* by id */
    size_t held_bytes[POOL_MAX_DEVICES], kept_bytes[POOL_MAX_DEVICES];
    size_t largest_stage_bytes, needed_bytes;
    int last_tiled_step;
};

static size_t less(size_t a, size_t b)
{
    return a - MIN(a, b);
}

static size_t free_budget(const struct streaming *streaming, const struct device *device)
{
    return less(device->ledger.budget_bytes, streaming->held_bytes[device->index]);
}

static size_t whole_room(const struct streaming *streaming, const struct device *device)
{
    return MIN(streaming->cap_bytes, free_budget(streaming, device));
}

static size_t taken_bytes(const struct streaming *streaming, const struct device *device)
{
    return MAX(streaming->kept_bytes[device->index], streaming->overhead_bytes);
}

static struct stored_value *value_of(const struct streaming *streaming, struct tensor *x)
{
    return &streaming->values[producer_of(x)->id];
}

static struct tensor *stored_node(const struct streaming *streaming, struct tensor *x)
{
    return value_of(streaming, x)->results[x->kind == NODE_RESULT ? x->index : 0];
}

static struct tensor *window_on(struct tensor *stored, enum dtype dtype,
                                const struct window *window)
{
    return tensor_window_as(tensor_base(stored), dtype, window);
}

/* An output, or what a stage overwrites. */
static struct tensor *stored_whole(const struct streaming *streaming, struct tensor *x)
{
    const struct window all = window_of(&x->shape);

    return window_on(stored_node(streaming, tensor_is_whole(x) ? tensor_base(x) : x), x->dtype,
                     &all);
}

static struct tensor *fetch_leaf(const struct member *leaf, struct graph *graph, void *context)
{
    const struct streaming *streaming = context;
    struct tensor *stored = stored_node(streaming, leaf->base);

    if (graph != &streaming->new) {
        const struct tensor_type type = tensor_type_of(tensor_base(stored));

        stored = tensor_input(graph, &type, (struct graph_input){0});
    }
    return tensor_to_device(window_on(stored, leaf->region.dtype, &leaf->region.window),
                            graph->device);
}

static struct tensor *fetch_base(struct streaming *streaming, struct tensor *base,
                                 struct graph *graph)
{
    if (base->kind == NODE_EMPTY)
        return tensor_empty(graph, base->dtype, &base->shape);
    const struct member leaf = {.base = tensor_is_whole(base) ? tensor_base(base) : base,
                                .region = {0, base->dtype, window_of(&base->shape)}};
    return fetch_leaf(&leaf, graph, streaming);
}

static void build_in_core(struct streaming *streaming, const struct scheduled *scheduled,
                          struct graph *graph, struct tensor **results)
{
    const struct tensor *node = scheduled->node;

    graph->device = scheduled->device;
    graph->step = node->step;
    stage_build_whole(&scheduled->stage, graph, fetch_leaf, streaming, results);
    if (node->primitive == &primitive_update) {
        const struct window part = window_unpack(node->params);

        results[0] =
            tensor_update(fetch_base(streaming, scheduled->base, graph), &part, results[0]);
    } else if (!scheduled->stage.is_primitive) {
        results[0] = tensor_copy(results[0]);
    }
}

/* What the stage adds on its device if it runs in core. */
static size_t try_in_core(struct streaming *streaming, const struct scheduled *scheduled)
{
    struct arena arena = {.budget = streaming->arena.budget};
    struct tensor *results[PRIMITIVE_MAX_OPERANDS];
    struct graph trial;

    graph_init(&trial, streaming->new.context, &arena);
    build_in_core(streaming, scheduled, &trial, results);
    for (int i = 0; streaming->stages.stored[scheduled->node->id] >> i; i++)
        tensor_output(results[i], OUTPUT_KEPT);
    pass_drop_dead(&trial);
    struct plan *plan = graph_lower(&trial, LOWER_STREAMED);
    const size_t peak_bytes = plan ? plan_peak_bytes(plan) : SIZE_MAX;
    graph_require(&streaming->new, plan != NULL);
    plan_release(plan);
    arena_clear(&arena);
    return peak_bytes;
}

static size_t wanted_bytes(const struct streaming *streaming, const struct tensor *node)
{
    size_t bytes = 0;

    for (int i = 0; streaming->stages.stored[node->id] >> i; i++) {
        const struct tensor_type type = tensor_result_type(node, i);

        bytes +=
            streaming->stages.stored[node->id] >> i & 1 ? shape_bytes(&type.shape, type.dtype) : 0;
    }
    return bytes;
}

static bool must_stay(const struct streaming *streaming, struct tensor *node)
{
    return streaming->policy == STREAM_ONLY_SHARED || value_of(streaming, node)->is_placed;
}

/* The results of a step that ran in tiles are in main memory, however small. */
static bool may_stay(const struct streaming *streaming, struct tensor *node)
{
    const bool is_output = streaming->stages.last_readers[node->id] == INT_MAX;

    return node->device && !(is_output && node->step == streaming->last_tiled_step) &&
           streaming->kept_bytes[node->device->index] + wanted_bytes(streaming, node) <=
               whole_room(streaming, node->device) / STREAM_KEPT_FRACTION;
}

static void keep(struct streaming *streaming, struct tensor *node, struct device *device)
{
    struct stored_value *value = value_of(streaming, node);

    value->device = device;
    value->kept_bytes = device ? wanted_bytes(streaming, node) : 0;
    if (device)
        streaming->kept_bytes[device->index] += value->kept_bytes;
}

static void add_in_core(struct streaming *streaming, const struct scheduled *scheduled)
{
    struct tensor *node = scheduled->node, **results = value_of(streaming, node)->results;
    struct device *home =
        must_stay(streaming, node) || may_stay(streaming, node) ? node->device : NULL;

    build_in_core(streaming, scheduled, &streaming->new, results);
    for (int i = 0; streaming->stages.stored[node->id] >> i; i++)
        results[i] = tensor_to_device(results[i], home);
    keep(streaming, node, home);
}

static struct tensor *source_for_tiles(void *context, struct tensor *base, bool is_read_in_place)
{
    struct streaming *streaming = context;
    struct graph *graph = &streaming->new;
    struct stored_value *value = value_of(streaming, base);
    struct tensor *stored = tensor_base(stored_node(streaming, base));
    const bool is_pinned = !stored->device && (stored->kind != NODE_INPUT ||
                                               graph->inputs.items[stored->index].is_pinned);

    if (!is_read_in_place || is_pinned || (stored->device == graph->device && !graph->devices))
        return stored;
    if (!value->pinned_copy || base->kind == NODE_RESULT || base->result_count > 1)
        value->pinned_copy =
            stored->device || value->is_left ? tensor_move(stored, NULL) : tensor_copy(stored);
    return value->pinned_copy;
}

/* An array is overwritten where it is, unless it is on a device and has to be copied first. */
static void choose_overwritten(struct streaming *streaming, struct tiled_node *request)
{
    struct tensor *base = request->scheduled->base;

    if (base->kind == NODE_EMPTY) {
        streaming->new.device = request->home;
        request->overwritten = tensor_empty(&streaming->new, base->dtype, &base->shape);
        streaming->new.device = request->scheduled->device;
        return;
    }
    const struct stored_value *value =
        value_of(streaming, tensor_is_whole(base) ? tensor_base(base) : base);
    request->overwritten = stored_whole(streaming, base);
    if (value->is_target)
        request->home = request->overwritten->device;
    else if (value->is_left)
        request->overwritten = tensor_move(request->overwritten, NULL);
}

/* A quarter of the budget is left, so that other calls find memory as well as the lease. */
static bool add_tiles(struct streaming *streaming, const struct scheduled *scheduled,
                      size_t *needed_bytes)
{
    struct tensor *node = scheduled->node;
    const unsigned wanted = streaming->stages.stored[node->id];
    struct tiled_node request = {&streaming->new,
                                 &streaming->retained,
                                 scheduled,
                                 scheduled->is_blocked ? (1U << node->result_count) - 1 : wanted,
                                 must_stay(streaming, node) ? node->device : NULL,
                                 node->devices ? *node->devices
                                               : (struct device_list){1, {scheduled->device}},
                                 source_for_tiles,
                                 streaming};
    size_t room_bytes = SIZE_MAX, most_taken_bytes = 0;

    streaming->new.device = scheduled->device;
    streaming->new.step = node->step;
    keep(streaming, node, request.home);
    if (scheduled->base)
        choose_overwritten(streaming, &request);
    for (int i = 0; i < request.devices.count; i++) {
        const struct device *device = request.devices.items[i];
        const size_t taken = taken_bytes(streaming, device);

        room_bytes = MIN(room_bytes, MIN(less(streaming->cap_bytes, taken),
                                         less(free_budget(streaming, device), taken) / 4 * 3));
        most_taken_bytes = MAX(most_taken_bytes, taken);
    }
    streaming->new.devices = request.devices.count > 1 ? node->devices : NULL;
    const bool fits =
        tiled_node_add(&request, room_bytes, value_of(streaming, node)->results, needed_bytes);
    streaming->new.devices = NULL;
    if (fits) {
        streaming->largest_stage_bytes = MAX(streaming->largest_stage_bytes, *needed_bytes);
        streaming->last_tiled_step = node->step;
    } else if (value_of(streaming, node)->device) {
        streaming->kept_bytes[node->device->index] -= value_of(streaming, node)->kept_bytes;
    }
    *needed_bytes += most_taken_bytes;
    return fits;
}

static bool has_independent_split(const struct stage *stage)
{
    for (int i = 0; i < stage->split_count; i++)
        if (stage->cuttable >> i & 1 && !stage->splits[i].is_joined)
            return true;
    return false;
}

static bool reads_in_place(const struct stage *stage)
{
    for (int i = 0; i < stage->members.count; i++)
        if (stage->members.items[i].is_in_place)
            return true;
    return false;
}

static bool add_stage(struct streaming *streaming, const struct scheduled *scheduled)
{
    struct tensor *node = scheduled->node;
    const bool is_shared = node->devices && node->primitive->shares_devices;
    const bool can_tile = shape_count(&node->shape) > 0 &&
                          (scheduled->is_blocked || scheduled->base || scheduled->stage.cuttable ||
                           reads_in_place(&scheduled->stage));
    const bool can_share =
        can_tile && (scheduled->is_blocked || has_independent_split(&scheduled->stage));
    /* An update of a part should not take the whole array to the device and back. */
    const bool prefers_tiles = is_shared
                                   ? can_share
                                   : can_tile && node->primitive == &primitive_update &&
                                         !must_stay(streaming, node) && !may_stay(streaming, node);
    const size_t taken = taken_bytes(streaming, scheduled->device);
    size_t tiled_bytes = SIZE_MAX;

    if (prefers_tiles && add_tiles(streaming, scheduled, &tiled_bytes))
        return true;
    const size_t in_core_bytes =
        streaming->policy == STREAM_ONLY_SHARED ? 0 : try_in_core(streaming, scheduled);
    if (streaming->new.failed)
        return false;
    if (in_core_bytes <= less(whole_room(streaming, scheduled->device), taken)) {
        if (is_shared)
            graph_warn_not_split(&streaming->new);
        streaming->largest_stage_bytes = MAX(streaming->largest_stage_bytes, in_core_bytes);
        add_in_core(streaming, scheduled);
        return true;
    }
    if (can_tile && !prefers_tiles && add_tiles(streaming, scheduled, &tiled_bytes))
        return true;
    streaming->needed_bytes = MIN(tiled_bytes, in_core_bytes + taken);
    return false;
}

static void release_dead(struct streaming *streaming, struct tensor *x, int reader)
{
    struct stored_value *value = value_of(streaming, x);

    if (streaming->stages.last_readers[producer_of(x)->id] == reader && value->device) {
        streaming->kept_bytes[value->device->index] -= value->kept_bytes;
        value->kept_bytes = 0;
    }
}

static bool add_stages(struct streaming *streaming)
{
    GRAPH_FOR_EACH (node, &streaming->old) {
        const struct scheduled *scheduled = streaming->stages.items[node->id];

        if (node->kind == NODE_INPUT) {
            struct tensor model = *node;

            value_of(streaming, node)->is_left = streaming->policy == STREAM_LEAVE_INPUTS &&
                                                 node->device &&
                                                 !value_of(streaming, node)->is_target;
            model.device = value_of(streaming, node)->is_left ? NULL : node->device;
            value_of(streaming, node)->results[0] = graph_add(&streaming->new, &model);
        }
        if (!scheduled)
            continue;
        if (!add_stage(streaming, scheduled) || streaming->new.failed)
            return false;
        for (int i = 0; i < scheduled->stage.members.count; i++)
            if (scheduled->stage.members.items[i].is_leaf)
                release_dead(streaming, scheduled->stage.members.items[i].base, node->id);
        if (scheduled->base)
            release_dead(streaming,
                         tensor_is_whole(scheduled->base) ? tensor_base(scheduled->base)
                                                          : scheduled->base,
                         node->id);
    }
    return true;
}

static void count_held_inputs(struct streaming *streaming, const struct graph *graph)
{
    GRAPH_FOR_EACH (node, graph)
        if (node->kind == NODE_INPUT && node->device && streaming->policy != STREAM_LEAVE_INPUTS)
            streaming->held_bytes[node->device->index] += tensor_bytes(node);
    for (int i = 0; streaming->policy == STREAM_LEAVE_INPUTS && i < graph->outputs.count; i++) {
        const struct tensor *target = graph->outputs.items[i].target;

        if (target && target->device)
            streaming->held_bytes[target->device->index] += tensor_bytes(target);
    }
}

static struct plan *attempt(struct streaming *streaming, struct graph *graph)
{
    struct graph *old = &streaming->old, *new = &streaming->new;

    count_held_inputs(streaming, graph);
    graph_clone(old, graph, &streaming->arena);
    stages_find(&streaming->stages, old, whole_room(streaming, graph->device),
                streaming->shortening, streaming->policy == STREAM_ONLY_SHARED);
    streaming->values = graph_alloc(old, (size_t)old->node_count * sizeof *streaming->values);
    graph_init(new, graph->context, &streaming->arena);
    new->inputs.items = graph->inputs.items;
    if (old->failed)
        return NULL;
    GRAPH_LIST_FOR_EACH (output, old->outputs) {
        value_of(streaming, tensor_base(output->tensor))->is_placed |= output->is_placed;
        if (output->target)
            value_of(streaming, output->target)->is_target = true;
    }
    if (!add_stages(streaming))
        return NULL;
    for (int i = 0; i < old->outputs.count; i++) {
        struct graph_output output = old->outputs.items[i];

        output.tensor = stored_whole(streaming, output.tensor);
        output.target = output.target ? stored_node(streaming, output.target) : NULL;
        (void)GRAPH_APPEND(new, new->outputs, output);
    }
    pass_drop_dead(new);
    return graph_lower(new, LOWER_STREAMED);
}

static bool is_within_room(const struct streaming *streaming, const struct plan *plan)
{
    POOL_FOR_EACH (device, plan->pool, plan->devices)
        if (plan->peak_bytes[device->index] > whole_room(streaming, device))
            return false;
    return true;
}

/* The stages are sized one at a time, so the whole may turn out larger: results are allocated from
 * the start, and a block has holes. Each further attempt leaves room for that. */
struct plan *graph_stream(struct graph *graph, enum stream_policy policy, size_t cap_bytes,
                          int shortening, size_t *needed_bytes)
{
    const struct warnings warnings = graph->context->warnings;
    size_t overhead_bytes = 0;

    for (int i = 0; i < MAX_ATTEMPTS; i++) {
        struct streaming streaming = {policy,
                                      cap_bytes,
                                      shortening,
                                      overhead_bytes,
                                      .arena.budget = graph->arena->budget,
                                      .retained.budget = graph->arena->budget,
                                      .last_tiled_step = INT_MIN};
        struct plan *plan = attempt(&streaming, graph);

        graph->failed = streaming.old.failed || streaming.new.failed;
        arena_clear(&streaming.arena);
        if (plan && is_within_room(&streaming, plan)) {
            plan->retained = streaming.retained;
            return plan;
        }
        arena_clear(&streaming.retained);
        graph->context->warnings = warnings;
        *needed_bytes = plan ? plan_peak_bytes(plan) : streaming.needed_bytes;
        if (!plan)
            break;
        overhead_bytes = MAX(overhead_bytes + overhead_bytes / 2 + SLOT_ALIGNMENT,
                             less(*needed_bytes, streaming.largest_stage_bytes));
        plan_release(plan);
    }
    if (*needed_bytes <= cap_bytes)
        *needed_bytes = SIZE_MAX;
    return NULL;
}
