/* Which bytes of an upload have been written, and which are being written. One thread at a time. */
#pragma once

#include <stddef.h>

#include "core/base/error.h"

/* All zeroes is empty. */
struct ranges {
    struct byte_range {
        size_t first, end;
        bool written;
    } * items; /* in order, and disjoint */
    size_t count;
};

/* Begins a write, whose bytes no longer count as written. It is a conflict to overlap another. */
bool ranges_claim(struct ranges *ranges, size_t first, size_t end, size_t max_count,
                  struct error *err);
/* Ends the write that was claimed from `first`. */
void ranges_settle(struct ranges *ranges, size_t first, bool written);

/* The first bytes below `size_bytes` that are not written; an empty range if there are none. */
struct byte_range ranges_find_gap(const struct ranges *ranges, size_t size_bytes);

void ranges_clear(struct ranges *ranges);
