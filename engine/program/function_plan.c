#include "engine/program/function_plan.h"

#include <string.h>

#include "engine/program/compute.h"
#include "engine/program/function_table.h"

/* As in the other operations on functions, `name` may say which. */
static struct value *dry_call(struct arena *arena, const struct value *given)
{
    struct value *args = value_new(arena, VALUE_OBJECT);

    if (given->kind == VALUE_OBJECT)
        VALUE_FOR_EACH (item, given)
            value_set(args, item->key, value_borrow(arena, item));
    if (!value_find(args, "function"))
        value_set(args, "function", value_take(args, "name"));
    value_take(args, "dry_run");
    value_set(args, "dry_run", value_bool(arena, true));
    return args;
}

static void keep_results(struct arena *arena, struct value *args, const struct function *function)
{
    const char *const *results = function->op.results;
    struct value *out = results ? value_new(arena, VALUE_OBJECT) : value_string(arena, "_.0");

    for (int i = 0; results && results[i]; i++) {
        const char *name = arena_printf(arena, "_.%d", i);

        value_set(out, results[i], name ? value_string(arena, name) : NULL);
    }
    value_set(args, "out", out);
}

/* With the inputs sent and resident, on each device. A way of calling that this caller may not use
 * is no failure. */
static bool rehearse_too(struct engine *engine, const struct request *call, struct error *err)
{
    bool ok = true;

    for (int i = 0; ok && i < 2 * engine->pool->device_count; i++)
        ok = compute_rehearsal(engine, call, i % 2, &engine->pool->devices[i / 2], err) ||
             (error_http_status(err->code) < 500 && err->code != ERROR_CANCELLED);
    return ok;
}

/* A plan also depends on where the inputs are, and on whether results are kept. */
struct value *function_plan(struct engine *engine, const struct request *request, struct error *err)
{
    struct request call = *request;
    struct value *args = dry_call(request->arena, request->args);
    const char *name = value_word(value_find(args, "function"));
    const struct function *function = name ? functions_hold(&call, name, err) : NULL;

    if (request->arena->exhausted && !error_no_memory(err))
        return NULL;
    call.args = args;
    struct value *reply = compute_rehearsal(engine, &call, false, NULL, err);
    if (!reply || !rehearse_too(engine, &call, err))
        return NULL;
    if (!function || function->result_count == 0 || value_find(args, "out"))
        return reply;
    keep_results(request->arena, args, function);
    return rehearse_too(engine, &call, err) ? reply : NULL;
}
