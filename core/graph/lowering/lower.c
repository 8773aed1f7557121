#include "core/graph/lowering/lower.h"

#include <stdlib.h>
#include <string.h>

#include "core/graph/passes/passes.h"

enum { PROCEED_INTERVAL_US = 20000 };

/* Planning an FFT is slow and takes memory of its own, so a hopeless size is found before it. */
static void look_for_hopeless_size(const struct graph *graph, struct plan *plan)
{
    GRAPH_FOR_EACH (node, graph)
        for (int i = 0; node->primitive && i < node->result_count + node->input_count; i++) {
            const int input = i - node->result_count;

            if (input >= 0 && primitive_form(node->primitive, input) != FORM_DENSE)
                continue;
            const struct tensor_type type =
                input < 0 ? tensor_result_type(node, i) : tensor_type_of(node->inputs[input]);
            const size_t size_bytes = shape_bytes(&type.shape, type.dtype);
            if (!type.device || size_bytes <= type.device->ledger.budget_bytes)
                continue;
            plan->is_hopeless = true;
            plan->devices |= device_bit(type.device);
            plan->peak_bytes[type.device->index] =
                MAX(plan->peak_bytes[type.device->index], size_bytes);
        }
}

static void run_passes(struct graph *graph, bool is_capped)
{
    pass_expand(graph);
    pass_drop_dead(graph);
    pass_push_windows(graph);
    pass_drop_dead(graph);
    if (!is_capped)
        pass_store_dear(graph);
    pass_store(graph);
    pass_cut(graph);
    pass_chain_transforms(graph);
    pass_fuse_rows(graph);
}

static const struct fft_plan **keep_ffts(struct lowering *lowering)
{
    struct graph *graph = lowering->graph;
    struct plan *plan = lowering->plan;
    struct fft_set *set = graph->context->ffts;
    const bool reuses = set->reuses;
    const struct fft_plan **ffts =
        graph_alloc(graph, (size_t)graph->ffts.count * sizeof(struct fft_plan *));

    plan->ffts =
        lowering_keep(lowering, graph->ffts.items, (size_t)graph->ffts.count * sizeof *plan->ffts);
    set->reuses = true;
    for (; !graph->failed && plan->fft_count < graph->ffts.count; plan->fft_count++) {
        struct fft_request *request = &plan->ffts[plan->fft_count];

        ffts[plan->fft_count] = fft_set_acquire(set, request, graph->err);
        request->parts = lowering_keep(lowering, request->parts,
                                       (size_t)request->part_count * sizeof *request->parts);
    }
    set->reuses = reuses;
    return ffts;
}

/* Lets the call stop, if the time has come to ask again. */
static void proceed_if_due(struct graph *graph, int64_t *due_us)
{
    if (graph->failed || monotonic_us() < *due_us)
        return;
    graph_require(graph, graph->context->proceed(graph->context, -1, graph->err));
    *due_us = monotonic_us() + PROCEED_INTERVAL_US;
}

/* Starts to compile each task's kernel, and gives it the scratch memory that it asks for. */
static void prepare_tasks(struct lowering *lowering)
{
    struct graph *graph = lowering->graph;
    struct plan *plan = lowering->plan;
    int64_t due_us = monotonic_us() + PROCEED_INTERVAL_US;

    if (graph->failed)
        return;
    plan->tasks = lowering->tasks.items;
    plan->task_count = lowering->tasks.count;
    for (int t = 0; t < plan->task_count; t++)
        plan->most_operands =
            MAX(plan->most_operands, plan->tasks[t].input_count + plan->tasks[t].result_count);
    const struct task_bindings bindings = {
        .ffts = keep_ffts(lowering),
        .views = graph_alloc(graph, (size_t)plan->most_operands * sizeof(struct view))};
    FOR_EACH_OF (task, plan->tasks, graph->failed ? 0 : plan->task_count) {
        graph->step = task->step;
        task->launch = (struct launch){.device = task->device ? task->device->handle : NULL,
                                       .lane = plan->lane};
        if (task->timing >= TASK_ENQUEUED &&
            graph_require(graph, task_invoke(plan, task, &bindings, &task->launch, graph->err)) &&
            task->launch.scratch_bytes > 0)
            task_scratch(task)->slot =
                lowering_add_slot(lowering, task->device, task->launch.scratch_bytes);
        graph->step = -1;
        proceed_if_due(graph, &due_us);
    }
}

static void await_kernels(struct graph *graph, struct plan *plan)
{
    const struct backend *backend = plan->pool->backend;
    int64_t due_us = monotonic_us() + PROCEED_INTERVAL_US;

    for (int t = 0; backend->launch_await && !graph->failed && t < plan->task_count;) {
        struct task *task = &plan->tasks[t];
        const enum launch_state state = backend->launch_await(&task->launch, due_us, graph->err);

        graph->step = task->step;
        graph_require(graph, state != LAUNCH_FAILED);
        graph->step = -1;
        t += state == LAUNCH_READY;
        proceed_if_due(graph, &due_us);
    }
}

struct plan *graph_lower(struct graph *graph, enum lowering_mode mode)
{
    struct plan *plan = graph->failed ? NULL : calloc(1, sizeof *plan);
    struct lowering lowering = {graph, plan, mode};

    if (!plan) {
        graph_require(graph, graph->failed || error_no_memory(graph->err));
        return NULL;
    }
    static _Atomic uint64_t last_serial;
    plan->references = 1;
    plan->serial = ++last_serial;
    plan->arena.budget = graph->arena->budget;
    plan->pool = graph->context->pool;
    plan->is_capped = mode != LOWER_WHOLE || graph->context->cap_bytes != SIZE_MAX;
    plan->is_streamed = mode == LOWER_STREAMED;
    look_for_hopeless_size(graph, plan);
    if (plan->is_hopeless)
        return plan;
    run_passes(graph, plan->is_capped);
    lowering_emit(&lowering);
    lowering_elide_copies(&lowering);
    lowering_schedule(&lowering);
    prepare_tasks(&lowering);
    lowering_place(&lowering);
    plan->slot_count = lowering.slots.count;
    plan->slots = lowering_keep(&lowering, lowering.slots.items,
                                (size_t)plan->slot_count * sizeof *plan->slots);
    if (!graph->context->is_scouting)
        await_kernels(graph, plan);
    if (!graph->failed)
        return plan;
    plan_release(plan);
    return NULL;
}
