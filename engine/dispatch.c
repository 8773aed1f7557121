#include "engine/dispatch.h"
#include "engine/accesses.h"
#include "engine/bind/catalog.h"
#include "engine/calls/batcher.h"
#include "engine/calls/jobs.h"
#include "engine/calls/stack.h"
#include "engine/commands/command.h"
#include "engine/commands/watcher.h"
#include "engine/functions/warmth.h"
#include "engine/program/compute.h"
#include "engine/program/function_table.h"
#include "engine/program/lockstep.h"
#include "engine/program/program_budget.h"

/* Data that was read from a name comes with its version, which is a watcher's next `after`. */
static struct value *answer_command(struct engine *engine, const struct request *request,
                                    const struct op *op, struct error *err)
{
    struct value warnings = {VALUE_LIST};
    struct request call = *request;

    call.warnings = &warnings;
    struct value *reply = command_answer(engine, &call, (const struct command *)op, err);
    const struct value *result = value_find(reply, "result");
    VALUE_FOR_EACH (warning, &warnings)
        value_append(value_find(reply, "warnings"), value_borrow(request->arena, warning));
    if (result && result->kind == VALUE_ARRAY && result->array->version)
        value_set(reply, "version", value_int(request->arena, result->array->version));
    return reply;
}

struct value *engine_dispatch(struct engine *engine, const struct request *request,
                              struct error *err)
{
    const struct op *op = catalog_find(engine->catalog, request->op, err);
    struct value *reply = NULL;

    if (op == &op_function_call || op == &op_function_plan)
        reply = warmth_call(engine, request, op, err);
    else if (op_takes_program(op))
        reply = compute_program(engine, request, op, err);
    else if (op && op->infer)
        reply = compute_call(engine, request, op, err);
    else if (op)
        reply = answer_command(engine, request, op, err);
    return !request->arena->exhausted || error_no_memory(err) ? reply : NULL;
}

static int64_t stat_of(const struct value *reply, const char *key)
{
    const struct value *stat = value_find(value_find(reply, "stats"), key);

    return stat ? stat->integer : -1;
}

void engine_observe(struct engine *engine, const struct request *request, const struct value *reply,
                    const struct error *err)
{
    const struct engine_hooks *hooks = &engine->limits.hooks;
    struct error ignored;

    engine->recent_calls++;
    if (!reply)
        engine_note_failure(engine, err);
    if (!hooks->observe)
        return;
    const struct op *op = catalog_find(engine->catalog, request->op, &ignored);
    hooks->observe(hooks->context,
                   &(struct call_record){op ? op->name : NULL, request->caller.space->name,
                                         request->id, reply ? NULL : err,
                                         stat_of(reply, "queue_us"), stat_of(reply, "run_us"),
                                         program_function_name(request->op, request->args)});
}

/* These keys are bound again with the rest, which is where a bad one is refused. */
static void peek(const struct request *request, const char *key, enum param_kind kind, void *member)
{
    const struct value *value = value_find(request->args, key);
    struct error ignored;

    if (value)
        bind_value(&(struct binder){.err = &ignored}, &(struct param){key, .kind = kind}, value,
                   member);
}

/* A job runs the functions that its call names as they are now, however long it is queued. */
static struct value *submit(struct engine *engine, struct request request, const struct op *op,
                            struct error *err)
{
    const char *name = program_function_name(op->name, request.args);
    struct program_budget budget;
    struct arena arena = {.budget = &budget.arenas};
    struct value *reply = NULL;

    if (name || !op_takes_program(op))
        return !name || functions_hold(&request, name, err)
                   ? jobs_submit(engine->jobs, &request, err)
                   : NULL;
    program_budget_init(&budget, engine->pool, &request.caller);
    request.functions =
        reach_of(&arena, op->name, request.args, functions_of(&request), engine->limits.max_steps)
            .functions;
    if (budget.has_refused)
        *err = budget.refusal;
    else if (!arena.exhausted || error_no_memory(err))
        reply = jobs_submit(engine->jobs, &request, err);
    arena_clear(&arena);
    program_budget_end(&budget);
    return reply;
}

static struct value *route(struct engine *engine, struct request request, struct error *err)
{
    const struct op *op = catalog_find(engine->catalog, request.op, err);
    bool async = false, overwrite = false;
    int64_t timeout_ms = 0;
    struct watcher watcher;

    if (!op ||
        (watcher_read(&watcher, engine, &request) && !watcher_await(&watcher, &request, err)))
        return NULL;
    if (op->infer || op_takes_program(op)) {
        peek(&request, "async", PARAM_BOOL, &async);
        peek(&request, "overwrite", PARAM_BOOL, &overwrite);
        peek(&request, "timeout_ms", PARAM_INT, &timeout_ms);
    }
    if (timeout_ms > 0 || !async)
        request_limit_time(&request, timeout_ms > 0 ? timeout_ms : engine->limits.call_timeout_ms);
    if (async)
        return submit(engine, request, op, err);
    /* These have more to say at their deadline: what became of the group, or of the name. */
    if (timeout_ms > 0 && !op->conclude && !lockstep_is_asked(request.args) && !overwrite)
        return jobs_run(engine->jobs, &request, err);
    return engine_dispatch(engine, &request, err);
}

struct pending_call engine_prepare_call(struct engine *engine, const struct request *request,
                                        struct error *err)
{
    const struct stack_key *key = stack_key_of(engine, request);

    return (struct pending_call){*request, err, key ? key->hash | 1 : 0, .key = key};
}

void engine_call_together(struct engine *engine, struct pending_call *const *calls, int count)
{
    const bool lost = engine->lost;

    if (calls[0]->kind && !lost)
        batcher_run(engine, calls, count);
    for (int i = 0; i < count; i++) {
        struct pending_call *pending = calls[i];

        if (lost)
            engine_is_alive(engine, pending->err); /* for its error */
        else if (!pending->kind)
            pending->reply = route(engine, pending->request, pending->err);
        if (pending->request.arena->exhausted) {
            error_no_memory(pending->err);
            pending->reply = NULL;
        }
        if (!value_find(pending->reply, "job"))
            engine_observe(engine, &pending->request, pending->reply, pending->err);
    }
}

struct value *engine_call(struct engine *engine, const struct request *request, struct error *err)
{
    struct pending_call pending = engine_prepare_call(engine, request, err);

    engine_call_together(engine, &(struct pending_call *){&pending}, 1);
    return pending.reply;
}
