#include "engine/program/expand.h"

#include <string.h>

#include "engine/bind/formula.h"
#include "engine/program/program_ops.h"

/* Where a statement is. A frame is the number of the step that opens it, from 1. */
struct site {
    struct program *program;
    int step;
    int frame, formula_frame;  /* the latter holds a formula's intermediate values, or is 0 */
    int position;              /* of the outermost step around it, or -1 */
    const struct step *caller; /* enters the function around it, or is NULL */
};

static struct symbol *find_symbol(const struct site *site, const char *name)
{
    const bool is_intermediate =
        site->formula_frame && strncmp(name, FORMULA_TEMPORARY, strlen(FORMULA_TEMPORARY)) == 0;

    return name ? program_symbol(site->program,
                                 is_intermediate ? -site->formula_frame : site->frame, name)
                : NULL;
}

static void find_operands(const struct site *site, const struct step *step)
{
    for (struct operand *operand = step->operands; operand; operand = operand->next)
        operand->symbol = operand->name ? find_symbol(site, operand->name) : NULL;
}

static void find_outs(const struct site *site, struct step *step)
{
    step->out_symbols =
        program_alloc(site->program, (size_t)step->out_count * sizeof(struct symbol *));
    for (int i = 0; step->out_symbols && i < step->out_count; i++)
        step->out_symbols[i] = step->outs[i] ? find_symbol(site, step->outs[i]) : NULL;
}

static struct step *add_step(const struct site *site, int index, enum step_kind kind)
{
    struct step *step = program_alloc(site->program, sizeof *step);

    site->program->steps[index] = step;
    if (step) {
        step->kind = kind;
        step->position = site->position;
    }
    return step;
}

/* What a call of a function says of devices holds for the steps that do not say. */
static void inherit_placement(struct step *step, const struct step *caller)
{
    if (!step->common.device && step->call.placed == PLACED_FREELY) {
        step->common.device = caller->common.device;
        if (step->call.op->splits)
            step->call.devices = caller->call.devices;
    }
    if (!step->common.has_transfer) {
        step->common.has_transfer = caller->common.has_transfer;
        step->common.transfer = caller->common.transfer;
    }
}

static struct step *bind_call(const struct site *site, enum step_kind kind, const struct op *op,
                              const struct value *args, enum step_form form)
{
    struct program *program = site->program;
    struct step *step = add_step(site, site->step, kind);

    if (!step || !graph_require(&program->graph,
                                step_bind(step, &program->graph, &program->arena, op, args, form)))
        return NULL;
    step->call.context = program;
    if (site->caller)
        inherit_placement(step, site->caller);
    if (form != STEP_IN_PROGRAM) {
        program->common = step->common;
        program->call = step;
    }
    return step;
}

/* Adds the defaults, and puts all in the table's order, so that the order of keys makes no other
 * plan. */
static void complete_inputs(struct program *program, struct step *step,
                            const struct function *function)
{
    const struct value *defaults = value_find(function->definition, "defaults");
    const struct param *params = function->op.params;
    struct operand *inputs[FUNCTION_MAX_INPUTS] = {0};

    for (struct operand *operand = step->operands; operand; operand = operand->next)
        inputs[operand->param - params] = operand;
    step->operands = NULL;
    for (int i = function->input_count - 1; i >= 0; i--) {
        struct binder binder = {&program->arena, program->engine->pool, program->graph.err,
                                inputs[i]};

        if (!inputs[i] &&
            !graph_require(&program->graph,
                           bind_value(&binder, &params[i], value_find(defaults, params[i].name),
                                      (char *)step->call.args + params[i].offset)))
            return;
        binder.operands->next = step->operands;
        step->operands = binder.operands;
    }
}

/* Its operands are what the function returns, and its outs are those of the call. */
static struct step *add_return(const struct site *site, const struct step *entry,
                               const struct function *function)
{
    static const struct param param = {"return", .kind = PARAM_ARRAY, .own_dtype = true};
    const size_t count = (size_t)function->result_count;
    struct program *program = site->program;
    struct step *step = add_step(site, site->step + function->script.step_count + 1, STEP_ALIAS);
    struct operand *operands = program_alloc(program, count * sizeof *operands);
    struct tensor **values = program_alloc(program, count * sizeof(struct tensor *));

    if (!values)
        return NULL;
    *step = *entry;
    step->call.args = values;
    step->operands = count > 0 ? operands : NULL;
    for (size_t i = 0; i < count; i++)
        operands[i] = (struct operand){i + 1 < count ? &operands[i + 1] : NULL, &param, &values[i],
                                       function->returns[i]};
    return step;
}

static bool expand_statements(struct site site, const struct script *script, bool is_call);

static struct site body_site(const struct site *site)
{
    return (struct site){site->program,  site->step + 1,
                         site->step + 1, 0,
                         site->position, site->program->steps[site->step]};
}

