#include "engine/commands/command.h"
#include "engine/program/define.h"
#include "engine/program/function_table.h"

struct put_args {
    const char *name, *doc;
    const struct value *inputs, *defaults, *steps, *returns;
};

static const struct param put_params[] = {
    {PARAM(put_args, name, PARAM_NAME), .required = true, .doc = "Replaces any of this name."},
    {PARAM(put_args, inputs, PARAM_ANY), .doc = "Their names. Input `x` is the temporary `$x`."},
    {PARAM(put_args, defaults, PARAM_ANY), .doc = "An object with values for some inputs."},
    {PARAM(put_args, steps, PARAM_ANY), .required = true, .doc = "As in `run`."},
    {PARAM_AS("return", put_args, returns, PARAM_ANY),
     .doc = "The temporaries and names that are its results."},
    {PARAM(put_args, doc, PARAM_STRING), .doc = "What it does."},
    {0},
};

static struct value *serve_put(const struct command_call *call, struct error *err)
{
    const struct put_args *args = call->call.args;
    struct function *function =
        function_define(call->engine, call->request, args->name, call->request->args,
                        functions_source(call->space), err);
    const bool ok = function && functions_put(call->space, function, err);
    struct value *result = ok ? value_new(call->arena, VALUE_OBJECT) : NULL;

    function_release(function);
    value_set(result, "name", value_string(call->arena, args->name));
    return result;
}

static struct value *serve_delete(const struct command_call *call, struct error *err)
{
    (void)err;
    functions_delete(call->space, ((const struct put_args *)call->call.args)->name);
    return value_new(call->arena, VALUE_NULL);
}

const struct command function_commands[] = {
    {{"function_put", "Keep a program under a name, to be called as an operation is.",
      "{\"name\": \"twice\", \"inputs\": [\"x\"], \"steps\": [\"$y = 2 * $x\"], "
      "\"return\": [\"$y\"]}",
      put_params, sizeof(struct put_args)},
     serve_put,
     ROLE_WRITE},
    {{"function_delete", "Remove a function.", "{\"name\": \"absent\"}",
      (const struct param[]){
          {PARAM(put_args, name, PARAM_NAME), .required = true, .doc = "Its name."}, {0}},
      sizeof(struct put_args)},
     serve_delete,
     ROLE_WRITE},
    {{0}},
};
