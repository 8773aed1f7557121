#include "engine/run/executor.h"

#include <string.h>

#include "engine/run/enqueue.h"
#include "engine/run/tiles.h"

static struct lane *lane_of(const struct executor *executor, struct device *device)
{
    return &device->lanes[executor->plan->lane];
}

static bool finish_uploads(struct executor *executor, struct error *err)
{
    bool ok = true;

    POOL_FOR_EACH (device, executor->plan->pool,
                   executor->is_uploading ? executor->plan->devices : 0)
        ok &= transfer_finish_uploads(device, err);
    executor->is_uploading = false;
    return ok;
}

static bool allocate_early(struct executor *executor)
{
    executor->is_uploading |= !executor->memory->is_allocated;
    return run_memory_allocate(executor->memory, true, executor->err);
}

bool executor_take_leases(struct executor *executor)
{
    if (executor->leases.are_held)
        return true;
    if (!finish_uploads(executor, executor->err))
        return false;
    const int64_t asked_us = monotonic_us();
    const bool ok = leases_take(&executor->leases, executor->err);
    executor->leased_at_us = monotonic_us();
    executor->execution->queue_us += executor->leased_at_us - asked_us;
    executor->pause_count = 0;
    if (ok)
        run_memory_enter_lanes(executor->memory);
    return ok && run_memory_allocate(executor->memory, false, executor->err);
}

static bool synchronise(struct executor *executor, struct error *err)
{
    bool ok = finish_uploads(executor, err);

    if (!executor->leases.are_held)
        return ok;
    POOL_FOR_EACH (device, executor->plan->pool, executor->plan->devices)
        ok &= device->backend->stream_sync(lane_of(executor, device)->stream, err);
    executor->execution->run_us += monotonic_us() - executor->leased_at_us;
    return ok;
}

static bool drain(struct executor *executor)
{
    const bool ok = synchronise(executor, executor->err);

    leases_return(&executor->leases);
    return ok;
}

/* `share` of the current task is done. */
static bool proceed(const void *context, double share, struct error *err)
{
    const struct executor *executor = context;
    const struct graph_context *call = &executor->execution->context;

    return call->proceed(
        call, (executor->done_us + share * executor->task->cost_us) / executor->plan->cost_us, err);
}

bool executor_pause(struct executor *executor, bool yields)
{
    const int turn = executor->pause_count++ % 2;
    bool ok = true;

    if (!executor->leases.are_held || yields)
        return drain(executor);
    POOL_FOR_EACH (device, executor->plan->pool, executor->plan->devices) {
        const struct lane *lane = lane_of(executor, device);

        ok = ok && device->backend->event_record(lane->paces[turn], lane->stream, executor->err) &&
             device->backend->event_sync(lane->paces[!turn], executor->err);
    }
    return ok;
}

static bool upload(struct executor *executor, const struct task *task)
{
    const struct plan *plan = executor->plan;
    const struct graph_input *input =
        &executor->memory->inputs[plan->slots[task->uses[0].slot].index];
    const size_t size_bytes = shape_bytes(&task->views[1].shape, task->views[1].dtype);
    const struct lane *lane = lane_of(executor, task->device);
    char *const *addresses = executor->memory->addresses;
    struct copy_work work = copy_flat(slot_use_address(task->uses[1], addresses),
                                      slot_use_address(task->uses[0], addresses), size_bytes);

    if (task->timing == TASK_STAGED_UPLOAD) {
        const struct slot *slot = &plan->slots[task_result_slot(task, 0)];

        work.from = memcpy(run_memory_staged(executor->memory, slot), work.from, size_bytes);
        return slot->home == SLOT_IN_STAGING ||
               plan->pool->backend->copy(lane->stream, &work, executor->err);
    }
    return input->is_pinned
               ? plan->pool->backend->copy(task->device->upload, &work, executor->err)
               : transfer_upload(task->device, work.to, work.from, size_bytes, executor->err);
}

static void preset(const struct executor *executor, const struct task *task)
{
    const int parameter = task->parameters[0];

    scalar_store(task->views[task->input_count].dtype,
                 executor->memory->addresses[task_result_slot(task, 0)],
                 parameter < 0 ? task->expr->scalars[0] : executor->bindings.parameters[parameter]);
}

