#include "server/http/http.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

#include "server/base/address.h"
#include "server/http/body.h"
#include "server/http/interrupt.h"
#include "server/http/reply.h"
#include "server/http/routes.h"
#include "server/http/tls.h"

/* Uploads arrive in pieces of about half of this, but all of it is zeroed for each request. */
#define CONNECTION_MEMORY_BYTES (256 * KIB)
/* A client that is refused while it still sends sees a broken pipe, so short bodies are drained. */
#define DRAINED_BYTES ((int64_t)(64 * MIB))
/* Somebody without a token gets less of the server's time. */
#define DRAINED_STRANGER_BYTES ((int64_t)(64 * KIB))
#define TLS_PRIORITIES "NORMAL:-VERS-ALL:+VERS-TLS1.3:+VERS-TLS1.2"

struct http {
    struct service *service;
    struct MHD_Daemon *daemon;
    struct tls tls;
    char url[ADDRESS_TEXT_BYTES + sizeof "https://"];
    bool checks_host;
    unsigned stall_s;
    struct connections connections;
};

static _Thread_local struct pace pace; /* of this thread's connection */

static void count_connection(void *context, struct MHD_Connection *connection, void **counted,
                             enum MHD_ConnectionNotificationCode code)
{
    struct http *http = context;

    if (code == MHD_CONNECTION_NOTIFY_CLOSED)
        connection_close(*counted);
    else
        *counted = connection_open(&http->connections, connection_socket(connection));
}

static bool is_on_spare(const struct exchange *exchange)
{
    return connection_is_spare(connection_of(exchange->connection));
}

/* libmicrohttpd undoes no other coding, and would not even find the body's end. */
static bool check_framing(struct exchange *exchange, struct error *err)
{
    const char *coding = exchange_header_list(exchange, MHD_HTTP_HEADER_TRANSFER_ENCODING);

    return !coding || strcasecmp(coding, "chunked") == 0 ||
           error_set(err, ERROR_INVALID_FORMAT, NULL,
                     "the body has Transfer-Encoding %.100s; send it plain or chunked", coding);
}

/* A web page can make a browser send requests to loopback, even under a name of its own that it
 * has pointed there. The Origin gives away the first, and the Host the second. The
 * second is harmless where there are tokens, which such a page does not have. */
static bool check_caller(const struct http *http, const struct exchange *exchange,
                         struct error *err)
{
    const char *origin = exchange_header(exchange, MHD_HTTP_HEADER_ORIGIN);
    const char *host = exchange_header(exchange, MHD_HTTP_HEADER_HOST);

    if (host && http->checks_host && !address_is_loopback(host))
        return error_set(err, ERROR_FORBIDDEN, NULL,
                         "the Host \"%.200s\" is not this machine; use localhost or %s, or give "
                         "the server --tokens if a proxy serves it under that name",
                         host, http->url);
    return !origin || field_is_same_origin(origin, host) ||
           origins_admit(http->service->limits.origins, origin) ||
           error_set(err, ERROR_FORBIDDEN, NULL,
                     "web pages from the Origin \"%.100s\" may not call this server, whose Host is "
                     "\"%.100s\"; name the Origin in --allow-origin, or have a proxy pass on the "
                     "Host that the browser sent",
                     origin, host ? host : "");
}

static bool send_failure(struct exchange *exchange)
{
    return reply_error(
        exchange, &exchange->err, exchange_failure_status(exchange),
        (struct reply_field){MHD_HTTP_HEADER_ALLOW, *exchange->allow ? exchange->allow : NULL});
}

static void discard_rest(struct exchange *exchange)
{
    exchange->failed = true;
    exchange_release_call(exchange);
}

static bool is_worth_draining(const struct exchange *exchange)
{
    const int64_t length = exchange_content_length(exchange);

    if (exchange_header(exchange, MHD_HTTP_HEADER_EXPECT) || is_on_spare(exchange))
        return false;
    if (exchange->err.code == ERROR_UNAUTHENTICATED)
        return length >= 0 && length <= DRAINED_STRANGER_BYTES;
    return length <= DRAINED_BYTES;
}

static bool respond(struct exchange *exchange)
{
    return (!exchange->failed && route_respond(exchange, &exchange->err)) || send_failure(exchange);
}

/* A reply that is queued before the body has been read closes the connection. That is how a spare
 * one ends, also after a probe. */
static bool begin(const struct http *http, struct exchange *exchange, const char *method,
                  const char *path)
{
    if (!check_framing(exchange, &exchange->err))
        return send_failure(exchange);
    if (check_caller(http, exchange, &exchange->err) &&
        route_begin(exchange, method, path, &exchange->err))
        return !is_on_spare(exchange) || respond(exchange);
    discard_rest(exchange);
    return is_worth_draining(exchange) || send_failure(exchange);
}

/* A failure waits for the end of a short body, which keeps the connection usable. */
static bool proceed(struct exchange *exchange, const char *bytes, size_t *length)
{
    if (*length == 0)
        return respond(exchange);
    exchange->service->metrics.received_bytes[TRANSPORT_HTTP] += (int64_t)*length;
    if (exchange->body && !body_write(exchange->body, bytes, *length, &exchange->err))
        discard_rest(exchange);
    exchange->received_bytes += (int64_t)*length;
    *length = 0;
    if (!exchange->failed ||
        MAX(exchange->received_bytes, exchange_content_length(exchange)) <= DRAINED_BYTES)
        return true;
    interrupt_with_failure(exchange);
    return false;
}

