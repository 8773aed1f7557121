#include "engine/program/snapshot.h"

#include "engine/program/lockstep.h"
#include "engine/program/operands.h"

/* Needs the store's lock. */
static bool load(struct program *program, struct symbol *symbol)
{
    struct graph *graph = &program->graph;
    struct stored stored;

    graph->step = symbol->first_read < program->step_count ? symbol->first_read : -1;
    if (graph_require(graph, store_read(program_store(program), &program->arena, symbol->name,
                                        symbol->loaded_for, &stored, graph->err)))
        symbol->held = symbol->room = program_alloc(program, sizeof *symbol->held);
    if (symbol->held)
        *symbol->held = held_from_array(&stored.array);
    graph->step = -1;
    return !graph->failed;
}

static struct device *choose_device(const struct program *program)
{
    struct tally tally = {0};

    for (int i = 0; i < program->step_count; i++)
        for (const struct operand *operand = program->steps[i] ? program->steps[i]->operands : NULL;
             operand; operand = operand->next) {
            const struct held *held = operand->symbol ? operand->symbol->held : NULL;

            tally_add(&tally, operand, held ? &held->type : NULL);
        }
    for (const struct symbol *symbol = program->unexpanded ? program->scope.symbols : NULL; symbol;
         symbol = symbol->next)
        if (symbol->held && symbol->first_read > 0)
            tally_add(&tally, &(struct operand){0}, &symbol->held->type);
    struct device *device = tally_winner(&tally, program->engine->pool);
    device = device             ? device
             : program->members ? program->members->devices.items[0]
                                : program->idle_device;
    return device ? device : scheduler_least_loaded(program->engine->scheduler);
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

/* A program that writes a name it has read holds its turn from before the read. One that only
 * writes needs it just to publish, unless it has a group's turn by then. One that only reads never
 * waits. */
static bool take_turn_to_update(struct program *program)
{
    struct turn *turn = &program->turn;
    bool updates = false;

    turn->names =
        program_alloc(program, (size_t)snapshot_published_count(program) * sizeof *turn->names);
    for (const struct symbol *symbol = program->scope.symbols; turn->names && symbol;
         symbol = symbol->next)
        if (symbol_is_published(symbol)) {
            turn->names[turn->count++] = symbol->name;
            updates |= symbol->loaded_for || program->is_in_lockstep;
        }
    updates &= !program->common.dry_run && program->request.caller.role >= ROLE_WRITE;
    return !program->graph.failed && (!updates || snapshot_take_turn(program));
}

static bool read_names(struct program *program)
{
    struct error *err = program->graph.err;

    store_lock(program_store(program));
    bool ok = names_match(program_store(program), program->common.keeping.if_version, err);
    for (struct symbol *symbol = program->scope.symbols; ok && symbol; symbol = symbol->next)
        ok = !symbol->loaded_for || load(program, symbol);
    store_unlock(program_store(program));
    if (!ok || !names_admit(program->engine, &program->request, &program->common.keeping,
                            snapshot_published_count(program) > 0, err))
        return false;
    program->device = program->common.device ? program->common.device : choose_device(program);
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
    return graph_require(&program->graph, lockstep_find(program) && take_turn_to_update(program) &&
                                              lockstep_enter(program) && read_names(program) &&
                                              free_names(program) && lockstep_open(program));
}
