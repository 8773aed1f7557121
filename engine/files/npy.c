#include "engine/files/npy.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define MAGIC "\x93NUMPY"
enum { MAGIC_BYTES = 6, VERSION_1_PREAMBLE_BYTES = 10, DATA_ALIGNMENT = 64 };
enum { HAS_DESCR = 1, HAS_ORDER = 2, HAS_SHAPE = 4, HAS_ALL = 7 };

static const struct {
    char letter;
    enum dtype_kind kind;
} kind_letters[] = {
    {'b', KIND_BOOL},  {'i', KIND_SIGNED},  {'u', KIND_UNSIGNED},
    {'f', KIND_FLOAT}, {'c', KIND_COMPLEX},
};

/* Reads the Python dict literal that a header holds. */
struct parser {
    const char *at, *end;
    struct npy_header *header;
    struct error *err;
};

static bool refuse_damaged(struct error *err, const char *problem)
{
    return error_set(err, ERROR_INVALID_FORMAT, NULL,
                     "the .npy file is damaged: %s; " NPY_CURL_HINT, problem);
}

bool npy_has_magic(const char *bytes, size_t length)
{
    return length >= MAGIC_BYTES && memcmp(bytes, MAGIC, MAGIC_BYTES) == 0;
}

static size_t preamble_bytes(const char *bytes)
{
    return bytes[MAGIC_BYTES] == 1 ? VERSION_1_PREAMBLE_BYTES : NPY_PREAMBLE_BYTES;
}

bool npy_measure(const char *bytes, size_t length, size_t max_header_bytes, size_t *data_offset,
                 struct error *err)
{
    size_t header_bytes = 0;

    if (length < NPY_PREAMBLE_BYTES)
        return refuse_damaged(err, "it ends before its header");
    if (bytes[MAGIC_BYTES] < 1 || bytes[MAGIC_BYTES] > 3 || bytes[MAGIC_BYTES + 1] != 0)
        return refuse_damaged(err, "its version is not 1.0, 2.0 or 3.0");
    for (size_t i = preamble_bytes(bytes); i-- > MAGIC_BYTES + 2;)
        header_bytes = header_bytes << 8 | (unsigned char)bytes[i];
    if (header_bytes > max_header_bytes)
        return error_set(err, ERROR_TOO_LARGE, NULL,
                         "the .npy header claims %zu bytes, and --max-npy-header allows %zu; "
                         "the file is probably damaged",
                         header_bytes, max_header_bytes);
    *data_offset = preamble_bytes(bytes) + header_bytes;
    return *data_offset >= NPY_PREAMBLE_BYTES || refuse_damaged(err, "its header is empty");
}

/* And comments. */
static void skip_space(struct parser *parser)
{
    for (bool in_comment = false; parser->at < parser->end; parser->at++) {
        if (*parser->at == ' ') /* most of a header is padding */
            continue;
        in_comment = *parser->at == '#' || (in_comment && *parser->at != '\n');
        if (!in_comment && !isspace((unsigned char)*parser->at))
            break;
    }
}

static bool take(struct parser *parser, const char *word)
{
    const size_t length = strlen(word);

    skip_space(parser);
    if ((size_t)(parser->end - parser->at) < length || memcmp(parser->at, word, length) != 0)
        return false;
    parser->at += length;
    return true;
}

static bool take_string(struct parser *parser, char *string, size_t capacity)
{
    skip_space(parser);
    if (parser->at < parser->end && *parser->at && strchr("uUrR", *parser->at))
        parser->at++; /* a prefix, such as Python 2 gave to Unicode strings */
    if (!take(parser, "'") && !take(parser, "\""))
        return false;
    const char quote = parser->at[-1];
    for (size_t length = 0; parser->at < parser->end && length < capacity; length++) {
        string[length] = *parser->at++;
        if (string[length] == quote) {
            string[length] = '\0';
            return true;
        }
        if (!isprint((unsigned char)string[length]))
            break;
    }
    return false;
}

