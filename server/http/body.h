/* Reads a request's body, piece by piece, into the exchange's arguments. curl mislabels bodies, so
 * the form is told from the other headers, the query and the first bytes. Content-Type only gives a
 * multipart form its boundary. */
#pragma once

#include "server/http/exchange.h"

enum body_role {
    BODY_NONE,
    BODY_CALL,  /* the arguments, or a .npy file that is the first array among them */
    BODY_ARRAY, /* the argument `x` */
};

/* FORM_FILES is a multipart form, .npz or safetensors. */
enum body_form { FORM_UNKNOWN, FORM_JSON, FORM_NPY, FORM_RAW, FORM_PARTS, FORM_FILES };

/* Sets exchange->body, which lives in the exchange's arena. */
bool body_open(struct exchange *exchange, enum body_role role, struct error *err);
bool body_write(struct body *body, const char *bytes, size_t length, struct error *err);
bool body_finish(struct body *body, struct error *err);

enum body_form body_form(const struct body *body);
