/* A growing string. Appends never fail visibly: check `failed` once, at the end. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* All zeroes is empty. `bytes` is NUL-terminated once anything has been appended. */
struct text {
    char *bytes;
    size_t length, capacity;
    bool failed;
};

void text_append(struct text *text, const void *bytes, size_t length);
void text_add(struct text *text, const char *string);
void text_printf(struct text *text, const char *format, ...) __attribute__((format(printf, 2, 3)));
void text_clear(struct text *text);
