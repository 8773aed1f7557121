/* The OpenAPI 3.1 document: openapi_base.json, with the operations added from their tables. Any
 * thread may call. */
#pragma once

#include "core/base/text.h"
#include "server/wire/charge.h"

/* Appends the document. */
bool openapi_write(struct text *text, struct error *err);
/* The same, with a path for each function of the namespace. What those take is charged. */
bool openapi_write_for(struct text *text, struct name_space *space, struct charge *charge,
                       struct error *err);
