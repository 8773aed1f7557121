#include "engine/program/compute.h"

#include "engine/bind/name.h"
#include "engine/names/unmerge.h"
#include "engine/program/build.h"
#include "engine/program/evaluate.h"
#include "engine/program/expand.h"
#include "engine/program/function_table.h"
#include "engine/program/lockstep.h"
#include "engine/program/recipe.h"
#include "engine/program/results.h"
#include "engine/program/snapshot.h"

/* Nothing is kept if the results that go back, which `fetched` holds, cannot be sent. */
static struct value *publish(struct program *program, struct value *fetched)
{
    const struct request *request = &program->request;
    const bool keeps = snapshot_published_count(program) > 0;

    if (request->arena->exhausted && !error_no_memory(program->graph.err))
        return NULL;
    if (keeps && fetched->count > 0 && request->prepare_reply &&
        !request->prepare_reply(request->context, fetched, program->graph.err))
        return NULL;
    return results_publish(program);
}

static bool is_kept(const struct step *step, int result)
{
    return result < step->out_count && step->out_symbols[result] &&
           step->out_symbols[result]->result;
}

static struct value *finish_call(struct program *program, struct arena *arena)
{
    const struct step *step = program->call;
    const struct op *op = step->call.op;
    struct value *fetched = value_new(arena, VALUE_OBJECT);
    struct value *results = value_new(arena, op->lists_results ? VALUE_LIST : VALUE_OBJECT);

    for (int i = 0; i < step->call.result_count; i++)
        if (!is_kept(step, i))
            value_set(fetched, "", results_fetch(program, program->unnamed[i]));
    struct value *infos = publish(program, fetched);
    for (int i = 0; infos && i < step->call.result_count; i++) {
        struct value *result =
            is_kept(step, i) ? value_take(infos, step->outs[i]) : value_take(fetched, "");

        if (op->lists_results)
            value_append(results, result);
        else if (step->call.result_count > 1)
            value_set(results, op->results[i], result);
        else
            results = result;
    }
    struct value *reply = infos ? results_reply(program, arena, results) : NULL;
    if (infos && infos->count > 0)
        value_set(reply, "kept", infos);
    return reply;
}

static struct value *finish_run(struct program *program, struct arena *arena)
{
    struct value *results = value_new(arena, VALUE_OBJECT);

    for (const struct symbol *symbol = program->scope.symbols; symbol; symbol = symbol->next)
        if (symbol->returned)
            value_set(results, symbol->name, results_fetch(program, symbol->reply));
    struct value *kept = publish(program, results);
    if (!kept)
        return NULL;
    struct value *reply = results_reply(program, arena, results);
    value_set(reply, "kept", kept);
    return reply;
}

static bool prepare_overwrite(struct program *program)
{
    const struct step *step = program->call;

    return !step->overwritten || step->common.dry_run ||
           unmerge_name(program->engine, &program->request, step->overwritten->name,
                        program->graph.err);
}

struct value *compute_call(struct engine *engine, const struct request *request,
                           const struct op *op, struct error *err)
{
    struct program program;
    struct value *reply = NULL;

    program_begin(&program, engine, request, err);
    if (expand_call(&program, op, request->args) && prepare_overwrite(&program)) {
        if (build_program(&program))
            evaluate_graph(&program);
        if (op->conclude)
            op->conclude(&program.call->call);
        if (!program.graph.failed)
            reply = finish_call(&program, request->arena);
    }
    if (!op->conclude)
        lockstep_end(&program, reply != NULL);
    program_end(&program);
    return reply;
}

static bool bind_returns(struct program *program, const struct value *returns)
{
    struct error *err = program->graph.err;

    if (returns->kind != VALUE_LIST)
        return error_invalid(err, "return", "return must be a list of names");
    VALUE_FOR_EACH (item, returns) {
        const char *name = value_word(item);

        if (!name)
            return error_invalid(err, "return", "return lists names, not %s",
                                 value_kind_name(item));
        struct symbol *symbol = name_check(name + (*name == '$'), "return", err)
                                    ? program_symbol(program, 0, name)
                                    : NULL;
        if (!symbol)
            return false;
        symbol->returned = true;
    }
    return true;
}

