/* The file is MAGIC, one value, and the hash of both. Words are 64 bits and little-endian. A value
 * is a word that gives its kind, and then:
 *
 *     a number or a bool   its bits; for a real, also whether it was an oversized integer
 *     a string             its length, its bytes and a NUL
 *     a list or an object  its count, and its items, which in an object each follow their key
 *     an array             its dtype's name, its order, its rank, its lengths and its elements */
#include "engine/files/value_file.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "engine/files/directory.h"

#define MAGIC "arrayd-value 1\n"
/* Beyond what --max-json-depth can allow. */
enum { MAX_DEPTH = 600 };

/* A file names a kind by its position here, which must never change. */
static const enum value_kind kinds[] = {VALUE_NULL,   VALUE_BOOL,    VALUE_INT,    VALUE_UINT,
                                        VALUE_REAL,   VALUE_COMPLEX, VALUE_STRING, VALUE_LIST,
                                        VALUE_OBJECT, VALUE_ARRAY,   VALUE_JSON};

struct writer {
    FILE *file;
    uint64_t hash;
};

static void put_bytes(struct writer *writer, const void *bytes, size_t size_bytes)
{
    writer->hash = hash_bytes(writer->hash, bytes, size_bytes);
    if (size_bytes > 0 && !ferror(writer->file))
        fwrite(bytes, 1, size_bytes, writer->file);
}

static void put_word(struct writer *writer, uint64_t word)
{
    put_bytes(writer, &word, sizeof word);
}

static void put_string(struct writer *writer, const char *string)
{
    put_word(writer, strlen(string));
    put_bytes(writer, string, strlen(string) + 1);
}

static void put_array(struct writer *writer, const struct value_array *array)
{
    put_string(writer, dtype_name(array->dtype));
    put_word(writer, array->fortran);
    put_word(writer, (uint64_t)array->shape.ndim);
    put_bytes(writer, array->shape.dims, (size_t)array->shape.ndim * sizeof(int64_t));
    put_bytes(writer, array->bytes, shape_bytes(&array->shape, array->dtype));
}

static void put_value(struct writer *writer, const struct value *value)
{
    uint64_t kind = 0;

    while (kinds[kind] != value->kind)
        kind++;
    put_word(writer, kind);
    switch (value->kind) {
    case VALUE_NULL:
        break;
    case VALUE_BOOL:
        put_word(writer, value->boolean);
        break;
    case VALUE_INT:
    case VALUE_UINT:
        put_word(writer, value->big);
        break;
    case VALUE_REAL:
        put_bytes(writer, &value->real, sizeof(double));
        put_word(writer, value->is_oversized);
        break;
    case VALUE_COMPLEX:
        put_bytes(writer, &value->real, sizeof(double));
        put_bytes(writer, &value->imaginary, sizeof(double));
        break;
    case VALUE_STRING:
    case VALUE_JSON:
        put_string(writer, value->string);
        break;
    case VALUE_LIST:
    case VALUE_OBJECT:
        put_word(writer, (uint64_t)value->count);
        VALUE_FOR_EACH (item, value) {
            if (value->kind == VALUE_OBJECT)
                put_string(writer, item->key);
            put_value(writer, item);
        }
        break;
    case VALUE_ARRAY:
        put_array(writer, value->array);
        break;
    }
}

bool value_file_write(int fd, const struct value *value)
{
    const int own = dup(fd);
    struct writer writer = {own < 0 ? NULL : fdopen(own, "wb"), HASH_SEED};

    if (!writer.file) {
        descriptor_close(own);
        return false;
    }
    put_bytes(&writer, MAGIC, strlen(MAGIC));
    put_value(&writer, value);
    put_word(&writer, writer.hash);
    const int number = ferror(writer.file) ? errno : 0;
    const bool closed = fclose(writer.file) == 0;
    if (number)
        errno = number;
    return closed && !number;
}

/* The tree borrows its strings and elements from the file's bytes. After a failure every read gives
 * zeroes, so that `is_bad` need be checked only in loops and at the end. */
struct reader {
    struct arena *arena;
    const char *at, *end;
    bool is_bad;
};

static const char *take_bytes(struct reader *reader, uint64_t size_bytes)
{
    reader->is_bad |= size_bytes > (size_t)(reader->end - reader->at);
    if (reader->is_bad)
        return NULL;
    reader->at += size_bytes;
    return reader->at - size_bytes;
}

static void take_into(struct reader *reader, void *word)
{
    const char *bytes = take_bytes(reader, sizeof(uint64_t));

    if (bytes)
        memcpy(word, bytes, sizeof(uint64_t));
}

