/* Every operation in one list: those of ops/, `run`, and the services. */
#include <assert.h>
#include <stdlib.h>
#include <string.h>

#include "engine/meeting.h"
#include "engine/program/run_op.h"
#include "engine/program/step.h"
#include "engine/service.h"
#include "engine/suggest.h"
#include "ops/registry.h"

enum { MAX_OPS = 320 };

static struct {
    pthread_once_t once;
    size_t count;
    const struct op *in_order[MAX_OPS], *by_name[MAX_OPS];
} catalog = {.once = PTHREAD_ONCE_INIT};

static void add(const struct op *op)
{
    assert(catalog.count < MAX_OPS);
    catalog.in_order[catalog.count] = op;
    catalog.by_name[catalog.count++] = op;
}

static void add_family(const struct op *family)
{
    for (; family->name; family++)
        add(family);
}

static int compare_names(const void *a, const void *b)
{
    return strcmp((*(const struct op *const *)a)->name, (*(const struct op *const *)b)->name);
}

static void build_catalog(void)
{
    static const struct service *const services[] = {
        array_services,  upload_services, file_services,   job_services,
        device_services, group_services,  catalog_services};

    for (const struct op *const *family = op_families; *family; family++)
        add_family(*family);
    add(&op_run);
    add_family(collective_ops);
    add_family(pair_ops);
    for (size_t i = 0; i < COUNT_OF(services); i++)
        for (const struct service *service = services[i]; service->op.name; service++)
            add(&service->op);
    qsort(catalog.by_name, catalog.count, sizeof(const struct op *), compare_names);
}

const struct op *engine_op_at(int position)
{
    pthread_once(&catalog.once, build_catalog);
    return (size_t)position < catalog.count ? catalog.in_order[position] : NULL;
}

const struct op *engine_op_named(const char *name)
{
    const struct op *key = &(struct op){.name = name};

    pthread_once(&catalog.once, build_catalog);
    const struct op *const *found =
        bsearch(&key, catalog.by_name, catalog.count, sizeof(const struct op *), compare_names);
    return found ? *found : NULL;
}

const struct op *engine_find_op(const char *name, struct error *err)
{
    const struct op *op = engine_op_named(name);
    struct suggestion suggestion = {.given = name};

    if (op)
        return op;
    for (size_t i = 0; i < catalog.count; i++)
        suggestion_offer(&suggestion, catalog.in_order[i]->name);
    if (suggestion.nearest)
        error_record(
            err, ERROR_NOT_FOUND, "op",
            "there is no operation \"%.64s\"; the nearest is \"%s\", and `ops` lists them all",
            name, suggestion.nearest);
    else
        error_record(err, ERROR_NOT_FOUND, "op",
                     "there is no operation \"%.64s\"; `ops` lists those that there are", name);
    return NULL;
}

const struct param *engine_common_params(const struct op *op)
{
    static const struct param none[] = {{0}};

    if (op == &op_run)
        return program_params;
    return op->infer ? call_params : none;
}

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

static struct value *serve_ops(const struct service_call *call, struct error *err)
{
    struct value *result = value_new(call->arena, VALUE_OBJECT);
    struct value *ops = value_set(result, "ops", value_new(call->arena, VALUE_LIST));

    (void)err;
    for (size_t i = 0; i < catalog.count; i++)
        value_append(ops, describe_op(call->arena, catalog.in_order[i]));
    return result;
}

const struct service catalog_services[] = {
    {{"ops", "List the operations.", "{}", (const struct param[]){{0}}, 0}, serve_ops},
    {{0}},
};