static bool run_blocking(struct executor *executor, const struct task *task)
{
    if (!allocate_early(executor) || !finish_uploads(executor, executor->err))
        return false;
    const int64_t started_us = monotonic_us();
    executor->execution->has_begun = true;
    const bool ok = enqueue_task(executor->plan, task, &executor->bindings, executor->err);
    executor->execution->run_us += monotonic_us() - started_us;
    return ok;
}

/* Takes the tasks from the current one on that could be one recording, and at least that one. */
static bool take_stretch(struct executor *executor)
{
    enum { LEAST_TASKS = 3 };
    const struct plan *plan = executor->plan;
    struct stretch *stretch = &executor->stretch;
    struct replay_key key;

    key.count = 0;
    stretch->first = (int)(executor->task - plan->tasks);
    stretch->count = 0;
    executor->is_replayed = false;
    if (replay_suits(plan) && plan->task_count - stretch->first >= LEAST_TASKS)
        replay_measure(stretch, &key);
    stretch->count = MAX(stretch->count, 1);
    for (int t = stretch->first; t < stretch->first + stretch->count; t++)
        if (plan->tasks[t].timing == TASK_PRESET)
            preset(executor, &plan->tasks[t]);
    const int patience = executor->execution->context.repeats ? 2 : 3;
    return stretch->count < LEAST_TASKS ||
           replay_try(stretch,
                      &(struct sequence){key.words, key.count, stretch->count, patience,
                                         replay_fill, stretch},
                      &executor->is_replayed, executor->err);
}

static bool run_task(struct executor *executor, const struct task *task)
{
    if (task->timing == TASK_EARLY_UPLOAD)
        return allocate_early(executor) && upload(executor, task);
    if (task->timing == TASK_BLOCKING)
        return run_blocking(executor, task);
    if (!executor_take_leases(executor))
        return false;
    if (task->timing == TASK_STAGED_UPLOAD)
        return upload(executor, task);
    executor->execution->has_begun |= task->timing != TASK_PRESET;
    if (task >= &executor->plan->tasks[executor->stretch.first + executor->stretch.count] &&
        !take_stretch(executor))
        return false;
    executor->execution->replayed_count += executor->is_replayed;
    return executor->is_replayed || task->timing == TASK_PRESET ||
           enqueue_task(executor->plan, task, &executor->bindings, executor->err);
}

static bool run_tasks(struct executor *executor, struct graph *graph)
{
    const struct plan *plan = executor->plan;

    for (int t = 0; t < plan->task_count && !graph->failed; t++) {
        const struct task *task = executor->task = &plan->tasks[t];

        if (executor->pass_count > 0 && task->timing < TASK_PRESET)
            continue;
        if (task->pauses)
            graph_require(graph, executor_pause(executor, leases_are_wanted(&executor->leases)));
        else if (task->drains)
            graph_require(graph, drain(executor) &&
                                     run_memory_advance(executor->memory, t, executor->err));
        /* Other ranks learn of a failure from the task that they take part in. */
        if ((task->pauses || task->drains) && !graph->failed && !task->primitive->has_effect)
            graph_require(graph, proceed(executor, 0, executor->err));
        graph->step = task->step;
        graph_require(graph, graph->failed || run_task(executor, task));
        graph->step = -1;
        executor->done_us += task->cost_us;
    }
    return !graph->failed;
}

static bool send_results(struct executor *executor)
{
    for (int i = 0; i < executor->plan->slot_count; i++) {
        const struct slot *slot = &executor->plan->slots[i];

        if (!slot_is_staged_result(slot))
            continue;
        if (!executor_take_leases(executor))
            return false;
        const struct copy_work work = copy_flat(run_memory_staged(executor->memory, slot),
                                                executor->memory->addresses[i], slot->size_bytes);
        if (slot->home != SLOT_IN_STAGING && slot->size_bytes > 0 &&
            !slot->device->backend->copy(lane_of(executor, slot->device)->stream, &work,
                                         executor->err))
            return false;
    }
    return true;
}

static bool collect_results(const struct executor *executor, struct arena *arena)
{
    for (int i = 0; i < executor->plan->slot_count; i++) {
        const struct slot *slot = &executor->plan->slots[i];

        if (!slot_is_staged_result(slot))
            continue;
        char *bytes = arena_alloc(arena, slot->size_bytes);
        if (!bytes)
            return error_no_memory(executor->err);
        executor->memory->addresses[i] =
            memcpy(bytes, run_memory_staged(executor->memory, slot), slot->size_bytes);
    }
    return true;
}

