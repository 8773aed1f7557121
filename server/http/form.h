/* Collects a body's fields in main memory: those of a multipart form, or a bare file as the only
 * one. None can be read before its end, which is where a zip archive has its directory. */
#pragma once

#include "server/http/exchange.h"

struct form_field {
    struct form_field *next;
    const char *name; /* NULL for a bare file */
    bool is_file;
    struct text content;
};

struct web_form;

/* Whether a body that starts so is a multipart form. Only Content-Type knows its boundary. */
bool form_is_multipart(const struct exchange *exchange, const char *bytes, size_t length);

/* It lives in the exchange's arena. */
struct web_form *form_open(struct exchange *exchange, bool is_multipart, struct error *err);
bool form_write(struct web_form *form, const char *bytes, size_t length, struct error *err);
/* Returns the first field. There is at least one. */
const struct form_field *form_finish(struct web_form *form, struct error *err);
/* Frees the fields' contents early. Takes void so that it can be deferred. */
void form_clear(void *form);
