#include "server/http/upload.h"

#include <string.h>

#include "engine/files/npy.h"

#define SMALL_PART_BYTES (128 * KIB)
#define STAGE_BYTES (256 * KIB)

static const struct value *find_argument(const struct upload *upload, const char *key)
{
    const struct value *value = value_find(upload->exchange->args, key);

    return value && value->kind != VALUE_NULL ? value : NULL;
}

/* A dry run must not push other arrays off a device to make room for its input. */
static bool is_dry_run(const struct upload *upload)
{
    const struct value *flag = find_argument(upload, "dry_run");

    return flag && (flag->kind != VALUE_BOOL || flag->boolean);
}

/* The constants of a function are kept in main memory. */
static bool is_definition(const struct upload *upload)
{
    return strcmp(upload->exchange->op->name, "function_put") == 0;
}

static bool open_buffer(struct upload *upload, struct value_array *array, struct error *err)
{
    struct exchange *exchange = upload->exchange;
    const struct value *device = find_argument(upload, "device");

    if (!device && upload->home &&
        shape_bytes(&array->shape, array->dtype) <= upload->home->ledger.budget_bytes)
        device = value_int(&exchange->arena, upload->home->index);
    if (!engine_place_part(exchange->service->engine, &exchange->request, device, array, err))
        return false;
    if (!upload->home)
        upload->home = array->buffer->home;
    if (upload->big_endian)
        upload->stage = arena_alloc(&exchange->arena, STAGE_BYTES);
    return !exchange->arena.exhausted || error_no_memory(err);
}

static bool open_part(struct upload *upload, struct value_array *array, size_t size_bytes,
                      struct error *err)
{
    struct exchange *exchange = upload->exchange;

    if (size_bytes > SMALL_PART_BYTES && !is_dry_run(upload) && !is_definition(upload))
        return open_buffer(upload, array, err);
    if (!charge_add(&exchange->charge, size_bytes, err))
        return false;
    array->bytes = upload->memory = arena_alloc(&exchange->arena, size_bytes);
    return upload->memory || error_no_memory(err);
}

/* Takes no more than fills the stage, and sends that on once it is full or the part is whole. */
static bool write_swapped(struct upload *upload, const struct value_array *array, const char *bytes,
                          size_t *length, struct error *err)
{
    const size_t waiting = upload->filled_bytes % STAGE_BYTES;
    const size_t offset = upload->filled_bytes - waiting;

    *length = MIN(*length, STAGE_BYTES - waiting);
    memcpy(upload->stage + waiting, bytes, *length);
    const size_t staged = waiting + *length;
    if (staged < STAGE_BYTES && offset + staged < parts_size(&upload->parts, upload->index))
        return true;
    npy_swap_bytes(upload->stage, staged, array->dtype);
    return buffer_write(array->buffer, array->offset_bytes + offset, upload->stage, staged, err);
}

/* May lower `length` to what it took. */
static bool write_piece(struct upload *upload, const struct value_array *array, const char *bytes,
                        size_t *length, struct error *err)
{
    if (!array->buffer) {
        memcpy(upload->memory + upload->filled_bytes, bytes, *length);
        return true;
    }
    return upload->big_endian
               ? write_swapped(upload, array, bytes, length, err)
               : buffer_write(array->buffer, array->offset_bytes + upload->filled_bytes, bytes,
                              *length, err);
}

static bool close_part(struct upload *upload, const struct value_array *array, struct error *err)
{
    if (!array->buffer && upload->big_endian)
        npy_swap_bytes(upload->memory, upload->filled_bytes, array->dtype);
    upload->index++;
    upload->filled_bytes = 0;
    return !array->buffer || buffer_finish_writes(array->buffer, err);
}

bool upload_write(struct upload *upload, const char *bytes, size_t length, struct error *err)
{
    while (upload->index < upload->parts.count) {
        struct value_array *array = upload->parts.items[upload->index];
        const size_t size_bytes = parts_size(&upload->parts, upload->index);
        size_t taken = MIN(length, size_bytes - upload->filled_bytes);

        if (length == 0 && size_bytes > 0)
            break;
        if ((upload->filled_bytes == 0 && !open_part(upload, array, size_bytes, err)) ||
            !write_piece(upload, array, bytes, &taken, err))
            return false;
        upload->filled_bytes += taken;
        bytes += taken;
        length -= taken;
        if (upload->filled_bytes == size_bytes && !close_part(upload, array, err))
            return false;
    }
    return true;
}
