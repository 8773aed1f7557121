#include "engine/files/npz_write.h"

#include <string.h>

#include "engine/files/zip_bytes.h"

/* More than the headers of one member take, with libzip's record of them. */
#define MEMBER_BYTES (4 * KIB)

/* A .npy file that is made as it is read. */
struct entry {
    struct zip_bytes input;
    struct text header;
    const struct value_array *array;
    struct entry *previous;
};

struct writer {
    struct arena *arena;
    zip_t *archive;
    struct entry *last;
};

static bool has_items(const struct value *value)
{
    return value->kind == VALUE_LIST || value->kind == VALUE_OBJECT;
}

/* The file is there twice: as libzip wrote it, and in the text. */
static size_t cost_of(const struct value *item)
{
    return item->kind == VALUE_ARRAY
               ? 2 * (shape_bytes(&item->array->shape, item->array->dtype) + MEMBER_BYTES)
               : 0;
}

size_t npz_write_cost(const struct value *result)
{
    size_t size_bytes = cost_of(result);

    if (has_items(result))
        VALUE_FOR_EACH (item, result)
            size_bytes += cost_of(item);
    return size_bytes;
}

/* libzip asks for a few KiB at a time, so arrays on a device are brought over first. */
static const struct value_array *in_main_memory(struct arena *arena,
                                                const struct value_array *array, struct error *err)
{
    struct value *copy = value_array(arena, array);

    if (!copy && !error_no_memory(err))
        return NULL;
    if (!array->buffer)
        return array;
    copy->array->buffer = buffer_to_host(array->buffer, err);
    return copy->array->buffer &&
                   (arena_defer(arena, buffer_release, copy->array->buffer) || error_no_memory(err))
               ? copy->array
               : NULL;
}

static bool read_entry(const void *context, size_t offset, char *to, size_t size_bytes,
                       struct error *err)
{
    const struct entry *entry = context;
    const size_t start = MIN(offset, entry->header.length);
    const size_t of_header = MIN(size_bytes, entry->header.length - start);

    memcpy(to, entry->header.bytes + start, of_header);
    return value_array_read(entry->array, offset - start, to + of_header, size_bytes - of_header,
                            err);
}

static bool add_entry(struct writer *writer, const char *name, const struct value_array *array,
                      struct error *err)
{
    struct entry *entry = arena_alloc(writer->arena, sizeof *entry);

    if (!entry || !name)
        return error_no_memory(err);
    entry->previous = writer->last;
    writer->last = entry;
    entry->array = in_main_memory(writer->arena, array, err);
    if (!entry->array)
        return false;
    npy_write_header(&entry->header, array);
    entry->input.bytes = (struct byte_source){
        entry->header.length + shape_bytes(&array->shape, array->dtype), read_entry, entry};
    zip_source_t *source = entry->header.failed ? NULL : zip_bytes_open(&entry->input);
    const zip_int64_t index = source ? zip_file_add(writer->archive, name, source, 0) : -1;
    if (index >= 0)
        return zip_set_file_compression(writer->archive, (uint64_t)index, ZIP_CM_STORE, 0) == 0 ||
               error_no_memory(err);
    zip_source_free(source);
    return zip_error_code_zip(zip_get_error(writer->archive)) == ZIP_ER_EXISTS
               ? error_invalid(err, "format", "two results would both be the member %s", name)
               : error_no_memory(err);
}

static bool add_entries(struct writer *writer, const struct value *result, struct error *err)
{
    int position = 0;

    if (!has_items(result))
        return add_entry(writer, "result.npy", result->array, err);
    VALUE_FOR_EACH (item, result) {
        const char *name =
            result->kind == VALUE_LIST
                ? arena_printf(writer->arena, "arr_%d.npy", position++)
                : arena_printf(writer->arena, "%s.npy", item->key + (*item->key == '$'));

        if (item->kind == VALUE_ARRAY && !add_entry(writer, name, item->array, err))
            return false;
    }
    return true;
}

static bool copy_out(zip_source_t *output, struct text *text)
{
    char piece[16 * KIB];
    zip_int64_t length;

    if (zip_source_open(output) != 0)
        return false;
    while ((length = zip_source_read(output, piece, sizeof piece)) > 0)
        text_append(text, piece, (size_t)length);
    return length == 0 && !text->failed;
}

bool npz_write(struct text *text, struct arena *arena, const struct value *result,
               struct error *err)
{
    zip_source_t *output = zip_source_buffer_create(NULL, 0, 0, NULL);
    struct writer writer = {arena,
                            output ? zip_open_from_source(output, ZIP_TRUNCATE, NULL) : NULL};

    if (!writer.archive) {
        zip_source_free(output);
        return error_no_memory(err);
    }
    zip_source_keep(output);
    const bool is_written = add_entries(&writer, result, err) &&
                            (zip_close(writer.archive) == 0 || error_no_memory(err));
    if (!is_written)
        zip_discard(writer.archive);
    const bool ok = is_written && (copy_out(output, text) || error_no_memory(err));
    zip_source_free(output);
    for (struct entry *entry = writer.last; entry; entry = entry->previous)
        text_clear(&entry->header);
    return ok;
}
