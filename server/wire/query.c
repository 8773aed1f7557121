#include "server/wire/query.h"

#include <string.h>
#include <strings.h>

#include "engine/engine.h"
#include "engine/program/program_ops.h"
#include "server/wire/json_read.h"

static struct value *read_word(struct arena *arena, const char *text, size_t length)
{
    struct error ignored;
    struct value *value = json_read(arena, text, length, MAX_DIMS + 2, NULL, &ignored);

    return value ? value : value_string(arena, arena_string(arena, text, length));
}

static struct value *read_list(struct arena *arena, const char *text)
{
    struct value *list = value_new(arena, VALUE_LIST);

    while (*text) {
        const size_t length = strcspn(text, ",");

        value_append(list, read_word(arena, text, length));
        text += length + (text[length] == ',');
    }
    return list;
}

/* A key without a value, as in `?keepdims`, is true. */
static struct value *read_bool(struct arena *arena, const char *text)
{
    if (!*text || strcmp(text, "1") == 0 || strcasecmp(text, "true") == 0)
        return value_bool(arena, true);
    if (strcmp(text, "0") == 0 || strcasecmp(text, "false") == 0)
        return value_bool(arena, false);
    return value_string(arena, text);
}

struct value *query_read(struct arena *arena, enum param_kind kind, const char *text)
{
    if (kind == PARAM_STRING || kind == PARAM_NAME || kind == PARAM_ENUM || kind == PARAM_DTYPE)
        return value_string(arena, text);
    if (kind == PARAM_BOOL)
        return read_bool(arena, text);
    if (*text && strchr("[{\"", *text))
        return read_word(arena, text, strlen(text));
    if (kind == PARAM_ANY) /* such as `out`, which is a name unless it is an object */
        return value_string(arena, text);
    if (kind == PARAM_ARRAYS || strchr(text, ',') || (kind == PARAM_INTS && !*text))
        return read_list(arena, text);
    return read_word(arena, text, strlen(text));
}

/* The parameter whose name is the first `length` bytes of the key. */
static const struct param *find_in(const struct param *params, const char *key, size_t length)
{
    for (; params->name; params++)
        if (strncmp(params->name, key, length) == 0 && !params->name[length])
            return params;
    return NULL;
}

static const struct param *find_param(const struct op *op, const char *key, size_t length)
{
    const struct param *own = find_in(op->params, key, length);

    return own ? own : find_in(engine_common_params(op), key, length);
}

enum param_kind query_kind_of(const struct op *op, const char *key)
{
    const struct param *param = find_param(op, key, strlen(key));

    return param ? param->kind : op_takes_any_key(op) ? PARAM_ARRAY : PARAM_STRING;
}

/* `shard_axis` is the field `axis` of the object `shard`. Returns whether the key is such a one. */
static bool add_field(struct arena *arena, struct value *args, const struct op *op, const char *key,
                      const char *text)
{
    const char *name = strchr(key, '_');
    const struct param *owner = name ? find_param(op, key, (size_t)(name++ - key)) : NULL;
    const struct param *field =
        owner && owner->fields ? find_in(owner->fields, name, strlen(name)) : NULL;

    if (!field)
        return false;
    struct value *object = value_find(args, owner->name);
    if (!object || object->kind != VALUE_OBJECT)
        object = value_set(args, owner->name, value_new(arena, VALUE_OBJECT));
    value_set(object, field->name, query_read(arena, field->kind, text));
    return true;
}

void query_add(struct arena *arena, struct value *args, const struct op *op, const char *key,
               const char *text)
{
    if (!*key && !text) /* a stray `&` has neither */
        return;
    text = text ? text : "";
    if (!add_field(arena, args, op, key, text))
        value_set(args, key, query_read(arena, query_kind_of(op, key), text));
}
