#include "engine/program/define.h"

#include <stdlib.h>
#include <string.h>

#include "engine/base/value_copy.h"
#include "engine/bind/name.h"
#include "engine/program/expand.h"
#include "engine/program/liveness.h"

static const char *plain(const char *name)
{
    return name + (*name == '$');
}

static bool copy_definition(struct function *function, const struct value *given, struct error *err)
{
    static const char *const keys[] = {"inputs", "defaults", "steps", "return", "doc"};
    struct value *definition = value_new(&function->arena, VALUE_OBJECT);

    for (size_t i = 0; i < COUNT_OF(keys); i++) {
        const struct value *item = value_find(given, keys[i]);

        if (item && item->kind != VALUE_NULL)
            value_set(definition, keys[i], value_clone(&function->arena, item));
    }
    function->definition = definition;
    return !function->arena.exhausted || error_no_memory(err);
}

/* A list of names, or one. No two may be the same but for a `$`. Returns how many, or -1. */
static int read_names(struct function *function, const char *key, int most, const char ***names,
                      struct error *err)
{
    const struct value *list = value_find(function->definition, key);
    const bool is_list = list && list->kind == VALUE_LIST;
    const int count = is_list ? list->count : list != NULL;
    const struct value *item = is_list ? list->first : list;

    if (count > most) {
        error_record(err, ERROR_TOO_LARGE, key, "%s has %d names, and at most %d are allowed", key,
                     count, most);
        return -1;
    }
    *names = arena_alloc(&function->arena, (size_t)count * sizeof **names);
    bool ok = *names || error_no_memory(err);
    for (int i = 0; ok && i < count; i++, item = item->next) {
        const char *name = (*names)[i] = value_word(item);

        ok = name ? name_check(plain(name), key, err)
                  : error_invalid(err, key, "%s lists names, not %s", key, value_kind_name(item));
        for (int j = 0; ok && j < i; j++)
            ok = strcmp(plain(name), plain((*names)[j])) != 0 ||
                 error_invalid(err, key, "%s has \"%s\" twice", key, plain(name));
    }
    return ok ? count : -1;
}

static bool is_reserved(const char *key)
{
    static const char *const of_messages[] = {"op", "function", "id", "token", "chain", "part"};
    const struct param *param = call_params;

    for (size_t i = 0; i < COUNT_OF(of_messages); i++)
        if (strcmp(of_messages[i], key) == 0)
            return true;
    while (param->name && strcmp(param->name, key) != 0)
        param++;
    return param->name != NULL;
}

static bool read_inputs(struct function *function, struct error *err)
{
    const char **keys = NULL;
    const int count = read_names(function, "inputs", FUNCTION_MAX_INPUTS, &keys, err);

    if (count < 0)
        return false;
    function->input_count = count;
    function->inputs = arena_alloc(&function->arena, (size_t)count * sizeof *function->inputs);
    for (int i = 0; function->inputs && i < count; i++) {
        keys[i] = plain(keys[i]);
        function->inputs[i] = arena_printf(&function->arena, "$%s", keys[i]);
        if (is_reserved(keys[i]))
            return error_invalid(err, "inputs",
                                 "an input cannot be called \"%s\", which is a key of every call",
                                 keys[i]);
    }
    struct param *params = script_array_params(&function->arena, keys, count);
    for (int i = 0; params && i < count; i++) {
        const struct value *fallback =
            value_find(value_find(function->definition, "defaults"), keys[i]);

        params[i].required = !fallback || fallback->kind == VALUE_NULL;
    }
    function->op.params = params;
    function->op.args_bytes = (size_t)count * sizeof(struct tensor *);
    return !function->arena.exhausted || error_no_memory(err);
}

static bool read_returns(struct function *function, struct error *err)
{
    const int count = read_names(function, "return", FUNCTION_MAX_RESULTS, &function->returns, err);

    if (count < 0)
        return false;
    const char **results = arena_alloc(&function->arena, (size_t)(count + 1) * sizeof *results);
    for (int i = 0; results && i < count; i++)
        results[i] = plain(function->returns[i]);
    function->result_count = count;
    function->op.results = count == 1 ? NULL : results;
    return results || error_no_memory(err);
}

static bool read_steps(struct function *function, const struct engine *engine,
                       struct function_source source, struct error *err)
{
    struct function_finder finder = {source, &function->arena};
    const struct script_reader reader = {&function->arena, engine->catalog,
                                         engine->limits.max_steps, function_finder_find, &finder};

    if (!script_read(&reader, value_find(function->definition, "steps"), &function->script, err))
        return false;
    function->uses = finder.uses;
    return function->script.depth < SCRIPT_MAX_DEPTH ||
           error_set(err, ERROR_TOO_LARGE, "steps",
                     "loops and functions nest at most %d deep, this function included",
                     SCRIPT_MAX_DEPTH);
}

