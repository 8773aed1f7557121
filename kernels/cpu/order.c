/* Sorting and selection, by the digits of unsigned keys. */
#include <string.h>

#include "core/base/util.h"
#include "kernels/cpu/kernels.h"
#include "kernels/cpu/stream.h"

enum { DIGIT_BITS = 8, DIGITS = 1 << DIGIT_BITS, MAX_INSERTED = 48 };

/* A list, and how its items become keys in the order of core/device/order_work.h. */
struct list {
    const char *items;
    int64_t length;
    size_t item_bytes;
    enum dtype_kind kind;
    bool descending;
    uint64_t top_bit, last_key, infinite;
};

static struct list list_at(const void *data, enum dtype dtype, int64_t start, int64_t length,
                           bool descending)
{
    const size_t item_bytes = dtype_size(dtype);
    const uint64_t top_bit = UINT64_C(1) << (8 * item_bytes - 1);
    const int fraction_bits = item_bytes == 2 ? 10 : item_bytes == 4 ? 23 : 52;

    return (struct list){(const char *)data + (size_t)start * item_bytes,
                         length,
                         item_bytes,
                         dtype_kind(dtype),
                         descending,
                         top_bit,
                         top_bit | (top_bit - 1),
                         (top_bit - 1) >> fraction_bits << fraction_bits};
}

static uint64_t bits_at(const struct list *list, int64_t position)
{
    switch (list->item_bytes) {
    case 1:
        return ((const uint8_t *)list->items)[position];
    case 2:
        return ((const uint16_t *)list->items)[position];
    case 4:
        return ((const uint32_t *)list->items)[position];
    default:
        return ((const uint64_t *)list->items)[position];
    }
}

static uint64_t key_at(const struct list *list, int64_t position)
{
    const uint64_t bits = bits_at(list, position), size = bits & (list->top_bit - 1);

    if (list->kind != KIND_FLOAT)
        return (list->kind == KIND_BOOL ? bits != 0 : bits) ^
               (list->kind == KIND_SIGNED ? list->top_bit : 0) ^
               (list->descending ? list->last_key : 0);
    if (size > list->infinite)
        return list->last_key;
    return (bits != size) != list->descending ? list->top_bit - size : list->top_bit + size;
}

static void copy_item(void *to, int64_t place, const struct list *list, int64_t position)
{
    memcpy((char *)to + (size_t)place * list->item_bytes,
           list->items + (size_t)position * list->item_bytes, list->item_bytes);
}

struct entry {
    uint64_t key;
    int64_t position;
};

static void sort_by_insertion(struct entry *entries, int64_t count)
{
    for (int64_t i = 1; i < count; i++) {
        const struct entry entry = entries[i];
        int64_t place = i;

        for (; place > 0 && entry.key < entries[place - 1].key; place--)
            entries[place] = entries[place - 1];
        entries[place] = entry;
    }
}

/* Returns false, and moves nothing, if all have one digit. */
static bool sort_by_digit(const struct entry *from, struct entry *to, int64_t count, int shift)
{
    int64_t places[DIGITS] = {0};

    for (int64_t i = 0; i < count; i++)
        places[(from[i].key >> shift) % DIGITS]++;
    if (places[(from->key >> shift) % DIGITS] == count)
        return false;
    for (int64_t digit = DIGITS - 1, end = count; digit >= 0; digit--)
        places[digit] = end -= places[digit];
    for (int64_t i = 0; i < count; i++)
        to[places[(from[i].key >> shift) % DIGITS]++] = from[i];
    return true;
}

/* `entries` has room for the list twice. */
static void sort_list(const struct sort_work *work, int64_t start, int64_t length,
                      struct entry *entries)
{
    const struct list list = list_at(work->in, work->dtype, start, length, work->descending);
    struct entry *spare = entries + length;

    for (int64_t i = 0; i < length; i++)
        entries[i] = (struct entry){key_at(&list, i), i};
    if (length <= MAX_INSERTED)
        sort_by_insertion(entries, length);
    for (int digit = 0; length > MAX_INSERTED && digit < (int)list.item_bytes; digit++)
        if (sort_by_digit(entries, spare, length, digit * DIGIT_BITS)) {
            struct entry *sorted = spare;

            spare = entries;
            entries = sorted;
        }
    for (int64_t i = 0; i < length; i++) {
        copy_item(work->values, start + i, &list, entries[i].position);
        if (work->has_positions)
            work->positions[start + i] = entries[i].position;
    }
}

