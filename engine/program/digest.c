#include "engine/program/digest.h"

#include <string.h>

#include "core/device/shards.h"

static uint64_t add_word(uint64_t digest, uint64_t word)
{
    return hash_bytes(digest, &word, sizeof word);
}

static uint64_t add_text(uint64_t digest, const char *text)
{
    return hash_bytes(digest, text, strlen(text) + 1);
}

static uint64_t add_layout(uint64_t digest, enum dtype dtype, const struct shape *shape)
{
    return hash_bytes(add_word(digest, dtype), shape->dims,
                      (size_t)shape->ndim * sizeof *shape->dims);
}

static bool is_local_key(const char *key)
{
    static const char *const keys[] = {"group", "device",     "out_device",
                                       "free",  "if_version", "timeout_ms",
                                       "async", "ttl",        "max_device_memory"};

    for (size_t i = 0; i < COUNT_OF(keys); i++)
        if (strcmp(keys[i], key) == 0)
            return true;
    return false;
}

static uint64_t add_value(uint64_t digest, const struct value *value)
{
    digest = add_word(digest, value->kind);
    switch (value->kind) {
    case VALUE_NULL:
        return digest;
    case VALUE_BOOL:
        return add_word(digest, value->boolean);
    case VALUE_COMPLEX:
        return hash_bytes(add_word(digest, value->big), &value->imaginary, sizeof value->imaginary);
    case VALUE_STRING:
    case VALUE_JSON:
        return add_text(digest, value->string);
    case VALUE_ARRAY: {
        const struct value_array *array = value->array;

        return hash_bytes(add_layout(digest, array->dtype, &array->shape), array->bytes,
                          array->bytes ? shape_bytes(&array->shape, array->dtype) : 0);
    }
    case VALUE_LIST:
    case VALUE_OBJECT:
        VALUE_FOR_EACH (item, value)
            if (value->kind == VALUE_LIST)
                digest = add_value(digest, item);
            else if (!is_local_key(item->key))
                digest = add_value(add_text(digest, item->key), item);
        return add_word(digest, value->kind);
    default:
        return add_word(digest, value->big);
    }
}

/* A function may be used many times over, but is written out as often, within --max-steps. */
static uint64_t add_functions(uint64_t digest, const struct function_use *uses)
{
    for (; uses; uses = uses->next)
        digest = add_functions(add_value(digest, uses->function->definition), uses->function->uses);
    return digest;
}

uint64_t digest_of_call(const struct program *program)
{
    const uint64_t digest = add_text(HASH_SEED, program->request.op);

    return add_functions(add_value(digest, program->request.args), program->functions);
}

uint64_t digest_of_input(const struct array *array)
{
    const struct shards *shards = buffer_shards(array->buffer);

    return add_word(add_layout(HASH_SEED, array->dtype, &array->shape), shards ? shards->stamp : 0);
}
