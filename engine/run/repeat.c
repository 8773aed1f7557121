#include "engine/run/repeat.h"

#include <string.h>

/* A pass that is forecast to take longer is not started on speculation. */
#define MOST_WASTED_US 500.0

struct passes {
    struct executor *executor;
    struct repetition *repetition;
    const struct lane *lane;
    int *fed_slots;     /* for each feed, or -1 if the plan does not read that input */
    bool has_statuses;  /* the host has to look at each pass */
    int64_t seen_count; /* of passes that it has looked at */
    bool has_stopped;   /* at the last of them */
};

static bool is_upload(const struct task *task)
{
    return task->timing < TASK_PRESET;
}

static bool is_repeatable_output(const struct plan *plan, const struct slot *slot)
{
    if (!slot->device || (slot->first_task >= 0 && is_upload(&plan->tasks[slot->first_task])))
        return false;
    return slot->use == SLOT_KEPT ? slot->home == SLOT_OWN
                                  : slot->staging_offset <= STAGING_BYTES / 2 - sizeof(int64_t);
}

bool repeat_is_possible(const struct plan *plan, const struct repetition *repetition,
                        size_t *spare_bytes)
{
    bool ok = repetition->end - repetition->pass > 1 && !plan->is_streamed && !plan->is_hopeless &&
              __builtin_popcount(plan->devices) == 1;

    *spare_bytes = 0;
    FOR_EACH_OF (task, plan->tasks, ok ? plan->task_count : 0)
        ok = !task->drains;
    for (int i = 0; ok && i < plan->output_count; i++) {
        const struct slot *slot = &plan->slots[plan->outputs[i]];

        ok = is_repeatable_output(plan, slot);
        *spare_bytes += slot->use == SLOT_KEPT ? slot->size_bytes : 0;
    }
    return ok;
}

/* A status that a symbol happens to hold too is kept, and so is not staged. */
static bool has_staged_statuses(const struct passes *passes)
{
    const struct plan *plan = passes->executor->plan;
    const struct graph *graph = passes->executor->graph;
    const int flag = passes->repetition->flag_output;
    bool ok = flag < 0 || plan->slots[plan->outputs[flag]].use == SLOT_FETCHED;

    for (int i = 0; ok && i < graph->checks.count; i++)
        ok = plan->slots[plan->outputs[graph->checks.items[i].output]].use == SLOT_FETCHED;
    return ok;
}

static void find_fed_slots(const struct passes *passes)
{
    const struct plan *plan = passes->executor->plan;
    struct graph *graph = passes->executor->graph;
    int *slots = graph_alloc(graph, (size_t)graph->inputs.count * sizeof *slots);

    for (int i = 0; slots && i < plan->slot_count; i++)
        if (plan->slots[i].home == SLOT_INPUT)
            slots[plan->slots[i].index] = i + 1;
    for (int i = 0; slots && i < passes->repetition->feed_count; i++)
        passes->fed_slots[i] = slots[passes->repetition->feeds[i].input] - 1;
}

static void feed_next_pass(const struct passes *passes)
{
    struct run_memory *memory = passes->executor->memory;

    for (int i = 0; i < passes->repetition->feed_count; i++)
        if (passes->fed_slots[i] >= 0)
            memory->addresses[passes->fed_slots[i]] =
                memory->addresses[memory->plan->outputs[passes->repetition->feeds[i].output]];
    run_memory_swap(memory);
}

/* Of the oldest pass that has not been looked at. */
static int64_t read_status(const struct passes *passes, int output)
{
    const struct plan *plan = passes->executor->plan;
    const size_t shift = passes->seen_count % 2 ? STAGING_BYTES / 2 : 0;
    int64_t status;

    memcpy(&status,
           passes->lane->tray->staging + shift + plan->slots[plan->outputs[output]].staging_offset,
           sizeof status);
    return status;
}

static bool look_at_pass(struct passes *passes)
{
    const struct executor *executor = passes->executor;
    const struct graph *graph = executor->graph;
    const int flag = passes->repetition->flag_output;

    if (!executor->plan->pool->backend->event_sync(passes->lane->paces[passes->seen_count % 2],
                                                   executor->err))
        return false;
    passes->has_stopped = flag >= 0 && read_status(passes, flag) != STATUS_OK;
    GRAPH_LIST_FOR_EACH (check, graph->checks) {
        const int64_t status = read_status(passes, check->output);

        if (check_fails(check, status))
            passes->has_stopped = true;
        else if (status != STATUS_OK)
            warnings_add(&graph->context->warnings, *check->warning);
    }
    passes->seen_count++;
    return true;
}

/* Looks at the passes that have been enqueued, but for the latest if the host `runs_ahead`. */
static bool watch(struct passes *passes, bool runs_ahead)
{
    const struct executor *executor = passes->executor;
    const struct lane *lane = passes->lane;
    bool ok = executor->plan->pool->backend->event_record(
        lane->paces[(executor->pass_count - 1) % 2], lane->stream, executor->err);

    while (ok && !passes->has_stopped && passes->seen_count < executor->pass_count - runs_ahead)
        ok = look_at_pass(passes);
    return ok;
}

