/* The part of program.h that follows a run. */
#include "engine/program.h"

/* More than an info takes, or half of the rest of a reply. */
#define REPLY_BYTES (2 * KIB)

static struct value *describe(struct arena *arena, const struct tensor *x)
{
    return value_add_layout(arena, value_new(arena, VALUE_OBJECT), x->dtype, &x->shape);
}

int program_published_count(const struct program *program)
{
    int count = 0;

    for (const struct symbol *symbol = program->scope.symbols; symbol; symbol = symbol->next)
        count += symbol_is_published(symbol);
    return count;
}

struct value *program_publish(struct program *program)
{
    struct graph *graph = &program->graph;
    struct arena *arena = program->execution.request->arena;
    struct value *infos = value_new(arena, VALUE_OBJECT);
    struct stored *items =
        graph_alloc(graph, (size_t)program_published_count(program) * sizeof *items);
    int count = 0;

    if (!items || (!infos && !error_no_memory(graph->err)))
        return NULL;
    for (const struct symbol *symbol = program->scope.symbols; symbol; symbol = symbol->next) {
        const struct tensor *x = symbol->tensor;

        if (symbol_is_published(symbol) && graph->dry_run)
            value_set(infos, symbol->name, describe(arena, x));
        else if (symbol_is_published(symbol))
            items[count++] = (struct stored){symbol->name, {x->slot->buffer, x->dtype, x->shape}};
    }
    /* Room for the reply comes first, so that a call never fails after it has published. */
    if (count > 0 &&
        !(arena_reserve(arena, REPLY_BYTES * (size_t)(count + 2)) || error_no_memory(graph->err)))
        return NULL;
    if (count > 0 && !(program_take_turn(program) &&
                       names_publish(program->engine, &program->request, &program->common.keeping,
                                     items, count, graph->err)))
        return NULL;
    for (int i = 0; i < count; i++)
        value_set(infos, items[i].name, stored_describe(arena, &items[i]));
    return infos;
}

struct value *program_fetch(struct program *program, const struct tensor *result)
{
    struct arena *arena = program->execution.request->arena;

    if (!result)
        return value_new(arena, VALUE_NULL);
    if (program->graph.dry_run)
        return describe(arena, result);
    struct buffer *buffer = result->slot->buffer;
    if (buffer && !arena_defer(arena, buffer_release, buffer_retain(buffer)))
        return NULL;
    return value_array(arena, &(struct value_array){result->dtype, result->shape, .buffer = buffer,
                                                    .bytes = buffer ? NULL : result->slot->bytes});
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
    value_set(stats, "plan",
              graph->plans == PLANS_NONE
                  ? value_new(arena, VALUE_NULL)
                  : value_string(arena, graph->plans == PLANS_HIT ? "hit" : "miss"));
    return stats;
}

struct value *program_reply(struct program *program, struct value *result)
{
    struct arena *arena = program->execution.request->arena;
    struct value *reply = value_new(arena, VALUE_OBJECT);

    value_set(reply, "result", result);
    value_set(reply, "stats", describe_run(arena, program));
    struct value *warnings = value_set(reply, "warnings", value_new(arena, VALUE_LIST));
    for (int i = 0; i < program->graph.warning_count; i++) {
        struct value *warning = value_append(warnings, value_new(arena, VALUE_OBJECT));

        value_set(warning, "code", value_string(arena, program->graph.warnings[i].code));
        value_set(warning, "message", value_string(arena, program->graph.warnings[i].message));
    }
    return reply;
}
