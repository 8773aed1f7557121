/* The command line. One table gives every flag, its variable, its default and its help. */
#pragma once

#include <stdio.h>

#include "server/http/http.h"

/* The strings are borrowed from the arguments and the environment. */
struct options {
    struct http_options http;
    const char *zmq, *curve_key, *tokens, *devices, *log_level;
    bool no_auth;
    struct pool_options pool; /* without the backend and its devices */
    struct engine_limits engine;
    struct service_limits limits;
    bool self_test, print_openapi, print_reference, print_curve_key, help, version;
};

/* A flag wins over its variable, and that over the default. */
bool options_parse(struct options *options, int argc, char *const *argv, struct error *err);

void options_print_help(FILE *file);
