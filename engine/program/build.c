#include "engine/program/build.h"

#include "core/graph/sharded.h"
#include "engine/program/cut.h"
#include "engine/program/expand.h"
#include "engine/program/liveness.h"
#include "engine/program/loop.h"
#include "engine/program/operands.h"
#include "engine/program/overwrite.h"
#include "engine/program/snapshot.h"

static void place(struct program *program, const struct step *step)
{
    struct graph *graph = &program->graph;
    struct tally tally = {0};

    for (const struct operand *operand = step->operands; operand; operand = operand->next) {
        const struct symbol *symbol = operand->symbol;

        if (!symbol || !symbol_has_value(symbol))
            continue;
        const struct tensor_type type = symbol_type(symbol);
        const bool is_scalar =
            symbol->tensor ? symbol->tensor->kind == NODE_SCALAR : symbol->held->is_scalar;
        tally_add(&tally, operand, is_scalar || symbol->is_weak ? NULL : &type);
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

    if (graph->failed || !length)
        return !graph->failed;
    if (!graph->context->dry_run)
        return cut_before(program, step, length);
    /* It would be computed, so it counts towards the peak. */
    tensor_output(length, OUTPUT_FETCHED);
    step->call.length = -1;
    graph_warn(
        graph, "upper_bound",
        "a length depends on data, so the largest is assumed, or a guess where there is none");
    return true;
}

/* Whether the client has said where the results are to be, or other ranks rely on it. */
static bool places_results(const struct step *step)
{
    return step->common.has_out_device || step->call.op->runs_on_host || step->call.op->conclude;
}

/* Any further result that lacks the axis is replicated. */
static struct tensor *lay_out(struct tensor *x, struct shard_key key, bool is_first)
{
    struct graph *graph = x->graph;

    key.replicates |= !is_first && (key.axis >= x->shape.ndim || key.axis < -x->shape.ndim);
    if (graph->context->members && !key.group)
        graph_fail(graph, ERROR_INVALID_ARGUMENT, "shard",
                   "the call runs over a group, so shard must name that group");
    const struct sharding *sharding =
        graph->failed
            ? NULL
            : shard_key_apply(&key, &x->shape, graph->context->members, graph->arena, graph->err);
    return graph_require(graph, sharding != NULL) ? tensor_shard(x, sharding) : x;
}

/* A result that the client puts in one place is plain, whatever it has been made from. */
static struct tensor *place_result(const struct step *step, struct tensor *x, bool is_first)
{
    const struct common_args *common = &step->common;
    const bool is_moved = step->call.op->runs_on_host && step->call.placed != PLACED_FREELY;

    if (common->shard.is_given)
        return lay_out(x, common->shard, is_first);
    if (x->graph->is_sharded && (common->has_out_device || is_moved))
        return tensor_unshard(x, common->has_out_device ? common->out_device : x->device);
    return common->has_out_device ? tensor_to_device(x, common->out_device) : x;
}

static void store_result(struct program *program, const struct step *step, int i, bool is_weak,
                         bool is_placed)
{
    struct symbol *symbol = step->out_symbols[i];
    struct tensor **result = &step->call.results[i];

    if (symbol && !*result)
        symbol->last_write = -1;
    if (!symbol || !*result)
        return;
    *result = place_result(step, *result, i == 0);
    /* A value that leaves the program is stored now, so that its inputs can be freed. */
    if (symbol->last_write == program->graph.step &&
        (symbol->returned || symbol_is_published(symbol)))
        *result = tensor_whole(*result);
    symbol->is_placed = is_placed || places_results(step);
    symbol->is_weak = is_weak && symbol_is_temporary(symbol);
    scope_write(&program->scope, symbol, *result);
}

static bool allows_transfer(const struct program *program, const struct step *step)
{
    return step->common.has_transfer ? step->common.transfer : program->common.transfer;
}

static void resolve(struct program *program, const struct op *op, struct operand *operands)
{
    for (struct operand *operand = operands; operand; operand = operand->next)
        if (operand->symbol) {
            *operand->tensor = program_read(program, operand->symbol, operand->param->name);
            operand->is_weak = operand->symbol->is_weak;
        }
    if (!program->graph.failed)
        operands_resolve(&program->graph, op, operands, program->describes_sent);
}

static void take_operands(struct program *program, struct step *step)
{
    place(program, step);
    resolve(program, step->call.op, step->operands);
}

static void build_call(struct program *program, struct step *step)
{
    struct graph *graph = &program->graph;
    struct call *call = &step->call;

    take_operands(program, step);
    struct tensor *original = step->overwritten ? *step->overwritten->tensor : NULL;
    if (!graph->failed)
        operands_bring(graph, step->operands, allows_transfer(program, step));
    graph->devices = call->op->splits && call->devices.count > 1 ? &call->devices : NULL;
    if (call->op->conclude && graph->context->dry_run)
        graph_fail(graph, ERROR_INVALID_ARGUMENT, "dry_run",
                   "%s involves other ranks, so it has no dry run", call->op->name);
    if (!graph->failed && call->op->prepare)
        call->op->prepare(call);
    if (graph->failed || (call->op->measure && !measure(program, step)))
        return;
    call->op->infer(call);
    graph->devices = NULL;
    if (original && !graph->failed)
        overwrite_check_result(step, original);
    const bool is_weak = call->op->keeps_weak && operands_are_weak(step->operands);
    for (int i = 0; !graph->failed && i < step->out_count; i++)
        store_result(program, step, i, is_weak, false);
}

/* A step runs at once, so that all ranks meet in one order wherever else their programs are cut. */
static void build_collective(struct program *program, struct step *step)
{
    program->execution.call_context = step->call.args;
    build_call(program, step);
    if (step->call.is_alone)
        return;
    for (int i = 0; i < step->out_count; i++)
        if (step->out_symbols[i] && symbol_is_published(step->out_symbols[i]))
            step->out_symbols[i]->last_read =
                MAX(step->out_symbols[i]->last_read, program->graph.step + 1);
    cut_prepare(program);
    cut_evaluate(program);
    step->call.op->conclude(&step->call);
    cut_finish(program, program->graph.step + 1);
}

/* Data that came with the call goes to the device here, once for all the steps that use it. The
 * operands are taken one by one, so that a described array has the node that a named one would. */
static void build_alias(struct program *program, struct step *step)
{
    struct graph *graph = &program->graph;
    uint64_t weak = 0, placed = 0;
    int i = 0;

    place(program, step);
    for (const struct operand *next = step->operands; next && !graph->failed; next = next->next) {
        struct operand operand = *next;

        operand.next = NULL;
        resolve(program, step->call.op, &operand);
        if (!operand.name && !graph->failed)
            operand_bring(graph, &operand, true);
        weak |= (uint64_t)operand_is_number(&operand) << i;
        placed |= (uint64_t)(operand.symbol && operand.symbol->is_placed) << i;
        step->call.results[i++] = *operand.tensor;
    }
    for (i = 0; !graph->failed && i < step->out_count; i++)
        store_result(program, step, i, weak >> i & 1, placed >> i & 1);
}

/* Returns the next step. */
static int build_step(struct program *program, int index)
{
    struct graph *graph = &program->graph;
    struct step *step = program->steps[index];

    graph->step = index;
    if (step->kind == STEP_END)
        return loop_end(program, step->loop);
    if (program->loop && step->kind != STEP_ALIAS &&
        !graph_require(graph, step_rewind(step, &program->arena) || error_no_memory(graph->err)))
        return -1;
    if (step->kind == STEP_CALL && step->call.op->conclude)
        build_collective(program, step);
    else if (step->kind == STEP_CALL)
        build_call(program, step);
    else if (step->kind == STEP_ALIAS)
        build_alias(program, step);
    if (step->kind != STEP_LOOP)
        return index + 1;
    take_operands(program, step);
    if (!graph->failed)
        operands_bring(graph, step->operands, true);
    return graph->failed ? -1 : loop_start(program, step);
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

static void add_results(struct program *program)
{
    struct graph *graph = &program->graph;

    graph->step = -1;
    if (program->call)
        add_unnamed_results(program, program->call);
    for (struct symbol *symbol = program->scope.symbols; symbol && !graph->failed;
         symbol = symbol->next) {
        if (!symbol_has_value(symbol))
            symbol->last_write = -1;
        if (symbol->returned || symbol_is_published(symbol))
            symbol->result = add_result(program, program_read(program, symbol, "return"),
                                        symbol_is_published(symbol) ? OUTPUT_KEPT : OUTPUT_FETCHED,
                                        symbol->is_placed && symbol_is_published(symbol));
        /* A node keeps only its own shards, but returns all. */
        symbol->reply =
            program->members && symbol->returned && symbol_is_published(symbol) && !graph->failed
                ? add_result(program, symbol->tensor, OUTPUT_FETCHED, false)
                : symbol->result;
    }
}

bool build_begin(struct program *program)
{
    struct graph *graph = &program->graph;

    graph->context->dry_run = program->common.dry_run;
    program->ffts.is_unobserved = program->common.dry_run && !program->keeps_ffts;
    if (!liveness_find(program) || !snapshot_take(program))
        return false;
    if (program->script.first && program->script.first->position < 0 &&
        program->script.first->kind == STATEMENT_FUNCTION) {
        program->next_step = build_step(program, 0);
        /* The function's plan must not depend on the numbers that it is given. */
        for (int i = 0; i < graph->parameters.count; i++)
            graph->parameters.items[i].source = PARAMETER_VARIABLE;
    }
    for (struct symbol *symbol = program->unexpanded ? program->scope.symbols : NULL; symbol;
         symbol = symbol->next)
        if (symbol->held)
            scope_read(&program->scope, symbol, graph);
    return !graph->failed;
}

bool build_rest(struct program *program)
{
    struct graph *graph = &program->graph;

    if (program->unexpanded && !(expand_body(program) && liveness_find(program)))
        return false;
    while (!graph->failed && program->next_step < program->step_count)
        program->next_step = build_step(program, program->next_step);
    if (!graph->failed)
        add_results(program);
    return !graph->failed && graph_require(graph, overwrite_begin(program));
}

bool build_program(struct program *program)
{
    return build_begin(program) && build_rest(program);
}
