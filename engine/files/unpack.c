#include "engine/files/unpack.h"

#include <stdlib.h>
#include <string.h>

#include "engine/base/transit.h"
#include "engine/bind/name.h"
#include "engine/files/npz.h"
#include "engine/files/safetensors.h"

#define PIECE_BYTES (256 * KIB)

static bool list_npy(struct bundle *bundle, struct error *err)
{
    return bundle_reserve(bundle, 1, err) && bundle_add_npy(bundle, "", 0, &bundle->source, err);
}

static const struct bundle_format npy_format = {npy_has_magic, list_npy, bundle_read_in_place};

static const struct bundle_format *find_format(const char *bytes, size_t length)
{
    static const struct bundle_format *const formats[] = {&npy_format, &safetensors_format,
                                                          &npz_format};

    for (size_t i = 0; i < COUNT_OF(formats); i++)
        if (formats[i]->has_magic(bytes, length))
            return formats[i];
    return NULL;
}

bool unpack_has_magic(const char *bytes, size_t length)
{
    const struct bundle_format *format = find_format(bytes, length);

    return format && format != &npy_format;
}

static size_t total_bytes(const struct bundle *bundle)
{
    size_t size_bytes = 0;

    for (int i = 0; i < bundle->count; i++) {
        const struct value_array *array = bundle->members[i].value->array;

        size_bytes += shape_bytes(&array->shape, array->dtype);
    }
    return size_bytes;
}

/* What could be had by spilling, and by waiting for the calls that are running. */
static size_t room_bytes(struct pool *pool)
{
    pthread_mutex_lock(&pool->mutex);
    size_t room = pool->host_budget_bytes - MIN(pool->host_used_bytes, pool->host_budget_bytes);
    for (const struct device *at = pool->devices; at < pool->devices + pool->device_count; at++)
        room += at->ledger.budget_bytes - MIN(at->ledger.array_bytes, at->ledger.budget_bytes);
    pthread_mutex_unlock(&pool->mutex);
    return room;
}

/* Each member is charged as it is read. By then the others might have been inflated for nothing. */
static bool check_room(const struct bundle *bundle, struct error *err)
{
    const size_t needed_bytes = total_bytes(bundle), free_bytes = room_bytes(bundle->engine->pool);
    struct transit transit = {0};

    if (needed_bytes > free_bytes) {
        error_record(err, ERROR_OUT_OF_MEMORY, NULL,
                     "the file's arrays take %zu bytes, and --device-memory and --host-memory have "
                     "%zu left; delete arrays, or send fewer",
                     needed_bytes, free_bytes);
        error_add_detail(err, "needed_bytes", (int64_t)needed_bytes);
        error_add_detail(err, "free_bytes", (int64_t)free_bytes);
        return false;
    }
    const bool ok = transit_add(&transit, &bundle->request->caller, needed_bytes, err);
    transit_clear(&transit);
    return ok;
}

static int compare_names(const void *a, const void *b)
{
    return strcmp(((const struct member *)a)->name, ((const struct member *)b)->name);
}

static bool sort_names(struct bundle *bundle, struct error *err)
{
    if (bundle->count == 0)
        return error_set(err, ERROR_INVALID_FORMAT, NULL, "the file holds no arrays");
    qsort(bundle->members, (size_t)bundle->count, sizeof *bundle->members, compare_names);
    for (int i = 1; i < bundle->count; i++)
        if (compare_names(&bundle->members[i - 1], &bundle->members[i]) == 0)
            return error_set(err, ERROR_INVALID_FORMAT, NULL,
                             "the file has two members named \"%.100s\"", bundle->members[i].name);
    return true;
}

bool unpack_list(struct bundle *bundle, struct error *err)
{
    char start[BUNDLE_MAGIC_BYTES];
    const size_t length = MIN(bundle->source.size_bytes, sizeof start);

    if (!bundle->source.read(bundle->source.context, 0, start, length, err))
        return false;
    bundle->format = find_format(start, length);
    if (!bundle->format)
        return error_set(err, ERROR_INVALID_FORMAT, NULL,
                         "the file is not .npy, .npz or safetensors; write it with numpy.save");
    return bundle->format->list(bundle, err) && sort_names(bundle, err) && check_room(bundle, err);
}

