#include "engine/program/evaluate.h"

#include "core/compile.h"
#include "core/graph/signature.h"
#include "engine/program/plan_cache.h"

static bool find_plan(struct program *program)
{
    struct graph *graph = &program->graph;
    struct plan_cache *cache = program->engine->plans;
    const struct signature signature = signature_of_graph(graph);

    plan_release(program->plan);
    program->plan = graph->failed ? NULL : plan_cache_find(cache, &signature);
    /* A call counts once in the cache of FFT plans for each of its transforms: while it is
     * compiled, or else when it runs. Tiles count once for each shape. */
    program->ffts.reuses = program->plan && program->plan->is_streamed;
    if (program->plan || graph->failed)
        return !graph->failed;
    program->has_compiled = true;
    program->plan = graph_compile(graph);
    program->ffts.reuses = true;
    return program->plan &&
           graph_require(graph, program->plan->is_hopeless ||
                                    plan_cache_add(cache, &signature, program->plan, graph->err));
}

static bool evaluate_into(struct program *program, struct arena *arena)
{
    struct graph_context *context = &program->execution.context;

    program->graph.step = -1;
    context->held_bytes = 0;
    for (int i = 0; program->first_step > 0 && i < context->pool->device_count; i++)
        context->held_bytes = MAX(context->held_bytes, program->held_bytes[i]);
    if (program->common.has_max_device_memory)
        context->cap_bytes = (size_t)program->common.max_device_memory - context->held_bytes;
    if (!find_plan(program))
        return false;
    for (int i = 0; i < program->plan->warnings.count; i++)
        warnings_add(&context->warnings, program->plan->warnings.items[i]);
    program->outputs = run_plan(&program->execution, program->plan, &program->graph, arena);
    fft_set_release(&program->ffts);
    return program->outputs != NULL;
}

bool evaluate_graph(struct program *program)
{
    return evaluate_into(program, program->request.arena);
}

/* A value that the next graph needs, from the end of this one until it is a symbol's. */
struct handover {
    struct symbol *symbol;
    struct held *held;
};

static struct symbol *hold_for_step(struct program *program, struct tensor *x, int step)
{
    struct symbol *symbol = x ? program_symbol(program, NULL) : NULL;

    if (symbol) {
        symbol->last_read = step + 1;
        scope_write(&program->scope, symbol, x);
    }
    return symbol;
}

/* Sets the `held` of each symbol of the graph that is still needed after this step. */
static struct handover *list_handovers(struct program *program, int step, int *count)
{
    for (const struct symbol *symbol = program->scope.in_graph; symbol;
         symbol = symbol->next_in_graph)
        ++*count;
    struct handover *handovers = program_alloc(program, (size_t)*count * sizeof *handovers),
                    *next = handovers;
    for (struct symbol *symbol = program->scope.in_graph; symbol && !program->graph.failed;
         symbol = symbol->next_in_graph) {
        const bool is_needed =
            symbol->last_read > step || (symbol_is_published(symbol) && symbol->last_write < step);

        *next = (struct handover){symbol,
                                  is_needed ? program_alloc(program, sizeof(struct held)) : NULL};
        if (next->held)
            *next->held = held_from_tensor(symbol->tensor);
        next++;
    }
    return program->graph.failed ? NULL : handovers;
}

static void take_references(struct program *program, const struct handover *handovers, int count)
{
    for (int i = 0; i < count; i++) {
        struct held *held = handovers[i].held;
        const struct run_output *output =
            held && held->output >= 0 ? &program->outputs[held->output] : NULL;

        if (output)
            held->array.buffer = output->buffer;
        if (output && output->is_new && output->buffer->home)
            program->held_bytes[output->buffer->home->index] += output->buffer->size_bytes;
        if (held && held->is_own)
            buffer_retain(held->array.buffer);
    }
}

static void start_next_graph(struct program *program, int step, const struct handover *handovers,
                             int count)
{
    take_references(program, handovers, count);
    program_start_graph(program, step);
    program->graph.step = step;
    program->scope.in_graph = NULL;
    for (int i = 0; i < count; i++) {
        struct symbol *symbol = handovers[i].symbol;

        program_drop(program, symbol->held);
        symbol->held = handovers[i].held;
        symbol->tensor = NULL;
    }
}

bool evaluate_before(struct program *program, struct step *step, struct tensor *length)
{
    struct graph *graph = &program->graph;
    struct call *call = &step->call;
    struct device *device = graph->device;
    const int index = graph->step, length_output = tensor_output(length, OUTPUT_FETCHED);
    struct symbol *memo = hold_for_step(program, call->memo, index);
    int count = 0;

    for (struct operand *operand = step->operands; operand; operand = operand->next)
        operand->symbol = hold_for_step(program, *operand->tensor, index);
    const struct handover *handovers = list_handovers(program, index, &count);
    program->end_step = index;
    if (!handovers || !evaluate_into(program, graph->arena) ||
        !graph_require(graph, run_output_read(&program->outputs[length_output], 0, &call->length,
                                              sizeof call->length, graph->err) &&
                                  graph->context->proceed(graph->context, 1, graph->err)))
        return false;
    start_next_graph(program, index, handovers, count);
    graph->device = device;
    call->memo = memo ? scope_read(&program->scope, memo, graph) : NULL;
    for (const struct operand *operand = step->operands; operand; operand = operand->next)
        *operand->tensor = scope_read(&program->scope, operand->symbol, graph);
    return !graph->failed;
}