static bool run_tiles(const struct invocation *invocation, struct error *err)
{
    const struct executor *executor = (const struct executor *)invocation->services;

    return tiles_run(&(struct tiled_run){executor->execution, invocation,
                                         executor->bindings.parameters, proceed, executor},
                     err);
}

static bool exchange(const struct invocation *invocation, struct error *err)
{
    const struct executor *executor = (const struct executor *)invocation->services;

    return executor->execution->exchange(executor->execution, executor->plan, invocation, err);
}

void executor_begin(struct executor *executor, struct execution *execution, struct graph *graph,
                    struct run_memory *memory, const struct fft_plan *const *ffts)
{
    const struct plan *plan = memory->plan;
    union scalar *parameters =
        graph_alloc(graph, (size_t)graph->parameters.count * sizeof *parameters);

    *executor = (struct executor){
        {run_tiles, exchange, execution->call_context},
        execution,
        graph,
        plan,
        memory,
        graph->err,
        parameters,
        {memory->addresses, parameters, ffts, &executor->services,
         graph_alloc(graph, (size_t)plan->most_operands * sizeof(struct view))},
        {execution, plan->lane, plan->devices},
        .stretch = {plan, &executor->bindings, graph->parameters.items},
    };
}

/* The nodes of a group draw the same numbers, as one machine would. */
static uint64_t draw(struct execution *execution, const struct parameter *parameter)
{
    const struct members *members = execution->context.members;

    if (parameter->source == PARAMETER_RANDOM_KEY)
        return members ? members->random_key : parameter->stream->random_key;
    if (!members)
        return atomic_fetch_add(&parameter->stream->random_counter, parameter->draws);
    execution->shared_draws += parameter->draws;
    return execution->shared_draws - parameter->draws;
}

static void draw_parameters(const struct executor *executor)
{
    const struct graph *graph = executor->graph;

    for (int i = 0; !graph->failed && i < graph->parameters.count; i++) {
        const struct parameter *parameter = &graph->parameters.items[i];
        union scalar *value = &executor->parameters[i];

        *value = parameter->value;
        if (parameter->source == PARAMETER_PASS)
            value->i += executor->pass_count;
        else if (parameter->stream)
            value->u = draw(executor->execution, parameter);
    }
}

bool executor_enqueue_pass(struct executor *executor)
{
    executor->done_us = 0;
    executor->stretch.first = executor->stretch.count = 0;
    draw_parameters(executor);
    const bool ok =
        run_tasks(executor, executor->graph) && allocate_early(executor) && send_results(executor);
    executor->pass_count++;
    return graph_require(executor->graph, ok);
}

/* Returns the lease before it waits, so that the next plan is enqueued while this one runs. */
static bool end_in_company(struct executor *executor, struct device *device, struct tray *tray,
                           struct arena *arena)
{
    struct lane *lane = lane_of(executor, device);
    struct error later;
    bool ok = device->backend->event_record(tray->done, lane->stream, executor->err);

    leases_return(&executor->leases);
    const int64_t returned_us = monotonic_us();
    ok = ok && device->backend->event_sync(tray->done, executor->err);
    if (!ok)
        device->backend->stream_sync(lane->stream, &later);
    const int64_t ended_us = monotonic_us();
    leases_charge(&executor->leases, ended_us - returned_us);
    executor->execution->run_us += ended_us - executor->leased_at_us;
    ok = ok && collect_results(executor, arena);
    lane_return_tray(lane, tray);
    return ok;
}

bool executor_end(struct executor *executor, struct arena *arena)
{
    const struct plan *plan = executor->plan;
    struct error later;
    bool ok = !executor->graph->failed;

    if (ok && executor->leases.are_held) {
        struct device *device = pool_next_in(plan->pool, plan->devices, 0);
        const bool has_company = plan->lane == LANE_SHORT && plan->devices == device_bit(device) &&
                                 leases_are_wanted(&executor->leases);
        struct tray *tray = has_company ? lane_take_tray(lane_of(executor, device)) : NULL;

        run_memory_free_blocks(executor->memory);
        if (tray)
            return graph_require(executor->graph, end_in_company(executor, device, tray, arena));
    }
    ok = synchronise(executor, ok ? executor->err : &later) && ok &&
         collect_results(executor, arena);
    leases_return(&executor->leases);
    return graph_require(executor->graph, ok);
}
