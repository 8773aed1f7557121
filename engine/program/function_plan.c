#include "engine/program/function_plan.h"

#include <string.h>

#include "engine/base/value_copy.h"
#include "engine/program/compute.h"
#include "engine/program/function_table.h"

/* As in the other operations on functions, `name` may say which. */
static struct value *dry_call(struct arena *arena, const struct value *given)
{
    struct value *args = value_clone(arena, given);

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

/* A plan also depends on whether inputs come with the call, and on whether results are kept. Of the
 * other ways, one that this caller may not use is no failure. */
struct value *function_plan(struct engine *engine, const struct request *request, struct error *err)
{
    struct request call = *request;
    struct value *args = dry_call(request->arena, request->args);
    const char *name = value_word(value_find(args, "function"));
    struct error ignored;

    if (request->arena->exhausted && !error_no_memory(err))
        return NULL;
    struct function *found =
        name && !call.function ? functions_find(call.caller.space, name, &ignored) : NULL;
    call.function = found ? found : call.function;
    call.args = args;
    struct value *reply = compute_rehearsal(engine, &call, false, err);
    if (reply)
        compute_rehearsal(engine, &call, true, &ignored);
    if (reply && call.function && call.function->result_count > 0 && !value_find(args, "out")) {
        keep_results(request->arena, args, call.function);
        compute_rehearsal(engine, &call, false, &ignored);
        compute_rehearsal(engine, &call, true, &ignored);
    }
    function_release(found);
    return reply;
}
