#include "server/describe/openapi.h"

#include <string.h>

#include "engine/base/value_copy.h"
#include "engine/program/function_table.h"
#include "engine/program/program_ops.h"
#include "server/describe/catalog.h"
#include "server/openapi_base.h"
#include "server/wire/json_read.h"
#include "server/wire/json_write.h"

/* A line for each method of a path, and for each schema. */
enum { INDENTED_LEVELS = 3, MAX_DEPTH = 32 };

/* The schema in openapi_base.json that each kind refers to. NULL: it is built from the parameter,
 * or is anything. */
static const char *const kind_schemas[PARAM_ANY + 1] = {
    [PARAM_BOOL] = "Boolean",    [PARAM_INT] = "Integer",         [PARAM_REAL] = "Number",
    [PARAM_STRING] = "String",   [PARAM_NAME] = "Name",           [PARAM_DTYPE] = "Dtype",
    [PARAM_DEVICE] = "Device",   [PARAM_PLACE] = "Place",         [PARAM_INTS] = "Integers",
    [PARAM_NUMBERS] = "Literal", [PARAM_SLICES] = "Slices",       [PARAM_ARRAY] = "Array",
    [PARAM_ARRAYS] = "Arrays",   [PARAM_REAL_OR_ENUM] = "Number",
};

struct named_schema {
    const char *name, *schema;
};

/* Those of the parameters that take any value, by their names. */
static const struct named_schema any_schemas[] = {
    {"out", "Out"},
    {"steps", "Steps"},
    {"return", "Names"},
    {"inputs", "Names"},
    {"free", "Names"},
    {"names", "Names"},
    {"if_version", "Versions"},
    {"defaults", "Defaults"},
    {"args", "Object"},
    {0},
};

/* Those of the commands' results. Any other is just an object. */
static const struct named_schema result_schemas[] = {
    {"get", "Result"},
    {"info", "Info"},
    {"delete", "Deleted"},
    {"list", "ArrayPage"},
    {"shard_split", "Results"},
    {"upload_begin", "Upload"},
    {"upload_commit", "Info"},
    {"upload_abort", "Upload"},
    {"region_put", "Info"},
    {"read_file", "FileResults"},
    {"job", "Job"},
    {"job_cancel", "Job"},
    {"jobs", "Jobs"},
    {"devices", "Devices"},
    {"plans", "Plans"},
    {"plans_configure", "Plans"},
    {"plans_clear", "Plans"},
    {"ops", "Ops"},
    {"function_put", "Function"},
    {"function_get", "Function"},
    {"function_delete", "Deleted"},
    {"function_list", "FunctionPage"},
    {"pipeline_open", "Pipeline"},
    {"pipeline_close", "Pipeline"},
    {"pipeline_list", "Pipelines"},
    {0},
};

static const char *find_schema(const struct named_schema *table, const char *name)
{
    while (table->name && strcmp(table->name, name) != 0)
        table++;
    return table->schema;
}

static struct value *add_object(struct arena *arena, struct value *parent, const char *key)
{
    return value_set(parent, key, value_new(arena, VALUE_OBJECT));
}

static struct value *reference(struct arena *arena, const char *section, const char *name)
{
    struct value *object = value_new(arena, VALUE_OBJECT);

    value_set(object, "$ref",
              value_string(arena, arena_printf(arena, "#/components/%s/%s", section, name)));
    return object;
}

static struct value *enum_schema(struct arena *arena, const char *const *choices)
{
    struct value *schema = value_new(arena, VALUE_OBJECT);
    struct value *list = value_set(schema, "enum", value_new(arena, VALUE_LIST));

    for (; *choices; choices++)
        value_append(list, value_string(arena, *choices));
    return schema;
}

static struct value *object_schema(struct arena *arena, const struct param *own,
                                   const struct param *common);

/* A generated client would send a `default` as if its user had, and that can mean something else,
 * as for `offset` or beside `lower`. So the default is only described. */
static struct value *describe_param(struct arena *arena, const struct param *param)
{
    const struct value *fallback = catalog_default(arena, param);
    struct text text = {0};

    text_add(&text, param->doc ? param->doc : "");
    if (fallback) {
        text_add(&text, " Default: ");
        json_write(&text, fallback, &(struct error){0});
        text_add(&text, ".");
    }
    arena->exhausted |= text.failed;
    struct value *description = value_string(arena, text.bytes);
    text_clear(&text);
    return description;
}