static bool pause_between_passes(const struct passes *passes, bool yields)
{
    struct executor *executor = passes->executor;
    const struct graph_context *context = &executor->execution->context;

    return ((passes->has_statuses && !yields) || executor_pause(executor, yields)) &&
           context->proceed(context, 1, executor->err);
}

/* An even number of passes that the host need not look at, as one recording. It ends with the sets
 * of results where it began. */
struct burst {
    const struct passes *passes;
    struct stretch stretch;
    int pass_count;
};

static bool fill_burst(void *context, struct backend_stream *stream, struct error *err)
{
    struct burst *burst = context;
    bool ok = true;

    for (int i = 0; i < burst->pass_count; i++) {
        ok = ok && replay_fill(&burst->stretch, stream, err);
        feed_next_pass(burst->passes);
    }
    return ok;
}

/* Sets how many passes it has enqueued, which leaves at least one. */
static bool try_burst(const struct passes *passes, int *pass_count)
{
    enum { MOST_PASSES = 8, PATIENCE = 3 };
    struct executor *executor = passes->executor;
    const struct plan *plan = executor->plan;
    struct burst burst = {passes, executor->stretch};
    struct replay_key key;
    bool is_whole = true, is_replayed = false;

    key.count = 0;
    burst.stretch.first = *pass_count = 0;
    while (burst.stretch.first < plan->task_count && is_upload(&plan->tasks[burst.stretch.first]))
        burst.stretch.first++;
    const int task_count = plan->task_count - burst.stretch.first;
    burst.pass_count = MIN(MOST_PASSES, REPLAY_MAX_TASKS / MAX(task_count, 1)) & ~1;
    if (passes->has_statuses || !replay_suits(plan) || !executor->leases.are_held ||
        task_count == 0 || burst.pass_count == 0 || executor->pass_count % burst.pass_count != 0 ||
        burst.pass_count * plan->cost_us > PLAN_STRETCH_US ||
        passes->repetition->end - passes->repetition->pass <= burst.pass_count)
        return true;
    for (int i = 0; i < 2; i++) {
        replay_measure(&burst.stretch, &key);
        is_whole &= burst.stretch.count == task_count;
        feed_next_pass(passes);
    }
    const struct sequence sequence = {key.words, key.count,  burst.pass_count * task_count,
                                      PATIENCE,  fill_burst, &burst};
    if (is_whole && !replay_try(&burst.stretch, &sequence, &is_replayed, executor->err))
        return false;
    *pass_count = is_replayed ? burst.pass_count : 0;
    executor->pass_count += *pass_count;
    executor->execution->replayed_count += is_replayed ? sequence.task_count : 0;
    return true;
}

static bool make_spares(struct executor *executor)
{
    return executor_take_leases(executor) &&
           run_memory_allocate_spares(executor->memory, executor->err);
}

static bool make_passes(struct passes *passes)
{
    struct executor *executor = passes->executor;
    struct repetition *repetition = passes->repetition;
    const double cost_us = MAX(executor->plan->cost_us, 1);
    double stretch_us = 0;

    for (;; repetition->pass++) {
        int burst_count = 0;

        if ((executor->pass_count > 0 && !try_burst(passes, &burst_count)) ||
            (burst_count == 0 && !executor_enqueue_pass(executor)))
            return false;
        repetition->pass += MAX(burst_count - 1, 0);
        stretch_us += cost_us * MAX(burst_count, 1);
        const bool is_last = repetition->pass + 1 == repetition->end;
        const bool pauses = stretch_us >= PLAN_STRETCH_US;
        const bool yields = pauses && leases_are_wanted(&executor->leases);
        if (passes->has_statuses &&
            !watch(passes, !is_last && !yields && cost_us <= MOST_WASTED_US))
            return false;
        if (passes->has_stopped || is_last)
            return true;
        if ((executor->pass_count == 1 && !make_spares(executor)) ||
            (pauses && !pause_between_passes(passes, yields)))
            return false;
        stretch_us = pauses ? 0 : stretch_us;
        if (burst_count == 0)
            feed_next_pass(passes);
    }
}

bool repeat_passes(struct executor *executor, struct repetition *repetition)
{
    const struct plan *plan = executor->plan;
    struct graph *graph = executor->graph;
    struct passes passes = {
        executor,
        repetition,
        &pool_next_in(plan->pool, plan->devices, 0)->lanes[plan->lane],
        graph_alloc(graph, (size_t)repetition->feed_count * sizeof *passes.fed_slots),
        repetition->flag_output >= 0 || graph->checks.count > 0,
    };

    if (!has_staged_statuses(&passes))
        return executor_enqueue_pass(executor);
    executor->memory->spares = graph_alloc(graph, (size_t)plan->slot_count * sizeof(char *));
    find_fed_slots(&passes);
    if (graph->failed || !graph_require(graph, make_passes(&passes)))
        return false;
    if (passes.has_stopped && passes.seen_count < executor->pass_count) {
        run_memory_swap(executor->memory);
        repetition->pass--;
    }
    return true;
}
