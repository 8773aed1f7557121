#include "engine/bind/value.h"

#include <string.h>

struct value *value_new(struct arena *arena, enum value_kind kind)
{
    struct value *value = arena_alloc(arena, sizeof *value);

    if (value)
        value->kind = kind;
    return value;
}

static struct value *value_from(struct arena *arena, struct value model)
{
    struct value *value = value_new(arena, model.kind);

    if (value)
        *value = model;
    return value;
}

struct value *value_bool(struct arena *arena, bool boolean)
{
    return value_from(arena, (struct value){.kind = VALUE_BOOL, .boolean = boolean});
}

struct value *value_int(struct arena *arena, int64_t integer)
{
    return value_from(arena, (struct value){.kind = VALUE_INT, .integer = integer});
}

struct value *value_real(struct arena *arena, double real)
{
    return value_from(arena, (struct value){.kind = VALUE_REAL, .real = real});
}

struct value *value_complex(struct arena *arena, double real, double imaginary)
{
    return value_from(arena, (struct value){VALUE_COMPLEX, .real = real, .imaginary = imaginary});
}

struct value *value_string(struct arena *arena, const char *string)
{
    const char *copy = string ? arena_string(arena, string, strlen(string)) : NULL;

    return copy ? value_from(arena, (struct value){.kind = VALUE_STRING, .string = copy}) : NULL;
}

struct value *value_borrow(struct arena *arena, const struct value *value)
{
    struct value alone = *value;

    alone.next = NULL;
    return value_from(arena, alone);
}

struct value *value_hex(struct arena *arena, const unsigned char *bytes, size_t size_bytes)
{
    static const char digits[] = "0123456789abcdef";
    char *text = arena_alloc(arena, 2 * size_bytes + 1);

    for (size_t i = 0; text && i < size_bytes; i++) {
        text[2 * i] = digits[bytes[i] / 16];
        text[2 * i + 1] = digits[bytes[i] % 16];
    }
    return text ? value_string(arena, text) : NULL;
}

struct value *value_array(struct arena *arena, const struct value_array *array)
{
    struct value_array *copy = arena_alloc(arena, sizeof *copy);

    if (!copy)
        return NULL;
    *copy = *array;
    return value_from(arena, (struct value){.kind = VALUE_ARRAY, .array = copy});
}

struct value *value_shape(struct arena *arena, const struct shape *shape)
{
    struct value *list = value_new(arena, VALUE_LIST);

    for (int i = 0; i < shape->ndim; i++)
        value_append(list, value_int(arena, shape->dims[i]));
    return list;
}

struct value *value_error(struct arena *arena, const struct error *err)
{
    struct value *error = value_new(arena, VALUE_OBJECT);

    value_set(error, "code", value_string(arena, error_code_name(err->code)));
    value_set(error, "message", value_string(arena, err->message));
    value_set(error, "param",
              err->param[0] ? value_string(arena, err->param) : value_new(arena, VALUE_NULL));
    struct value *details = value_set(error, "details", value_new(arena, VALUE_OBJECT));
    for (int i = 0; i < err->detail_count; i++)
        value_set(details, err->details[i].key, value_int(arena, err->details[i].value));
    struct value *path =
        err->path_length > 1 ? value_set(details, "path", value_new(arena, VALUE_LIST)) : NULL;
    for (int i = err->path_length - 1; path && i >= 0; i--)
        value_append(path, value_int(arena, err->path[i]));
    return error;
}

struct value *value_append(struct value *list, struct value *item)
{
    if (!list || !item)
        return item;
    if (list->last)
        list->last->next = item;
    else
        list->first = item;
    list->last = item;
    list->count++;
    return item;
}

struct value *value_set(struct value *object, const char *key, struct value *item)
{
    if (item)
        item->key = key;
    return value_append(object, item);
}

struct value *value_add_layout(struct arena *arena, struct value *object, enum dtype dtype,
                               const struct shape *shape)
{
    value_set(object, "dtype", value_string(arena, dtype_name(dtype)));
    value_set(object, "shape", value_shape(arena, shape));
    value_set(object, "nbytes", value_int(arena, (int64_t)shape_bytes(shape, dtype)));
    return object;
}

struct value *value_find(const struct value *object, const char *key)
{
    if (!object || object->kind != VALUE_OBJECT)
        return NULL;
    VALUE_FOR_EACH (item, object)
        if (*item->key == *key && strcmp(item->key, key) == 0) /* the first test saves most calls */
            return item;
    return NULL;
}

struct value *value_take(struct value *object, const char *key)
{
    struct value *found = value_find(object, key), *previous = NULL;

    if (!found)
        return NULL;
    for (struct value *item = object->first; item != found; item = item->next)
        previous = item;
    *(previous ? &previous->next : &object->first) = found->next;
    if (object->last == found)
        object->last = previous;
    object->count--;
    found->next = NULL;
    return found;
}

const struct value *value_unwrap(const struct value *value)
{
    return value && value->kind == VALUE_LIST && value->count == 1 ? value->first : value;
}

const char *value_word(const struct value *value)
{
    value = value_unwrap(value);
    return value && value->kind == VALUE_STRING ? value->string : NULL;
}

const char *value_kind_name(const struct value *value)
{
    static const char *const names[] = {
        [VALUE_NULL] = "null",
        [VALUE_BOOL] = "a boolean",
        [VALUE_INT] = "an integer",
        [VALUE_UINT] = "an integer",
        [VALUE_REAL] = "a number",
        [VALUE_STRING] = "a string",
        [VALUE_LIST] = "a list",
        [VALUE_OBJECT] = "an object",
        [VALUE_ARRAY] = "a binary array",
        [VALUE_JSON] = "JSON text",
        [VALUE_COMPLEX] = "a complex number",
    };

    return names[value->kind];
}

bool value_array_read(const struct value_array *array, size_t offset, void *to, size_t size_bytes,
                      struct error *err)
{
    if (array->buffer)
        return buffer_read(array->buffer, array->offset_bytes + offset, to, size_bytes, err);
    if (size_bytes > 0)
        memcpy(to, (const char *)array->bytes + offset, size_bytes);
    return true;
}
