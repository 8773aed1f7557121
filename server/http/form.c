#include "server/http/form.h"

#include <inttypes.h>
#include <string.h>
#include <strings.h>

/* It bounds a line of a field's headers, and is the most that arrives in one piece. */
#define PROCESSOR_BYTES (64 * KIB)

struct web_form {
    struct exchange *exchange;
    struct MHD_PostProcessor *processor; /* NULL for a bare file */
    struct charge charge;
    size_t received_bytes;
    struct form_field *first, *last;
    int64_t count;
    struct error *err; /* while the processor runs */
    bool has_failed;
};

bool form_is_multipart(const struct exchange *exchange, const char *bytes, size_t length)
{
    static const char type[] = MHD_HTTP_POST_ENCODING_MULTIPART_FORMDATA;
    const char *field = exchange_header(exchange, MHD_HTTP_HEADER_CONTENT_TYPE);

    return field && strncasecmp(field, type, strlen(type)) == 0 && length >= 4 &&
           (memcmp(bytes, "--", 2) == 0 || memcmp(bytes, "\r\n--", 4) == 0);
}

static bool refuse_damaged(const char *problem, struct error *err)
{
    return error_set(err, ERROR_INVALID_FORMAT, NULL, "the form is damaged or cut short: %s",
                     problem);
}

static bool add_field(struct web_form *form, const char *name, bool is_file, struct error *err)
{
    struct exchange *exchange = form->exchange;
    const size_t name_length = name ? strlen(name) : 0;

    if (++form->count > exchange->service->limits.parts)
        return error_set(err, ERROR_TOO_LARGE, NULL,
                         "the form has more than the %" PRId64 " fields that --max-parts allows",
                         exchange->service->limits.parts);
    if (!charge_add(&exchange->charge, sizeof(struct form_field) + name_length, err))
        return false;
    struct form_field *field = arena_alloc(&exchange->arena, sizeof *field);
    name = name ? arena_string(&exchange->arena, name, name_length) : NULL;
    if (exchange->arena.exhausted)
        return error_no_memory(err);
    *field = (struct form_field){.name = name, .is_file = is_file};
    *(form->last ? &form->last->next : &form->first) = field;
    form->last = field;
    return true;
}

static bool append(struct web_form *form, const char *bytes, size_t length, struct error *err)
{
    text_append(&form->last->content, bytes, length);
    return !form->last->content.failed || error_no_memory(err);
}

/* libmicrohttpd may announce a field with no bytes, and then start it again. */
static bool starts_field(const struct web_form *form, const char *name, uint64_t offset)
{
    return !form->last ||
           (offset == 0 && (form->last->content.length > 0 || strcmp(form->last->name, name) != 0));
}

static enum MHD_Result take_piece(void *context, enum MHD_ValueKind kind, const char *name,
                                  const char *file_name, const char *type, const char *coding,
                                  const char *bytes, uint64_t offset, size_t length)
{
    struct web_form *form = context;
    bool ok;

    (void)kind;
    (void)type;
    if (!name)
        ok = refuse_damaged("a field has no name in double quotes", form->err);
    else if (coding &&
             (field_is_word(coding, "base64") || field_is_word(coding, "quoted-printable")))
        ok = error_set(form->err, ERROR_INVALID_FORMAT, name,
                       "the field is encoded as %.20s; send its bytes as they are", coding);
    else
        ok = (!starts_field(form, name, offset) ||
              add_field(form, name, file_name != NULL, form->err)) &&
             append(form, bytes, length, form->err);
    form->has_failed = !ok;
    return ok ? MHD_YES : MHD_NO;
}

static bool end_processor(struct web_form *form)
{
    const bool is_whole = !form->processor || MHD_destroy_post_processor(form->processor);

    form->processor = NULL;
    return is_whole;
}

void form_clear(void *object)
{
    struct web_form *form = object;

    end_processor(form);
    for (struct form_field *field = form->first; field; field = field->next)
        text_clear(&field->content);
    charge_clear(&form->charge);
}

/* A body whose length is known is charged at once, so that one that is too long fails early. */
static bool start(struct web_form *form, bool is_multipart, struct error *err)
{
    struct exchange *exchange = form->exchange;
    const int64_t length = exchange_content_length(exchange);

    if (!charge_add(&form->charge, (size_t)MAX(length, 0), err))
        return false;
    if (!is_multipart)
        return add_field(form, NULL, true, err);
    form->processor =
        MHD_create_post_processor(exchange->connection, PROCESSOR_BYTES, take_piece, form);
    return form->processor || refuse_damaged("its Content-Type gives no boundary", err);
}

struct web_form *form_open(struct exchange *exchange, bool is_multipart, struct error *err)
{
    struct web_form *form = arena_alloc(&exchange->arena, sizeof *form);

    if (!form || !arena_defer(&exchange->arena, form_clear, form)) {
        error_no_memory(err);
        return NULL;
    }
    *form =
        (struct web_form){exchange, .charge = {exchange->service->pool, &exchange->request.caller}};
    return start(form, is_multipart, err) ? form : NULL;
}

bool form_write(struct web_form *form, const char *bytes, size_t length, struct error *err)
{
    form->received_bytes += length;
    if (form->received_bytes > form->charge.used_bytes &&
        !charge_add(&form->charge, form->received_bytes - form->charge.used_bytes, err))
        return false;
    if (!form->processor)
        return append(form, bytes, length, err);
    form->err = err;
    if (length == 0 || MHD_post_process(form->processor, bytes, length))
        return true;
    return !form->has_failed && refuse_damaged("it has text where a boundary should be", err);
}

const struct form_field *form_finish(struct web_form *form, struct error *err)
{
    if (end_processor(form) && form->first)
        return form->first;
    refuse_damaged("it has no field, or does not end with the boundary of its Content-Type", err);
    return NULL;
}
