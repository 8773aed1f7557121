/* Arguments spelled in a URL, where everything is text. Any thread may call. */
#pragma once

#include "engine/bind/value.h"
#include "ops/base/op.h"

/* Reads decoded text as a parameter of this kind wants it: `0,1` is a list, and `7` a number
 * unless a string is wanted. Text that fits nothing stays a string, for binding to refuse.
 * Returns NULL only when the arena is exhausted. */
struct value *query_read(struct arena *arena, enum param_kind kind, const char *text);

/* An unknown key is an array for `eval` and for a function. Otherwise it stays a string, for the
 * route to take or for the engine to refuse. */
enum param_kind query_kind_of(const struct op *op, const char *key);

/* Adds one argument of the operation, or a field of one, as in `shard_axis`. The key is borrowed;
 * `text` is NULL if it has no `=`. */
void query_add(struct arena *arena, struct value *args, const struct op *op, const char *key,
               const char *text);
