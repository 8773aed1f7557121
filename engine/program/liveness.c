#include "engine/program/liveness.h"

struct scan {
    struct program *program;
    struct loop *loop; /* the innermost around the step */
    int step;
};

static void note_read(const struct scan *scan, struct symbol *symbol, const char *param)
{
    symbol->last_read = MAX(symbol->last_read, scan->step);
    if (symbol->last_write < 0 && symbol_is_temporary(symbol))
        graph_fail(&scan->program->graph, ERROR_INVALID_ARGUMENT, param,
                   "the temporary \"%s\" is not the out of an earlier step", symbol->name);
    if (symbol->last_write < 0 && !symbol->loaded_for) {
        symbol->loaded_for = param;
        symbol->first_read = scan->step;
    }
    for (const struct loop *loop = scan->loop; loop && symbol->sure_write < loop->first;
         loop = loop->outer)
        symbol->carried_until = MAX(symbol->carried_until, loop->last);
}

static void note_write(const struct scan *scan, struct symbol *symbol)
{
    symbol->sure_write = symbol->last_write = scan->step;
    /* If the loop makes no pass, an earlier value is the one to publish. */
    if (scan->loop && !symbol_is_temporary(symbol))
        symbol->last_read = scan->program->step_count;
}

static void note_accesses(const struct scan *scan, const struct function *function)
{
    for (int i = 0; i < function->access_count; i++) {
        const struct function_access *access = &function->accesses[i];
        struct symbol *symbol =
            access->is_default ? NULL : program_symbol(scan->program, 0, access->name);

        if (symbol && access->reads)
            note_read(scan, symbol, "function");
        if (symbol && access->writes)
            note_write(scan, symbol);
    }
}

/* Lists each symbol that the body assigns. Without `carries`, it only counts them. */
static int list_carries(const struct program *program, const struct loop *loop,
                        struct carry *carries)
{
    const int mark = 2 * loop->first + (carries ? 2 : 1);
    int count = 0;

    for (int i = loop->first + 1; i < loop->last; i++)
        for (int j = 0; j < program->steps[i]->out_count; j++) {
            struct symbol *symbol = program->steps[i]->out_symbols[j];

            if (!symbol || symbol == loop->index || symbol->mark == mark)
                continue;
            symbol->mark = mark;
            if (carries)
                carries[count] =
                    (struct carry){symbol, symbol->sure_write, symbol->last_write >= 0};
            count++;
        }
    return count;
}

static void enter_loop(struct scan *scan, struct loop *loop)
{
    loop->carry_count = list_carries(scan->program, loop, NULL);
    loop->carries = program_alloc(scan->program, (size_t)loop->carry_count * sizeof *loop->carries);
    if (!loop->carries)
        return;
    list_carries(scan->program, loop, loop->carries);
    loop->outer = scan->loop;
    scan->loop = loop;
    if (loop->index)
        note_write(scan, loop->index);
}

static void leave_loop(struct scan *scan, struct loop *loop)
{
    if (loop->flag)
        note_read(scan, loop->flag, "while");
    for (struct carry *carry = loop->carries; carry < loop->carries + loop->carry_count; carry++) {
        struct symbol *symbol = carry->symbol;

        symbol->sure_write = carry->sure_write;
        carry->exists_before |= symbol->loaded_for != NULL;
        /* Its type is looked at when the loop starts. */
        if (carry->exists_before)
            symbol->last_read = MAX(symbol->last_read, loop->first);
    }
    if (loop->index)
        loop->index->sure_write = loop->index->last_write = -1;
    scan->loop = loop->outer;
}

static void note_step(struct scan *scan, const struct step *step)
{
    const struct function *unexpanded = scan->program->unexpanded;

    if (unexpanded && scan->step > 0)
        note_accesses(scan, unexpanded);
    else
        for (const struct operand *operand = step->operands; operand; operand = operand->next)
            if (operand->symbol)
                note_read(scan, operand->symbol, operand->param->name);
    if (scan->loop && (step->kind == STEP_LOOP ||
                       (step->call.op && (step->call.op->measure || step->call.op->conclude))))
        scan->loop->is_cut = true;
    for (int i = 0; i < step->out_count; i++)
        if (step->out_symbols[i])
            note_write(scan, step->out_symbols[i]);
    if (step->kind == STEP_LOOP)
        enter_loop(scan, step->loop);
    else if (step->kind == STEP_END)
        leave_loop(scan, step->loop);
}

bool liveness_find(struct program *program)
{
    struct graph *graph = &program->graph;
    struct scan scan = {program};

    for (struct symbol *symbol = program->scope.symbols; symbol; symbol = symbol->next)
        symbol->last_read = symbol->last_write = symbol->sure_write = -1;
    for (; scan.step < program->step_count && !graph->failed; scan.step++) {
        graph->step = scan.step;
        if (program->steps[scan.step])
            note_step(&scan, program->steps[scan.step]);
    }
    graph->step = -1;
    for (struct symbol *symbol = program->scope.symbols; symbol; symbol = symbol->next)
        if (symbol->returned)
            note_read(&scan, symbol, "return");
    return !graph->failed;
}
