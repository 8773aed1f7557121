#include "engine/files/bundle.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

size_t member_stored_bytes(const struct member *member)
{
    const struct value_array *array = member->value->array;

    return shape_bytes(&array->shape, array->dtype) / (member->is_bfloat16 ? 2 : 1);
}

bool bundle_reserve(struct bundle *bundle, uint64_t count, struct error *err)
{
    const int64_t most = bundle->engine->limits.max_members;

    if (count > (uint64_t)most)
        return error_set(err, ERROR_TOO_LARGE, NULL,
                         "the file has %" PRIu64 " members, and --max-members allows %" PRId64,
                         count, most);
    bundle->members = arena_alloc(bundle->request->arena, MAX(count, 1) * sizeof *bundle->members);
    return bundle->members || error_no_memory(err);
}

struct member *bundle_add(struct bundle *bundle, const char *name, size_t name_length,
                          const struct value_array *array, struct error *err)
{
    struct arena *arena = bundle->request->arena;
    const struct member member = {arena_string(arena, name, name_length),
                                  value_array(arena, array)};

    if (arena->exhausted) {
        error_no_memory(err);
        return NULL;
    }
    bundle->members[bundle->count] = member;
    return &bundle->members[bundle->count++];
}

/* The bytes are asked for in order, since they may be inflating. */
static bool read_npy_header(const struct byte_source *file, size_t max_header_bytes,
                            struct npy_header *header, size_t *data_offset, struct error *err)
{
    char preamble[NPY_PREAMBLE_BYTES];
    const size_t start = MIN(file->size_bytes, sizeof preamble);

    if (!file->read(file->context, 0, preamble, start, err))
        return false;
    if (!npy_has_magic(preamble, start))
        return error_set(err, ERROR_INVALID_FORMAT, NULL, "it is not a .npy file");
    if (!npy_measure(preamble, start, max_header_bytes, data_offset, err))
        return false;
    const size_t length = MIN(file->size_bytes, *data_offset);
    char *text = malloc(length);
    if (!text)
        return error_no_memory(err);
    memcpy(text, preamble, start);
    const bool ok = file->read(file->context, start, text + start, length - start, err) &&
                    npy_read_header(text, length, header, err);
    free(text);
    return ok;
}

struct member *bundle_add_npy(struct bundle *bundle, const char *name, size_t name_length,
                              const struct byte_source *file, struct error *err)
{
    struct npy_header header;
    size_t offset;

    if (!read_npy_header(file, (size_t)bundle->engine->limits.npy_header_bytes, &header, &offset,
                         err))
        return NULL;
    const size_t data_bytes = shape_bytes(&header.array.shape, header.array.dtype);
    if (data_bytes != file->size_bytes - offset) {
        error_record(err, ERROR_INVALID_FORMAT, NULL,
                     "the .npy header calls for %zu bytes of data, but the file has %zu",
                     data_bytes, file->size_bytes - offset);
        return NULL;
    }
    struct member *member = bundle_add(bundle, name, name_length, &header.array, err);
    if (member) {
        member->big_endian = header.big_endian;
        member->offset = offset;
    }
    return member;
}

bool bundle_check_index(const struct bundle *bundle, uint64_t size_bytes, struct error *err)
{
    const int64_t most = bundle->engine->limits.member_index_bytes;

    return size_bytes <= (uint64_t)most ||
           error_set(err, ERROR_TOO_LARGE, NULL,
                     "the file's list of members takes more than the %" PRId64
                     " bytes that --max-member-index allows",
                     most);
}

bool bundle_read_in_place(const struct bundle *bundle, const struct member *member, size_t offset,
                          char *to, size_t size_bytes, struct error *err)
{
    return bundle->source.read(bundle->source.context, member->offset + offset, to, size_bytes,
                               err);
}