bool cpu_sort(struct launch *launch, const struct sort_work *work, struct error *err)
{
    const int64_t longest = work->is_ragged ? work->count : work->count / work->list_count;

    (void)err;
    if (!cpu_launch_begin(launch)) {
        launch->scratch_bytes = 2 * (size_t)longest * sizeof(struct entry);
        return true;
    }
    if (work->is_ragged && *work->status != STATUS_OK)
        return true;
    if (work->is_ragged)
        memcpy(work->values, work->in, (size_t)work->count * dtype_size(work->dtype));
    if (work->is_ragged && work->has_positions)
        memset(work->positions, -1, (size_t)work->count * sizeof *work->positions);
    for (int64_t i = 0; i < work->list_count; i++) {
        const int64_t start = work->is_ragged ? work->offsets[i] : i * longest;

        sort_list(work, start, work->is_ragged ? work->offsets[i + 1] - start : longest,
                  launch->scratch);
    }
    return true;
}

/* The key at `*rank` in the list's order. The rank becomes that among the items with this key. */
static uint64_t find_key(const struct list *list, int64_t *rank)
{
    uint64_t found = 0;

    for (int shift = 8 * (int)list->item_bytes - DIGIT_BITS; shift >= 0; shift -= DIGIT_BITS) {
        int64_t counts[DIGITS] = {0};
        uint64_t digit = 0;

        for (int64_t i = 0; i < list->length; i++) {
            const uint64_t own = (key_at(list, i) ^ found) >> shift;

            if (own < DIGITS)
                counts[own]++;
        }
        for (; digit < DIGITS - 1 && *rank >= counts[digit]; digit++)
            *rank -= counts[digit];
        found |= digit << shift;
    }
    return found;
}

static struct list row_at(const struct select_rows *rows, int64_t row, bool descending)
{
    return list_at(rows->data, rows->dtype, row * rows->length, rows->length, descending);
}

bool cpu_top(struct launch *launch, const struct top_work *work, struct error *err)
{
    int64_t *next = work->positions;

    (void)err;
    if (!cpu_launch_begin(launch))
        return true;
    for (int64_t row = 0; row < work->rows.count; row++) {
        const struct list list = row_at(&work->rows, row, work->descending);
        int64_t ties = work->k - 1;
        const uint64_t last = find_key(&list, &ties);

        /* Backwards, so that nothing comes to rely on their order. */
        next += work->k;
        for (int64_t i = 0, taken = 0; taken < work->k; i++)
            if (key_at(&list, i) < last || (key_at(&list, i) == last && ties-- >= 0))
                next[-++taken] = i;
    }
    return true;
}

static void find_neighbours(const struct list *list, int64_t rank, int64_t numbers, void *pair)
{
    const bool has_next = rank + 1 < numbers;
    const uint64_t key = find_key(list, &rank);
    int64_t position = -1, next = -1;

    for (int64_t i = 0; i < list->length; i++) {
        const uint64_t own = key_at(list, i);

        if (own == key && rank-- == 0)
            position = i;
        else if ((own > key || (own == key && position >= 0)) &&
                 (next < 0 || own < key_at(list, next)))
            next = i;
    }
    copy_item(pair, 0, list, position);
    copy_item(pair, 1, list, has_next ? next : position);
}

bool cpu_quantile(struct launch *launch, const struct quantile_work *work, struct error *err)
{
    char *pair = work->neighbours;

    (void)err;
    if (!cpu_launch_begin(launch))
        return true;
    for (int64_t row = 0; row < work->rows.count; row++) {
        const struct list list = row_at(&work->rows, row, false);
        int64_t numbers = list.length;

        for (int64_t i = 0; list.kind == KIND_FLOAT && i < list.length; i++)
            numbers -= key_at(&list, i) == list.last_key;
        work->numbers[row] = numbers;
        for (int64_t i = 0; i < work->fraction_count; i++, pair += 2 * list.item_bytes)
            find_neighbours(&list, quantile_rank(work->rule, work->fractions[i], numbers), numbers,
                            pair);
    }
    return true;
}