static struct value *param_schema(struct arena *arena, const struct param *param)
{
    const char *named = param->kind == PARAM_ANY ? find_schema(any_schemas, param->name)
                                                 : kind_schemas[param->kind];
    struct value *schema = value_new(arena, VALUE_OBJECT);

    value_set(schema, "description", describe_param(arena, param));
    if (param->has_min)
        value_set(schema, "minimum", value_int(arena, param->min));
    if (param->kind == PARAM_ANY && !named)
        return schema;

    struct value *forms = value_set(schema, "anyOf", value_new(arena, VALUE_LIST));
    if (named)
        value_append(forms, reference(arena, "schemas", named));
    if (param->varies)
        value_append(forms, reference(arena, "schemas", "NumberArray"));
    if (param->choices)
        value_append(forms, enum_schema(arena, param->choices));
    if (param->fields)
        value_append(forms, object_schema(arena, param->fields, NULL));
    if (!param->required)
        value_set(add_object(arena, forms, NULL), "type", value_string(arena, "null"));
    return schema;
}

static struct value *object_schema(struct arena *arena, const struct param *own,
                                   const struct param *common)
{
    struct value *schema = value_new(arena, VALUE_OBJECT);

    value_set(schema, "type", value_string(arena, "object"));
    value_set(schema, "additionalProperties", value_bool(arena, false));
    struct value *required = value_set(schema, "required", value_new(arena, VALUE_LIST));
    struct value *properties = add_object(arena, schema, "properties");
    for (const struct param *param = own; param->name; param++) {
        value_set(properties, param->name, param_schema(arena, param));
        if (param->required)
            value_append(required, value_string(arena, param->name));
    }
    for (const struct param *param = common; param && param->name; param++)
        if (!value_find(properties, param->name))
            value_set(properties, param->name,
                      reference(arena, "schemas", arena_printf(arena, "common.%s", param->name)));
    return schema;
}

static void add_common_schemas(struct arena *arena, struct value *schemas,
                               const struct param *param)
{
    for (; param->name; param++) {
        const char *key = arena_printf(arena, "common.%s", param->name);

        if (key && !value_find(schemas, key))
            value_set(schemas, key, param_schema(arena, param));
    }
}

/* Adds the schemas that the operation needs and that are not there yet. Returns its own. */
static const char *add_schemas(struct arena *arena, struct value *schemas, const struct op *op)
{
    const struct param *common = engine_common_params(op);
    const char *name = arena_printf(arena, "args.%s", catalog_first_alike(op)->name);

    add_common_schemas(arena, schemas, common);
    if (name && !value_find(schemas, name)) {
        struct value *schema = value_set(schemas, name, object_schema(arena, op->params, common));

        if (op->needs_out)
            value_append(value_find(schema, "required"), value_string(arena, "out"));
        if (op_takes_any_key(op) && value_take(schema, "additionalProperties"))
            value_set(schema, "additionalProperties", reference(arena, "schemas", "Input"));
    }
    return name ? name : "";
}

/* Adds a copy of the component called Reply. */
static struct value *copy_reply(struct arena *arena, struct value *section, const char *name)
{
    return value_set(section, name, value_clone(arena, value_find(section, "Reply")));
}

/* Returns the name of the response whose `result` is the command's, which it adds if need be. */
static const char *add_response(struct arena *arena, struct value *components, const char *command)
{
    const char *listed = find_schema(result_schemas, command), *result = listed ? listed : "Object";
    const char *name = arena_printf(arena, "reply.%s", result);

    if (!name || value_find(value_find(components, "responses"), name))
        return name ? name : "";
    struct value *properties =
        value_find(copy_reply(arena, value_find(components, "schemas"), name), "properties");
    value_take(properties, "kept");
    value_take(properties, "result");
    value_set(properties, "result", reference(arena, "schemas", result));
    struct value *content =
        value_find(copy_reply(arena, value_find(components, "responses"), name), "content");
    struct value *json = value_find(content, "application/json");
    value_take(json, "schema");
    value_set(json, "schema", reference(arena, "schemas", name));
    return name;
}