static bool read_run(struct program *program, const struct script_reader *reader,
                     struct script *script)
{
    struct error *err = program->graph.err;
    struct binder binder = {&program->arena, program->engine->pool, err};
    struct run_args args = {0};

    if (!common_bind(&binder, program->request.args, op_run.name,
                     &(struct binding){op_run.params, &args, 0}, program_params, NULL,
                     &program->common))
        return false;
    if (program->common.has_device && !program->common.device)
        return error_invalid(err, "device", "a program runs on a device, not on \"host\"");
    return script_read(reader, args.steps, script, err) &&
           (!args.returns || bind_returns(program, args.returns));
}

static bool read_function_call(struct program *program, const struct script_reader *reader,
                               struct script *script)
{
    const struct value *args = program->request.args;
    const char *name = value_word(value_find(args, "function"));
    struct error *err = program->graph.err;
    struct script body;

    if (!name)
        return error_invalid(err, "function", "the argument \"function\" must name a function");
    const struct op *table = reader->find_function(reader->context, name, &body, err);
    return table && script_of_function(reader->arena, table, &body, args, script, err);
}

static bool bind_program(struct program *program, const struct op *op)
{
    const struct engine *engine = program->engine;
    /* The reply borrows names from the functions. */
    struct function_finder finder = functions_finder(&program->request);
    const struct script_reader reader = {&program->arena, engine->catalog, engine->limits.max_steps,
                                         function_finder_find, &finder};
    struct graph *graph = &program->graph;
    struct script script;
    bool ok;

    if (op == &op_run)
        ok = read_run(program, &reader, &script);
    else if (op == &op_eval)
        ok = script_read_eval(&reader, program->request.args, call_params, &script, graph->err);
    else
        ok = read_function_call(program, &reader, &script);
    program->functions = finder.uses;
    return graph_require(graph, ok) && expand_script(program, &script, op != &op_run) &&
           (!program->call || !program->call->overwritten ||
            graph_fail(graph, ERROR_INVALID_ARGUMENT, "overwrite",
                       "a formula cannot overwrite a name; call the operation itself"));
}

/* The graphs of a program with loops are compiled one after another, each when it is reached. A dry
 * run that waits for none starts the kernels of them all. Whatever it meets, the real run will too.
 */
static void scout(struct program *program)
{
    struct request request = program->request;
    struct program dry;
    struct error ignored;

    request.on_progress = NULL;
    program_begin(&dry, program->engine, &request, &ignored);
    dry.scouts_for = program;
    dry.has_freed = dry.execution.context.is_scouting = true;
    dry.describes_sent = program->describes_sent;
    dry.idle_device = program->device;
    if (bind_program(&dry, program->op)) {
        dry.common.dry_run = true;
        dry.common.explain = false;
        if (build_program(&dry))
            evaluate_graph(&dry);
        lockstep_end(&dry, true);
    }
    program_end(&dry);
}

static bool has_loop(const struct program *program)
{
    for (int i = 0; !program->unexpanded && i < program->step_count; i++)
        if (program->steps[i]->loop)
            return true;
    return false;
}

static struct value *answer(struct program *program, const struct op *op)
{
    struct arena *arena = program->request.arena;
    struct value *reply = NULL;
    const bool is_bound = bind_program(program, op);

    program->op = op;
    if (is_bound && program->engine->pool->backend->launch_await && has_loop(program))
        program->scout = scout;
    if (is_bound && build_begin(program) &&
        (program->unexpanded ? recipe_evaluate(program)
                             : build_rest(program) && evaluate_graph(program)))
        reply = program->call ? finish_call(program, arena) : finish_run(program, arena);
    else
        expand_blame(program);
    lockstep_end(program, reply != NULL);
    program_end(program);
    return reply;
}

struct value *compute_program(struct engine *engine, const struct request *request,
                              const struct op *op, struct error *err)
{
    struct program program;

    program_begin(&program, engine, request, err);
    return answer(&program, op);
}

struct value *compute_rehearsal(struct engine *engine, const struct request *request, bool is_sent,
                                struct device *idle, struct error *err)
{
    struct program program;

    program_begin(&program, engine, request, err);
    program.describes_sent = is_sent;
    program.idle_device = idle;
    program.keeps_ffts = true;
    return answer(&program, &op_function_call);
}