/* Gives the names among them as operands. */
static bool check_defaults(const struct function *function, struct binder *binder)
{
    const struct value *defaults = value_find(function->definition, "defaults");
    struct param params[FUNCTION_MAX_INPUTS + 1] = {{0}};
    struct tensor *values[FUNCTION_MAX_INPUTS];

    for (int i = 0; i < function->input_count; i++) {
        params[i] = function->op.params[i];
        params[i].required = false;
    }
    if (defaults &&
        !bind_object(binder, defaults, "defaults", &(struct binding){params, values, 0}, 1))
        return false;
    for (const struct operand *operand = binder->operands; operand; operand = operand->next)
        if (operand->lacks_data || (operand->name && *operand->name == '$'))
            return error_invalid(binder->err, "defaults",
                                 "the default of %s must be a number, an array or a resident name",
                                 operand->param->name);
    return true;
}

static bool list_accesses(struct function *function, const struct program *program,
                          const struct operand *defaults)
{
    struct arena *arena = &function->arena;
    size_t most = FUNCTION_MAX_INPUTS;

    for (const struct symbol *symbol = program->scope.symbols; symbol; symbol = symbol->next)
        most += !symbol_is_temporary(symbol);
    struct function_access *access = function->accesses = arena_alloc(arena, most * sizeof *access);
    if (!access)
        return false;
    for (const struct symbol *symbol = program->scope.symbols; symbol; symbol = symbol->next)
        if (!symbol_is_temporary(symbol))
            *access++ = (struct function_access){symbol->name, symbol->loaded_for != NULL,
                                                 symbol_is_published(symbol)};
    for (; defaults; defaults = defaults->next)
        if (defaults->name)
            *access++ = (struct function_access){defaults->name, true, false, true};
    function->access_count = (int)(access - function->accesses);
    return true;
}

static bool is_one_graph(const struct program *program)
{
    for (int i = 0; i < program->step_count; i++) {
        const struct step *step = program->steps[i];

        if (step->loop || step->call.op->measure || step->call.op->prepare || step->common.group)
            return false;
    }
    return true;
}

/* Binds a call that gives a number for each input, as far as that goes without data. */
static bool check_steps(struct function *function, struct engine *engine,
                        const struct request *request, struct error *err)
{
    struct program program;
    struct script script;

    program_begin(&program, engine, request, err);
    program.has_freed = true;
    struct binder binder = {&program.arena, engine->pool, err};
    struct value *args = value_new(&program.arena, VALUE_OBJECT);
    for (int i = 0; i < function->input_count; i++)
        value_set(args, function->op.params[i].name, value_int(&program.arena, 0));
    const bool ok = graph_require(&program.graph,
                                  (!program.arena.exhausted || error_no_memory(err)) &&
                                      check_defaults(function, &binder) &&
                                      script_of_function(&program.arena, &function->op,
                                                         &function->script, args, &script, err)) &&
                    expand_script(&program, &script, true) && liveness_find(&program) &&
                    (list_accesses(function, &program, binder.operands) || error_no_memory(err));
    function->is_one_graph = ok && is_one_graph(&program);
    expand_blame(&program);
    program_end(&program);
    return ok;
}

static bool fill(struct function *function, struct engine *engine, const struct request *request,
                 const struct value *definition, struct function_source source, struct error *err)
{
    if (!copy_definition(function, definition, err) || !read_inputs(function, err) ||
        !read_returns(function, err) || !read_steps(function, engine, source, err))
        return false;
    const char *doc = value_word(value_find(function->definition, "doc"));
    function->op.summary = doc ? doc : "";
    return check_steps(function, engine, request, err);
}

struct function *function_define(struct engine *engine, const struct request *request,
                                 const char *name, const struct value *definition,
                                 struct function_source source, struct error *err)
{
    static _Atomic uint64_t last_serial;
    struct function *function = calloc(1, sizeof *function);
    struct program_budget budget;

    if (!function) {
        error_no_memory(err);
        return NULL;
    }
    program_budget_init(&budget, engine->pool, &request->caller);
    function->arena.budget = &budget.arenas;
    function->references = 1;
    function->serial = ++last_serial;
    function->op = (struct op){arena_string(&function->arena, name, strlen(name)), .splits = true};
    if (fill(function, engine, request, definition, source, err)) {
        arena_leave_budget(&function->arena);
    } else {
        function_release(function);
        function = NULL;
        if (budget.has_refused) {
            *err = budget.refusal;
            error_prefix(err, "the function is too large to define: ");
        }
    }
    program_budget_end(&budget);
    return function;
}
