#include "server/http/reply.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "engine/files/npy.h"
#include "engine/files/npz_write.h"
#include "server/wire/json_write.h"

/* Up to this size a body is gathered, to leave in one write together with the headers. */
#define GATHERED_BYTES (256 * KIB)
/* Longer ones leave in blocks that stay in the cache between our copy and the kernel's. Twice this
 * costs a single connection a fifth of its rate. */
#define BLOCK_BYTES (256 * KIB)
/* A page, which is the most that mapping a reply into memory could want. */
enum { MAX_ALIGN_BYTES = 4096 };

bool reply_choose_alignment(struct exchange *exchange, struct error *err)
{
    const char *field = exchange_header_list(exchange, ALIGN_FIELD);
    const int64_t align_bytes = field ? field_length(field) : 1;

    if (align_bytes < 1 || align_bytes > MAX_ALIGN_BYTES || (align_bytes & (align_bytes - 1)))
        return error_invalid(err, NULL, ALIGN_FIELD " takes a power of two up to %d, not \"%.40s\"",
                             MAX_ALIGN_BYTES, field);
    exchange->align_bytes = (size_t)align_bytes;
    return true;
}

static size_t padded(const struct exchange *exchange, size_t size_bytes)
{
    return (size_bytes + exchange->align_bytes - 1) & ~(exchange->align_bytes - 1);
}

static size_t padded_part_size(const struct exchange *exchange, int index)
{
    return padded(exchange, parts_size(&exchange->parts, index));
}

static bool pad_json(struct exchange *exchange, struct error *err)
{
    struct text *text = &exchange->text;
    const int missing = (int)(padded(exchange, text->length) - text->length);

    if (missing > 0)
        text_printf(text, "%*s", missing, "");
    return !text->failed || error_no_memory(err);
}

static bool reserve_text(struct exchange *exchange, size_t size_bytes, struct error *err)
{
    return charge_add(&exchange->text_charge,
                      size_bytes - MIN(size_bytes, exchange->text_charge.used_bytes), err);
}

bool reply_reserve_json(struct exchange *exchange, const struct value *value, struct error *err)
{
    const int64_t max_elements = exchange->service->limits.json_elements;

    if (exchange->arena.exhausted)
        return error_no_memory(err);
    const struct json_cost cost = json_measure(value);
    if (cost.elements > max_elements)
        return error_set(err, ERROR_TOO_LARGE, NULL,
                         "the reply has %" PRId64
                         " elements, and --max-json-elements allows %" PRId64
                         "; keep the result with \"out\" and download it as .npy",
                         cost.elements, max_elements);
    return reserve_text(exchange, cost.size_bytes, err);
}

bool reply_set_json(struct exchange *exchange, const struct value *value, struct error *err)
{
    if (!reply_reserve_json(exchange, value, err) || !json_write(&exchange->text, value, err))
        return false;
    text_add(&exchange->text, "\n");
    return !exchange->text.failed || error_no_memory(err);
}

bool reply_set_array(struct exchange *exchange, struct value *array, bool as_npy, struct error *err)
{
    if (as_npy)
        npy_write_header(&exchange->text, array->array);
    exchange->parts = (struct parts){1, &array->array};
    exchange->align_bytes = 1; /* a file ends with its data */
    return !exchange->text.failed || error_no_memory(err);
}

bool reply_reserve_npz(struct exchange *exchange, const struct value *result, struct error *err)
{
    return reserve_text(exchange, npz_write_cost(result), err);
}

bool reply_set_npz(struct exchange *exchange, const struct value *result, struct error *err)
{
    return reply_reserve_npz(exchange, result, err) &&
           npz_write(&exchange->text, &exchange->arena, result, err);
}

size_t reply_size(const struct exchange *exchange)
{
    size_t size_bytes = exchange->text.length;

    for (int i = 0; i < exchange->parts.count; i++)
        size_bytes += padded_part_size(exchange, i);
    return size_bytes;
}

/* The device delivers the next block while this one is sent. */
static bool read_part(struct exchange *exchange, size_t offset, char *to, size_t length,
                      size_t rest_bytes, struct error *err)
{
    const struct value_array *array = exchange->parts.items[exchange->part_index];

    if (!array->buffer)
        return value_array_read(array, offset, to, length, err);
    return buffer_read_ahead(array->buffer, array->offset_bytes + offset, to, length,
                             MIN(rest_bytes, BLOCK_BYTES), &exchange->ahead, err);
}

