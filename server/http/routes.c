#include "server/http/routes.h"

#include <stdio.h>
#include <string.h>

#include "engine/program/program_ops.h"
#include "server/describe/openapi.h"
#include "server/describe/prometheus.h"
#include "server/http/body.h"
#include "server/http/conditions.h"
#include "server/http/download.h"
#include "server/http/reply.h"
#include "server/http/results.h"
#include "server/status/page.h"
#include "server/wire/query.h"

enum access {
    ACCESS_TOKEN,
    ACCESS_PUBLIC, /* it needs no token */
    ACCESS_PROBE,  /* nor a place within --max-connections */
};

struct route {
    const char *method;
    const char *path; /* `*` matches one segment, the subject */
    bool (*respond)(struct exchange *exchange, struct error *err);
    const char *op;          /* NULL with a subject: the subject names the operation */
    const char *subject_key; /* the argument that the subject gives */
    enum body_role body;
    enum access access;
};

static bool reply_constant(struct exchange *exchange, const char *json, struct error *err)
{
    return reply_json(exchange, &(struct value){.kind = VALUE_JSON, .string = json}, err);
}

static bool respond_with_index(struct exchange *exchange, struct error *err)
{
    const struct reply_field fields[] = {
        {MHD_HTTP_HEADER_CONTENT_TYPE, "text/html; charset=utf-8"},
        {"Content-Security-Policy", status_page_policy},
        {"X-Content-Type-Options", "nosniff"},
        {0},
    };

    text_add(&exchange->text, status_page_html);
    if (exchange->text.failed)
        return error_no_memory(err);
    return reply_send_range(exchange, field_range(NULL, reply_size(exchange)), fields, err);
}

static bool respond_to_probe(struct exchange *exchange, bool is_well, struct error *err)
{
    if (is_well)
        return reply_constant(exchange, "{\"status\":\"ok\"}", err);
    exchange->is_reported = true; /* no call has failed */
    return reply_error(exchange, err, MHD_HTTP_SERVICE_UNAVAILABLE, (struct reply_field){0});
}

static bool respond_alive(struct exchange *exchange, struct error *err)
{
    return respond_to_probe(exchange, engine_is_alive(exchange->service->engine, err), err);
}

static bool respond_ready(struct exchange *exchange, struct error *err)
{
    return respond_to_probe(exchange, service_is_ready(exchange->service, err), err);
}

static bool respond_with_metrics(struct exchange *exchange, struct error *err)
{
    return prometheus_write(&exchange->text, exchange->service, err) &&
           reply_send(exchange, TYPE_PROMETHEUS, err);
}

static bool respond_with_openapi(struct exchange *exchange, struct error *err)
{
    return openapi_write_for(&exchange->text, exchange->request.caller.space,
                             &exchange->text_charge, err) &&
           reply_send(exchange, TYPE_JSON, err);
}

static const struct route routes[] = {
    {"POST", "/v1/ops/*", respond_to_call, NULL, NULL, BODY_CALL},
    {"GET", "/v1/ops", respond_with_result, "ops"},
    {"PUT", "/v1/arrays/*", respond_to_write, "put", "out", BODY_ARRAY},
    {"GET", "/v1/arrays/*", download_respond, "get", "name"},
    {"DELETE", "/v1/arrays/*", respond_to_write, "delete", "name"},
    {"GET", "/v1/arrays/*/info", download_respond_with_info, "info", "name"},
    {"GET", "/v1/arrays", respond_with_result, "list"},
    {"PUT", "/v1/functions/*", respond_with_result, "function_put", "name", BODY_CALL},
    {"POST", "/v1/functions/*", respond_to_call, FUNCTION_CALL, "function", BODY_CALL},
    {"GET", "/v1/functions/*", respond_with_result, "function_get", "name"},
    {"DELETE", "/v1/functions/*", respond_with_result, "function_delete", "name"},
    {"GET", "/v1/functions", respond_with_result, "function_list"},
    {"GET", "/v1/pipelines", respond_with_result, "pipeline_list"},
    {"GET", "/v1/devices", respond_with_result, "devices"},
    {"GET", "/v1/devices/*/plans", respond_with_result, "plans", "device"},
    {"PATCH", "/v1/devices/*/plans", respond_with_result, "plans_configure", "device", BODY_CALL},
    {"DELETE", "/v1/devices/*/plans", respond_with_result, "plans_clear", "device"},
    {"GET", "/v1/jobs", respond_with_result, "jobs"},
    {"GET", "/v1/jobs/*", respond_with_result, "job", "id"},
    {"DELETE", "/v1/jobs/*", respond_with_result, "job_cancel", "id"},
    {"GET", "/healthz", respond_alive, .access = ACCESS_PROBE},
    {"GET", "/readyz", respond_ready, .access = ACCESS_PROBE},
    {"GET", "/metrics", respond_with_metrics},
    {"GET", "/openapi.json", respond_with_openapi},
    {"GET", "/", respond_with_index, .access = ACCESS_PUBLIC},
};

