/* A binary heap. */
#include "engine/names/expiries.h"

#include <stdlib.h>

bool expiries_reserve(struct expiries *expiries, size_t more, struct error *err)
{
    if (more <= expiries->capacity - expiries->count)
        return true;
    const size_t capacity = 2 * (expiries->count + more);
    struct stored **heap = realloc(expiries->heap, capacity * sizeof(struct stored *));
    if (!heap)
        return error_no_memory(err);
    expiries->heap = heap;
    expiries->capacity = capacity;
    return true;
}

static void put(struct expiries *expiries, size_t position, struct stored *stored)
{
    expiries->heap[position] = stored;
    stored->expiry_position = (uint32_t)position;
}

/* Moves the vacant position up or down to where `stored` belongs. */
static void fill_vacancy(struct expiries *expiries, size_t vacant, struct stored *stored)
{
    struct stored **heap = expiries->heap;

    for (; vacant > 0 && heap[(vacant - 1) / 2]->expires_ms > stored->expires_ms;
         vacant = (vacant - 1) / 2)
        put(expiries, vacant, heap[(vacant - 1) / 2]);
    for (size_t child; (child = 2 * vacant + 1) < expiries->count; vacant = child) {
        if (child + 1 < expiries->count && heap[child + 1]->expires_ms < heap[child]->expires_ms)
            child++;
        if (heap[child]->expires_ms >= stored->expires_ms)
            break;
        put(expiries, vacant, heap[child]);
    }
    put(expiries, vacant, stored);
}

void expiries_add(struct expiries *expiries, struct stored *stored)
{
    if (stored->expires_ms)
        fill_vacancy(expiries, expiries->count++, stored);
}

void expiries_remove(struct expiries *expiries, const struct stored *stored)
{
    if (!stored->expires_ms)
        return;
    struct stored *last = expiries->heap[--expiries->count];
    if (last != stored)
        fill_vacancy(expiries, stored->expiry_position, last);
}

void expiries_clear(struct expiries *expiries)
{
    free(expiries->heap);
    *expiries = (struct expiries){0};
}
