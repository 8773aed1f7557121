/* Every body is a head, which is collected and then parsed, followed by the binary data that the
 * head announces. JSON is all head, and raw bytes are all data unless a length must be inferred.
 * Forms and files of several arrays are handed on whole, once their first bytes have told. */
#include "server/http/body.h"

#include <string.h>

#include "engine/files/npy.h"
#include "engine/files/unpack.h"
#include "engine/program/function_table.h"
#include "engine/program/program_ops.h"
#include "server/http/attachments.h"
#include "server/http/raw.h"
#include "server/http/upload.h"
#include "server/wire/foreign.h"
#include "server/wire/json_read.h"

struct body {
    struct exchange *exchange;
    enum body_role role;
    enum body_form form;
    int64_t content_length; /* -1 when unknown */

    struct text head;
    size_t head_bytes; /* how much to collect before the next step */
    bool in_data;

    struct web_form *files;
    struct raw raw;
    struct upload upload;
    size_t data_bytes, received_bytes;
};

static bool refuse_length(const struct body *body, size_t found_bytes, bool or_more,
                          struct error *err)
{
    static const char *const sources[] = {
        [FORM_NPY] = "the .npy header calls",
        [FORM_RAW] = "dtype and shape call",
        [FORM_PARTS] = "the part references call",
    };

    return error_set(err, ERROR_INVALID_FORMAT, NULL,
                     "%s for %zu bytes of data, but the body has %s%zu; " NPY_CURL_HINT,
                     sources[body->form], body->data_bytes, or_more ? "at least " : "",
                     found_bytes);
}

static bool begin_data(struct body *body, struct error *err)
{
    const size_t head_bytes = body->head.length;

    text_clear(&body->head);
    body->in_data = true;
    body->data_bytes = parts_total_size(&body->upload.parts);
    if (body->exchange->arena.exhausted)
        return error_no_memory(err);
    if (body->content_length >= 0 && (size_t)body->content_length != head_bytes + body->data_bytes)
        return refuse_length(body, (size_t)body->content_length - head_bytes, false, err);
    return upload_write(&body->upload, "", 0, err); /* opens the empty parts that come first */
}

static bool resolve_parts(struct body *body, struct error *err)
{
    struct exchange *exchange = body->exchange;

    return parts_resolve(&exchange->arena, exchange->args, (int)exchange->service->limits.parts,
                         &body->upload.parts, err);
}

static bool read_json(struct body *body, struct error *err)
{
    struct exchange *exchange = body->exchange;
    struct value *root =
        json_read(&exchange->arena, body->head.bytes, body->head.length,
                  (int)exchange->service->limits.json_depth, &exchange->charge, err);

    if (!root) {
        if (body->form == FORM_JSON)
            foreign_explain(body->head.bytes, body->head.length, err);
        return false;
    }
    if (body->role == BODY_ARRAY) {
        value_set(exchange->args, "x", root);
    } else if (root->kind != VALUE_OBJECT) {
        return error_invalid(err, NULL, "a call is a JSON object such as {\"x\":[1,2]}, not %s",
                             value_kind_name(root));
    } else {
        while (root->first)
            value_append(exchange->args, value_take(root, root->first->key));
    }
    return resolve_parts(body, err);
}

/* The table of the function that the route or the query names, or else of the operation. */
static const struct op *find_callee(struct exchange *exchange, struct error *err)
{
    const char *name = program_function_name(exchange->op->name, exchange->args);

    if (!name)
        return exchange->op;
    const struct function *function = functions_hold(&exchange->request, name, err);
    return function ? &function->op : NULL;
}

static const char *first_array_param(const struct body *body, const struct op *callee)
{
    if (body->role == BODY_ARRAY || callee == &op_eval)
        return "x";
    for (const struct param *param = callee->params; param->name; param++)
        if (param->kind == PARAM_ARRAY)
            return param->name;
    return NULL;
}

static bool read_npy_header(struct body *body, struct error *err)
{
    struct exchange *exchange = body->exchange;
    const struct op *callee = find_callee(exchange, err);
    struct npy_header header;

    if (!callee)
        return false;
    const char *key = first_array_param(body, callee);
    if (!key)
        return error_invalid(err, NULL, "%s does not take a .npy file; send its arguments as JSON",
                             callee->name);
    if (!npy_read_header(body->head.bytes, body->head.length, &header, err))
        return false;
    struct value *value =
        value_set(exchange->args, key, value_array(&exchange->arena, &header.array));
    if (!value)
        return error_no_memory(err);
    body->upload.parts = (struct parts){1, &value->array};
    body->upload.big_endian = header.big_endian;
    return begin_data(body, err);
}

