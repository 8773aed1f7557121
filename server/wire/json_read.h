/* JSON text to a value tree, strictly and without losing a digit. Any thread may call. */
#pragma once

#include "engine/bind/value.h"
#include "server/wire/charge.h"

/* The text needs no terminator, and the tree does not refer to it. The tree's memory is added to
 * `charge`, if there is one, before it is allocated. */
struct value *json_read(struct arena *arena, const char *text, size_t length, int max_depth,
                        struct charge *charge, struct error *err);

/* Whether the text starts as JSON saved in UTF-16 does, which json_read refuses by name. */
bool json_is_utf16(const char *text, size_t length);
