#include "engine/program/snapshot.h"

#include "engine/program/operands.h"

/* Needs the store's lock. */
static bool note_read(struct program *program, struct symbol *symbol, const char *param, int step)
{
    struct graph *graph = &program->graph;
    struct stored stored;

    symbol->last_read = step;
    if (symbol->held || symbol->last_write >= 0)
        return true;
    if (symbol_is_temporary(symbol))
        return graph_fail(graph, ERROR_INVALID_ARGUMENT, param,
                          "the temporary \"%s\" is not the out of an earlier step", symbol->name);
    if (!graph_require(graph, store_read(program_store(program), &program->arena, symbol->name,
                                         param, &stored, graph->err)))
        return false;
    symbol->held = program_alloc(program, sizeof *symbol->held);
    if (symbol->held)
        *symbol->held = held_from_array(&stored.array);
    return !graph->failed;
}

static bool note_step(struct program *program, const struct step *step, struct tally *tally)
{
    const int index = (int)(step - program->steps);

    program->graph.step = index;
    for (const struct operand *operand = step->operands; operand; operand = operand->next) {
        struct symbol *symbol = operand->symbol;

        if (symbol && !note_read(program, symbol, operand->param->name, index))
            return false;
        tally_add(tally, operand, symbol && symbol->held ? &symbol->held->type : NULL);
    }
    for (int i = 0; i < step->out_count; i++) {
        if (step->out_symbols[i])
            step->out_symbols[i]->last_write = index;
    }
    program->graph.step = -1;
    return !program->graph.failed;
}

static bool is_wanted(const void *request, struct error *err)
{
    return request_is_wanted(request, err);
}

bool snapshot_take_turn(struct program *program)
{
    return turn_take(&program->request.caller.space->turns, &program->turn, is_wanted,
                     &program->request, program->graph.err);
}

/* Gives the step's operands and outs their symbols. Returns whether it writes a name that has been
 * read, by itself or before it. */
static bool find_symbols(struct program *program, struct step *step)
{
    struct turn *turn = &program->turn;
    bool updates = false;

    for (struct operand *operand = step->operands; operand; operand = operand->next) {
        operand->symbol = operand->name ? program_symbol(program, operand->name) : NULL;
        if (operand->symbol)
            operand->symbol->last_read = 0;
    }
    step->out_symbols = program_alloc(program, (size_t)step->out_count * sizeof(struct symbol *));
    for (int i = 0; step->out_symbols && i < step->out_count; i++) {
        struct symbol *symbol = step->outs[i] ? program_symbol(program, step->outs[i]) : NULL;

        step->out_symbols[i] = symbol;
        if (!symbol || symbol_is_temporary(symbol))
            continue;
        turn->names[turn->count++] = symbol->name;
        updates |= symbol->last_read >= 0;
    }
    return updates;
}

/* A program that writes a name it has read holds its turn from before the read. One that only
 * writes needs it just to publish, and one that only reads never waits. */
static bool take_turn_to_update(struct program *program)
{
    bool updates = false;
    size_t most = 0;

    for (int i = 0; i < program->step_count; i++)
        most += (size_t)program->steps[i].out_count;
    program->turn.names = program_alloc(program, most * sizeof *program->turn.names);
    for (int i = 0; !program->graph.failed && i < program->step_count; i++)
        updates |= find_symbols(program, &program->steps[i]);
    updates &= !program->common.dry_run && program->request.caller.role >= ROLE_WRITE;
    return !program->graph.failed && (!updates || snapshot_take_turn(program));
}

static bool read_names(struct program *program)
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
                            snapshot_published_count(program) > 0, err))
        return false;
    program->device = program->common.device;
    if (!program->device)
        program->device = tally_winner(&tally, program->engine->pool);
    if (!program->device)
        program->device = scheduler_least_loaded(program->engine->scheduler);
    program->device->calls++;
    program->graph.device = program->device;
    return true;
}

static bool free_names(struct program *program)
{
    const struct value *names = program->common.free;
    const struct caller *caller = &program->request.caller;
    struct error *err = program->graph.err;

    program->has_freed = true;
    return !names ||
           (program->common.dry_run
                ? names_check_list(program->engine, caller, names, "free", err)
                : names_delete_list(program->engine, caller, names, "free", NULL, NULL, err));
}

int snapshot_published_count(const struct program *program)
{
    int count = 0;

    for (const struct symbol *symbol = program->scope.symbols; symbol; symbol = symbol->next)
        count += symbol_is_published(symbol);
    return count;
}

bool snapshot_take(struct program *program)
{
    return graph_require(&program->graph, take_turn_to_update(program) && read_names(program) &&
                                              free_names(program));
}
