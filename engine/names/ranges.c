#include "engine/names/ranges.h"

#include <stdlib.h>
#include <string.h>

/* The position of the first range that ends after `offset`. */
static size_t seek(const struct ranges *ranges, size_t offset)
{
    size_t at = 0;

    for (size_t end = ranges->count; at < end;) {
        const size_t middle = at + (end - at) / 2;

        if (ranges->items[middle].end <= offset)
            at = middle + 1;
        else
            end = middle;
    }
    return at;
}

/* Leaves room for `count` ranges in place of those from `from` up to `to`. */
static void splice(struct ranges *ranges, size_t from, size_t to, size_t count)
{
    memmove(ranges->items + from + count, ranges->items + to,
            (ranges->count - to) * sizeof *ranges->items);
    ranges->count += from + count - to;
}

bool ranges_claim(struct ranges *ranges, size_t first, size_t end, size_t max_count,
                  struct error *err)
{
    const size_t from = seek(ranges, first);
    struct byte_range pieces[3];
    size_t to = from, count = 0;

    for (; to < ranges->count && ranges->items[to].first < end; to++)
        if (!ranges->items[to].written)
            return error_set(err, ERROR_CONFLICT, "offset",
                             "another call is writing bytes %zu to %zu; retry when it has ended",
                             ranges->items[to].first, ranges->items[to].end);
    if (from < to && ranges->items[from].first < first)
        pieces[count++] = (struct byte_range){ranges->items[from].first, first, true};
    pieces[count++] = (struct byte_range){first, end, false};
    if (from < to && ranges->items[to - 1].end > end)
        pieces[count++] = (struct byte_range){end, ranges->items[to - 1].end, true};
    /* One more is allowed for a write that joins a neighbour, or the gaps could never be closed. */
    const bool joins = from < to || (from > 0 && ranges->items[from - 1].end == first) ||
                       (to < ranges->count && ranges->items[to].first == end);
    if (ranges->count - (to - from) + count > max_count + joins)
        return error_set(err, ERROR_TOO_LARGE, "offset",
                         "the upload is in the %zu separate ranges that --max-upload-ranges "
                         "allows; fill the gaps between them first",
                         max_count);
    struct byte_range *items = realloc(ranges->items, (ranges->count + count) * sizeof *items);
    if (!items)
        return error_no_memory(err);
    ranges->items = items;
    splice(ranges, from, to, count);
    memcpy(items + from, pieces, count * sizeof *items);
    return true;
}

static void join_next(struct ranges *ranges, size_t at)
{
    struct byte_range *range = &ranges->items[at];

    if (at + 1 < ranges->count && range->written && range[1].written &&
        range->end == range[1].first) {
        range->end = range[1].end;
        splice(ranges, at + 1, at + 2, 0);
    }
}

void ranges_settle(struct ranges *ranges, size_t first, bool written)
{
    const size_t at = seek(ranges, first);

    if (!written) {
        splice(ranges, at, at + 1, 0);
        return;
    }
    ranges->items[at].written = true;
    join_next(ranges, at);
    if (at > 0)
        join_next(ranges, at - 1);
}

struct byte_range ranges_find_gap(const struct ranges *ranges, size_t size_bytes)
{
    struct byte_range gap = {0, size_bytes};

    for (size_t i = 0; i < ranges->count && gap.end == size_bytes; i++) {
        if (ranges->items[i].written && ranges->items[i].first == 0)
            gap.first = ranges->items[i].end;
        else if (ranges->items[i].written)
            gap.end = ranges->items[i].first;
    }
    return gap;
}

void ranges_clear(struct ranges *ranges)
{
    free(ranges->items);
    *ranges = (struct ranges){0};
}