static void expand_function(const struct site *site, const struct statement *statement,
                            bool is_call)
{
    const struct function *function = (const struct function *)statement->op;
    struct program *program = site->program;
    struct step *entry = bind_call(site, STEP_ALIAS, statement->op, statement->args,
                                   is_call ? STEP_IS_FUNCTION_CALL : STEP_IN_PROGRAM);
    struct step *back = entry ? add_return(site, entry, function) : NULL;
    const struct site inside = body_site(site);

    if (!back)
        return;
    complete_inputs(program, entry, function);
    entry->common.has_out_device = entry->common.shard.is_given = false;
    entry->outs = function->inputs;
    entry->call.result_count = entry->out_count = function->input_count;
    entry->call.results =
        program_alloc(program, (size_t)function->input_count * sizeof(struct tensor *));
    find_operands(site, entry);
    find_outs(&inside, entry);
    find_operands(&inside, back);
    find_outs(site, back);
    if (is_call)
        program->call = back;
    if (is_call && site->step == 0 && function->is_one_graph)
        program->unexpanded = function;
    else
        expand_statements(inside, &statement->body, false);
}

static void expand_loop(const struct site *site, const struct statement *statement)
{
    struct program *program = site->program;
    struct graph *graph = &program->graph;
    const int last = site->step + statement->body.step_count + 1;
    struct step *start = add_step(site, site->step, STEP_LOOP),
                *end = add_step(site, last, STEP_END);
    struct loop *loop = program_alloc(program, sizeof *loop);
    struct site inside = *site;

    if (!loop ||
        !graph_require(graph, step_bind_loop(start, graph, &program->arena, statement->args)))
        return;
    const struct loop_args *args = start->call.args;
    find_operands(site, start);
    *loop = (struct loop){.first = site->step, last};
    loop->index = args->index ? find_symbol(site, args->index) : NULL;
    for (const struct operand *operand = start->operands; operand; operand = operand->next)
        if (operand->tensor == &args->flag)
            loop->flag = operand->symbol;
    if (site->caller)
        inherit_placement(start, site->caller);
    start->loop = end->loop = loop;
    inside.step++;
    expand_statements(inside, &statement->body, false);
}

static void expand_statement(const struct site *site, const struct statement *statement,
                             bool is_call)
{
    if (statement->kind == STATEMENT_FUNCTION) {
        expand_function(site, statement, is_call);
        return;
    }
    if (statement->kind == STATEMENT_LOOP) {
        expand_loop(site, statement);
        return;
    }
    struct step *step =
        bind_call(site, statement->kind == STATEMENT_ALIAS ? STEP_ALIAS : STEP_CALL, statement->op,
                  statement->args, is_call ? STEP_IS_CALL : STEP_IN_PROGRAM);
    if (step) {
        find_operands(site, step);
        find_outs(site, step);
    }
}

static bool expand_statements(struct site site, const struct script *script, bool is_call)
{
    struct graph *graph = &site.program->graph;
    const bool is_outermost = site.position < 0;
    const struct statement *previous = NULL;

    for (const struct statement *statement = script->first; statement && !graph->failed;
         statement = statement->next) {
        if (!previous || previous->position != statement->position || previous->column == 0)
            site.formula_frame = statement->column > 0 ? site.step + 1 : 0;
        if (is_outermost)
            site.position = statement->position;
        graph->step = site.step;
        expand_statement(&site, statement, is_call && !statement->next);
        site.step += statement_step_count(statement);
        previous = statement;
    }
    graph->step = -1;
    return !graph->failed;
}

bool expand_script(struct program *program, const struct script *script, bool is_call)
{
    program->script = *script;
    program->end_step = program->step_count = script->step_count;
    program->steps = program_alloc(program, (size_t)script->step_count * sizeof(struct step *));
    return expand_statements((struct site){program, .position = -1}, script, is_call);
}

bool expand_body(struct program *program)
{
    const struct function *function = program->unexpanded;

    program->unexpanded = NULL;
    return expand_statements(body_site(&(struct site){program, .position = -1}), &function->script,
                             false);
}

bool expand_call(struct program *program, const struct op *op, const struct value *args)
{
    const bool ok = expand_script(
        program, &(struct script){&(struct statement){.op = op, args, .position = -1}, 1}, true);

    program->script = (struct script){0};
    if (ok)
        program->call->call.is_alone = true;
    return ok;
}

static int64_t pass_of(const struct program *program, int first_step)
{
    const struct loop *loop = program->loop;

    while (loop && loop->first != first_step)
        loop = loop->outer;
    return loop ? loop->repetition.pass : -1;
}

/* The script's steps begin at `first`. */
static void blame_within(const struct program *program, const struct script *script, int first,
                         int failed)
{
    const struct statement *statement = script->first;

    for (; first + statement_step_count(statement) <= failed; statement = statement->next)
        first += statement_step_count(statement);
    const bool is_inside = failed > first && failed <= first + statement->body.step_count;
    if (is_inside)
        blame_within(program, &statement->body, first + 1, failed);
    if (is_inside || statement->position >= 0 || statement->column > 0)
        statement_blame(statement, pass_of(program, first), program->graph.err);
}

void expand_blame(const struct program *program)
{
    const int failed = program->execution.context.failed_step;

    /* A loop that was stopped between its steps can still say how far it came. */
    if (program->script.first && (failed >= 0 || program->loop))
        blame_within(program, &program->script, 0, failed >= 0 ? failed : program->loop->last);
}
