#include "engine/program/program.h"

#include <stdio.h>
#include <string.h>

/* How much of the program is done when this many steps of the current passes are. */
static double share_done(const struct program *program, double steps)
{
    for (const struct loop *loop = program->loop; loop; loop = loop->outer) {
        const double length = loop->last - loop->first;
        const double pass = (double)loop->repetition.pass + (steps - loop->first) / length;

        steps = loop->first + length * pass / (double)loop->repetition.end;
    }
    return MIN(steps / program->step_count, 1);
}

static bool proceed(const struct graph_context *context, double progress, struct error *err)
{
    const struct program *program = (const struct program *)context;
    const struct request *request = &program->request;
    const int first = program->first_step;

    if (request->on_progress && progress >= 0)
        request->on_progress(request->context,
                             share_done(program, first + progress * (program->end_step - first)));
    return request_is_wanted(request, err);
}

void program_begin(struct program *program, struct engine *engine, const struct request *request,
                   struct error *err)
{
    *program = (struct program){
        .execution = {{engine->pool, err, .failed_step = -1, .cap_bytes = SIZE_MAX,
                       .ffts = &program->ffts, .proceed = proceed},
                      engine->scheduler,
                      &program->request,
                      &program->budget.arenas},
        .engine = engine,
        .request = *request,
        .arena.budget = &program->budget.arenas,
        .graph_arena.budget = &program->budget.arenas,
        .ffts.pool = engine->pool,
    };
    program_budget_init(&program->budget, engine->pool, &program->request.caller);
    scope_init(&program->scope, &program->arena);
    program_start_graph(program, 0);
}

void program_start_graph(struct program *program, int first_step)
{
    struct device *device = program->graph.device;

    arena_clear(&program->graph_arena);
    graph_init(&program->graph, &program->execution.context, &program->graph_arena);
    program->graph.owns_parameters = true;
    program->graph.device = device;
    program->first_step = first_step;
    program->end_step = program->step_count;
}

void *program_alloc(struct program *program, size_t size_bytes)
{
    void *memory = program->graph.failed ? NULL : arena_alloc(&program->arena, size_bytes);

    graph_require(&program->graph,
                  memory || program->graph.failed || error_no_memory(program->graph.err));
    return memory;
}

struct symbol *program_symbol(struct program *program, int frame, const char *name)
{
    struct symbol *symbol =
        program->graph.failed ? NULL : scope_intern(&program->scope, frame, name);

    graph_require(&program->graph,
                  symbol || program->graph.failed || error_no_memory(program->graph.err));
    return symbol;
}

struct tensor *program_read(struct program *program, struct symbol *symbol, const char *param)
{
    struct graph *graph = &program->graph;

    if (symbol_has_value(symbol))
        return scope_read(&program->scope, symbol, graph);
    graph_fail(graph, ERROR_INVALID_ARGUMENT, param,
               "\"%s\" has no value, since the loop that assigns it made no pass, or its rank "
               "received nothing; give it one before",
               symbol->name);
    return &graph->placeholder;
}

void program_drop(struct program *program, struct symbol *symbol)
{
    const struct held *held = symbol->held;
    struct buffer *buffer = held && held->is_own ? held->array.buffer : NULL;

    if (held && held->is_own && (!buffer || buffer->references == 1))
        held_count(held, -1, program->held_bytes);
    buffer_release(buffer);
    symbol->held = NULL;
}

void program_free_names(struct engine *engine, const struct request *request)
{
    const struct value *names = value_find(request->args, "free");
    const struct value *dry_run = value_find(request->args, "dry_run");
    struct error ignored; /* the call has one already */
    bool is_dry = false;

    if (dry_run && dry_run->kind != VALUE_NULL &&
        !bind_value(&(struct binder){.err = &ignored}, program_params, dry_run, &is_dry))
        return;
    if (names && names->kind != VALUE_NULL && !is_dry)
        names_delete_list(engine, &request->caller, names, "free", NULL, NULL, &ignored);
}

/* Gives back the name that overwrite_begin hid, unless its array may be spoiled. */
static void end_overwrite(struct program *program)
{
    if (!program->overwritten)
        return;
    const char *name = program->call->overwritten->name;
    char *message = program->graph.err->message;
    if (names_end_overwrite(program->engine, program->request.caller.space, name,
                            program->overwritten, program->execution.has_begun))
        snprintf(message + strlen(message), sizeof program->graph.err->message - strlen(message),
                 "; \"%s\" was being overwritten, and has been deleted", name);
}

void program_end(struct program *program)
{
    struct error *err = program->graph.err;

    if (program->graph.failed && program->budget.has_refused && err->code == ERROR_OUT_OF_MEMORY) {
        *err = program->budget.refusal;
        error_prefix(err, "the call is too large to plan: ");
    }
    if (!program->has_freed)
        program_free_names(program->engine, &program->request);
    if (program->device)
        program->device->calls--;
    end_overwrite(program);
    turn_end(&program->turn);
    for (struct symbol *symbol = program->scope.symbols; symbol; symbol = symbol->next)
        program_drop(program, symbol);
    plan_release(program->plan);
    fft_set_release(&program->ffts);
    arena_clear(&program->graph_arena);
    arena_clear(&program->arena);
    program_budget_end(&program->budget);
}
