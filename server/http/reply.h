/* Queues an exchange's reply: first a reply_set function gives the body, then one sends it. */
#pragma once

#include "server/http/exchange.h"

#define TYPE_JSON "application/json"
#define TYPE_BINARY "application/octet-stream"
#define TYPE_NPY "application/x-npy"
#define TYPE_NPZ "application/x-npz"

/* Reads the request's Arrayd-Align, which reply_json and reply_parts honour. */
bool reply_choose_alignment(struct exchange *exchange, struct error *err);

/* Checks the limits on a JSON body that will hold this value, and charges its memory. */
bool reply_reserve_json(struct exchange *exchange, const struct value *value, struct error *err);
bool reply_set_json(struct exchange *exchange, const struct value *value, struct error *err);
/* `array` is a VALUE_ARRAY, which is borrowed. */
bool reply_set_array(struct exchange *exchange, struct value *array, bool as_npy,
                     struct error *err);
/* These two are for a call's result that has arrays. The first charges the memory. */
bool reply_reserve_npz(struct exchange *exchange, const struct value *result, struct error *err);
bool reply_set_npz(struct exchange *exchange, const struct value *result, struct error *err);
/* Reports the failure, ends the call and replaces any body that was set. */
bool reply_set_error(struct exchange *exchange, const struct error *failure);

size_t reply_size(const struct exchange *exchange);

/* Sends the part of the body that `range` selects, with status 200, 202 or 206. */
bool reply_send_range(struct exchange *exchange, struct range range,
                      const struct reply_field *fields, struct error *err);
bool reply_send(struct exchange *exchange, const char *content_type, struct error *err);
/* A file has no place for the warnings of the call's reply, so a header field gives their codes. */
bool reply_send_file(struct exchange *exchange, const char *content_type, const struct value *reply,
                     struct error *err);
/* Sends status 304, with the body's length but not the body. */
bool reply_not_modified(struct exchange *exchange, const struct reply_field *fields,
                        struct error *err);

/* Sends status 204, for a preflight from an origin that is allowed. */
bool reply_preflight(struct exchange *exchange, struct error *err);

/* Each of these sets the body and sends it. */
bool reply_json(struct exchange *exchange, const struct value *value, struct error *err);
bool reply_parts(struct exchange *exchange, struct value *value, struct error *err);
/* False if the connection must be closed without a reply. */
bool reply_error(struct exchange *exchange, const struct error *failure, unsigned status,
                 struct reply_field extra);
