#include "core/graph.h"

#include <assert.h>
#include <stdalign.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "core/tensor.h"

bool graph_init(struct graph *graph, struct arena *arena, struct pool *pool, struct error *err)
{
    *graph = (struct graph){.arena = arena, .pool = pool, .err = err, .cap_bytes = SIZE_MAX};
    graph->task_end = &graph->tasks;
    graph->check_end = &graph->checks;
    graph->placeholder = graph_alloc(graph, sizeof *graph->placeholder);
    return !graph->failed;
}

struct graph_mark graph_mark(const struct graph *graph)
{
    return (struct graph_mark){graph->slots, graph->task_end, graph->check_end};
}

void graph_rewind(struct graph *graph, struct graph_mark mark)
{
    graph->slots = mark.slots;
    graph->task_end = mark.task_end;
    graph->check_end = mark.check_end;
    *graph->task_end = NULL;
    *graph->check_end = NULL;
    graph_forget_copies(graph);
}

void graph_forget_copies(struct graph *graph)
{
    for (struct slot *slot = graph->slots; slot; slot = slot->next)
        slot->copies = NULL;
}

bool graph_fail(struct graph *graph, enum error_code code, const char *param, const char *format,
                ...)
{
    va_list args;

    if (graph->failed)
        return false;
    graph->failed = true;
    error_record(graph->err, code, param, "%s", "");
    va_start(args, format);
    vsnprintf(graph->err->message, sizeof graph->err->message, format, args);
    va_end(args);
    return false;
}

void graph_warn(struct graph *graph, const char *code, const char *message)
{
    for (int i = 0; i < graph->warning_count; i++)
        if (strcmp(graph->warnings[i].code, code) == 0)
            return;
    if (graph->warning_count < GRAPH_MAX_WARNINGS)
        graph->warnings[graph->warning_count++] = (struct warning){code, message};
}

void *graph_alloc(struct graph *graph, size_t size_bytes)
{
    if (graph->failed)
        return NULL;
    void *memory = arena_alloc(graph->arena, size_bytes);
    if (!memory)
        graph->failed = !error_no_memory(graph->err);
    return memory;
}

struct slot *graph_add_slot(struct graph *graph, struct device *device, size_t size_bytes)
{
    struct slot *slot = graph_alloc(graph, sizeof *slot);

    if (slot) {
        *slot = (struct slot){.next = graph->slots, .device = device, .size_bytes = size_bytes};
        graph->slots = slot;
    }
    return slot;
}

struct task *graph_add_task(struct graph *graph, bool (*run)(struct task *, struct error *),
                            const void *context, size_t context_bytes)
{
    struct task *task = graph_alloc(graph, sizeof *task + context_bytes);

    if (!task)
        return NULL;
    task->device = graph->device;
    task->launch.device = graph->device->handle;
    task->run = run;
    task->step = graph->step;
    task->context = task + 1;
    if (context)
        memcpy(task->context, context, context_bytes);
    *graph->task_end = task;
    graph->task_end = &task->next;
    return task;
}

bool check_passes(const struct check *check, int64_t status, struct graph *graph)
{
    const bool fails = check->explain && status < STATUS_DOUBTFUL;

    if (fails)
        check->explain(check, check->origin + status, graph->err);
    else if (status != STATUS_OK)
        graph_warn(graph, check->warning->code, check->warning->message);
    return !fails;
}

void task_use_slot(struct task *task, struct slot *slot)
{
    if (!task || !slot)
        return;
    for (int i = 0; i < task->slot_count; i++)
        if (task->slots[i] == slot)
            return;
    assert(task->slot_count < TASK_MAX_SLOTS);
    task->slots[task->slot_count++] = slot;
}

char *slot_data(const struct slot *slot)
{
    static alignas(256) char nowhere[256];

    return slot->data ? slot->data : nowhere;
}

bool slot_read(const struct slot *slot, void *to, size_t size_bytes, struct error *err)
{
    if (slot->buffer)
        return buffer_read(slot->buffer, 0, to, size_bytes, err);
    memcpy(to, slot->bytes, size_bytes);
    return true;
}

/* The executor orders a task against every other device whose slots it uses. */
static bool run_copy(struct task *task, struct error *err)
{
    const struct slot *from = task->slots[0], *to = task->slots[1];
    const struct copy_job job = copy_flat(slot_data(to), slot_data(from), from->size_bytes);

    return launch_is_preparing(&task->launch) || from->size_bytes == 0 ||
           task->device->backend->copy(task->launch.stream, &job, err);
}

void graph_add_copy(struct graph *graph, struct slot *to, struct slot *from)
{
    struct device *current = graph->device;

    if (graph->failed)
        return;
    graph->device = to->device ? to->device : from->device;
    struct task *task = graph_add_task(graph, run_copy, NULL, 0);
    graph->device = current;
    task_use_slot(task, from);
    task_use_slot(task, to);
}

struct slot *graph_copy_slot(struct graph *graph, struct slot *slot, struct device *device)
{
    if (slot->device == device)
        return slot;
    for (struct slot *copy = slot->copies; copy; copy = copy->next_copy)
        if (copy->device == device)
            return copy;
    struct slot *copy = graph_add_slot(graph, device, slot->size_bytes);
    if (!copy)
        return NULL;
    copy->next_copy = slot->copies;
    slot->copies = copy;
    if (slot->device || !(slot->buffer || slot->bytes))
        graph_add_copy(graph, copy, slot);
    else
        copy->origin = slot;
    return copy;
}
