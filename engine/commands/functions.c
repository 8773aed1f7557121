/* Keeping, reading, listing and deleting functions. Calling one computes, so that is in program/.
 */
#include <string.h>

#include "engine/base/value_copy.h"
#include "engine/commands/command.h"
#include "engine/functions/keep.h"
#include "engine/functions/record.h"
#include "engine/program/program_budget.h"

struct function_args {
    const char *name, *doc;
    const struct value *inputs, *defaults, *steps, *returns;
    struct keeping keeping;
};

struct page_args {
    const char *prefix, *after;
    int64_t limit;
};

enum { MAX_PAGE = 1000 };
/* The most that describing a function takes, and each of its inputs and results. */
enum { INFO_BYTES = 2048, NAME_BYTES = 256 };

/* Names are shown as a caller writes them, without the `$` that steps give them. */
static struct value *list_names(struct arena *arena, const char **names, int count)
{
    struct value *list = value_new(arena, VALUE_LIST);

    for (int i = 0; i < count; i++)
        value_append(list, value_string(arena, names[i] + (*names[i] == '$')));
    return list;
}

/* It borrows from the function. */
static struct value *describe(struct arena *arena, const struct named_function *item)
{
    const struct function *function = item->function;
    struct value *info = value_new(arena, VALUE_OBJECT);

    value_set(info, "name", value_string(arena, function->op.name));
    value_set(info, "inputs", list_names(arena, function->inputs, function->input_count));
    value_set(info, "results", list_names(arena, function->returns, function->result_count));
    if (*function->op.summary)
        value_set(
            info, "doc",
            value_borrow(arena, &(struct value){VALUE_STRING, .string = function->op.summary}));
    value_set(info, "nbytes", value_int(arena, function->record->size_bytes + item->copied_bytes));
    if (item->expires_ms)
        value_set(info, "expires_at", value_real(arena, (double)item->expires_ms / 1000));
    if (item->persisted)
        value_set(info, "persisted", value_bool(arena, true));
    return info;
}

static void end_budget(void *budget)
{
    program_budget_end(budget);
}

/* A short request can ask for a long reply, which is then held until its client reads it. */
static bool charge_reply(const struct command_call *call, size_t size_bytes, struct error *err)
{
    struct program_budget *budget = arena_alloc(call->arena, sizeof *budget);

    if (!budget)
        return error_no_memory(err);
    program_budget_init(budget, call->engine->pool, &call->request->caller);
    if (!arena_defer(call->arena, end_budget, budget))
        return error_no_memory(err);
    if (budget->arenas.take(&budget->arenas, size_bytes))
        return true;
    *err = budget->refusal;
    return false;
}

static struct value *serve_put(const struct command_call *call, struct error *err)
{
    const struct function_args *args = call->call.args;
    struct named_function kept;

    /* Room for the reply comes first, so that the change is never followed by a failure. */
    return arena_reserve(call->arena,
                         INFO_BYTES + (FUNCTION_MAX_INPUTS + FUNCTION_MAX_RESULTS) * NAME_BYTES) &&
                   functions_put(call->engine, call->request, args->name, call->request->args,
                                 &args->keeping, &kept, err)
               ? describe(call->arena, &kept)
               : NULL;
}

static struct value *serve_get(const struct command_call *call, struct error *err)
{
    static const char *const keys[] = {"defaults", "steps", "return"};
    const struct function_args *args = call->call.args;
    struct arena *arena = call->arena;
    struct named_function item;

    if (!function_table_read(call->space->functions, args->name, "name", &item, err) ||
        !arena_defer(call->arena, function_release, item.function))
        return NULL;
    if (!charge_reply(call, (size_t)item.function->record->size_bytes, err))
        return NULL;
    struct value *info = describe(arena, &item);
    for (size_t i = 0; i < COUNT_OF(keys); i++) {
        const struct value *value = value_find(item.function->definition, keys[i]);

        if (value)
            value_set(info, keys[i], value_clone(arena, value));
    }
    return info;
}

static struct value *serve_delete(const struct command_call *call, struct error *err)
{
    const struct function_args *args = call->call.args;
    struct value *result = value_new(call->arena, VALUE_OBJECT);

