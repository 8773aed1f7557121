/* The HTTP transport. Each connection has a thread, which runs that connection's calls itself. */
#pragma once

#include "server/service/service.h"

struct http;

struct http_options {
    const char *address;
    const char *certificate_path, *key_path; /* NULL for plain HTTP */
};

/* The service must outlive the transport. */
struct http *http_start(struct service *service, const struct http_options *options,
                        struct error *err);
/* As "https://127.0.0.1:7070", with the real port. */
const char *http_url(const struct http *http);
/* Closes every connection and waits for its call. The phase must be PHASE_CLOSING. */
void http_stop(struct http *http);
