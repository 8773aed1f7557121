#include "core/base/text.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "core/base/util.h"

static bool make_room(struct text *text, size_t length)
{
    if (text->failed || text->capacity - text->length > length)
        return !text->failed;
    const size_t capacity = MAX(2 * text->capacity, text->length + length + 512);
    char *bytes = realloc(text->bytes, capacity);

    text->failed = !bytes;
    if (bytes) {
        text->bytes = bytes;
        text->capacity = capacity;
    }
    return !text->failed;
}

void text_append(struct text *text, const void *bytes, size_t length)
{
    if (!make_room(text, length))
        return;
    memcpy(text->bytes + text->length, bytes, length);
    text->length += length;
    text->bytes[text->length] = '\0';
}

void text_add(struct text *text, const char *string)
{
    text_append(text, string, strlen(string));
}

void text_printf(struct text *text, const char *format, ...)
{
    size_t length = 64;

    while (make_room(text, length)) {
        const size_t room = text->capacity - text->length;
        va_list args;

        va_start(args, format);
        length = (size_t)vsnprintf(text->bytes + text->length, room, format, args);
        va_end(args);
        if (length < room) {
            text->length += length;
            return;
        }
    }
}

void text_clear(struct text *text)
{
    free(text->bytes);
    *text = (struct text){0};
}
