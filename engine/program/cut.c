#include "engine/program/cut.h"

#include "core/graph/streaming/stream.h"
#include "engine/program/evaluate.h"

struct wanted cut_want(struct tensor *number)
{
    union scalar value;

    if (tensor_scalar_now(number, &value))
        return (struct wanted){-1, value.i};
    return (struct wanted){tensor_output(number, OUTPUT_FETCHED)};
}

/* As between the stages of a streamed plan, most of a cap is left for the steps that follow. */
static size_t room_to_hold(const struct program *program)
{
    const size_t most_bytes = (size_t)program->common.max_device_memory / STREAM_KEPT_FRACTION;

    if (!program->common.has_max_device_memory)
        return SIZE_MAX;
    return most_bytes - MIN(most_bytes, evaluate_held_bytes(program));
}

void cut_prepare(struct program *program)
{
    struct graph *graph = &program->graph;
    size_t room_bytes = room_to_hold(program), unlimited_bytes = SIZE_MAX;

    for (struct symbol *symbol = program->scope.in_graph; symbol; symbol = symbol->next_in_graph) {
        if (!symbol_is_needed_after(symbol, graph->step))
            continue;
        if (!symbol->room)
            symbol->room = program_alloc(program, sizeof *symbol->room);
        symbol->next_held = graph_alloc(graph, sizeof *symbol->next_held);
        if (!symbol->next_held)
            return;
        /* Each pass would have to upload it again. */
        const bool is_for_loop = symbol->is_carried || symbol->carried_until >= graph->step;
        *symbol->next_held = held_from_tensor(symbol->tensor, symbol->is_carried,
                                              is_for_loop ? &unlimited_bytes : &room_bytes);
    }
}

void cut_evaluate(struct program *program)
{
    struct graph *graph = &program->graph;
    const int step = graph->step;

    program->end_step = step;
    if (!graph->failed && graph->outputs.count > 0)
        evaluate_into(program, graph->arena);
    if (!graph->failed)
        graph_require(graph, graph->context->proceed(graph->context, 1, graph->err));
    graph->step = step;
}

void cut_read(struct program *program, struct wanted *wanted)
{
    struct graph *graph = &program->graph;

    if (!graph->failed && !graph->context->dry_run && wanted->output >= 0)
        graph_require(graph, run_output_read(&program->outputs[wanted->output], 0, &wanted->value,
                                             sizeof wanted->value, graph->err));
}

static void take_reference(struct program *program, struct held *held)
{
    const struct run_output *output = held->output >= 0 ? &program->outputs[held->output] : NULL;

    /* A streamed plan may have left it in main memory. */
    if (output) {
        held->array.buffer = output->buffer;
        held->home = output->buffer
                         ? output->buffer->home
                         : program->plan->slots[program->plan->outputs[held->output]].device;
    }
    if (held->is_own && held->array.buffer)
        buffer_retain(held->array.buffer);
    if (held->is_own && (!held->array.buffer || (output && output->is_new)))
        held_count(held, 1, program->held_bytes);
}

bool cut_finish(struct program *program, int next_step)
{
    if (program->graph.failed)
        return false;
    for (struct symbol *symbol = program->scope.in_graph; symbol; symbol = symbol->next_in_graph)
        if (symbol->next_held)
            take_reference(program, symbol->next_held);
    for (struct symbol *symbol = program->scope.in_graph; symbol; symbol = symbol->next_in_graph) {
        program_drop(program, symbol);
        if (symbol->next_held) {
            *symbol->room = *symbol->next_held;
            symbol->held = symbol->room;
        }
        symbol->next_held = NULL;
        symbol->tensor = NULL;
        symbol->is_carried = false;
    }
    program->scope.in_graph = NULL;
    program_start_graph(program, next_step);
    program->graph.step = next_step;
    return true;
}

/* Keeps a value of the step through the cut, in a symbol that no step can name. */
static void hold(struct program *program, struct symbol **holder, struct tensor *x)
{
    if (!*holder)
        *holder = program_symbol(program, 0, NULL);
    if (*holder && x) {
        (*holder)->last_read = program->graph.step + 1;
        scope_write(&program->scope, *holder, x);
    }
}

static struct tensor *take_back(struct program *program, struct symbol *holder)
{
    if (!holder)
        return &program->graph.placeholder;
    holder->last_read = -1;
    return scope_read(&program->scope, holder, &program->graph);
}

bool cut_before(struct program *program, struct step *step, struct tensor *length)
{
    struct graph *graph = &program->graph;
    struct call *call = &step->call;
    struct wanted wanted = cut_want(length);
    size_t count = 1;

    for (const struct operand *operand = step->operands; operand; operand = operand->next)
        count++;
    if (!step->holders)
        step->holders = program_alloc(program, count * sizeof(struct symbol *));
    struct symbol **holder = step->holders;
    if (!holder)
        return false;
    hold(program, holder, call->memo);
    for (const struct operand *operand = step->operands; operand; operand = operand->next)
        hold(program, ++holder, *operand->tensor);
    cut_prepare(program);
    cut_evaluate(program);
    cut_read(program, &wanted);
    if (!cut_finish(program, graph->step))
        return false;
    holder = step->holders;
    call->length = wanted.value;
    call->memo = call->memo ? take_back(program, *holder) : NULL;
    for (const struct operand *operand = step->operands; operand; operand = operand->next)
        *operand->tensor = take_back(program, *++holder);
    return !graph->failed;
}