/* A browser sends one without the token, and for any path. */
static const struct route preflight = {.respond = reply_preflight, .access = ACCESS_PUBLIC};

static bool is_preflight(const struct exchange *exchange, const char *method)
{
    return strcmp(method, "OPTIONS") == 0 &&
           origins_admit(exchange->service->limits.origins,
                         exchange_header(exchange, MHD_HTTP_HEADER_ORIGIN));
}

/* Gives where the subject starts, or NULL if the pattern has none. */
static bool path_matches(const char *pattern, const char *path, const char **subject)
{
    const size_t fixed = strcspn(pattern, "*");

    *subject = NULL;
    if (!pattern[fixed] || strncmp(pattern, path, fixed) != 0)
        return strcmp(pattern, path) == 0;
    *subject = path + fixed;
    const size_t length = strcspn(*subject, "/");
    return length > 0 && strcmp(pattern + fixed + 1, *subject + length) == 0;
}

static bool find_route(struct exchange *exchange, const char *method, const char *path,
                       const char **subject, struct error *err)
{
    /* libmicrohttpd leaves out the body of a reply to HEAD. */
    const char *wanted = strcmp(method, "HEAD") == 0 ? "GET" : method;
    char allow[sizeof exchange->allow] = "";

    if (is_preflight(exchange, method)) {
        exchange->route = &preflight;
        *subject = NULL;
        return true;
    }
    for (const struct route *route = routes; route < routes + COUNT_OF(routes); route++) {
        if (!path_matches(route->path, path, subject))
            continue;
        if (strcmp(route->method, wanted) == 0) {
            exchange->route = route;
            return true;
        }
        const size_t used = strlen(allow);
        snprintf(allow + used, sizeof allow - used, "%s%s", used ? ", " : "", route->method);
    }
    memcpy(exchange->allow, allow, sizeof allow);
    if (*allow) {
        exchange->failure_status = MHD_HTTP_METHOD_NOT_ALLOWED;
        return error_invalid(err, NULL, "%.200s takes %s, not %s", path, allow, method);
    }
    return error_set(err, ERROR_NOT_FOUND, NULL,
                     "there is no route %.200s; /openapi.json lists them", path);
}

static enum MHD_Result add_argument(void *context, enum MHD_ValueKind source, const char *key,
                                    const char *text)
{
    struct exchange *exchange = context;

    (void)source;
    query_add(&exchange->arena, exchange->args, exchange->op, key, text);
    return MHD_YES;
}

static bool begin_conditions(struct exchange *exchange, struct error *err)
{
    if (exchange->route->respond == respond_to_write)
        return conditions_begin_write(exchange, err);
    return strcmp(exchange->route->method, "GET") == 0 || conditions_refuse(exchange, err);
}

static bool begin_call(struct exchange *exchange, const char *subject, struct error *err)
{
    const struct route *route = exchange->route;

    exchange->op = catalog_find(engine_catalog(), route->op ? route->op : subject, err);
    if (!exchange->op)
        return false;
    if (route->body == BODY_ARRAY && !name_check(subject, route->subject_key, err))
        return false;
    exchange->subject = subject;
    exchange->request.op = exchange->op->name;
    exchange->request.args = exchange->args = value_new(&exchange->arena, VALUE_OBJECT);
    if (route->subject_key)
        add_argument(exchange, MHD_GET_ARGUMENT_KIND, route->subject_key, subject);
    MHD_get_connection_values(exchange->connection, MHD_GET_ARGUMENT_KIND, add_argument, exchange);
    if (exchange->arena.exhausted)
        return error_no_memory(err);
    exchange->admitted =
        service_admit(exchange->service, exchange->identity.traffic, exchange->op->name, err);
    return exchange->admitted && reply_choose_alignment(exchange, err) &&
           (route->body == BODY_NONE || body_open(exchange, route->body, err)) &&
           begin_conditions(exchange, err);
}

bool route_begin(struct exchange *exchange, const char *method, const char *path, struct error *err)
{
    const char *subject;
    const bool found = find_route(exchange, method, path, &subject, err);
    const enum access access = found ? exchange->route->access : ACCESS_TOKEN;

    if ((access == ACCESS_TOKEN && !exchange_authenticate(exchange, err)) ||
        (access != ACCESS_PROBE &&
         !connection_admit(connection_of(exchange->connection), exchange->identity.traffic, err))) {
        *exchange->allow = '\0';
        exchange->failure_status = 0;
        return false;
    }
    if (!found)
        return false;
    if (!subject)
        return !exchange->route->op || begin_call(exchange, "", err);
    subject = arena_string(&exchange->arena, subject, strcspn(subject, "/"));
    return subject ? begin_call(exchange, subject, err) : error_no_memory(err);
}

bool route_respond(struct exchange *exchange, struct error *err)
{
    return (!exchange->body || body_finish(exchange->body, err)) &&
           exchange->route->respond(exchange, err);
}
