/* A value tree to JSON text, in which every number survives a round trip. Any thread may call. */
#pragma once

#include "core/base/text.h"
#include "engine/bind/value.h"

/* Appends one line. Arrays become typed literals, and bytes that are not UTF-8 become U+FFFD. */
bool json_write(struct text *text, const struct value *value, struct error *err);

/* As json_write, with a line for each item of the outermost `levels` levels. */
bool json_write_indented(struct text *text, const struct value *value, int levels,
                         struct error *err);

/* What writing the arrays in a tree will take. */
struct json_cost {
    int64_t elements; /* an empty list inside an array counts as one */
    size_t size_bytes;
};

struct json_cost json_measure(const struct value *value);
