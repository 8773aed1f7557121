#include "engine/program/results.h"

#include <string.h>

#include "engine/program/snapshot.h"

/* More than an info takes, or half of the rest of a reply. */
#define REPLY_BYTES (2 * KIB)

static struct value *describe(struct arena *arena, const struct result *x)
{
    return value_add_layout(arena, value_new(arena, VALUE_OBJECT), x->dtype, &x->shape);
}

/* One from a formula lives only as long as the program. */
static const char *copy_name(struct arena *arena, const char *name)
{
    const char *copy = arena_string(arena, name, strlen(name));

    return copy ? copy : "";
}

struct value *results_publish(struct program *program)
{
    struct graph *graph = &program->graph;
    struct arena *arena = program->execution.request->arena;
    struct value *infos = value_new(arena, VALUE_OBJECT);
    struct stored *items =
        graph_alloc(graph, (size_t)snapshot_published_count(program) * sizeof *items);
    int count = 0;

    if (!items || (!infos && !error_no_memory(graph->err)))
        return NULL;
    for (const struct symbol *symbol = program->scope.symbols; symbol; symbol = symbol->next) {
        const struct result *x = symbol->result;

        if (symbol_is_published(symbol) && graph->context->dry_run)
            value_set(infos, copy_name(arena, symbol->name), describe(arena, x));
        else if (symbol_is_published(symbol))
            items[count++] = (struct stored){
                symbol->name, {program->outputs[x->output].buffer, x->dtype, x->shape}};
    }
    /* Room for the reply comes first, so that a call never fails after it has published. */
    if (count > 0 &&
        !(arena_reserve(arena, REPLY_BYTES * (size_t)(count + 2)) || error_no_memory(graph->err)))
        return NULL;
    if (count > 0 && !(snapshot_take_turn(program) &&
                       names_publish(program->engine, &program->request, &program->common.keeping,
                                     items, count, graph->err)))
        return NULL;
    if (count == 0 && program->common.keeping.confirm &&
        !program->common.keeping.confirm(program, graph->err))
        return NULL;
    for (int i = 0; i < count; i++)
        value_set(infos, copy_name(arena, items[i].name), stored_describe(arena, &items[i]));
    return infos;
}

struct value *results_fetch(struct program *program, const struct result *result)
{
    struct arena *arena = program->execution.request->arena;

    if (!result)
        return value_new(arena, VALUE_NULL);
    if (program->common.dry_run)
        return describe(arena, result);
    struct buffer *buffer = program->outputs[result->output].buffer;
    if (buffer && !arena_defer(arena, buffer_release, buffer_retain(buffer)))
        return NULL;
    return value_array(arena,
                       &(struct value_array){result->dtype, result->shape, .buffer = buffer,
                                             .bytes = program->outputs[result->output].bytes});
}

static struct value *describe_run(struct arena *arena, const struct program *program)
{
    const struct execution *execution = &program->execution;
    const struct graph *graph = &program->graph;
    struct value *stats = value_new(arena, VALUE_OBJECT);

    value_set(stats, "device", value_int(arena, graph->device->index));
    value_set(stats, "queue_us", value_int(arena, execution->queue_us));
    value_set(stats, "run_us", value_int(arena, execution->run_us));
    value_set(stats, "peak_device_bytes", value_int(arena, (int64_t)execution->peak_bytes));
    value_set(stats, "moved_bytes", value_int(arena, (int64_t)execution->moved_bytes));
    value_set(stats, "plan",
              program->ffts.outcome == FFTS_NONE
                  ? value_new(arena, VALUE_NULL)
                  : value_string(arena, program->ffts.outcome == FFTS_HIT ? "hit" : "miss"));
    value_set(stats, "compiled", value_string(arena, program->has_compiled ? "miss" : "hit"));
    value_set(stats, "replayed", value_int(arena, execution->replayed_count));
    return stats;
}

/* Several of the steps that run may be parts of one that the client wrote. */
static struct value *describe_steps(struct arena *arena, const struct program *program,
                                    const struct task *task)
{
    struct value *steps = value_new(arena, VALUE_LIST);
    int previous = -1;

    for (int i = 0; i < task->step_count; i++) {
        const int position = MAX(program->steps[task->steps[i]]->position, 0);

        if (position > previous)
            value_append(steps, value_int(arena, position));
        previous = MAX(previous, position);
    }
    return steps;
}

void results_explain(struct program *program)
{
    struct arena *arena = program->request.arena;
    const struct plan *plan = program->plan;

    if (!program->tasks)
        program->tasks = value_new(arena, VALUE_LIST);
    FOR_EACH_OF (task, plan->tasks, plan->task_count) {
        struct value *item = value_append(program->tasks, value_new(arena, VALUE_OBJECT));

        value_set(item, "kernel", value_string(arena, task->primitive->name));
        value_set(item, "steps", describe_steps(arena, program, task));
        value_set(item, "device",
                  task->device ? value_int(arena, task->device->index)
                               : value_string(arena, "host"));
        value_set(item, "bytes", value_int(arena, (int64_t)task->moved_bytes));
    }
}

struct value *results_reply(const struct program *program, struct arena *arena,
                            struct value *result)
{
    const struct warnings *given = &program->execution.context.warnings;
    struct value *reply = value_new(arena, VALUE_OBJECT);

    value_set(reply, "result", result);
    value_set(reply, "stats", describe_run(arena, program));
    struct value *warnings = value_set(reply, "warnings", value_new(arena, VALUE_LIST));
    for (int i = 0; i < given->count; i++) {
        struct value *warning = value_append(warnings, value_new(arena, VALUE_OBJECT));

        value_set(warning, "code", value_string(arena, given->items[i].code));
        value_set(warning, "message", value_string(arena, given->items[i].message));
    }
    if (program->common.explain)
        value_set(reply, "tasks", program->tasks);
    return reply;
}
