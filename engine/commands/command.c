#include "engine/commands/command.h"

#include "engine/base/value_copy.h"
#include "engine/bind/catalog.h"
#include "engine/program/compute.h"

const char *const order_names[] = {"C", "F", NULL};

bool command_bind(struct command_call *call, struct engine *engine, const struct request *request,
                  const struct command *command, struct error *err)
{
    struct arena *arena = request->arena;
    const struct op *op = &command->op;
    struct binder binder = {arena, engine->pool, err};
    struct binding binding = {op->params, arena_alloc(arena, op->args_bytes), 0};

    if (!binding.args)
        return error_no_memory(err);
    if (!caller_may(&request->caller, command->role, "make this call", err) ||
        !bind_object(&binder, request->args, op->name, &binding, 1))
        return false;
    *call = (struct command_call){engine,
                                  request,
                                  arena,
                                  request->caller.space,
                                  .call = {.op = op, .args = binding.args, .given = binding.given},
                                  .operands = binder.operands};
    return true;
}

struct value *command_answer(struct engine *engine, const struct request *request,
                             const struct command *command, struct error *err)
{
    struct arena *arena = request->arena;
    struct command_call call;
    /* Room for a small reply comes first, so that a change is never followed by a failure. */
    struct value *result =
        command_bind(&call, engine, request, command, err) && arena_reserve(arena, 4 * KIB)
            ? command->serve(&call, err)
            : NULL;

    if (!result)
        return NULL;
    struct value *reply = value_new(arena, VALUE_OBJECT);
    value_set(reply, "result", result);
    if (result->kind == VALUE_ARRAY)
        stored_describe_part(arena, result->array->buffer, reply);
    value_set(reply, "stats", value_new(arena, VALUE_OBJECT));
    value_set(reply, "warnings", value_new(arena, VALUE_LIST));
    return reply;
}

bool command_read(const struct command_call *call, const char *name, const char *param,
                  struct stored *stored, struct error *err)
{
    struct store *store = call->space->store;

    store_lock(store);
    const bool found = store_read(store, call->arena, name, param, stored, err);
    store_unlock(store);
    return found;
}

/* Runs a computing operation on the call's behalf, and returns its result. */
static struct value *compute(const struct command_call *call, const char *op,
                             const struct value *args, struct error *err)
{
    struct request request = *call->request;

    request.args = args;
    const struct value *reply =
        call->arena->exhausted ? NULL
                               : compute_call(call->engine, &request,
                                              catalog_find(call->engine->catalog, op, err), err);
    if (!call->arena->exhausted)
        return value_find(reply, "result");
    error_no_memory(err);
    return NULL;
}

struct value *command_copy(const struct command_call *call, const struct value_array *array,
                           struct error *err)
{
    struct value *args = value_new(call->arena, VALUE_OBJECT);

    value_set(args, "x", value_array(call->arena, array));
    return compute(call, "copy", args, err);
}

struct value *command_keep(const struct command_call *call, const struct value_array *array,
                           const char *name, struct error *err)
{
    struct keep_args {
        struct keeping keeping;
    };
    static const struct param keeping_params[] = {KEEPING_PARAMS(keep_args), {0}};
    struct arena *arena = call->arena;
    const struct device *home = array->buffer->home;
    struct value *args = value_new(arena, VALUE_OBJECT);

    value_set(args, "x", value_array(arena, array));
    value_set(args, "out", value_string(arena, name));
    if (!array->buffer->parts)
        value_set(args, "device",
                  home ? value_int(arena, home->index) : value_string(arena, "host"));
    for (const struct param *param = keeping_params; param->name; param++) {
        const struct value *given = value_find(call->request->args, param->name);

        if (given)
            value_set(args, param->name, value_clone(arena, given));
    }
    return compute(call, "put", args, err);
}
