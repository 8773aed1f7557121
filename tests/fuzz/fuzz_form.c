/* The input is a multipart form whose boundary is "xx", after a byte that chooses the route and the
 * size of the pieces that it arrives in. libmicrohttpd reads forms only on a connection, so it goes
 * to a server in this process. Each must get a reply that blames no server. */
#include <netinet/in.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "kernels/cpu/cpu_backend.h"
#include "server/base/log.h"
#include "server/options.h"
#include "tests/fuzz/fuzz.h"

static struct service service;
static FILE *connection;

static void set_up(void)
{
    static char *const arguments[] = {
        "arrayd",        "--http=127.0.0.1:0", "--device-memory=1MiB", "--host-memory=4MiB",
        "--max-parts=8", "--busy-poll=0ms"};
    static struct options options;
    struct error err;

    if (!options_parse(&options, COUNT_OF(arguments), arguments, &err) ||
        !log_set_level("error", &err) || !metrics_init(&service.metrics, &err))
        abort();
    options.pool.backend = &cpu_backend;
    options.pool.device_count = 1;
    options.engine.npy_header_bytes = options.limits.npy_header_bytes;
    service.limits = options.limits;
    service.pool = pool_open(&options.pool, &err);
    service.engine = engine_open(service.pool, &options.engine, &err);
    auth_init(&service.auth, service.engine, NULL, engine_default_caller(service.engine));
    const char *port = strrchr(http_url(http_start(&service, &options.http, &err)), ':') + 1;
    const struct sockaddr_in address = {
        AF_INET, htons((uint16_t)strtol(port, NULL, 10)), {htonl(INADDR_LOOPBACK)}};
    const int fd = socket(AF_INET, SOCK_STREAM, 0);
    if (connect(fd, (const struct sockaddr *)&address, sizeof address) != 0)
        abort();
    connection = fdopen(fd, "r");
}

static void send_form(const char *route, const uint8_t *data, size_t size, size_t piece_bytes)
{
    struct text request = {0};

    text_printf(&request,
                "%s HTTP/1.1\r\nHost: localhost\r\nTransfer-Encoding: chunked\r\n"
                "Content-Type: multipart/form-data; boundary=xx\r\n\r\n",
                route);
    for (size_t at = 0; at < size; at += piece_bytes) {
        text_printf(&request, "%zx\r\n", MIN(size - at, piece_bytes));
        text_append(&request, data + at, MIN(size - at, piece_bytes));
        text_add(&request, "\r\n");
    }
    text_add(&request, "0\r\n\r\n");
    if (write(fileno(connection), request.bytes, request.length) != (ssize_t)request.length)
        abort();
    text_clear(&request);
}

static void check_reply(void)
{
    static const char length_field[] = "Content-Length: ";
    char line[512];
    long length = 0;

    if (!fgets(line, sizeof line, connection) || strstr(line, " 500 ") || strstr(line, " 503 "))
        abort();
    while (fgets(line, sizeof line, connection) && *line != '\r')
        if (strncmp(line, length_field, strlen(length_field)) == 0)
            length = strtol(line + strlen(length_field), NULL, 10);
    while (length-- > 0)
        if (fgetc(connection) == EOF)
            abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const char *const routes[] = {"PUT /v1/arrays/x?dry_run", "POST /v1/ops/sum?dry_run"};

    if (!connection)
        set_up();
    if (size == 0)
        return 0;
    send_form(routes[data[0] % 2], data + 1, size - 1, 1 + (size_t)data[0] / 2 * 8);
    check_reply();
    return 0;
}