static bool open_files(struct body *body, bool is_multipart, struct error *err)
{
    body->form = FORM_FILES;
    body->in_data = true;
    if (body->role == BODY_ARRAY && !caller_could_keep(&body->exchange->request.caller, 0, err))
        return false;
    body->files = form_open(body->exchange, is_multipart, err);
    return body->files && form_write(body->files, body->head.bytes, body->head.length, err);
}

static bool finish_files(struct body *body, struct error *err)
{
    const struct form_field *fields = form_finish(body->files, err);
    const struct op *callee = fields ? find_callee(body->exchange, err) : NULL;
    const bool ok = callee && (body->role == BODY_ARRAY
                                   ? attachments_put(body->exchange, fields, err)
                                   : attachments_pass(body->exchange, callee, fields, err));

    form_clear(body->files);
    return ok;
}

static bool choose_form(struct body *body, struct error *err)
{
    const struct service_limits *limits = &body->exchange->service->limits;

    if (form_is_multipart(body->exchange, body->head.bytes, body->head.length))
        return open_files(body, true, err);
    if (unpack_has_magic(body->head.bytes, body->head.length))
        return open_files(body, false, err);
    if (npy_has_magic(body->head.bytes, body->head.length)) {
        body->form = FORM_NPY;
        return npy_measure(body->head.bytes, body->head.length, (size_t)limits->npy_header_bytes,
                           &body->head_bytes, err);
    }
    body->form = FORM_JSON;
    body->head_bytes = (size_t)limits->json_bytes + 1;
    if (body->content_length > limits->json_bytes)
        body->head_bytes = MIN(body->head_bytes, FOREIGN_SAMPLE_BYTES);
    return true;
}

/* What was collected in order to infer the length is the start of the data. */
static bool begin_inferred_data(struct body *body, struct error *err)
{
    struct text start = body->head;
    const size_t size_bytes =
        body->content_length >= 0 ? (size_t)body->content_length : start.length;

    body->head = (struct text){0};
    const bool ok = raw_infer(&body->raw, size_bytes, &start, err) && begin_data(body, err) &&
                    (start.length == 0 || body_write(body, start.bytes, start.length, err));
    text_clear(&start);
    return ok;
}

/* Runs when head_bytes have been collected, or the body has ended short of that. */
static bool take_head(struct body *body, struct error *err)
{
    switch (body->form) {
    case FORM_UNKNOWN:
        return choose_form(body, err);
    case FORM_NPY:
        return read_npy_header(body, err);
    case FORM_JSON:
        if (!service_check_json_size(body->exchange->service,
                                     (size_t)MAX((int64_t)body->head.length, body->content_length),
                                     err)) {
            foreign_explain(body->head.bytes, body->head.length, err);
            return false;
        }
        body->in_data = true;
        return read_json(body, err) &&
               (body->upload.parts.count == 0 ||
                error_invalid(err, NULL,
                              "the JSON refers to binary parts; send them after it, and give its "
                              "length in the " HEADER_LENGTH_FIELD " header"));
    case FORM_PARTS:
        if (body->head.length < body->head_bytes)
            return error_set(err, ERROR_INVALID_FORMAT, NULL,
                             HEADER_LENGTH_FIELD " is %zu, but the whole body has %zu bytes",
                             body->head_bytes, body->head.length);
        return read_json(body, err) && begin_data(body, err);
    case FORM_FILES: /* it has no head */
    case FORM_RAW:
        break;
    }
    return begin_inferred_data(body, err);
}

static bool open_raw(struct body *body, struct error *err)
{
    body->form = FORM_RAW;
    if (!raw_open(&body->raw, body->exchange, err))
        return false;
    body->upload.parts = body->raw.parts;
    /* The size of a chunked body is known only at its end, so all of it waits in main memory. */
    body->head_bytes = body->content_length >= 0 ? FOREIGN_SAMPLE_BYTES : SIZE_MAX;
    return body->raw.open_axis >= 0 || begin_data(body, err);
}

