/* References such as {"dtype":"float32","shape":[8],"part":0}, by which JSON points to binary data
 * that travels beside it. Any thread may call. */
#pragma once

#include "engine/bind/value.h"

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "wire data is used without swapping");

/* The arrays of a message, by part number. */
struct parts {
    int count;
    struct value_array **items;
};

/* Turns each reference within a request into a VALUE_ARRAY, whose data the caller supplies through
 * parts->items. The numbers must leave no gap. */
bool parts_resolve(struct arena *arena, struct value *args, int max_parts, struct parts *parts,
                   struct error *err);

/* Turns each VALUE_ARRAY of a reply into a reference. */
bool parts_extract(struct arena *arena, struct value *reply, struct parts *parts,
                   struct error *err);

size_t parts_size(const struct parts *parts, int index);
size_t parts_total_size(const struct parts *parts);
