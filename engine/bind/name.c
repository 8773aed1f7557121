#include "engine/bind/name.h"

#include <string.h>

bool name_check(const char *name, const char *param, struct error *err)
{
    static const char allowed[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz"
                                  "0123456789_.-";
    const size_t length = strspn(name, allowed);

    if (strcmp(name, "NaN") == 0 || strcmp(name, "Infinity") == 0)
        return error_invalid(err, param, "\"%s\" is a number, and cannot name an array", name);
    if (length == 0 || length > NAME_MAX_BYTES || name[length] || strchr(".-", name[0]))
        return error_invalid(err, param,
                             "\"%.64s\" cannot name an array: use 1 to %d letters, digits and "
                             "\"_.-\", not starting with \".\" or \"-\"",
                             name, NAME_MAX_BYTES);
    return true;
}