static bool take_length(struct parser *parser, int64_t *length)
{
    skip_space(parser);
    const char *first = parser->at;
    for (*length = 0; parser->at < parser->end && isdigit((unsigned char)*parser->at); parser->at++)
        if (__builtin_mul_overflow(*length, 10, length) ||
            __builtin_add_overflow(*length, *parser->at - '0', length))
            return false;
    if (parser->at == first)
        return false;
    take(parser, "L"); /* as Python 2 wrote it */
    return true;
}

static bool read_shape(struct parser *parser)
{
    struct shape *shape = &parser->header->array.shape;
    bool ok = take(parser, "(");

    for (bool more = true; ok && !take(parser, ")"); more = take(parser, ",")) {
        if (shape->ndim == MAX_DIMS)
            return error_set(parser->err, ERROR_INVALID_FORMAT, NULL,
                             "the .npy file has more than %d dimensions; reshape it", MAX_DIMS);
        ok = more && take_length(parser, &shape->dims[shape->ndim++]);
    }
    return ok || refuse_damaged(parser->err, "its shape is not a tuple of lengths");
}

/* NumPy's other spellings, as on 64-bit Linux. */
static bool find_alias(const char *code, enum dtype *dtype)
{
    static const char *const aliases[DTYPE_COUNT] = {
        [DTYPE_BOOL] = " ? bool_ ",
        [DTYPE_INT8] = " b byte ",
        [DTYPE_INT16] = " h short ",
        [DTYPE_INT32] = " i intc ",
        [DTYPE_INT64] = " l q n p int int_ intp long longlong ",
        [DTYPE_UINT8] = " B ubyte ",
        [DTYPE_UINT16] = " H ushort ",
        [DTYPE_UINT32] = " I uintc ",
        [DTYPE_UINT64] = " L Q N P uint uintp ulong ulonglong ",
        [DTYPE_FLOAT16] = " e half ",
        [DTYPE_FLOAT32] = " f single ",
        [DTYPE_FLOAT64] = " d double float ",
        [DTYPE_COMPLEX64] = " F csingle ",
        [DTYPE_COMPLEX128] = " D cdouble complex ",
    };
    char word[40];

    snprintf(word, sizeof word, " %s ", code);
    for (int i = 0; !strchr(code, ' ') && i < DTYPE_COUNT; i++)
        if (strstr(aliases[i], word)) {
            *dtype = (enum dtype)i;
            return true;
        }
    return dtype_from_name(code, dtype);
}

static bool find_dtype(const char *code, enum dtype *dtype)
{
    for (size_t i = 0; i < COUNT_OF(kind_letters); i++)
        if (code[0] == kind_letters[i].letter && isdigit((unsigned char)code[1])) {
            char *end;
            const size_t size_bytes = strtoul(code + 1, &end, 10);

            return !*end && dtype_find(kind_letters[i].kind, size_bytes, dtype);
        }
    return find_alias(code, dtype);
}

static bool read_descr(struct parser *parser)
{
    char descr[32] = "";

    if (take(parser, "["))
        return error_set(parser->err, ERROR_INVALID_FORMAT, NULL,
                         "the .npy file holds a structured array; send each field on its own");
    if (!take_string(parser, descr, sizeof descr))
        return refuse_damaged(parser->err, "its descr is not a dtype");
    const char *code = descr + (descr[0] && strchr("<>|=", descr[0]));
    parser->header->big_endian = descr[0] == '>';
    if (code[0] == 'O' || strcmp(code, "object") == 0)
        return error_set(parser->err, ERROR_INVALID_FORMAT, NULL,
                         "the .npy file holds pickled Python objects; convert them to numbers with "
                         "astype, and send ragged lists as values and offsets");
    return find_dtype(code, &parser->header->array.dtype) ||
           error_set(parser->err, ERROR_INVALID_FORMAT, NULL,
                     "the .npy file has dtype '%s'; convert it with astype to bool, an integer, "
                     "float16, float32, float64, complex64 or complex128",
                     descr);
}

