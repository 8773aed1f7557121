#include "engine/program/compute.h"

#include <inttypes.h>

#include "engine/bind/catalog.h"
#include "engine/bind/name.h"
#include "engine/names/unmerge.h"
#include "engine/program/build.h"
#include "engine/program/evaluate.h"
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

static struct value *finish_call(struct program *program, struct arena *arena)
{
    const struct step *step = program->steps;
    const struct op *op = step->call.op;
    struct value *fetched = value_new(arena, VALUE_OBJECT);
    struct value *results = value_new(arena, op->lists_results ? VALUE_LIST : VALUE_OBJECT);

    for (int i = 0; i < step->call.result_count; i++)
        if (!step->outs[i] || !step->call.results[i])
            value_set(fetched, "", results_fetch(program, program->unnamed[i]));
    struct value *infos = publish(program, fetched);
    for (int i = 0; infos && i < step->call.result_count; i++) {
        struct value *result = step->outs[i] && step->call.results[i]
                                   ? value_take(infos, step->outs[i])
                                   : value_take(fetched, "");

        if (op->lists_results)
            value_append(results, result);
        else if (step->call.result_count > 1)
            value_set(results, op->results[i], result);
        else
            results = result;
    }
    return infos ? results_reply(program, arena, results) : NULL;
}

static bool prepare_overwrite(struct program *program)
{
    const struct step *step = program->steps;

    return !step->overwritten || step->common.dry_run ||
           unmerge_name(program->engine, &program->request, step->overwritten->name,
                        program->graph.err);
}

struct value *compute_call(struct engine *engine, const struct request *request,
                           const struct op *op, struct error *err)
{
    struct program program;
    struct value *reply = NULL;

    if (program_begin_call(&program, engine, request, op, err) && prepare_overwrite(&program)) {
        if (build_program(&program))
            evaluate_graph(&program);
        if (op->conclude)
            op->conclude(&program.steps->call);
        if (!program.graph.failed)
            reply = finish_call(&program, request->arena);
    }
    program_end(&program);
    return reply;
}

static bool bind_step(struct program *program, struct step *step, const struct value *args)
{
    struct error *err = program->graph.err;
    const char *name = value_word(value_find(args, "op"));

    if (!name)
        return error_invalid(err, "steps", "a step is an object whose \"op\" names an operation");
    const struct op *op = catalog_find(program->engine->catalog, name, err);
    if (op && (!op->infer || op->conclude))
        return error_invalid(err, "op", "%s cannot be a step of a program", op->name);
    return op && step_bind(step, &program->graph, &program->arena, op, args, true);
}

static bool bind_steps(struct program *program, const struct run_args *args)
{
    struct error *err = program->graph.err;

    program->graph.step = 0;
    VALUE_FOR_EACH (item, args->steps) {
        if (!graph_require(&program->graph,
                           bind_step(program, &program->steps[program->graph.step], item)))
            return false;
        program->graph.step++;
    }
    program->graph.step = -1;
    if (!args->returns)
        return true;
    VALUE_FOR_EACH (item, args->returns) {
        const char *name = value_word(item);

        if (!name)
            return error_invalid(err, "return", "return lists names, not %s",
                                 value_kind_name(item));
        struct symbol *symbol =
            name_check(name + (*name == '$'), "return", err) ? program_symbol(program, name) : NULL;
        if (!symbol)
            return false;
        symbol->returned = true;
    }
    return true;
}

static struct value *finish_program(struct program *program, struct arena *arena)
{
    struct value *results = value_new(arena, VALUE_OBJECT);

    for (const struct symbol *symbol = program->scope.symbols; symbol; symbol = symbol->next)
        if (symbol->returned)
            value_set(results, symbol->name, results_fetch(program, symbol->result));
    struct value *kept = publish(program, results);
    if (!kept)
        return NULL;
    struct value *reply = results_reply(program, arena, results);
    value_set(reply, "kept", kept);
    return reply;
}

static bool bind_program(struct engine *engine, const struct request *request,
                         struct run_args *args, struct common_args *common, struct error *err)
{
    struct binder binder = {request->arena, engine->pool, err};

    if (!common_bind(&binder, request->args, op_run.name, &(struct binding){op_run.params, args, 0},
                     program_params, common))
        return false;
    if (args->steps->kind != VALUE_LIST)
        return error_invalid(err, "steps", "steps must be a list of calls");
    if (args->returns && args->returns->kind != VALUE_LIST)
        return error_invalid(err, "return", "return must be a list of names");
    if (common->has_device && !common->device)
        return error_invalid(err, "device", "a program runs on a device, not on \"host\"");
    if (args->steps->count > engine->limits.max_steps)
        return error_set(err, ERROR_TOO_LARGE, "steps",
                         "the program has %d steps, and --max-steps allows %" PRId64,
                         args->steps->count, engine->limits.max_steps);
    return true;
}

struct value *compute_program(struct engine *engine, const struct request *request,
                              struct error *err)
{
    struct run_args args = {0};
    struct common_args common = {0};
    struct program program;
    struct value *reply = NULL;

    if (!bind_program(engine, request, &args, &common, err)) {
        program_free_names(engine, request);
        return NULL;
    }
    if (program_begin(&program, engine, request, args.steps->count, err)) {
        program.common = common;
        if (bind_steps(&program, &args) && build_program(&program) && evaluate_graph(&program))
            reply = finish_program(&program, request->arena);
    }
    const int step = program.execution.context.failed_step;
    if (!reply && step >= 0) {
        const struct op *op = program.steps[step].call.op;

        error_prefix(err, op ? "step %d (%s): " : "step %d%s: ", step, op ? op->name : "");
        error_add_detail(err, "step", step);
    }
    program_end(&program);
    return reply;
}
