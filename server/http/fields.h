/* The values of HTTP header fields. Any thread may call. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define HEADER_LENGTH_FIELD "Arrayd-Header-Length"
#define ALIGN_FIELD "Arrayd-Align"
#define WARNINGS_FIELD "Arrayd-Warnings"
#define SHARD_FIELD "Arrayd-Shard"
#define REQUEST_ID_FIELD "X-Request-Id"

/* A list of these ends with a NULL name. A NULL value leaves the field out. */
struct reply_field {
    const char *name, *value;
};

enum range_kind {
    RANGE_WHOLE, /* also for several ranges or a malformed field, which a server may ignore */
    RANGE_PARTIAL,
    RANGE_UNSATISFIABLE,
};

struct range {
    enum range_kind kind;
    size_t first, end;
};

/* Digits only; -1 for anything else. */
int64_t field_length(const char *field);

/* `field` may be NULL. */
struct range field_range(const char *field, size_t size_bytes);

/* An entity tag is an array's version and then a variant, which is empty or starts with a dash, in
 * double quotes. A shell easily strips the quotes, so they may be left out. */

/* Whether an If-Match field admits the version, in any variant. */
bool field_matches_version(const char *field, int64_t version);
/* Whether an If-None-Match field names this tag, weak or not. A NULL variant stands for any. */
bool field_matches_weakly(const char *field, int64_t version, const char *variant);
/* Whether an If-Range field is this very tag. */
bool field_is_tag(const char *field, int64_t version, const char *variant);
/* Whether a field is `*`, or a list of tags from this server or any other. */
bool field_is_tag_list(const char *field);

/* Whether a field is this word, in either case. */
bool field_is_word(const char *field, const char *word);

/* Whether a request with this Origin comes from a page of the server itself. `host` may be NULL. */
bool field_is_same_origin(const char *origin, const char *host);

/* The token within an Authorization field. NULL if that is NULL, or of another scheme. */
const char *field_bearer_token(const char *field);
