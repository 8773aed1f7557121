/* The one error type. A failing function fills the caller's struct; nothing is global. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum error_code {
    ERROR_INVALID_ARGUMENT,
    ERROR_INVALID_FORMAT,
    ERROR_DEVICE_MISMATCH,
    ERROR_UNAUTHENTICATED,
    ERROR_FORBIDDEN,
    ERROR_NOT_FOUND,
    ERROR_CONFLICT,
    ERROR_TOO_LARGE,
    ERROR_NOT_POSITIVE_DEFINITE,
    ERROR_SINGULAR,
    ERROR_OVERLOADED,
    ERROR_CANCELLED,
    ERROR_TIMEOUT,
    ERROR_INTERNAL,
    ERROR_UNSUPPORTED,
    ERROR_COLLECTIVE_FAILED,
    ERROR_DEVICE_LOST,
    ERROR_OUT_OF_MEMORY,
};
enum { ERROR_CODE_COUNT = ERROR_OUT_OF_MEMORY + 1, ERROR_MAX_DETAILS = 8, ERROR_MAX_PATH = 20 };

struct error {
    enum error_code code;
    char param[64]; /* empty when no single argument is at fault */
    char message[512];
    int detail_count;
    struct {
        const char *key; /* a string literal */
        int64_t value;
    } details[ERROR_MAX_DETAILS];
    /* The step at fault, and then each loop or function call around it. */
    int path_length, path[ERROR_MAX_PATH];
};

/* `param` may be NULL. */
void error_record(struct error *err, enum error_code code, const char *param, const char *format,
                  ...) __attribute__((format(printf, 4, 5)));

/* error_record as an expression that is false, for `return error_set(...)`. */
#define error_set(...) (error_record(__VA_ARGS__), false)
#define error_invalid(err, ...) error_set(err, ERROR_INVALID_ARGUMENT, __VA_ARGS__)

static inline bool error_no_memory(struct error *err)
{
    return error_set(err, ERROR_OUT_OF_MEMORY, "", "the server is out of main memory; try later");
}

void error_add_detail(struct error *err, const char *key, int64_t value);
/* NULL if it has none under that key. */
int64_t *error_detail(struct error *err, const char *key);
void error_prefix(struct error *err, const char *format, ...) __attribute__((format(printf, 2, 3)));

const char *error_code_name(enum error_code code);
unsigned error_http_status(enum error_code code);
