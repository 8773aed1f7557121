#include "engine/functions/archive.h"

#include <search.h>
#include <stdio.h>
#include <string.h>

#include "engine/bind/name.h"
#include "engine/functions/record.h"
#include "engine/program/define.h"

/* A file that was copied to another namespace shares nothing with its original. */
static int compare_versions(const void *first, const void *second)
{
    const struct function *a = first, *b = second;
    const int by_id = strcmp(a->record->id, b->record->id);

    return by_id ? by_id : strcmp(a->record->space->name, b->record->space->name);
}

struct packer {
    struct arena *arena;
    struct value *versions;
    void *packed; /* a tsearch tree */
    int64_t size_bytes;
};

/* It recurses no deeper than functions nest. */
static void pack(struct packer *packer, const struct function *function)
{
    struct arena *arena = packer->arena;

    if (arena->exhausted || tfind(function, &packer->packed, compare_versions))
        return;
    arena->exhausted |= !tsearch(function, &packer->packed, compare_versions);
    struct value *version = value_new(arena, VALUE_OBJECT);
    value_set(version, "id", value_string(arena, function->record->id));
    value_set(version, "name", value_string(arena, function->op.name));
    value_set(version, "persisted", value_bool(arena, function->record->signatures != NULL));
    struct value *uses = value_set(version, "uses", value_new(arena, VALUE_OBJECT));
    for (const struct function_use *use = function->uses; use; use = use->next) {
        pack(packer, use->function);
        value_set(uses, use->function->op.name, value_string(arena, use->function->record->id));
    }
    value_set(version, "definition", value_borrow(arena, function->definition));
    value_append(packer->versions, version);
    packer->size_bytes += function->record->size_bytes;
}

static void leave(void *function)
{
    (void)function;
}

struct value *archive_pack(struct arena *arena, struct named_function *item)
{
    struct value *archive = value_new(arena, VALUE_OBJECT);

    value_set(archive, "expires_ms", value_int(arena, item->expires_ms));
    struct packer packer = {arena, value_set(archive, "versions", value_new(arena, VALUE_LIST))};
    pack(&packer, item->function);
    tdestroy(packer.packed, leave);
    item->copied_bytes = packer.size_bytes - item->function->record->size_bytes;
    return archive;
}

struct reading {
    struct unpacker *unpacker;
    struct name_space *space;
    const struct value *uses; /* of the version that is being defined */
};

static bool refuse(struct error *err)
{
    return error_set(err, ERROR_INVALID_FORMAT, NULL, "the file does not hold a whole function");
}

static const struct value *member(const struct value *object, const char *key, enum value_kind kind)
{
    const struct value *value = value_find(object, key);

    return value && value->kind == kind ? value : NULL;
}

static struct function *find_known(const struct reading *reading, const char *id)
{
    struct function_record record = {.space = reading->space};

    snprintf(record.id, sizeof record.id, "%s", id);
    struct function *const *found =
        tfind(&(struct function){.record = &record}, &reading->unpacker->known, compare_versions);
    return found ? *found : NULL;
}

static struct function *find_used(void *context, const char *name, struct error *err)
{
    const struct reading *reading = context;
    const struct value *id = member(reading->uses, name, VALUE_STRING);
    struct function *function = id ? find_known(reading, id->string) : NULL;

    if (function)
        return function_retain(function);
    refuse(err);
    return NULL;
}

static struct function *define(struct reading *reading, const char *name,
                               const struct value *definition, struct error *err)
{
    struct arena arena = {0};
    const struct request request = {&arena, .caller = {reading->space, ROLE_ADMIN, -1}};
    struct function *function =
        function_define(reading->unpacker->engine, &request, name, definition,
                        (struct function_source){find_used, reading}, err);

    arena_clear(&arena);
    if (!function && err->code != ERROR_OUT_OF_MEMORY)
        err->code = ERROR_INVALID_FORMAT;
    return function;
}

/* The result is borrowed from the unpacker. */
static struct function *unpack(struct reading *reading, const struct value *version,
                               struct error *err)
{
    struct unpacker *unpacker = reading->unpacker;
    const struct value *id = member(version, "id", VALUE_STRING);
    const struct value *name = member(version, "name", VALUE_STRING);
    const struct value *persisted = member(version, "persisted", VALUE_BOOL);
    const struct value *definition = member(version, "definition", VALUE_OBJECT);

    if (!(id && name && persisted && definition && name_check(name->string, NULL, err))) {
        refuse(err);
        return NULL;
    }
    struct function *function = find_known(reading, id->string);
    if (function)
        return function;
    reading->uses = value_find(version, "uses");
    function = define(reading, name->string, definition, err);
    if (function &&
        record_attach(function, unpacker->engine->pool, reading->space, id->string,
                      persisted->boolean, err) &&
        (tsearch(function, &unpacker->known, compare_versions) || error_no_memory(err))) {
        function->record->is_counted = true;
        record_count_bytes(reading->space, function->record->size_bytes);
        return function;
    }
    function_release(function);
    return NULL;
}

bool archive_unpack(struct unpacker *unpacker, struct name_space *space, const char *name,
                    const struct value *archive, struct named_function *item, struct error *err)
{
    const struct value *expiry = member(archive, "expires_ms", VALUE_INT);
    const struct value *versions = member(archive, "versions", VALUE_LIST);
    struct reading reading = {unpacker, space};

    if (!expiry || !versions)
        return refuse(err);
    *item = (struct named_function){.expires_ms = expiry->integer, .persisted = true};
    VALUE_FOR_EACH (version, versions) {
        item->copied_bytes += item->function ? item->function->record->size_bytes : 0;
        item->function = unpack(&reading, version, err);
        if (!item->function)
            return false;
    }
    if (!item->function || !item->function->record->signatures)
        return refuse(err);
    if (strcmp(item->function->op.name, name) != 0)
        return error_set(err, ERROR_INVALID_FORMAT, NULL, "the file holds the function \"%s\"",
                         item->function->op.name);
    function_retain(item->function);
    return true;
}

void unpacker_clear(struct unpacker *unpacker)
{
    tdestroy(unpacker->known, function_release);
    unpacker->known = NULL;
}