/* A bfloat16 is the upper half of a float32. Going backwards overwrites only what has been read. */
static void widen(char *bytes, size_t stored_bytes)
{
    for (size_t i = stored_bytes / 2; i-- > 0;) {
        uint16_t upper;

        memcpy(&upper, bytes + 2 * i, sizeof upper);
        memcpy(bytes + 4 * i, &(uint32_t){(uint32_t)upper << 16}, sizeof(uint32_t));
    }
}

static bool pass_piece(const struct bundle *bundle, const struct member *member, size_t offset,
                       char *piece, struct transfer_handler handler, struct error *err)
{
    const size_t length = MIN(member_stored_bytes(member) - offset, PIECE_BYTES);

    if (!bundle->format->read(bundle, member, offset, piece, length, err)) {
        if (*member->name)
            error_prefix(err, "member \"%.100s\": ", member->name);
        return false;
    }
    if (member->big_endian)
        npy_swap_bytes(piece, length, member->value->array->dtype);
    if (member->is_bfloat16)
        widen(piece, length);
    return handler.handle(handler.context, piece, member->is_bfloat16 ? 2 * length : length, err);
}

bool unpack_member(const struct bundle *bundle, const struct member *member,
                   struct transfer_handler handler, struct error *err)
{
    const size_t stored_bytes = member_stored_bytes(member);
    char *piece = malloc(2 * MIN(stored_bytes, PIECE_BYTES) + 1);
    bool ok = piece || error_no_memory(err);

    for (size_t offset = 0; ok && offset < MAX(stored_bytes, 1); offset += PIECE_BYTES)
        ok = (offset == 0 || request_is_wanted(bundle->request, err)) &&
             pass_piece(bundle, member, offset, piece, handler, err);
    free(piece);
    return ok;
}

void unpack_warn(const struct bundle *bundle, struct value *warnings)
{
    struct arena *arena = bundle->request->arena;
    int count = 0;

    for (int i = 0; i < bundle->count; i++)
        count += bundle->members[i].is_bfloat16;
    if (count == 0)
        return;
    struct value *warning = value_append(warnings, value_new(arena, VALUE_OBJECT));
    value_set(warning, "code", value_string(arena, "widened"));
    value_set(warning, "message",
              value_string(arena, arena_printf(arena,
                                               "bfloat16 became float32, exactly, in %d of the "
                                               "file's %d members",
                                               count, bundle->count)));
}

struct value *unpack_keeping_steps(const struct bundle *bundle, const char *prefix,
                                   const struct value *device, struct error *err)
{
    struct arena *arena = bundle->request->arena;
    struct value *steps = value_new(arena, VALUE_LIST);

    if (!caller_could_keep(&bundle->request->caller, total_bytes(bundle), err))
        return NULL;
    for (int i = 0; i < bundle->count; i++) {
        const char *name = arena_printf(arena, "%s.%s", prefix, bundle->members[i].name);
        struct value *step = value_append(steps, value_new(arena, VALUE_OBJECT));

        if (name && !name_check(name, "out", err))
            return NULL;
        value_set(step, "op", value_string(arena, "put"));
        value_set(step, "x", bundle->members[i].value);
        value_set(step, "out", value_string(arena, name));
        value_set(step, "device", device ? value_borrow(arena, device) : NULL);
    }
    return !arena->exhausted || error_no_memory(err) ? steps : NULL;
}

struct value *unpack_describe_kept(struct arena *arena, const struct value *reply)
{
    struct value *result = value_new(arena, VALUE_OBJECT);
    struct value *arrays = value_set(result, "arrays", value_new(arena, VALUE_LIST));

    VALUE_FOR_EACH (info, value_find(reply, "kept"))
        value_append(arrays, value_borrow(arena, info));
    return result;
}
