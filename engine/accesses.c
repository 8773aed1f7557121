#include "engine/accesses.h"

#include <string.h>

#include "engine/bind/bind.h"
#include "engine/operations.h"
#include "engine/program/program_ops.h"
#include "engine/program/step.h"

struct walk {
    struct arena *arena;
    struct reach reach;
    struct function_source source;
    struct function_finder finder;
    struct script_reader reader;
};

static void prepend(struct walk *walk, struct access **list, const char *name, bool writes)
{
    struct access *access = name ? arena_alloc(walk->arena, sizeof *access) : NULL;

    if (access) {
        *access = (struct access){name, writes, *list};
        *list = access;
    }
}

static void add_name(struct walk *walk, const char *name, bool writes)
{
    if (name && *name != '$')
        prepend(walk, &walk->reach.accesses, name, writes);
}

static const char *function_key(struct walk *walk, const char *name)
{
    return name ? arena_printf(walk->arena, "()%s", name) : NULL;
}

static void claim_function(struct walk *walk, const char *name, bool writes)
{
    add_name(walk, function_key(walk, name), writes);
    walk->reach.claims_function = true;
}

/* The call will hold a function that exists. Any other must stay absent until it has failed. */
static struct function *find_callee(void *context, const char *name, struct error *err)
{
    struct walk *walk = context;
    struct function *function = walk->source.find(walk->source.context, name, err);

    prepend(walk, &walk->reach.callees, function_key(walk, name), false);
    if (!function)
        claim_function(walk, name, false);
    return function;
}

/* One name, or a list or an object of them. */
static void add_names(struct walk *walk, const struct value *value, bool writes)
{
    if (value->kind != VALUE_LIST && value->kind != VALUE_OBJECT) {
        add_name(walk, value_word(value), writes);
        return;
    }
    VALUE_FOR_EACH (item, value)
        add_name(walk, value_word(item), writes);
}

static const struct param *find_param(const struct param *param, const char *key)
{
    for (; param && param->name; param++)
        if (*param->name == *key && strcmp(param->name, key) == 0)
            return param;
    return NULL;
}

static bool is_true(const struct param *param, const struct value *value)
{
    struct error ignored;
    bool flag = false;

    return bind_value(&(struct binder){.err = &ignored}, param, value, &flag) && flag;
}

static void add_arguments(struct walk *walk, const struct value *object, const struct param *own,
                          const struct param *common);

static void add_by_kind(struct walk *walk, const struct param *param, const struct value *value)
{
    if ((param->kind == PARAM_ARRAYS || param->kind == PARAM_SLICES) && value->kind == VALUE_LIST)
        add_names(walk, value, false);
    else if (param->kind == PARAM_ARRAY || param->kind == PARAM_NAME || param->varies)
        add_name(walk, value_word(value), false);
    else if (param->kind == PARAM_OBJECT && value->kind == VALUE_OBJECT)
        add_arguments(walk, value, param->fields, NULL);
}

/* What functions touch inside is added once for each, at the end. */
static void add_script(struct walk *walk, const struct script *script)
{
    for (const struct statement *at = script->first; at; at = at->next) {
        add_arguments(walk, at->args, at->op->params, call_params);
        if (at->kind == STATEMENT_LOOP)
            add_script(walk, &at->body);
    }
}

static void add_argument(struct walk *walk, const struct param *param, const struct value *value)
{
    switch (param->access) {
    case ACCESS_BY_KIND:
        add_by_kind(walk, param, value);
        break;
    case ACCESS_READS:
    case ACCESS_WRITES:
        add_names(walk, value, param->access == ACCESS_WRITES);
        break;
    case ACCESS_READS_KEYS:
        if (value->kind == VALUE_OBJECT)
            VALUE_FOR_EACH (item, value)
                add_name(walk, item->key, false);
        break;
    case ACCESS_STEPS: /* they are read as a script */
        break;
    case ACCESS_READS_FUNCTION:
    case ACCESS_WRITES_FUNCTION:
        claim_function(walk, value_word(value), param->access == ACCESS_WRITES_FUNCTION);
        break;
    }
}

static void add_arguments(struct walk *walk, const struct value *object, const struct param *own,
                          const struct param *common)
{
    bool overwrites = false;

    VALUE_FOR_EACH (item, object) {
        const struct param *param = find_param(own, item->key);

        if (!param)
            param = find_param(common, item->key);
        if (!param || item->kind == VALUE_NULL)
            continue;
        overwrites = overwrites || (param->overwrites && is_true(param, item));
        add_argument(walk, param, item);
    }
    if (overwrites)
        add_name(walk, value_word(value_find(object, own->name)), true);
}

static bool read_function_call(struct walk *walk, const char *name, const struct value *args,
                               struct script *script, struct error *err)
{
    struct script body;
    const struct op *table = function_finder_find(&walk->finder, name, &body, err);

    return table && script_of_function(walk->arena, table, &body, args, script, err);
}

/* False for a call that has no steps, or whose steps will be refused. */
static bool read_script(struct walk *walk, const struct op *op, const struct value *args,
                        struct script *script)
{
    const struct param *steps = find_param(op->params, "steps");
    const char *function = program_function_name(op->name, args);
    struct error ignored;

    if (op == &op_eval)
        return script_read_eval(&walk->reader, args, call_params, script, &ignored);
    if (function)
        return read_function_call(walk, function, args, script, &ignored);
    return steps && steps->access == ACCESS_STEPS &&
           script_read(&walk->reader, value_find(args, steps->name), script, &ignored);
}

static void add_functions(struct walk *walk)
{
    for (const struct function_use *use = walk->finder.uses; use; use = use->next)
        for (int i = 0; i < use->function->access_count; i++)
            add_name(walk, use->function->accesses[i].name, use->function->accesses[i].writes);
}

struct reach reach_of(struct arena *arena, const char *op_name, const struct value *args,
                      struct function_source source, int64_t max_steps)
{
    const struct op *op = op_name ? catalog_named(engine_catalog(), op_name) : NULL;
    struct walk walk = {arena, .source = source};
    struct script script;

    if (!op || args->kind != VALUE_OBJECT)
        return walk.reach;
    walk.finder = (struct function_finder){{find_callee, &walk}, arena};
    walk.reader = (struct script_reader){arena, engine_catalog(), max_steps, function_finder_find,
                                         &walk.finder};
    add_arguments(&walk, args, op->params, engine_common_params(op));
    /* A command only keeps its steps. */
    if (read_script(&walk, op, args, &script) && op_takes_program(op)) {
        add_script(&walk, &script);
        add_functions(&walk);
    }
    walk.reach.functions = walk.finder.uses;
    return walk.reach;
}
