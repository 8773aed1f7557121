#include "server/http/origins.h"

#include <string.h>

#include "engine/base/words.h"

/* As a browser writes one: in lower case, and with nothing after the port. */
static bool is_origin(const char *word, size_t length)
{
    const size_t scheme = strspn(word, "abcdefghijklmnopqrstuvwxyz+-.");

    return scheme > 0 && length > scheme + 3 && strncmp(word + scheme, "://", 3) == 0 &&
           scheme + 3 + strspn(word + scheme + 3, "abcdefghijklmnopqrstuvwxyz0123456789-_.:[]") ==
               length;
}

bool origins_check(const char *list, struct error *err)
{
    for (size_t length; (length = words_next(&list)) > 0; list += length)
        if (!is_origin(list, length))
            return error_invalid(
                err, NULL,
                "--allow-origin takes origins such as https://lab.example:8443, in "
                "lower case and with no path or wildcard, not \"%.*s\"",
                (int)length, list);
    return true;
}

bool origins_admit(const char *list, const char *origin)
{
    return origin && words_have(list, origin);
}

struct origin_fields origins_fields(const char *list, const char *origin)
{
    if (!origins_admit(list, origin))
        return (struct origin_fields){{{"Vary", list ? "Origin" : NULL}}};
    return (struct origin_fields){{
        {"Vary", "Origin"},
        {"Access-Control-Allow-Origin", origin},
        {"Access-Control-Expose-Headers",
         "Accept-Ranges, Content-Range, ETag, Retry-After, " REQUEST_ID_FIELD
         ", " HEADER_LENGTH_FIELD ", " ALIGN_FIELD ", " WARNINGS_FIELD ", " SHARD_FIELD},
    }};
}

const struct reply_field preflight_fields[] = {
    {"Access-Control-Allow-Methods", "GET, HEAD, POST, PUT, PATCH, DELETE"},
    {"Access-Control-Allow-Headers",
     "Authorization, Cache-Control, Content-Type, If-Match, If-None-Match, If-Range, "
     "Range, " HEADER_LENGTH_FIELD ", " ALIGN_FIELD},
    {"Access-Control-Allow-Private-Network", "true"},
    {"Access-Control-Max-Age", "600"},
    {0},
};
