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

enum param_kind query_kind_of(const struct op *op, const char *key)
{
    const struct param *const tables[] = {op->params, engine_common_params(op)};

    for (size_t i = 0; i < COUNT_OF(tables); i++)
        for (const struct param *param = tables[i]; param->name; param++)
            if (strcmp(param->name, key) == 0)
                return param->kind;
    return op_takes_any_key(op) ? PARAM_ARRAY : PARAM_STRING;
}

void query_add(struct arena *arena, struct value *args, const struct op *op, const char *key,
               const char *text)
{
    if (*key || text) /* a stray `&` has neither */
        value_set(args, key, query_read(arena, query_kind_of(op, key), text ? text : ""));
}
