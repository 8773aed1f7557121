#include "engine/files/safetensors.h"

#include <cJSON.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "engine/base/transit.h"

enum { LENGTH_BYTES = 8 };
/* The most memory that cJSON takes for a byte of text. */
enum { PARSED_WEIGHT = 41 };

static const char *const dtype_codes[DTYPE_COUNT] = {
    [DTYPE_BOOL] = "BOOL",     [DTYPE_INT8] = "I8",     [DTYPE_INT16] = "I16",
    [DTYPE_INT32] = "I32",     [DTYPE_INT64] = "I64",   [DTYPE_UINT8] = "U8",
    [DTYPE_UINT16] = "U16",    [DTYPE_UINT32] = "U32",  [DTYPE_UINT64] = "U64",
    [DTYPE_FLOAT16] = "F16",   [DTYPE_FLOAT32] = "F32", [DTYPE_FLOAT64] = "F64",
    [DTYPE_COMPLEX64] = "C64",
};

/* No JSON text has these zeroes, and no header is as long as they forbid. */
static bool has_magic(const char *bytes, size_t length)
{
    return length >= BUNDLE_MAGIC_BYTES && memcmp(bytes + 4, "\0\0\0\0{", 5) == 0;
}

static bool refuse_damaged(const char *problem, struct error *err)
{
    return error_set(err, ERROR_INVALID_FORMAT, NULL,
                     "the safetensors file is damaged or cut short: %s", problem);
}

/* Returns how many there are, or -1 unless it is a list of up to `most` lengths. */
static int read_lengths(const cJSON *tensor, const char *key, int64_t *lengths, int most)
{
    const cJSON *list = cJSON_GetObjectItemCaseSensitive(tensor, key);
    int count = 0;

    if (!cJSON_IsArray(list))
        return -1;
    for (const cJSON *item = list->child; item; item = item->next) {
        const double number = item->valuedouble;

        if (count == most || !cJSON_IsNumber(item) || number < 0 || number > 0x1p53 ||
            number != trunc(number))
            return -1;
        lengths[count++] = (int64_t)number;
    }
    return count;
}

static bool find_dtype(const char *code, enum dtype *dtype, struct error *err)
{
    for (int i = 0; i < DTYPE_COUNT; i++)
        if (dtype_codes[i] && strcmp(code, dtype_codes[i]) == 0) {
            *dtype = (enum dtype)i;
            return true;
        }
    return error_set(
        err, ERROR_INVALID_FORMAT, NULL,
        "its dtype is %.20s; convert it to BF16, F16, F32, F64, C64, BOOL or an integer", code);
}

static bool add_tensor(struct bundle *bundle, const cJSON *tensor, size_t data_offset,
                       struct error *err)
{
    const char *code = cJSON_GetStringValue(cJSON_GetObjectItemCaseSensitive(tensor, "dtype"));
    struct value_array array = {DTYPE_FLOAT32};
    int64_t span[2];

    array.shape.ndim = read_lengths(tensor, "shape", array.shape.dims, MAX_DIMS);
    if (!code || array.shape.ndim < 0 || read_lengths(tensor, "data_offsets", span, 2) != 2)
        return refuse_damaged("a tensor needs a dtype, a shape of up to 16 lengths, and two "
                              "data_offsets",
                              err);
    const bool is_bfloat16 = strcmp(code, "BF16") == 0;
    if ((!is_bfloat16 && !find_dtype(code, &array.dtype, err)) ||
        !shape_check(&array.shape, array.dtype, NULL, err))
        return false;
    struct member *member = bundle_add(bundle, tensor->string, strlen(tensor->string), &array, err);
    if (!member)
        return false;
    member->is_bfloat16 = is_bfloat16;
    member->offset = data_offset + (size_t)span[0];
    if (span[1] - span[0] != (int64_t)member_stored_bytes(member))
        return refuse_damaged("the data_offsets do not fit the dtype and shape", err);
    return data_offset + (size_t)span[1] <= bundle->source.size_bytes ||
           refuse_damaged("the data ends early", err);
}

static int compare_places(const void *first, const void *second)
{
    const struct member *a = first, *b = second;

    if (a->offset != b->offset)
        return a->offset < b->offset ? -1 : 1;
    return (member_stored_bytes(a) > 0) - (member_stored_bytes(b) > 0);
}

static bool check_coverage(struct bundle *bundle, size_t offset, struct error *err)
{
    qsort(bundle->members, (size_t)bundle->count, sizeof *bundle->members, compare_places);
    for (int i = 0; i < bundle->count; i++) {
        if (bundle->members[i].offset != offset)
            return refuse_damaged("its tensors overlap, or leave a gap", err);
        offset += member_stored_bytes(&bundle->members[i]);
    }
    return offset == bundle->source.size_bytes ||
           refuse_damaged("it goes on after its last tensor", err);
}

static bool add_tensors(struct bundle *bundle, cJSON *header, size_t data_offset, struct error *err)
{
    cJSON_DeleteItemFromObjectCaseSensitive(header, "__metadata__");
    if (!bundle_reserve(bundle, (uint64_t)cJSON_GetArraySize(header), err))
        return false;
    for (const cJSON *tensor = header->child; tensor; tensor = tensor->next)
        if (!add_tensor(bundle, tensor, data_offset, err)) {
            error_prefix(err, "member \"%.100s\": ", tensor->string);
            return false;
        }
    return check_coverage(bundle, data_offset, err);
}

static bool read_header(struct bundle *bundle, size_t length, struct error *err)
{
    char *text = calloc(1, length + 1);

    if (!text)
        return error_no_memory(err);
    bool ok = bundle->source.read(bundle->source.context, LENGTH_BYTES, text, length, err);
    cJSON *header = ok ? cJSON_ParseWithLengthOpts(text, length + 1, NULL, true) : NULL;
    ok = ok && (cJSON_IsObject(header) ? add_tensors(bundle, header, LENGTH_BYTES + length, err)
                                       : refuse_damaged("its header is not a JSON object", err));
    cJSON_Delete(header);
    free(text);
    return ok;
}

static bool list_members(struct bundle *bundle, struct error *err)
{
    struct pool *pool = bundle->engine->pool;
    struct transit transit = {0};
    uint64_t length;

    if (!bundle->source.read(bundle->source.context, 0, (char *)&length, LENGTH_BYTES, err))
        return false;
    if (length > bundle->source.size_bytes - LENGTH_BYTES)
        return refuse_damaged("it ends inside its header", err);
    const size_t parsed_bytes = PARSED_WEIGHT * length;
    const bool is_charged = bundle_check_index(bundle, length, err) &&
                            transit_add(&transit, &bundle->request->caller, parsed_bytes, err) &&
                            pool_charge_host(pool, parsed_bytes, err);
    const bool ok = is_charged && read_header(bundle, length, err);
    if (is_charged)
        pool_refund_host(pool, parsed_bytes);
    transit_clear(&transit);
    return ok;
}

const struct bundle_format safetensors_format = {has_magic, list_members, bundle_read_in_place};
