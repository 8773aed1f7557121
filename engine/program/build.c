#include "engine/program/build.h"

#include "engine/program/evaluate.h"
#include "engine/program/operands.h"
#include "engine/program/overwrite.h"
#include "engine/program/snapshot.h"

static void place(struct program *program, const struct step *step)
{
    struct graph *graph = &program->graph;
    struct tally tally = {0};

    for (const struct operand *operand = step->operands; operand; operand = operand->next) {
        if (!operand->symbol)
            continue;
        const struct tensor *x = *operand->tensor =
            scope_read(&program->scope, operand->symbol, graph);
        const struct tensor_type type = tensor_type_of(x);
        tally_add(&tally, operand, x->kind == NODE_SCALAR ? NULL : &type);
    }
    graph->device = step->common.device ? step->common.device : program->common.device;
    if (!graph->device)
        graph->device = tally_winner(&tally, graph->context->pool);
    if (!graph->device)
        graph->device = program->device;
}

static bool measure(struct program *program, struct step *step)
{
    struct graph *graph = &program->graph;
    struct tensor *length = step->call.op->measure(&step->call);

    if (graph->failed || !graph->context->dry_run)
        return !graph->failed && evaluate_before(program, step, length);
    /* It would be computed, so it counts towards the peak. */
    tensor_output(length, OUTPUT_FETCHED);
    step->call.length = -1;
    graph_warn(graph, "upper_bound", "a length depends on data, so the largest is assumed");
    return true;
}

/* Whether the client has said where the results are to be, or other ranks rely on it. */
static bool places_results(const struct step *step)
{
    return step->common.has_out_device || step->call.op->runs_on_host || step->call.op->conclude;
}

static void store_results(struct program *program, const struct step *step)
{
    for (int i = 0; i < step->out_count; i++) {
        struct symbol *symbol = step->out_symbols[i];
        struct tensor **result = &step->call.results[i];

        if (symbol && !*result)
            symbol->last_write = -1;
        if (!symbol || !*result)
            continue;
        if (step->common.has_out_device)
            *result = tensor_to_device(*result, step->common.out_device);
        /* A value that leaves the program is stored now, so that its inputs can be freed. */
        if (symbol->last_write == program->graph.step &&
            (symbol->returned || symbol_is_published(symbol)))
            *result = tensor_whole(*result);
        symbol->is_placed = places_results(step);
        scope_write(&program->scope, symbol, *result);
    }
}

static bool build_step(struct program *program, struct step *step)
{
    struct graph *graph = &program->graph;
    struct call *call = &step->call;

    place(program, step);
    operands_resolve(graph, call->op, step->operands);
    struct tensor *original = step->overwritten ? *step->overwritten->tensor : NULL;
    if (!graph->failed)
        operands_bring(graph, step->operands,
                       step->common.has_transfer ? step->common.transfer
                                                 : program->common.transfer);
    graph->devices = call->op->splits && call->devices.count > 1 ? &call->devices : NULL;
    if (!graph->failed && call->op->prepare)
        call->op->prepare(call);
    if (graph->failed || (call->op->measure && !measure(program, step)))
        return false;
    call->op->infer(call);
    graph->devices = NULL;
    if (original && !graph->failed)
        overwrite_check_result(step, original);
    if (!graph->failed)
        store_results(program, step);
    return !graph->failed;
}

static const struct result *add_result(struct program *program, struct tensor *x,
                                       enum output_use use, bool is_placed)
{
    struct result *result = program_alloc(program, sizeof *result);

    /* A copy that this makes belongs to the step that has made the value. */
    program->graph.step = x->step;
    if (result)
        *result = (struct result){x->dtype, x->shape, tensor_output(x, use)};
    if (result && result->output >= 0)
        program->graph.outputs.items[result->output].is_placed = is_placed;
    program->graph.step = -1;
    return result;
}

static void add_unnamed_results(struct program *program, const struct step *step)
{
    program->unnamed =
        program_alloc(program, (size_t)step->call.result_count * sizeof(struct result *));
    for (int i = 0; program->unnamed && i < step->call.result_count; i++)
        if (!step->outs[i] && step->call.results[i])
            program->unnamed[i] = add_result(program, step->call.results[i], OUTPUT_FETCHED,
                                             step->call.op->conclude != NULL);
}

bool build_program(struct program *program)
{
    struct graph *graph = &program->graph;

    graph->context->dry_run = program->ffts.is_unobserved = program->common.dry_run;
    if (!snapshot_take(program))
        return false;
    for (int i = 0; i < program->step_count; i++) {
        graph->step = i;
        if (!build_step(program, &program->steps[i]))
            return false;
    }
    graph->step = -1;
    if (program->returns_unnamed)
        add_unnamed_results(program, program->steps);
    for (struct symbol *symbol = program->scope.symbols; symbol && !graph->failed;
         symbol = symbol->next)
        if (symbol->returned || symbol_is_published(symbol))
            symbol->result = add_result(program, scope_read(&program->scope, symbol, graph),
                                        symbol_is_published(symbol) ? OUTPUT_KEPT : OUTPUT_FETCHED,
                                        symbol->is_placed && symbol_is_published(symbol));
    return !graph->failed && graph_require(graph, overwrite_begin(program));
}
