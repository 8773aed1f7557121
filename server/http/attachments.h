/* Turns the fields of a form, and the members of the files among them, into a call's arguments. */
#pragma once

#include "server/http/form.h"

/* `callee` is the table that the arguments are for. */
bool attachments_pass(struct exchange *exchange, const struct op *callee,
                      const struct form_field *fields, struct error *err);

/* For a PUT, whose one file is `x`. If that is a bundle, the call becomes a program that keeps its
 * members, and exchange->keeps_members is set. */
bool attachments_put(struct exchange *exchange, const struct form_field *fields, struct error *err);
