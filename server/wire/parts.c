#include "server/wire/parts.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

struct resolver {
    struct arena *arena;
    struct parts *parts;
    int capacity, max_parts;
    struct error *err;
};

static bool has_items(const struct value *value)
{
    return value->kind == VALUE_LIST || value->kind == VALUE_OBJECT;
}

static bool read_natural(const struct value *value, int64_t *natural)
{
    if (value->kind == VALUE_REAL && fabs(value->real) < 0x1p53 &&
        value->real == trunc(value->real))
        *natural = (int64_t)value->real;
    else
        *natural = value->kind == VALUE_INT ? value->integer : -1;
    return *natural >= 0;
}

static bool read_shape(const struct value *value, struct shape *shape)
{
    if (!value)
        return false;
    if (value->kind != VALUE_LIST)
        return read_natural(value, &shape->dims[shape->ndim++]);
    VALUE_FOR_EACH (item, value)
        if (shape->ndim == MAX_DIMS || !read_natural(item, &shape->dims[shape->ndim++]))
            return false;
    return true;
}

static bool is_text(const struct value *value, const char *text)
{
    return value->kind == VALUE_STRING && strcmp(value->string, text) == 0;
}

static bool read_reference(const struct value *reference, const char *param,
                           struct value_array *array, struct error *err)
{
    const struct value *dtype = value_unwrap(value_find(reference, "dtype"));
    const struct value *order = value_unwrap(value_find(reference, "order"));

    if (!dtype || dtype->kind != VALUE_STRING || !dtype_from_name(dtype->string, &array->dtype))
        return error_invalid(err, param,
                             "binary data needs a dtype: bool, int8 to int64, uint8 to uint64, "
                             "float16 to float64, complex64 or complex128");
    if (!read_shape(value_find(reference, "shape"), &array->shape))
        return error_invalid(err, param,
                             "binary data needs a shape: up to %d lengths, none of them negative",
                             MAX_DIMS);
    if (order && !is_text(order, "C") && !is_text(order, "F"))
        return error_invalid(err, param, "the order of binary data is \"C\" or \"F\"");
    if (reference->count != (order ? 4 : 3))
        return error_invalid(err, param,
                             "a part reference takes only dtype, shape, part and order, once each");
    array->fortran = order && is_text(order, "F");
    return shape_check(&array->shape, array->dtype, param, err);
}

static struct value_array **find_slot(struct resolver *resolver, int index)
{
    struct parts *parts = resolver->parts;

    if (index >= resolver->capacity) {
        resolver->capacity = 2 * index + 4;
        struct value_array **items =
            arena_alloc(resolver->arena, (size_t)resolver->capacity * sizeof(struct value_array *));
        if (!items)
            return NULL;
        for (int i = 0; i < parts->count; i++)
            items[i] = parts->items[i];
        parts->items = items;
    }
    parts->count = MAX(parts->count, index + 1);
    return &parts->items[index];
}

static bool resolve_reference(struct resolver *resolver, struct value *reference, const char *param)
{
    struct value_array *array = arena_alloc(resolver->arena, sizeof *array);
    struct error *err = resolver->err;
    int64_t index;

    if (!array)
        return error_no_memory(err);
    if (!read_natural(value_unwrap(value_find(reference, "part")), &index))
        return error_invalid(err, param, "\"part\" takes the number of a binary part, from 0");
    if (index >= resolver->max_parts)
        return error_set(err, ERROR_TOO_LARGE, param,
                         "part %" PRId64 " is beyond the %d that --max-parts allows", index,
                         resolver->max_parts);
    if (!read_reference(reference, param, array, err))
        return false;
    struct value_array **slot = find_slot(resolver, (int)index);
    if (!slot)
        return error_no_memory(err);
    if (!*slot)
        *slot = array;
    else if ((*slot)->dtype != array->dtype || (*slot)->fortran != array->fortran ||
             !shape_equal(&(*slot)->shape, &array->shape))
        return error_invalid(err, param,
                             "part %" PRId64 " is described in two ways; give each array its own",
                             index);
    *reference = (struct value){
        .kind = VALUE_ARRAY, .key = reference->key, .next = reference->next, .array = *slot};
    return true;
}

static bool resolve_within(struct resolver *resolver, struct value *parent, const char *param)
{
    VALUE_FOR_EACH (item, parent) {
        const char *blamed = item->key ? item->key : param;

        if (value_find(item, "part") ? !resolve_reference(resolver, item, blamed)
                                     : has_items(item) && !resolve_within(resolver, item, blamed))
            return false;
    }
    return true;
}

bool parts_resolve(struct arena *arena, struct value *args, int max_parts, struct parts *parts,
                   struct error *err)
{
    struct resolver resolver = {arena, parts, 0, max_parts, err};

    *parts = (struct parts){0};
    if (!resolve_within(&resolver, args, NULL))
        return false;
    for (int i = 0; i < parts->count; i++)
        if (!parts->items[i])
            return error_invalid(err, NULL,
                                 "nothing refers to part %d; number parts from 0, without gaps", i);
    return true;
}

static size_t count_arrays(const struct value *value)
{
    size_t count = value->kind == VALUE_ARRAY;

    if (has_items(value))
        VALUE_FOR_EACH (item, value)
            count += count_arrays(item);
    return count;
}

static void extract(struct arena *arena, struct value *value, struct parts *parts)
{
    if (has_items(value)) {
        VALUE_FOR_EACH (item, value)
            extract(arena, item, parts);
    } else if (value->kind == VALUE_ARRAY) {
        struct value_array *array = value->array;

        *value = (struct value){.kind = VALUE_OBJECT, .key = value->key, .next = value->next};
        value->first = value->last = NULL;
        value_set(value, "dtype", value_string(arena, dtype_name(array->dtype)));
        value_set(value, "shape", value_shape(arena, &array->shape));
        value_set(value, "part", value_int(arena, parts->count));
        if (array->fortran)
            value_set(value, "order", value_string(arena, "F"));
        parts->items[parts->count++] = array;
    }
}

bool parts_extract(struct arena *arena, struct value *reply, struct parts *parts, struct error *err)
{
    *parts =
        (struct parts){0, arena_alloc(arena, count_arrays(reply) * sizeof(struct value_array *))};
    if (parts->items)
        extract(arena, reply, parts);
    return !arena->exhausted || error_no_memory(err);
}

size_t parts_size(const struct parts *parts, int index)
{
    return shape_bytes(&parts->items[index]->shape, parts->items[index]->dtype);
}

size_t parts_total_size(const struct parts *parts)
{
    size_t size_bytes = 0;

    for (int i = 0; i < parts->count; i++)
        size_bytes += parts_size(parts, i);
    return size_bytes;
}