    value_set(result, "deleted", value_string(call->arena, args->name));
    return functions_delete(call->engine, call->space, args->name, err) ? result : NULL;
}

static size_t weigh_info(const struct function *function)
{
    return INFO_BYTES + strlen(function->op.summary) +
           (size_t)(function->input_count + function->result_count) * NAME_BYTES;
}

static struct value *serve_list(const struct command_call *call, struct error *err)
{
    const struct page_args *args = call->call.args;
    const size_t limit = (size_t)MIN(args->limit, MAX_PAGE);
    struct arena *arena = call->arena;
    size_t count = limit + 1, size_bytes = 0;
    const struct named_function *page =
        function_table_page(call->space->functions, arena, args->prefix ? args->prefix : "",
                            args->after ? args->after : "", &count);

    for (size_t i = 0; page && i < MIN(count, limit); i++)
        size_bytes += weigh_info(page[i].function);
    if (!page || !charge_reply(call, size_bytes, err))
        return NULL;
    struct value *result = value_new(arena, VALUE_OBJECT);
    struct value *functions = value_set(result, "functions", value_new(arena, VALUE_LIST));
    for (size_t i = 0; i < MIN(count, limit); i++)
        value_append(functions, describe(arena, &page[i]));
    value_set(result, "next",
              count > limit ? value_string(arena, page[limit - 1].function->op.name)
                            : value_new(arena, VALUE_NULL));
    return result;
}

#define NAME_PARAM PARAM(function_args, name, PARAM_NAME), .required = true

static const struct param put_params[] = {
    {NAME_PARAM, .access = ACCESS_WRITES_FUNCTION, .doc = "Replaces any function of this name."},
    {PARAM(function_args, inputs, PARAM_ANY),
     .doc = "Their names. Input `x` is the temporary `$x`."},
    {PARAM(function_args, defaults, PARAM_ANY), .doc = "An object with values for some inputs."},
    {PARAM(function_args, steps, PARAM_ANY), .access = ACCESS_STEPS, .required = true,
     .doc = "As in `run`."},
    {PARAM_AS("return", function_args, returns, PARAM_ANY),
     .doc = "The temporaries and names that are its results."},
    {PARAM(function_args, doc, PARAM_STRING), .doc = "What it does."},
    {PARAM_AS("ttl", function_args, keeping.ttl, PARAM_REAL), .no_default = true, AT_LEAST(0),
     .doc = "Seconds until the name expires."},
    {PARAM_AS("persist", function_args, keeping.persist, PARAM_BOOL),
     .doc = "Reply once it is durable in `--data-dir`, with the functions that it uses."},
    {0},
};

static const struct param get_params[] = {
    {NAME_PARAM, .access = ACCESS_READS_FUNCTION, .doc = "A function."}, {0}};
static const struct param delete_params[] = {
    {NAME_PARAM, .access = ACCESS_WRITES_FUNCTION, .doc = "A function."}, {0}};

static const struct param list_params[] = {
    {PARAM(page_args, prefix, PARAM_STRING), .doc = "Only names that start with this."},
    {PARAM(page_args, after, PARAM_STRING), .doc = "The `next` of the previous page."},
    {PARAM(page_args, limit, PARAM_INT), AT_LEAST(1), .fallback = MAX_PAGE,
     .doc = "The most functions in the page, up to 1,000."},
    {0},
};

const struct command function_commands[] = {
    {{"function_put", "Keep a program under a name, to be called as an operation is.",
      "{\"name\": \"twice\", \"inputs\": [\"x\"], \"steps\": [\"$y = 2 * $x\"], "
      "\"return\": [\"$y\"]}",
      put_params, sizeof(struct function_args)},
     serve_put,
     ROLE_WRITE},
    {{"function_get", "Read a function's definition.", "{\"name\": \"energy\"}", get_params,
      sizeof(struct function_args)},
     serve_get},
    {{"function_delete", "Remove a function. Calls and functions that use it are not disturbed.",
      "{\"name\": \"energy\"}", delete_params, sizeof(struct function_args)},
     serve_delete,
     ROLE_WRITE},
    {{"function_list", "List functions by name, a page at a time.", "{\"limit\": 10}", list_params,
      sizeof(struct page_args)},
     serve_list},
    {{0}},
};