static uint64_t take_word(struct reader *reader, uint64_t most)
{
    uint64_t word = 0;

    take_into(reader, &word);
    reader->is_bad |= word > most;
    return reader->is_bad ? 0 : word;
}

static const char *take_string(struct reader *reader)
{
    const uint64_t length = take_word(reader, INT64_MAX);
    const char *string = take_bytes(reader, length + 1);

    reader->is_bad |= string && strnlen(string, length + 1) != length;
    return reader->is_bad ? "" : string;
}

static struct value *take_array(struct reader *reader)
{
    const char *name = take_string(reader);
    struct value_array array = {0};
    struct error ignored;
    int dtype = 0;

    while (dtype_names[dtype] && strcmp(dtype_names[dtype], name) != 0)
        dtype++;
    array.dtype = (enum dtype)dtype;
    array.fortran = take_word(reader, 1);
    array.shape.ndim = (int)take_word(reader, MAX_DIMS);
    for (int i = 0; i < array.shape.ndim; i++)
        array.shape.dims[i] = (int64_t)take_word(reader, INT64_MAX);
    reader->is_bad |= !dtype_names[dtype] || !shape_check(&array.shape, array.dtype, "", &ignored);
    if (reader->is_bad)
        return NULL;
    array.bytes = take_bytes(reader, shape_bytes(&array.shape, array.dtype));
    return value_array(reader->arena, &array);
}

static struct value *take_value(struct reader *reader, int depth)
{
    const enum value_kind kind = kinds[take_word(reader, COUNT_OF(kinds) - 1)];
    struct value *value = kind == VALUE_ARRAY ? take_array(reader) : value_new(reader->arena, kind);

    reader->is_bad |= !value || depth > MAX_DEPTH;
    if (reader->is_bad)
        return NULL;
    switch (kind) {
    case VALUE_NULL:
    case VALUE_ARRAY:
        break;
    case VALUE_BOOL:
        value->boolean = take_word(reader, 1);
        break;
    case VALUE_INT:
    case VALUE_UINT:
        take_into(reader, &value->big);
        break;
    case VALUE_REAL:
        take_into(reader, &value->real);
        value->is_oversized = take_word(reader, 1);
        break;
    case VALUE_COMPLEX:
        take_into(reader, &value->real);
        take_into(reader, &value->imaginary);
        break;
    case VALUE_STRING:
    case VALUE_JSON:
        value->string = take_string(reader);
        break;
    case VALUE_LIST:
    case VALUE_OBJECT:
        for (uint64_t count = take_word(reader, INT32_MAX); count > 0 && !reader->is_bad; count--) {
            const char *key = kind == VALUE_OBJECT ? take_string(reader) : NULL;

            value_set(value, key, take_value(reader, depth + 1));
        }
        break;
    }
    return value;
}

static bool read_exactly(int fd, char *bytes, size_t size_bytes)
{
    for (ssize_t length; size_bytes > 0; bytes += length, size_bytes -= (size_t)length) {
        length = read(fd, bytes, size_bytes);
        if (length <= 0)
            return false;
    }
    return true;
}

/* Leaves the reader with what lies between the magic and the hash. */
static bool load(struct reader *reader, int fd, struct error *err)
{
    char magic[sizeof MAGIC] = "";
    struct stat status;
    uint64_t hash;

    if (fstat(fd, &status) != 0 || (size_t)status.st_size < strlen(MAGIC) + sizeof hash ||
        !read_exactly(fd, magic, strlen(MAGIC)) || strcmp(magic, MAGIC) != 0)
        return error_set(err, ERROR_INVALID_FORMAT, NULL, "the file is not one of the server's");
    const size_t size_bytes = (size_t)status.st_size - strlen(MAGIC) - sizeof hash;
    char *bytes = arena_alloc(reader->arena, size_bytes);
    if (!bytes)
        return error_no_memory(err);
    reader->at = bytes;
    reader->end = bytes + size_bytes;
    return (read_exactly(fd, bytes, size_bytes) && read_exactly(fd, (char *)&hash, sizeof hash) &&
            hash == hash_bytes(hash_bytes(HASH_SEED, magic, strlen(magic)), bytes, size_bytes)) ||
           error_set(err, ERROR_INVALID_FORMAT, NULL, "the file does not match its checksum");
}

struct value *value_file_read(struct arena *arena, int fd, struct error *err)
{
    struct reader reader = {arena};

    if (!load(&reader, fd, err))
        return NULL;
    struct value *value = take_value(&reader, 0);
    if (arena->exhausted)
        error_no_memory(err);
    else if (reader.is_bad || reader.at != reader.end)
        error_record(err, ERROR_INVALID_FORMAT, NULL, "the file is malformed");
    else
        return value;
    return NULL;
}