static enum MHD_Result handle(void *context, struct MHD_Connection *connection, const char *path,
                              const char *method, const char *version, const char *bytes,
                              size_t *length, void **exchange)
{
    const struct http *http = context;

    (void)version;
    if (!*exchange) {
        busy_poll_note_request(&http->service->busy_poll, &pace, monotonic_us());
        *exchange = connection_of(connection) ? exchange_create(http->service, connection) : NULL;
        return *exchange && begin(http, *exchange, method, path) ? MHD_YES : MHD_NO;
    }
    const int64_t start_us = monotonic_us();
    const bool ok = proceed(*exchange, bytes, length);
    if (monotonic_us() - start_us > 100000) {
        /* The time that the server took is not the client's stall. Lifting the timeout and setting
         * it again restarts its clock. */
        MHD_set_connection_option(connection, MHD_CONNECTION_OPTION_TIMEOUT, 0U);
        MHD_set_connection_option(connection, MHD_CONNECTION_OPTION_TIMEOUT, http->stall_s);
    }
    return ok ? MHD_YES : MHD_NO;
}

static void complete(void *context, struct MHD_Connection *connection, void **exchange,
                     enum MHD_RequestTerminationCode code)
{
    static const struct error stalled = {
        .code = ERROR_TIMEOUT, .message = "the client was silent for longer than --stall-timeout"};
    struct http *http = context;

    if (*exchange && code == MHD_REQUEST_TERMINATED_TIMEOUT_REACHED)
        exchange_report(*exchange, &stalled);
    exchange_destroy(*exchange);
    *exchange = NULL;
    if (code == MHD_REQUEST_TERMINATED_COMPLETED_OK)
        busy_poll_after_reply(&http->service->busy_poll, &pace, connection_socket(connection),
                              monotonic_us());
}

/* A decoded %00 would cut a name short and so name another array. Left alone, it is refused. */
static size_t unescape(void *context, struct MHD_Connection *connection, char *text)
{
    (void)context;
    (void)connection;
    return strstr(text, "%00") ? strlen(text) : MHD_http_unescape(text);
}

static struct MHD_Daemon *start_daemon(struct http *http, int listener)
{
    char *const key = http->tls.key.bytes;
    struct MHD_OptionItem tls_options[] = {
        {key ? MHD_OPTION_HTTPS_MEM_KEY : MHD_OPTION_END, 0, key},
        {MHD_OPTION_HTTPS_MEM_CERT, 0, http->tls.certificate.bytes},
        {MHD_OPTION_HTTPS_PRIORITIES, 0, TLS_PRIORITIES},
        {MHD_OPTION_END},
    };
    const unsigned flags = MHD_USE_THREAD_PER_CONNECTION | MHD_USE_POLL_INTERNAL_THREAD |
                           MHD_USE_ITC | (key ? MHD_USE_TLS : 0);
    const unsigned connections = (unsigned)connections_most_sockets(&http->connections);

    /* clang-format off */
    return MHD_start_daemon(flags, 0, NULL, NULL, handle, http,
                            MHD_OPTION_LISTEN_SOCKET, listener,
                            MHD_OPTION_CONNECTION_MEMORY_LIMIT, CONNECTION_MEMORY_BYTES,
                            MHD_OPTION_CONNECTION_LIMIT, connections,
                            MHD_OPTION_CONNECTION_TIMEOUT, http->stall_s,
                            MHD_OPTION_NOTIFY_CONNECTION, count_connection, http,
                            MHD_OPTION_NOTIFY_COMPLETED, complete, http,
                            MHD_OPTION_UNESCAPE_CALLBACK, unescape, NULL,
                            MHD_OPTION_ARRAY, tls_options,
                            MHD_OPTION_END);
    /* clang-format on */
}

static bool start(struct http *http, const char *address, struct error *err)
{
    char bound[ADDRESS_TEXT_BYTES];
    const int listener = address_listen(address, bound, err);

    if (listener < 0)
        return false;
    snprintf(http->url, sizeof http->url, "http%s://%s", http->tls.key.bytes ? "s" : "", bound);
    http->checks_host = address_is_loopback(bound) && !http->service->auth.path;
    http->stall_s = (unsigned)divide_up(http->service->limits.stall_ms, 1000);
    http->daemon = start_daemon(http, listener);
    if (http->daemon)
        return true;
    close(listener);
    return error_set(err, ERROR_INTERNAL, NULL, "libmicrohttpd could not start on %s", http->url);
}

struct http *http_start(struct service *service, const struct http_options *options,
                        struct error *err)
{
    struct http *http = calloc(1, sizeof *http);

    if (!http) {
        error_no_memory(err);
        return NULL;
    }
    http->service = service;
    connections_init(&http->connections, service);
    if (origins_check(service->limits.origins, err) &&
        tls_load(&http->tls, options->certificate_path, options->key_path, err) &&
        start(http, options->address, err))
        return http;
    http_stop(http);
    return NULL;
}

const char *http_url(const struct http *http)
{
    return http->url;
}

void http_stop(struct http *http)
{
    if (!http)
        return;
    if (http->daemon)
        MHD_stop_daemon(http->daemon);
    tls_clear(&http->tls);
    free(http);
}
