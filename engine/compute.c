#include "engine/compute.h"

#include <inttypes.h>

#include "engine/program.h"
#include "engine/unmerge.h"

struct run_args {
    const struct value *steps, *returns;
};

const struct op op_run = {
    .name = "run",
    .summary = "Run several steps as one atomic program, fusing what can be fused.",
    .params =
        (const struct param[]){
            {PARAM(run_args, steps, PARAM_ANY), .access = ACCESS_STEPS, .required = true,
             .doc = "A list of calls, each with `op` and `out`. Names that start with `$` are "
                    "temporaries."},
            {PARAM_AS("return", run_args, returns, PARAM_ANY), .access = ACCESS_READS,
             .doc = "A list of the temporaries and names to send back."},
            {0},
        },
    .args_bytes = sizeof(struct run_args),
    .example = "{\"steps\": [{\"op\": \"fft\", \"x\": [1, 2, 3, 4], \"out\": \"$f\"}, "
               "{\"op\": \"abs\", \"x\": \"$f\", \"out\": \"$y\"}], \"return\": [\"$y\"]}",
};

/* Nothing is kept if the results that go back, which `fetched` holds, cannot be sent. */
static struct value *publish(struct program *program, struct value *fetched)
{
    const struct request *request = &program->request;
    const bool keeps = program_published_count(program) > 0;

    if (request->arena->exhausted && !error_no_memory(program->graph.err))
        return NULL;
    if (keeps && fetched->count > 0 && request->prepare_reply &&
        !request->prepare_reply(request->context, fetched, program->graph.err))
        return NULL;
    return program_publish(program);
}

static struct value *finish_call(struct program *program, struct arena *arena)
{
    const struct step *step = program->steps;
    const struct op *op = step->call.op;
    struct value *fetched = value_new(arena, VALUE_OBJECT);
    struct value *results = value_new(arena, op->lists_results ? VALUE_LIST : VALUE_OBJECT);

    for (int i = 0; i < step->call.result_count; i++)
        if (!step->outs[i] || !step->call.results[i])
            value_set(fetched, "", program_fetch(program, step->call.results[i]));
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
    return infos ? program_reply(program, results) : NULL;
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

    if (program_begin(&program, engine, request, 1, err) &&
        step_bind(program.steps, &program.graph, op, request->args, false) &&
        prepare_overwrite(&program)) {
        program.common = program.steps->common;
        program.returns_unnamed = true;
        program.steps->call.context = &program;
        program.graph.failed = !program_run(&program);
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
    const struct op *op = engine_find_op(name, err);
    if (op && (!op->infer || op->conclude))
        return error_invalid(err, "op", "%s cannot be a step of a program", op->name);
    return op && step_bind(step, &program->graph, op, args, true);
}

static bool bind_steps(struct program *program, const struct run_args *args)
{
    struct error *err = program->graph.err;

    program->graph.step = 0;
    VALUE_FOR_EACH (item, args->steps) {
        if (!bind_step(program, &program->steps[program->graph.step], item))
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
        if (!engine_check_name(name + (*name == '$'), "return", err) ||
            !program_return(program, name))
            return false;
    }
    return true;
}

static struct value *finish_program(struct program *program, struct arena *arena)
{
    struct value *results = value_new(arena, VALUE_OBJECT);

    for (const struct symbol *symbol = program->scope.symbols; symbol; symbol = symbol->next)
        if (symbol->returned)
            value_set(results, symbol->name, program_fetch(program, symbol->tensor));
    struct value *kept = publish(program, results);
    if (!kept)
        return NULL;
    struct value *reply = program_reply(program, results);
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
        if (bind_steps(&program, &args) && program_run(&program))
            reply = finish_program(&program, request->arena);
    }
    const int step = program.graph.step;
    if (!reply && step >= 0) {
        const struct op *op = program.steps[step].call.op;

        error_prefix(err, op ? "step %d (%s): " : "step %d%s: ", step, op ? op->name : "");
        error_add_detail(err, "step", step);
    }
    program_end(&program);
    return reply;
}
