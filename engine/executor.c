#include "engine/executor.h"

#include <string.h>

#include "engine/enqueue.h"
#include "engine/forecast.h"

static void disown(struct slot *slot)
{
    if (slot->owns_buffer)
        buffer_release(slot->buffer);
    slot->owns_buffer = false;
}

bool execution_refuse_cap(size_t needed_bytes, struct graph *graph)
{
    error_record(graph->err, ERROR_OUT_OF_MEMORY, "max_device_memory",
                 "the call needs max_device_memory of at least %zu bytes, and was given %zu",
                 needed_bytes, graph->cap_bytes);
    error_add_detail(graph->err, "needed_bytes", (int64_t)needed_bytes);
    return false;
}

static bool note_peak(struct execution *execution, const struct claim *claim)
{
    struct graph *graph = execution->graph;

    POOL_FOR_EACH (device, graph->pool, claim->devices) {
        size_t bytes = claim->bytes[device->index] + graph->new_plan_bytes[device->index];

        for (const struct slot *slot = graph->slots; slot; slot = slot->next)
            bytes += slot->owns_buffer && slot->device == device ? slot->size_bytes : 0;
        execution->peak_bytes = MAX(execution->peak_bytes, bytes);
    }
    return execution->peak_bytes <= graph->cap_bytes ||
           execution_refuse_cap(execution->peak_bytes, graph);
}

/* Pinning main memory is slow, so it happens before anything is reserved. */
static bool create_host_results(struct graph *graph)
{
    for (struct slot *slot = graph->slots; slot; slot = slot->next) {
        if (slot->device || !slot->needed || slot->buffer || slot->bytes)
            continue;
        slot->buffer = buffer_create_host(
            graph->pool, slot->size_bytes,
            slot->fate == SLOT_FETCHED ? PLACE_HEAP : PLACE_PAGE_LOCKED, graph->err);
        if (!slot->buffer)
            return false;
        slot->owns_buffer = true;
    }
    return true;
}

static bool keep_results(struct graph *graph, struct claim *claim)
{
    for (struct slot *slot = graph->slots; slot; slot = slot->next) {
        if (!slot->needed || !slot_is_new(slot) || slot->fate == SLOT_TEMPORARY || slot->bytes)
            continue;
        slot->buffer = buffer_adopt(slot->device, slot->data, slot->size_bytes, graph->err);
        if (!slot->buffer)
            return false;
        claim->bytes[slot->device->index] -= slot->size_bytes;
        slot->owns_buffer = true;
        slot->allocated = false;
    }
    return true;
}

static bool pass_checks(struct graph *graph)
{
    for (const struct check *check = graph->checks; check; check = check->next) {
        int64_t status = STATUS_OK;

        if (!slot_read(check->slot, &status, sizeof status, graph->err))
            return false;
        if (!check_passes(check, status, graph)) {
            graph->step = check->step;
            return false;
        }
    }
    return true;
}

static bool run_claimed(struct execution *execution, struct claim *claim)
{
    struct graph *graph = execution->graph;
    const int64_t started_us = monotonic_us();

    if (!scheduler_reserve(execution->scheduler, claim, execution->request, graph->err))
        return false;
    execution->queue_us += monotonic_us() - started_us;
    const bool ok = enqueue_graph(execution, claim->devices) && keep_results(graph, claim);
    for (struct slot *slot = graph->slots; slot; slot = slot->next)
        slot_free(slot);
    scheduler_release(execution->scheduler, claim);
    return ok && pass_checks(graph);
}

static void start_next_run(struct graph *graph)
{
    for (struct slot **link = &graph->slots; *link;) {
        struct slot *slot = *link;

        if (slot->fate == SLOT_TEMPORARY) {
            disown(slot);
            *link = slot->next;
            continue;
        }
        slot->fate = SLOT_TEMPORARY;
        slot->origin = slot->copies = NULL;
        slot->data = NULL;
        link = &slot->next;
    }
    graph->tasks = NULL;
    graph->task_end = &graph->tasks;
    graph->checks = NULL;
    graph->check_end = &graph->checks;
    graph->fills_host_slot = false;
}

bool execution_run(struct execution *execution)
{
    struct graph *graph = execution->graph;
    struct claim claim = {0};
    const int step = graph->step;

    if (graph->failed)
        return false;
    graph->step = -1;
    graph->failed =
        !forecast_graph(graph, &claim) || !note_peak(execution, &claim) ||
        !(graph->dry_run || (create_host_results(graph) && run_claimed(execution, &claim)));
    forecast_release(graph);
    if (graph->failed)
        return false;
    graph->step = step;
    if (!graph->dry_run)
        start_next_run(graph);
    return true;
}

void execution_end(struct execution *execution)
{
    for (struct slot *slot = execution->graph->slots; slot; slot = slot->next)
        disown(slot);
}
