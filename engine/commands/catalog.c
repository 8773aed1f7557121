#include "engine/bind/catalog.h"

#include "engine/commands/command.h"

static struct value *describe_op(struct arena *arena, const struct op *op)
{
    struct value *item = value_new(arena, VALUE_OBJECT);

    value_set(item, "name", value_string(arena, op->name));
    value_set(item, "summary", value_string(arena, op->summary));
    struct value *params = value_set(item, "params", value_new(arena, VALUE_LIST));
    for (const struct param *param = op->params; param->name; param++) {
        struct value *entry = value_append(params, value_new(arena, VALUE_OBJECT));

        value_set(entry, "name", value_string(arena, param->name));
        value_set(entry, "required", value_bool(arena, param->required));
        value_set(entry, "doc", value_string(arena, param->doc));
    }
    struct value *results = value_set(item, "results", value_new(arena, VALUE_LIST));
    for (int i = 0; op->results && op->results[i]; i++)
        value_append(results, value_string(arena, op->results[i]));
    struct value *example = value_set(item, "example", value_new(arena, VALUE_JSON));
    if (example)
        example->string = op->example;
    return item;
}

static struct value *serve_ops(const struct command_call *call, struct error *err)
{
    struct value *result = value_new(call->arena, VALUE_OBJECT);
    struct value *ops = value_set(result, "ops", value_new(call->arena, VALUE_LIST));

    const struct catalog *catalog = call->engine->catalog;

    (void)err;
    for (int i = 0; i < catalog->count; i++)
        value_append(ops, describe_op(call->arena, catalog->in_order[i]));
    return result;
}

const struct command catalog_commands[] = {
    {{"ops", "List the operations.", "{}", (const struct param[]){{0}}, 0}, serve_ops},
    {{0}},
};
