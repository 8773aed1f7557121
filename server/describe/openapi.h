/* The OpenAPI 3.1 document: openapi_base.json, with the operations added from their tables. */
#pragma once

#include "core/base/error.h"
#include "core/base/text.h"

/* Appends the document. Any thread may call. */
bool openapi_write(struct text *text, struct error *err);
