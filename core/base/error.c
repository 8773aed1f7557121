#include "core/base/error.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

static const struct {
    const char *name;
    unsigned http_status;
} codes[ERROR_CODE_COUNT] = {
    [ERROR_INVALID_ARGUMENT] = {"invalid_argument", 400},
    [ERROR_INVALID_FORMAT] = {"invalid_format", 400},
    [ERROR_DEVICE_MISMATCH] = {"device_mismatch", 400},
    [ERROR_UNAUTHENTICATED] = {"unauthenticated", 401},
    [ERROR_FORBIDDEN] = {"forbidden", 403},
    [ERROR_NOT_FOUND] = {"not_found", 404},
    [ERROR_CONFLICT] = {"conflict", 409},
    [ERROR_TOO_LARGE] = {"too_large", 413},
    [ERROR_NOT_POSITIVE_DEFINITE] = {"not_positive_definite", 422},
    [ERROR_SINGULAR] = {"singular", 422},
    [ERROR_OVERLOADED] = {"overloaded", 429},
    [ERROR_CANCELLED] = {"cancelled", 499},
    [ERROR_TIMEOUT] = {"timeout", 504},
    [ERROR_INTERNAL] = {"internal", 500},
    [ERROR_UNSUPPORTED] = {"unsupported", 501},
    [ERROR_COLLECTIVE_FAILED] = {"collective_failed", 502},
    [ERROR_DEVICE_LOST] = {"device_lost", 503},
    [ERROR_OUT_OF_MEMORY] = {"out_of_memory", 507},
};

void error_record(struct error *err, enum error_code code, const char *param, const char *format,
                  ...)
{
    va_list args;

    err->code = code;
    err->detail_count = err->path_length = 0;
    snprintf(err->param, sizeof err->param, "%s", param ? param : "");
    va_start(args, format);
    vsnprintf(err->message, sizeof err->message, format, args);
    va_end(args);
}

void error_add_detail(struct error *err, const char *key, int64_t value)
{
    if (err->detail_count == ERROR_MAX_DETAILS)
        return;
    err->details[err->detail_count].key = key;
    err->details[err->detail_count++].value = value;
}

int64_t *error_detail(struct error *err, const char *key)
{
    for (int i = 0; i < err->detail_count; i++)
        if (strcmp(err->details[i].key, key) == 0)
            return &err->details[i].value;
    return NULL;
}

void error_prefix(struct error *err, const char *format, ...)
{
    char rest[sizeof err->message];
    va_list args;

    memcpy(rest, err->message, sizeof rest);
    va_start(args, format);
    vsnprintf(err->message, sizeof err->message, format, args);
    va_end(args);
    const size_t used = strlen(err->message);
    snprintf(err->message + used, sizeof err->message - used, "%s", rest);
}

const char *error_code_name(enum error_code code)
{
    return codes[code].name;
}

unsigned error_http_status(enum error_code code)
{
    return codes[code].http_status;
}
