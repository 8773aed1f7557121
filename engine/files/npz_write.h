/* Writes arrays as an uncompressed .npz file. Any thread may call. */
#pragma once

#include "core/base/text.h"
#include "engine/bind/value.h"

/* The main memory that writing the arrays of a call's result takes; 0 if it has none. */
size_t npz_write_cost(const struct value *result);

/* Members are named by their keys, less any `$`. Those of a list are arr_0 and so on, and a single
 * array is "result". What is not an array is left out. */
bool npz_write(struct text *text, struct arena *arena, const struct value *result,
               struct error *err);
