/* The operation reference in Markdown, from the operation tables. */
#pragma once

#include "core/base/error.h"
#include "core/base/text.h"

/* Appends the page. Any thread may call. */
bool reference_write(struct text *text, struct error *err);