static bool read_order(struct parser *parser)
{
    parser->header->array.fortran = take(parser, "True");
    return parser->header->array.fortran || take(parser, "False") ||
           refuse_damaged(parser->err, "its fortran_order is neither True nor False");
}

static bool read_entry(struct parser *parser, unsigned *seen)
{
    static const struct {
        const char *key;
        unsigned bit;
        bool (*read)(struct parser *parser);
    } entries[] = {
        {"descr", HAS_DESCR, read_descr},
        {"fortran_order", HAS_ORDER, read_order},
        {"shape", HAS_SHAPE, read_shape},
    };
    char key[16];

    if (take_string(parser, key, sizeof key) && take(parser, ":"))
        for (size_t i = 0; i < COUNT_OF(entries); i++)
            if (strcmp(key, entries[i].key) == 0 && !(*seen & entries[i].bit)) {
                *seen |= entries[i].bit;
                return entries[i].read(parser);
            }
    return refuse_damaged(parser->err, "its header has an unknown or repeated key");
}

bool npy_read_header(const char *bytes, size_t length, struct npy_header *header, struct error *err)
{
    size_t data_offset;
    unsigned seen = 0;

    if (!npy_measure(bytes, length, SIZE_MAX, &data_offset, err))
        return false;
    if (length < data_offset)
        return refuse_damaged(err, "it ends inside its header");
    struct parser parser = {bytes + preamble_bytes(bytes), bytes + data_offset, header, err};
    *header = (struct npy_header){0};
    if (!take(&parser, "{"))
        return refuse_damaged(err, "its header is not a dict");
    for (bool more = true; !take(&parser, "}"); more = take(&parser, ","))
        if (more ? !read_entry(&parser, &seen) : !refuse_damaged(err, "its header is not a dict"))
            return false;
    skip_space(&parser);
    if (seen != HAS_ALL || parser.at != parser.end)
        return refuse_damaged(err, "its header is not a dict of descr, fortran_order and shape");
    return shape_check(&header->array.shape, header->array.dtype, NULL, err);
}

void npy_write_header(struct text *text, const struct value_array *array)
{
    const size_t size_bytes = dtype_size(array->dtype);
    char dict[sizeof(struct shape_text) + 96 + DATA_ALIGNMENT];
    size_t kind = 0;

    while (kind_letters[kind].kind != dtype_kind(array->dtype))
        kind++;
    const size_t dict_bytes = (size_t)snprintf(
        dict, sizeof dict, "{'descr': '%c%c%zu', 'fortran_order': %s, 'shape': %s, }",
        size_bytes == 1 ? '|' : '<', kind_letters[kind].letter, size_bytes,
        array->fortran ? "True" : "False", shape_format(&array->shape).text);
    const size_t header_bytes =
        align_up(VERSION_1_PREAMBLE_BYTES + dict_bytes + 1, DATA_ALIGNMENT) -
        VERSION_1_PREAMBLE_BYTES;
    const unsigned char version_and_length[] = {1, 0, header_bytes & 0xff,
                                                (header_bytes >> 8) & 0xff};

    memset(dict + dict_bytes, ' ', header_bytes - dict_bytes);
    dict[header_bytes - 1] = '\n';
    text_add(text, MAGIC);
    text_append(text, version_and_length, sizeof version_and_length);
    text_append(text, dict, header_bytes);
}

/* The two halves of a complex number are swapped separately. */
void npy_swap_bytes(char *bytes, size_t length, enum dtype dtype)
{
    const size_t width = dtype_size(dtype_real(dtype));

    for (char *element = bytes; element < bytes + length; element += width)
        for (size_t i = 0; i < width / 2; i++) {
            const char kept = element[i];

            element[i] = element[width - 1 - i];
            element[width - 1 - i] = kept;
        }
}