/* `offset` counts from the start of the whole body, and never decreases between calls. */
static bool read_body(struct exchange *exchange, size_t offset, char *to, size_t length,
                      struct error *err)
{
    const struct text *text = &exchange->text;
    const struct parts *parts = &exchange->parts;

    for (const size_t end = offset + length; offset < end; offset += length, to += length) {
        if (offset < text->length) {
            length = MIN(end, text->length) - offset;
            memcpy(to, text->bytes + offset, length);
            continue;
        }
        while (offset >= exchange->part_offset + padded_part_size(exchange, exchange->part_index))
            exchange->part_offset += padded_part_size(exchange, exchange->part_index++);
        const size_t part_end = exchange->part_offset + parts_size(parts, exchange->part_index);
        if (offset >= part_end) {
            length = MIN(end, padded(exchange, part_end)) - offset;
            memset(to, 0, length);
            continue;
        }
        length = MIN(end, part_end) - offset;
        if (!read_part(exchange, offset - exchange->part_offset, to, length,
                       MIN(exchange->range.end, part_end) - offset - length, err))
            return false;
    }
    return true;
}

static ssize_t read_block(void *context, uint64_t position, char *to, size_t capacity)
{
    struct exchange *exchange = context;
    const size_t offset = exchange->range.first + position;
    const size_t length = MIN(capacity, exchange->range.end - offset);

    if (!read_body(exchange, offset, to, length, &exchange->err)) {
        exchange_report(exchange, &exchange->err);
        return MHD_CONTENT_READER_END_WITH_ERROR;
    }
    exchange->service->metrics.sent_bytes[TRANSPORT_HTTP] += (int64_t)length;
    if (offset + length == exchange->range.end)
        exchange_release_call(exchange);
    return (ssize_t)length;
}

static struct MHD_Response *create_gathered(struct exchange *exchange, struct error *err)
{
    const size_t length = exchange->range.end - exchange->range.first;
    char *bytes = malloc(MAX(length, 1));
    struct MHD_Response *response = NULL;

    if (bytes && read_body(exchange, exchange->range.first, bytes, length, err))
        response = MHD_create_response_from_buffer(length, bytes, MHD_RESPMEM_MUST_FREE);
    if (!response)
        free(bytes);
    return response;
}

static struct MHD_Response *create_response(struct exchange *exchange, struct range range,
                                            struct error *err)
{
    const size_t length = range.end - range.first;

    error_no_memory(err); /* the one reason for which libmicrohttpd fails here */
    exchange->range = range;
    exchange->part_offset = exchange->text.length;
    if (exchange->parts.count > 0 && length > GATHERED_BYTES)
        return MHD_create_response_from_callback(length, BLOCK_BYTES, read_block, exchange, NULL);
    struct MHD_Response *response =
        exchange->parts.count > 0
            ? create_gathered(exchange, err)
            : MHD_create_response_from_buffer(length, exchange->text.bytes + range.first,
                                              MHD_RESPMEM_PERSISTENT);
    exchange->service->metrics.sent_bytes[TRANSPORT_HTTP] += (int64_t)length;
    exchange_release_call(exchange);
    return response;
}

static bool add_fields(struct MHD_Response *response, const struct reply_field *fields)
{
    for (; fields->name; fields++)
        if (fields->value && !MHD_add_response_header(response, fields->name, fields->value))
            return false;
    return true;
}

static bool queue(struct exchange *exchange, unsigned status, struct range range,
                  const struct reply_field *fields, struct error *err)
{
    struct MHD_Response *response = create_response(exchange, range, err);
    const struct origin_fields for_origin = exchange_origin_fields(exchange);
    const bool ok = response &&
                    MHD_add_response_header(response, REQUEST_ID_FIELD, exchange->id.text) &&
                    add_fields(response, fields) && add_fields(response, for_origin.items) &&
                    MHD_queue_response(exchange->connection, status, response);

    if (response)
        MHD_destroy_response(response);
    return ok;
}

