#include "server/http/exchange.h"

#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "server/service/report.h"

static bool is_abandoned(void *context)
{
    const struct exchange *exchange = context;
    struct pollfd peer = {.fd = connection_socket(exchange->connection), .events = POLLRDHUP};

    return exchange->service->phase >= PHASE_CANCELLING || poll(&peer, 1, 0) > 0;
}

struct exchange *exchange_create(struct service *service, struct MHD_Connection *connection)
{
    struct exchange *exchange = malloc(sizeof *exchange);

    if (!exchange)
        return NULL;
    service->exchanges++;
    *exchange = (struct exchange){
        .service = service,
        .connection = connection,
        .id = service_next_request_id(service),
        .identity = {&service->auth.anonymous},
        .charge = {service->pool, &exchange->request.caller},
        .warnings = {VALUE_LIST},
        .align_bytes = 1,
        .text_charge = {service->pool, &exchange->request.caller},
        .request = {.arena = &exchange->arena,
                    .id = exchange->id.text,
                    .is_abandoned = is_abandoned,
                    .context = exchange},
    };
    return exchange;
}

bool exchange_authenticate(struct exchange *exchange, struct error *err)
{
    const char *token =
        field_bearer_token(exchange_header(exchange, MHD_HTTP_HEADER_AUTHORIZATION));

    if (!auth_identify(&exchange->service->auth, token,
                       "send it as \"Authorization: Bearer TOKEN\"", &exchange->identity, err))
        return false;
    exchange->request.caller = exchange->identity.caller;
    return true;
}

struct value *exchange_call(struct exchange *exchange, struct error *err)
{
    struct value *reply = engine_call(exchange->service->engine, &exchange->request, err);

    VALUE_FOR_EACH (warning, &exchange->warnings)
        value_append(value_find(reply, "warnings"), value_borrow(&exchange->arena, warning));
    exchange->was_called = true;
    exchange->is_reported = !reply;
    return reply;
}

void exchange_report(struct exchange *exchange, const struct error *err)
{
    if (!exchange->is_reported)
        report_failure(exchange->service, exchange->identity.traffic, &exchange->request,
                       exchange->was_called, err);
    exchange->is_reported = true;
}

unsigned exchange_failure_status(const struct exchange *exchange)
{
    return exchange->failure_status ? exchange->failure_status
                                    : error_http_status(exchange->err.code);
}

void exchange_release_call(struct exchange *exchange)
{
    arena_clear(&exchange->arena);
    charge_clear(&exchange->charge);
    transit_clear(&exchange->unread);
    if (exchange->admitted)
        service_dismiss(exchange->identity.traffic);
    exchange->admitted = false;
    exchange->subject = NULL;
    exchange->args = NULL;
    exchange->body = NULL;
    exchange->warnings = (struct value){VALUE_LIST};
    exchange->parts = (struct parts){0};
}

void exchange_destroy(struct exchange *exchange)
{
    if (!exchange)
        return;
    exchange_release_call(exchange);
    text_clear(&exchange->text);
    charge_clear(&exchange->text_charge);
    exchange->service->exchanges--;
    free(exchange);
}

const char *exchange_header(const struct exchange *exchange, const char *name)
{
    return MHD_lookup_connection_value(exchange->connection, MHD_HEADER_KIND, name);
}

struct field_lines {
    const char *name;
    struct text joined;
};

static enum MHD_Result add_line(void *context, enum MHD_ValueKind source, const char *name,
                                const char *value)
{
    struct field_lines *lines = context;

    (void)source;
    if (strcasecmp(name, lines->name) == 0)
        text_printf(&lines->joined, "%s%s", lines->joined.length ? ", " : "", value);
    return MHD_YES;
}

const char *exchange_header_list(struct exchange *exchange, const char *name)
{
    const char *first = exchange_header(exchange, name), *all = NULL;
    struct field_lines lines = {name};

    if (!first)
        return NULL;
    MHD_get_connection_values(exchange->connection, MHD_HEADER_KIND, add_line, &lines);
    if (lines.joined.failed)
        exchange->arena.exhausted = true;
    else if (lines.joined.length > strlen(first))
        all = arena_string(&exchange->arena, lines.joined.bytes, lines.joined.length);
    text_clear(&lines.joined);
    return all ? all : first;
}

struct origin_fields exchange_origin_fields(const struct exchange *exchange)
{
    return origins_fields(exchange->service->limits.origins,
                          exchange_header(exchange, MHD_HTTP_HEADER_ORIGIN));
}

int64_t exchange_content_length(const struct exchange *exchange)
{
    const char *text = exchange_header(exchange, MHD_HTTP_HEADER_CONTENT_LENGTH);

    if (exchange_header(exchange, MHD_HTTP_HEADER_TRANSFER_ENCODING))
        return -1;
    return text ? field_length(text) : 0;
}
