#include "server/http/download.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "server/http/conditions.h"
#include "server/http/reply.h"

enum format { FORMAT_NPY, FORMAT_RAW, FORMAT_JSON };

static const struct {
    const char *name, *content_type, *variant;
} formats[] = {
    [FORMAT_NPY] = {"npy", TYPE_NPY, ""},
    [FORMAT_RAW] = {"raw", TYPE_BINARY, "-raw"},
    [FORMAT_JSON] = {"json", TYPE_JSON, "-json"},
};

/* Two replies have the same tag only if they have the same bytes. */
struct entity_tag {
    int64_t version;
    char variant[64]; /* empty for a whole .npy file in row-major order */
    char text[96];
};

static bool choose_format(struct exchange *exchange, enum format *format, struct error *err)
{
    const struct value *given = value_take(exchange->args, "format");
    const char *accept = exchange_header(exchange, MHD_HTTP_HEADER_ACCEPT);

    /* Many clients accept application/octet-stream out of habit, so that does not mean raw. */
    if (!given) {
        const bool wants_json = accept && strstr(accept, TYPE_JSON) && !strstr(accept, TYPE_NPY);

        *format = wants_json ? FORMAT_JSON : FORMAT_NPY;
        return true;
    }
    for (*format = FORMAT_NPY; *format <= FORMAT_JSON; ++*format)
        if (strcmp(given->string, formats[*format].name) == 0)
            return true;
    return error_invalid(err, "format", "format is npy, raw or json, not \"%s\"", given->string);
}

static bool refuse_range(struct exchange *exchange, size_t size_bytes, struct error *err)
{
    char span[32];

    snprintf(span, sizeof span, "bytes */%zu", size_bytes);
    error_record(err, ERROR_INVALID_ARGUMENT, NULL, "the Range lies outside the body's %zu bytes",
                 size_bytes);
    return reply_error(exchange, err, MHD_HTTP_RANGE_NOT_SATISFIABLE,
                       (struct reply_field){MHD_HTTP_HEADER_CONTENT_RANGE, span});
}

static struct entity_tag make_tag(const struct exchange *exchange, enum format format,
                                  const struct value_array *array)
{
    const struct value *order = value_find(exchange->args, "order");
    const char *offset =
        MHD_lookup_connection_value(exchange->connection, MHD_GET_ARGUMENT_KIND, "offset");
    struct entity_tag tag = {array->version};
    char window[48] = "";

    if (offset || value_find(exchange->args, "length"))
        snprintf(window, sizeof window, "-%" PRId64 "+%" PRId64, offset ? field_length(offset) : 0,
                 shape_span(&array->shape, 0, array->shape.ndim));
    snprintf(tag.variant, sizeof tag.variant, "%s%s%s", formats[format].variant,
             order && strcmp(order->string, "F") == 0 ? "-F" : "", window);
    snprintf(tag.text, sizeof tag.text, "\"%" PRId64 "%s\"", tag.version, tag.variant);
    return tag;
}

static bool is_unchanged(struct exchange *exchange, int64_t version, const char *variant)
{
    const char *field = exchange_header_list(exchange, MHD_HTTP_HEADER_IF_NONE_MATCH);

    return field && field_matches_weakly(field, version, variant);
}

static bool send_body(struct exchange *exchange, enum format format, const struct entity_tag *tag,
                      const struct value *shard, struct error *err)
{
    const char *if_range = exchange_header(exchange, MHD_HTTP_HEADER_IF_RANGE);
    const bool resumable = !if_range || field_is_tag(if_range, tag->version, tag->variant);
    const size_t size_bytes = reply_size(exchange);
    const struct range range = field_range(
        resumable ? exchange_header(exchange, MHD_HTTP_HEADER_RANGE) : NULL, size_bytes);
    char span[80], part[96];
    const struct reply_field fields[] = {
        {MHD_HTTP_HEADER_CONTENT_TYPE, formats[format].content_type},
        {MHD_HTTP_HEADER_ETAG, tag->text},
        {MHD_HTTP_HEADER_VARY, MHD_HTTP_HEADER_ACCEPT},
        {MHD_HTTP_HEADER_ACCEPT_RANGES, "bytes"},
        {MHD_HTTP_HEADER_CONTENT_RANGE, range.kind == RANGE_PARTIAL ? span : NULL},
        {SHARD_FIELD, shard ? part : NULL},
        {0},
    };
    const struct reply_field cache_fields[] = {
        {MHD_HTTP_HEADER_ETAG, tag->text}, {MHD_HTTP_HEADER_VARY, MHD_HTTP_HEADER_ACCEPT}, {0}};

    if (is_unchanged(exchange, tag->version, tag->variant))
        return reply_not_modified(exchange, cache_fields, err);
    if (range.kind == RANGE_UNSATISFIABLE)
        return refuse_range(exchange, size_bytes, err);
    snprintf(span, sizeof span, "bytes %zu-%zu/%zu", range.first, range.end - 1, size_bytes);
    if (shard)
        snprintf(part, sizeof part, "axis=%" PRId64 ", start=%" PRId64 ", stop=%" PRId64,
                 value_find(shard, "axis")->integer, value_find(shard, "start")->integer,
                 value_find(shard, "stop")->integer);
    return reply_send_range(exchange, range, fields, err);
}

/* A client that says what it has is told that this is still current, when its wait is in vain. */
static struct value *read_reply(struct exchange *exchange, struct error *err)
{
    struct value *reply = exchange_call(exchange, err);

    if (!reply && err->code == ERROR_TIMEOUT &&
        exchange_header(exchange, MHD_HTTP_HEADER_IF_NONE_MATCH) &&
        value_take(exchange->args, "after"))
        reply = exchange_call(exchange, err);
    return reply;
}

bool download_respond(struct exchange *exchange, struct error *err)
{
    enum format format;

    if (!choose_format(exchange, &format, err))
        return false;
    const struct value *reply = read_reply(exchange, err);
    struct value *result = value_find(reply, "result");
    if (!result || !conditions_check_read(exchange, result->array->version, err))
        return false;
    const struct entity_tag tag = make_tag(exchange, format, result->array);
    return (format == FORMAT_JSON ? reply_set_json(exchange, result, err)
                                  : reply_set_array(exchange, result, format == FORMAT_NPY, err)) &&
           send_body(exchange, format, &tag, value_find(reply, "shard"), err);
}

/* An info has no tag of its own: its device and expiry change while the version stays. */
bool download_respond_with_info(struct exchange *exchange, struct error *err)
{
    const struct value *info = value_find(read_reply(exchange, err), "result");

    if (!info)
        return false;
    const int64_t version = value_find(info, "version")->integer;
    if (!conditions_check_read(exchange, version, err))
        return false;
    if (!is_unchanged(exchange, version, NULL))
        return reply_json(exchange, info, err);
    return reply_set_json(exchange, info, err) &&
           reply_not_modified(exchange, &(struct reply_field){0}, err);
}