static struct range whole(const struct exchange *exchange)
{
    return field_range(NULL, reply_size(exchange));
}

bool reply_send_range(struct exchange *exchange, struct range range,
                      const struct reply_field *fields, struct error *err)
{
    const unsigned success = exchange->accepted ? MHD_HTTP_ACCEPTED : MHD_HTTP_OK;

    return queue(exchange, range.kind == RANGE_PARTIAL ? MHD_HTTP_PARTIAL_CONTENT : success, range,
                 fields, err);
}

bool reply_send(struct exchange *exchange, const char *content_type, struct error *err)
{
    const struct reply_field fields[] = {{MHD_HTTP_HEADER_CONTENT_TYPE, content_type}, {0}};

    return reply_send_range(exchange, whole(exchange), fields, err);
}

bool reply_send_file(struct exchange *exchange, const char *content_type, const struct value *reply,
                     struct error *err)
{
    const struct value *warnings = value_find(reply, "warnings");
    char codes[256] = "";
    const struct reply_field fields[] = {{MHD_HTTP_HEADER_CONTENT_TYPE, content_type},
                                         {WARNINGS_FIELD, warnings->first ? codes : NULL},
                                         {0}};

    VALUE_FOR_EACH (warning, warnings)
        snprintf(codes + strlen(codes), sizeof codes - strlen(codes), "%s%s", *codes ? ", " : "",
                 value_word(value_find(warning, "code")));
    return reply_send_range(exchange, whole(exchange), fields, err);
}

bool reply_not_modified(struct exchange *exchange, const struct reply_field *fields,
                        struct error *err)
{
    return queue(exchange, MHD_HTTP_NOT_MODIFIED, whole(exchange), fields, err);
}

bool reply_preflight(struct exchange *exchange, struct error *err)
{
    text_add(&exchange->text, "");
    return (!exchange->text.failed || error_no_memory(err)) &&
           queue(exchange, MHD_HTTP_NO_CONTENT, whole(exchange), preflight_fields, err);
}

bool reply_json(struct exchange *exchange, const struct value *value, struct error *err)
{
    return reply_set_json(exchange, value, err) && pad_json(exchange, err) &&
           reply_send(exchange, TYPE_JSON, err);
}

bool reply_parts(struct exchange *exchange, struct value *value, struct error *err)
{
    char length[24], align[24];
    const struct reply_field fields[] = {
        {MHD_HTTP_HEADER_CONTENT_TYPE, TYPE_BINARY},
        {HEADER_LENGTH_FIELD, length},
        {ALIGN_FIELD, exchange->align_bytes > 1 ? align : NULL},
        {0},
    };

    if (!parts_extract(&exchange->arena, value, &exchange->parts, err) ||
        !json_write(&exchange->text, value, err) || !pad_json(exchange, err))
        return false;
    if (exchange->align_bytes > 1)
        snprintf(align, sizeof align, "%zu", exchange->align_bytes);
    snprintf(length, sizeof length, "%zu", exchange->text.length);
    return reply_send_range(exchange, whole(exchange), fields, err);
}

bool reply_set_error(struct exchange *exchange, const struct error *failure)
{
    struct error ignored;

    exchange_report(exchange, failure);
    exchange_release_call(exchange);
    text_clear(&exchange->text);
    struct value *reply = value_new(&exchange->arena, VALUE_OBJECT);
    value_set(reply, "error", value_error(&exchange->arena, failure));
    return reply_set_json(exchange, reply, &ignored);
}

bool reply_error(struct exchange *exchange, const struct error *failure, unsigned status,
                 struct reply_field extra)
{
    const struct reply_field fields[] = {
        {MHD_HTTP_HEADER_CONTENT_TYPE, TYPE_JSON},
        {MHD_HTTP_HEADER_RETRY_AFTER, failure->code == ERROR_OVERLOADED ? "1" : NULL},
        {MHD_HTTP_HEADER_WWW_AUTHENTICATE,
         failure->code == ERROR_UNAUTHENTICATED ? "Bearer realm=\"arrayd\"" : NULL},
        extra,
        {0},
    };
    struct error ignored;

    return reply_set_error(exchange, failure) &&
           queue(exchange, status, whole(exchange), fields, &ignored);
}
