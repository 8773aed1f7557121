#include "engine/run/run.h"

#include <string.h>

#include "core/compile.h"
#include "core/device/shards.h"
#include "engine/run/enqueue.h"
#include "engine/run/repeat.h"

bool run_output_read(const struct run_output *output, size_t offset, void *to, size_t size_bytes,
                     struct error *err)
{
    if (output->buffer)
        return buffer_read(output->buffer, offset, to, size_bytes, err);
    memcpy(to, (const char *)output->bytes + offset, size_bytes);
    return true;
}

/* Returns what repeating the plan adds to its peak. Without room for that, it makes one pass. */
static size_t settle_repetition(struct execution *execution, const struct plan *plan)
{
    const struct fft_set *ffts = execution->context.ffts;
    size_t spare_bytes = 0;

    if (execution->repetition && repeat_is_possible(plan, execution->repetition, &spare_bytes)) {
        const struct device *device = pool_next_in(plan->pool, plan->devices, 0);
        const int i = device->index;
        const size_t peak_bytes =
            plan->peak_bytes[i] + spare_bytes + ffts->charged_bytes[i] + ffts->uncharged_bytes[i];

        if (peak_bytes <= execution->context.cap_bytes &&
            peak_bytes + plan->input_bytes[i] <= device->ledger.budget_bytes)
            return spare_bytes;
    }
    execution->repetition = NULL;
    return 0;
}

/* FFT plans that were made for the call count as its own memory. */
static bool claim_peak(struct execution *execution, const struct plan *plan, struct claim *claim)
{
    const size_t spare_bytes = settle_repetition(execution, plan);
    const struct graph_context *context = &execution->context;
    size_t most_bytes = 0, largest_budget = 0;

    claim->devices = plan->devices;
    for (int i = 0; i < plan->pool->device_count; i++) {
        claim->bytes[i] = plan->peak_bytes[i] + context->ffts->uncharged_bytes[i];
        claim->bytes[i] += plan->devices >> i & 1 ? spare_bytes : 0;
        claim->devices |= claim->bytes[i] > 0 ? device_bit(&plan->pool->devices[i]) : 0;
        most_bytes = MAX(most_bytes, claim->bytes[i] + context->ffts->charged_bytes[i]);
        largest_budget = MAX(largest_budget, plan->pool->devices[i].ledger.budget_bytes);
    }
    /* What earlier graphs of the call hold is spilled if there is no room for it. */
    const size_t beside_bytes =
        MIN(context->held_bytes, largest_budget - MIN(most_bytes, largest_budget));
    execution->peak_bytes = MAX(execution->peak_bytes, most_bytes + beside_bytes);
    return most_bytes <= context->cap_bytes || refuse_cap(context, most_bytes);
}

static void claim_inputs(const struct plan *plan, struct graph *graph, struct claim *claim)
{
    claim->inputs = graph_alloc(graph, (size_t)graph->inputs.count * sizeof(struct buffer *));
    FOR_EACH_OF (slot, plan->slots, claim->inputs ? plan->slot_count : 0)
        if (slot->home == SLOT_INPUT && slot->device && slot->first_task >= 0)
            claim->inputs[claim->input_count++] = graph->inputs.items[slot->index].buffer;
}

static bool run_admitted(struct execution *execution, struct graph *graph,
                         struct run_memory *memory, struct claim *claim,
                         const struct fft_plan *const *ffts, struct arena *arena)
{
    const int64_t asked_us = monotonic_us();

    if (!scheduler_reserve(execution->scheduler, claim, execution->request, graph->err))
        return false;
    execution->queue_us += monotonic_us() - asked_us;
    run_memory_find_inputs(memory);
    struct executor executor;
    executor_begin(&executor, execution, graph, memory, ffts);
    if (execution->repetition)
        repeat_passes(&executor, execution->repetition);
    else
        executor_enqueue_pass(&executor);
    const bool ok =
        executor_end(&executor, arena) && run_memory_adopt_results(memory, claim, graph->err);
    run_memory_end(memory);
    scheduler_release(execution->scheduler, claim);
    return ok;
}

/* Moves the references of the outputs from the memory to the graph's arena. */
static bool take_outputs(struct run_memory *memory, struct graph *graph, struct run_output *outputs)
{
    const struct plan *plan = memory->plan;

    for (int i = 0; i < plan->output_count; i++) {
        const struct slot *slot = &plan->slots[plan->outputs[i]];
        struct buffer *made = memory->buffers[plan->outputs[i]];

        if (slot->home == SLOT_INPUT)
            outputs[i] = (struct run_output){memory->inputs[slot->index].buffer,
                                             memory->inputs[slot->index].bytes};
        else if (!made)
            outputs[i].bytes = memory->addresses[plan->outputs[i]];
        else
            outputs[i] = (struct run_output){made, .is_new = made->references == 1};
        if (made && !arena_defer(graph->arena, buffer_release, buffer_retain(made)))
            return error_no_memory(graph->err);
    }
    return true;
}

static bool join_shards(const struct plan *plan, struct graph *graph, struct run_output *outputs)
{
    for (int i = 0; i < plan->sharding.output_count; i++) {
        const struct sharded_output *output = &plan->sharding.outputs[i];
        struct buffer *whole = shards_create(plan->pool, output->dtype, &output->shape,
                                             output->sharding, graph->context->members, graph->err);

        if (!whole ||
            !(arena_defer(graph->arena, buffer_release, whole) || error_no_memory(graph->err)))
            return false;
        for (int j = 0; !graph->context->dry_run && j < whole->parts->count; j++)
            whole->parts->items[j] = buffer_retain(outputs[output->first_shard + j].buffer);
        outputs[output->output] = (struct run_output){whole, .is_new = true};
    }
    return true;
}

static void look_at_checks(struct graph *graph, const struct run_output *outputs)
{
    for (int i = 0; !graph->failed && i < graph->checks.count; i++) {
        const struct check *check = &graph->checks.items[i];
        int64_t status = STATUS_OK;

        graph->step = check->step;
        if (!graph_require(graph, run_output_read(&outputs[check->output], 0, &status,
                                                  sizeof status, graph->err)) ||
            status == STATUS_OK)
            continue;
        if (check_fails(check, status)) {
            check->explain(check, status, graph->err);
            graph_require(graph, false);
        } else {
            warnings_add(&graph->context->warnings, *check->warning);
        }
    }
    graph->step = -1;
}

struct run_output *run_plan(struct execution *execution, const struct plan *plan,
                            struct graph *graph, struct arena *arena)
{
    struct run_output *outputs = graph_alloc(graph, (size_t)plan->output_count * sizeof *outputs);
    const struct fft_plan **ffts = enqueue_find_ffts(plan, graph);
    struct claim claim = {0};
    struct run_memory memory;

    if (graph->failed || !graph_require(graph, claim_peak(execution, plan, &claim)))
        return NULL;
    execution->moved_bytes += plan->crossing_bytes + plan->sharding.received_bytes;
    if (graph->context->dry_run)
        return graph_require(graph, join_shards(plan, graph, outputs)) ? outputs : NULL;
    claim_inputs(plan, graph, &claim);
    if (!run_memory_init(&memory, plan, graph))
        return NULL;
    graph_require(graph, run_memory_make_host_results(&memory, graph->err) &&
                             run_admitted(execution, graph, &memory, &claim, ffts, arena) &&
                             take_outputs(&memory, graph, outputs) &&
                             join_shards(plan, graph, outputs));
    run_memory_clear(&memory);
    look_at_checks(graph, outputs);
    return graph->failed ? NULL : outputs;
}
