/* A flag's list of words, with commas or spaces between them. NULL is an empty one. */
#pragma once

#include <stdbool.h>
#include <string.h>

/* Moves `list` to its first word, and gives that word's length: 0 at the end. */
static inline size_t words_next(const char **list)
{
    if (!*list)
        return 0;
    *list += strspn(*list, ", ");
    return strcspn(*list, ", ");
}

static inline bool words_have(const char *list, const char *word)
{
    for (size_t length; (length = words_next(&list)) > 0; list += length)
        if (length == strlen(word) && memcmp(list, word, length) == 0)
            return true;
    return false;
}
