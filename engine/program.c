/* Records and runs programs. What they give back is in program_results.c. */
#include "engine/program.h"

#include "core/tensor_host.h"
#include "engine/fitting.h"
#include "engine/operands.h"
#include "engine/overwrite.h"

static bool proceed(const void *context, double progress, struct error *err)
{
    const struct request *request = context;

    if (request->on_progress)
        request->on_progress(request->context, progress);
    return request_is_wanted(request, err);
}

bool program_begin(struct program *program, struct engine *engine, const struct request *request,
                   int step_count, struct error *err)
{
    struct graph *graph = &program->graph;

    *program = (struct program){
        .engine = engine,
        .request = *request,
        .execution = {graph, &engine->scheduler, &program->request},
        .step_count = step_count,
    };
    graph_init(graph, &program->arena, engine->pool, err);
    graph->step = -1;
    graph->proceed = proceed;
    graph->proceed_context = &program->request;
    graph->lease_accounts_us = request->caller.tenant->lease_us;
    program->steps = graph_alloc(graph, (size_t)step_count * sizeof *program->steps);
    return scope_init(&program->scope, graph, (size_t)step_count + 8);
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

static bool free_names(struct program *program)
{
    const struct value *names = program->common.free;
    const struct caller *caller = &program->request.caller;
    struct error *err = program->graph.err;

    program->has_freed = true;
    return !names ||
           (program->graph.dry_run
                ? names_check_list(program->engine, caller, names, "free", err)
                : names_delete_list(program->engine, caller, names, "free", NULL, NULL, err));
}

void program_end(struct program *program)
{
    if (!program->has_freed)
        program_free_names(program->engine, &program->request);
    if (program->device)
        program->device->calls--;
    overwrite_end(program);
    turn_end(&program->turn);
    execution_end(&program->execution);
    arena_clear(&program->arena);
}

static struct symbol *symbol_of(struct program *program, const char *name)
{
    return scope_intern(&program->scope, &program->graph, name);
}

bool program_return(struct program *program, const char *name)
{
    struct symbol *symbol = symbol_of(program, name);

    if (symbol)
        symbol->returned = true;
    return symbol != NULL;
}

/* Needs the store's lock. */
static bool note_read(struct program *program, struct symbol *symbol, const char *param, int step)
{
    struct graph *graph = &program->graph;
    struct stored stored;

    if (!symbol)
        return false;
    symbol->last_read = step;
    if (symbol->tensor || symbol->last_write >= 0)
        return true;
    if (symbol_is_temporary(symbol))
        return graph_fail(graph, ERROR_INVALID_ARGUMENT, param,
                          "the temporary \"%s\" is not the out of an earlier step", symbol->name);
    if (!store_read(program_store(program), graph->arena, symbol->name, param, &stored, graph->err))
        return false;
    symbol->tensor = tensor_from_array(graph, &stored.array);
    return !graph->failed;
}

static bool note_step(struct program *program, const struct step *step, struct tally *tally)
{
    const int index = (int)(step - program->steps);

    program->graph.step = index;
    for (const struct operand *operand = step->operands; operand; operand = operand->next) {
        struct symbol *symbol = operand->name ? symbol_of(program, operand->name) : NULL;

        if (operand->name && !note_read(program, symbol, operand->param->name, index))
            return false;
        tally_add(tally, operand, symbol ? symbol->tensor : NULL);
    }
    for (int i = 0; i < step->out_count; i++) {
        struct symbol *symbol = step->outs[i] ? symbol_of(program, step->outs[i]) : NULL;

        if (symbol)
            symbol->last_write = index;
    }
    program->graph.step = -1;
    return !program->graph.failed;
}

static bool is_wanted(const void *request, struct error *err)
{
    return request_is_wanted(request, err);
}

bool program_take_turn(struct program *program)
{
    return turn_take(&program->request.caller.tenant->turns, &program->turn, is_wanted,
                     &program->request, program->graph.err);
}

/* A program that writes a name it has read holds its turn from before the read. One that only
 * writes needs it just to publish, and one that only reads never waits. */
static bool take_turn_to_update(struct program *program)
{
    struct turn *turn = &program->turn;
    bool updates = false;
    size_t most = 0;

    for (const struct step *step = program->steps; step < program->steps + program->step_count;
         step++)
        most += (size_t)step->out_count;
    turn->names = graph_alloc(&program->graph, most * sizeof *turn->names);
    if (!turn->names || program->graph.dry_run || program->request.caller.role < ROLE_WRITE)
        return turn->names != NULL;
    for (const struct step *step = program->steps; step < program->steps + program->step_count;
         step++) {
        for (const struct operand *operand = step->operands; operand; operand = operand->next) {
            struct symbol *symbol = operand->name ? symbol_of(program, operand->name) : NULL;

            if (symbol)
                symbol->last_read = 0;
        }
        for (int i = 0; i < step->out_count; i++) {
            const struct symbol *symbol = step->outs[i] ? symbol_of(program, step->outs[i]) : NULL;

            if (!symbol || symbol_is_temporary(symbol))
                continue;
            turn->names[turn->count++] = symbol->name;
            updates |= symbol->last_read >= 0;
        }
    }
    return !program->graph.failed && (!updates || program_take_turn(program));
}

static bool take_snapshot(struct program *program)
{
    struct tally tally = {0};
    struct error *err = program->graph.err;

    store_lock(program_store(program));
    bool ok = names_match(program_store(program), program->common.keeping.if_version, err);
    for (int i = 0; ok && i < program->step_count; i++)
        ok = note_step(program, &program->steps[i], &tally);
    for (struct symbol *symbol = program->scope.symbols; ok && symbol; symbol = symbol->next)
        if (symbol->returned)
            ok = note_read(program, symbol, "return", program->step_count);
    store_unlock(program_store(program));
    if (!ok || !names_admit(program->engine, &program->request, &program->common.keeping,
                            program_published_count(program) > 0, err))
        return false;
    program->device = program->common.device;
    if (!program->device)
        program->device = tally_winner(&tally, program->engine->pool);
    if (!program->device)
        program->device = scheduler_least_loaded(&program->engine->scheduler);
    program->device->calls++;
    program->graph.device = program->device;
    return true;
}

/* Runs what has been recorded, and keeps what the steps from `next_step` on will need. */
static bool run_so_far(struct program *program, int next_step)
{
    for (const struct symbol *symbol = program->scope.symbols; symbol; symbol = symbol->next)
        if (symbol->tensor && (symbol->last_read >= next_step || symbol_is_published(symbol)))
            tensor_keep(symbol->tensor);
    return execution_run(&program->execution);
}

bool program_run_before(struct program *program, const struct step *step)
{
    for (const struct operand *operand = step->operands; operand; operand = operand->next)
        tensor_keep(*operand->tensor);
    return run_so_far(program, program->graph.step + 1);
}

static bool measure(struct program *program, struct step *step)
{
    struct graph *graph = &program->graph;
    struct call *call = &step->call;
    const struct tensor *length = tensor_whole(call->op->measure(call));

    if (graph->failed)
        return false;
    if (graph->dry_run) {
        call->length = -1;
        graph_warn(graph, "upper_bound", "a length depends on data, so the largest is assumed");
        return true;
    }
    length->slot->fate = SLOT_FETCHED;
    if (call->memo)
        tensor_keep(call->memo);
    return program_run_before(program, step) &&
           slot_read(length->slot, &call->length, sizeof call->length, graph->err);
}

static void place(struct program *program, const struct step *step)
{
    struct graph *graph = &program->graph;
    struct tally tally = {0};

    for (const struct operand *operand = step->operands; operand; operand = operand->next)
        if (operand->name) {
            *operand->tensor = symbol_of(program, operand->name)->tensor;
            tally_add(&tally, operand, *operand->tensor);
        }
    graph->device = step->common.device ? step->common.device : program->common.device;
    if (!graph->device)
        graph->device = tally_winner(&tally, graph->pool);
    if (!graph->device)
        graph->device = program->device;
}

static struct tensor *as_result(struct tensor *x)
{
    return x->device ? tensor_whole(x) : tensor_whole_on_host(x);
}

bool program_gives_out(struct program *program, const struct step *step, int result)
{
    const struct symbol *symbol =
        step->outs[result] ? symbol_of(program, step->outs[result]) : NULL;

    if (!symbol)
        return program->returns_unnamed;
    return symbol->last_write == program->graph.step &&
           (symbol->returned || symbol_is_published(symbol));
}

/* A value that leaves the program is computed now, so that its inputs can be freed. */
static void store_results(struct program *program, struct step *step)
{
    const struct common_args *common = &step->common;

    for (int i = 0; i < step->out_count; i++) {
        struct symbol *symbol = step->outs[i] ? symbol_of(program, step->outs[i]) : NULL;
        struct tensor **result = &step->call.results[i];

        if (symbol && !*result)
            symbol->last_write = -1;
        if (!symbol || !*result)
            continue;
        if (common->has_out_device)
            *result = common->out_device ? tensor_to_device(*result, common->out_device)
                                         : tensor_whole_on_host(*result);
        if (program_gives_out(program, step, i))
            *result = as_result(*result);
        symbol->tensor = *result;
    }
}

static bool record_step(struct program *program, int index)
{
    struct graph *graph = &program->graph;
    struct step *step = &program->steps[index];
    const struct op *op = step->call.op;

    graph->step = index;
    if (graph->fills_host_slot && !graph->dry_run && !run_so_far(program, index))
        return false;
    place(program, step);
    operands_resolve(graph, op, step->operands);
    if (graph->failed)
        return false;
    if (op->tile) {
        fitting_record(program, step);
    } else {
        operands_bring(graph, step->operands, program_transfers(program, step));
        if (graph->failed || (op->measure && !measure(program, step)))
            return false;
        op->infer(&step->call);
    }
    if (!graph->failed)
        store_results(program, step);
    return !graph->failed;
}

static void fetch(struct tensor *result)
{
    if (result->slot && result->slot->fate == SLOT_TEMPORARY)
        result->slot->fate = SLOT_FETCHED;
}

static void fetch_unnamed(struct step *step)
{
    for (int i = 0; i < step->call.result_count; i++)
        if (!step->outs[i] && step->call.results[i]) {
            step->call.results[i] = as_result(step->call.results[i]);
            fetch(step->call.results[i]);
        }
}

bool program_run(struct program *program)
{
    struct graph *graph = &program->graph;

    graph->dry_run = program->common.dry_run;
    if (program->common.has_max_device_memory)
        graph->cap_bytes = (size_t)program->common.max_device_memory;
    if (!take_turn_to_update(program) || !take_snapshot(program) || !free_names(program))
        return false;
    for (int i = 0; i < program->step_count; i++)
        if (!record_step(program, i))
            return false;
    graph->step = -1;
    if (program->returns_unnamed)
        fetch_unnamed(program->steps);
    for (const struct symbol *symbol = program->scope.symbols; symbol; symbol = symbol->next)
        if (symbol->returned)
            fetch(symbol->tensor);
    return overwrite_begin(program) && run_so_far(program, program->step_count + 1);
}