static bool open_parts(struct body *body, const char *field, struct error *err)
{
    const int64_t length = field_length(field);

    if (length <= 0)
        return error_set(err, ERROR_INVALID_FORMAT, NULL,
                         HEADER_LENGTH_FIELD " takes the JSON's length in bytes, not \"%s\"",
                         field);
    body->form = FORM_PARTS;
    body->head_bytes = (size_t)length;
    return service_check_json_size(body->exchange->service, body->head_bytes, err);
}

/* With any of these, the body is not simply the array or the call. */
static bool check_fields(struct exchange *exchange, struct error *err)
{
    static const struct {
        const char *name, *harmless, *advice;
    } fields[] = {
        {MHD_HTTP_HEADER_CONTENT_ENCODING, "identity", "send it uncompressed"},
        {"Content-Transfer-Encoding", "binary", "send its bytes as they are"},
        {MHD_HTTP_HEADER_CONTENT_RANGE, NULL, "send it whole, or in pieces with upload_begin"},
    };

    for (size_t i = 0; i < COUNT_OF(fields); i++) {
        const char *field = exchange_header_list(exchange, fields[i].name);

        if (field && !(fields[i].harmless && field_is_word(field, fields[i].harmless)))
            return error_set(err, ERROR_INVALID_FORMAT, NULL, "the body has %s %.100s; %s",
                             fields[i].name, field, fields[i].advice);
    }
    /* Some clients use it as others use Content-Range. */
    return exchange->body->role != BODY_ARRAY ||
           !exchange_header(exchange, MHD_HTTP_HEADER_RANGE) ||
           error_invalid(err, NULL, "a PUT replaces the whole array, so it takes no Range");
}

static void release_head(void *head)
{
    text_clear(head);
}

bool body_open(struct exchange *exchange, enum body_role role, struct error *err)
{
    const char *header_length = exchange_header(exchange, HEADER_LENGTH_FIELD);
    struct body *body = arena_alloc(&exchange->arena, sizeof *body);

    if (!body || !arena_defer(&exchange->arena, release_head, &body->head))
        return error_no_memory(err);
    *body = (struct body){
        .exchange = exchange,
        .role = role,
        .content_length = exchange_content_length(exchange),
        .head_bytes = NPY_PREAMBLE_BYTES,
        .upload = {.exchange = exchange},
    };
    exchange->body = body;
    if (!check_fields(exchange, err))
        return false;
    if (header_length)
        return open_parts(body, header_length, err);
    return role != BODY_ARRAY || !value_find(exchange->args, "dtype") || open_raw(body, err);
}

bool body_write(struct body *body, const char *bytes, size_t length, struct error *err)
{
    while (!body->in_data && length > 0) {
        const size_t taken =
            MIN(length, body->head_bytes - MIN(body->head_bytes, body->head.length));

        if (!charge_add(&body->exchange->charge, taken, err))
            return false;
        text_append(&body->head, bytes, taken);
        if (body->head.failed)
            return error_no_memory(err);
        bytes += taken;
        length -= taken;
        if (body->head.length >= body->head_bytes && !take_head(body, err))
            return false;
    }
    if (body->files)
        return form_write(body->files, bytes, length, err);
    body->received_bytes += length;
    if (body->received_bytes > body->data_bytes)
        return refuse_length(body, body->received_bytes, true, err);
    return upload_write(&body->upload, bytes, length, err);
}

/* A call whose query gives all that it needs, as `devices` always does, may have no body. */
static bool accept_empty(const struct body *body, struct error *err)
{
    struct exchange *exchange = body->exchange;
    const struct op *callee = find_callee(exchange, err);

    if (!callee)
        return false;
    for (const struct param *param = callee->params; param->name; param++)
        if (param->required && !value_find(exchange->args, param->name))
            return error_set(err, ERROR_INVALID_FORMAT, NULL,
                             "the body is empty, and %s needs \"%s\"; send JSON or a .npy file "
                             "(" NPY_CURL_HINT ")",
                             callee->name, param->name);
    return true;
}

bool body_finish(struct body *body, struct error *err)
{
    if (body->form == FORM_UNKNOWN && body->head.length == 0)
        return accept_empty(body, err);
    while (!body->in_data)
        if (!take_head(body, err))
            return false;
    if (body->files)
        return finish_files(body, err);
    return body->received_bytes == body->data_bytes ||
           refuse_length(body, body->received_bytes, false, err);
}

enum body_form body_form(const struct body *body)
{
    return body->form;
}
