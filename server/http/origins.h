/* --allow-origin: the web pages on other origins that may call the server, and the header fields
 * that tell a browser so. Any thread may call. */
#pragma once

#include "core/base/error.h"
#include "server/http/fields.h"

enum { ORIGIN_FIELD_COUNT = 3 };

/* `list` is the flag's value, or NULL. */
bool origins_check(const char *list, struct error *err);
bool origins_admit(const char *list, const char *origin);

/* What every reply adds, for a request whose Origin may be NULL. */
struct origin_fields {
    struct reply_field items[ORIGIN_FIELD_COUNT + 1];
};

struct origin_fields origins_fields(const char *list, const char *origin);

/* What the reply to a preflight adds to those. */
extern const struct reply_field preflight_fields[];