static struct value *add_post(struct arena *arena, struct value *document, const char *path,
                              const char *id, const char *summary)
{
    struct value *post =
        add_object(arena, add_object(arena, value_find(document, "paths"), path), "post");

    value_set(post, "operationId", value_string(arena, id));
    value_set(post, "summary", value_string(arena, summary));
    return post;
}

/* Returns the description of the JSON body, which has no schema yet. */
static struct value *add_call(struct arena *arena, struct value *post, const char *response)
{
    struct value *parameters = value_set(post, "parameters", value_new(arena, VALUE_LIST));

    value_append(parameters, reference(arena, "parameters", "align"));
    value_append(parameters, reference(arena, "parameters", "format"));
    struct value *content = add_object(arena, add_object(arena, post, "requestBody"), "content");
    struct value *responses = add_object(arena, post, "responses");
    value_set(responses, "200", reference(arena, "responses", response));
    if (strcmp(response, "Reply") == 0) /* it computes, and so may be a job */
        value_set(responses, "202", reference(arena, "responses", "Accepted"));
    value_set(responses, "default", reference(arena, "responses", "Error"));
    return add_object(arena, content, "application/json");
}

static bool add_operation(struct arena *arena, struct value *document, const struct op *op,
                          struct error *err)
{
    struct value *components = value_find(document, "components");
    struct value *schemas = value_find(components, "schemas");
    struct value *post = add_post(arena, document, arena_printf(arena, "/v1/ops/%s", op->name),
                                  op->name, op->summary);
    struct value *json = add_call(
        arena, post,
        engine_common_params(op)->name ? "Reply" : add_response(arena, components, op->name));

    value_set(json, "schema", reference(arena, "schemas", add_schemas(arena, schemas, op)));
    return value_set(json, "example",
                     json_read(arena, op->example, strlen(op->example), MAX_DEPTH, NULL, err)) &&
           (!arena->exhausted || error_no_memory(err));
}

/* The keys that calls share have their schemas already, from the operation that calls functions. */
static void add_function(struct arena *arena, struct value *document, const struct op *function)
{
    struct value *post =
        add_post(arena, document, arena_printf(arena, "/v1/functions/%s", function->name),
                 arena_printf(arena, "function.%s", function->name), function->summary);

    /* Generators make a module of each tag, where function.get cannot clash with function_get. */
    value_append(value_set(post, "tags", value_new(arena, VALUE_LIST)),
                 value_string(arena, "functions"));
    value_set(add_call(arena, post, "Reply"), "schema",
              object_schema(arena, function->params, engine_common_params(&op_function_call)));
}

/* Names that start with `_` are private, such as those that a client makes for its own use. */
static void add_functions(struct arena *arena, struct value *document, struct name_space *space)
{
    size_t count = SIZE_MAX;
    const struct named_function *items =
        function_table_page(space->functions, arena, "", "", &count);

    for (size_t i = 0; i < count && !arena->exhausted; i++)
        if (*items[i].function->op.name != '_')
            add_function(arena, document, &items[i].function->op);
}

bool openapi_write_for(struct text *text, struct name_space *space, struct charge *charge,
                       struct error *err)
{
    enum { WEIGHT_WITH_TEXT = 2 };
    struct arena arena = {0};
    struct metering metering;
    struct value *document =
        json_read(&arena, OPENAPI_BASE, strlen(OPENAPI_BASE), MAX_DEPTH, NULL, err);
    bool ok = document != NULL;

    value_set(value_find(document, "info"), "version", value_string(&arena, ARRAYD_VERSION));
    value_set(value_find(value_find(document, "components"), "schemas"), "Dtype",
              enum_schema(&arena, dtype_names));
    for (int i = 0; ok && engine_catalog()->in_order[i]; i++)
        ok = add_operation(&arena, document, engine_catalog()->in_order[i], err);
    if (ok && space) {
        metering_begin(&metering, &arena, charge, WEIGHT_WITH_TEXT);
        add_functions(&arena, document, space);
        ok = metering_end(&metering, err);
    }
    ok = ok && json_write_indented(text, document, INDENTED_LEVELS, err);
    text_add(text, "\n");
    arena_clear(&arena);
    return ok && (!text->failed || error_no_memory(err));
}

bool openapi_write(struct text *text, struct error *err)
{
    return openapi_write_for(text, NULL, NULL, err);
}
