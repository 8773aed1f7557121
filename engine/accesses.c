#include "engine/accesses.h"

#include <string.h>

#include "engine/bind/bind.h"
#include "engine/engine.h"

struct walk {
    struct arena *arena;
    struct access *accesses;
};

static void add_name(struct walk *walk, const char *name, bool writes)
{
    struct access *access = name && *name != '$' ? arena_alloc(walk->arena, sizeof *access) : NULL;

    if (access) {
        *access = (struct access){name, writes, walk->accesses};
        walk->accesses = access;
    }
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

static bool add_call(struct walk *walk, const struct value *call, bool is_step);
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
    case ACCESS_STEPS:
        if (value->kind == VALUE_LIST)
            VALUE_FOR_EACH (step, value)
                if (!add_call(walk, step, true))
                    break;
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

/* Returns false for a call that names no operation that could run there. */
static bool add_call(struct walk *walk, const struct value *call, bool is_step)
{
    const char *name = value_word(value_find(call, "op"));
    const struct op *op = name ? catalog_named(engine_catalog(), name) : NULL;

    if (!op || (is_step && !op->infer))
        return false;
    add_arguments(walk, call, op->params, engine_common_params(op));
    return true;
}

struct access *accesses_list(struct arena *arena, const struct value *call)
{
    struct walk walk = {arena};

    add_call(&walk, call, false);
    return walk.accesses;
}
