#include "engine/names/packing.h"

#include <stdlib.h>

/* Each search is exponential at worst, so it stops after this many steps beyond its first try. */
#define MOST_STEPS ((size_t)1 << 22)

struct packing {
    const struct pool *pool;
    struct packed **items; /* largest first */
    size_t count;
    size_t *choices; /* a search's stack, with room for every item */
};

enum outcome { FOUND, IMPOSSIBLE, GAVE_UP };

static int compare_items(const void *a, const void *b)
{
    const struct packed *first = *(struct packed *const *)a, *second = *(struct packed *const *)b;

    if (first->size_bytes != second->size_bytes)
        return first->size_bytes > second->size_bytes ? -1 : 1;
    return first->home - second->home;
}

static bool are_alike(const struct packing *packing, size_t a, size_t b)
{
    return compare_items(&packing->items[a], &packing->items[b]) == 0;
}

/* Each array without a home takes the device that has the fewest bytes so far. */
static void choose_homes(const struct packing *packing)
{
    size_t bytes[ANYWHERE + 1] = {0};

    for (size_t i = 0; i < packing->count; i++)
        bytes[packing->items[i]->home] += packing->items[i]->size_bytes;
    for (size_t i = 0; i < packing->count; i++) {
        struct packed *item = packing->items[i];

        if (item->home != ANYWHERE)
            continue;
        item->home = 0;
        for (int device = 1; device < packing->pool->device_count; device++)
            if (bytes[device] < bytes[item->home])
                item->home = device;
        bytes[item->home] += item->size_bytes;
    }
}

static void keep_chosen(const struct packing *packing, int device, size_t chosen_count)
{
    for (size_t i = 0; i < packing->count; i++)
        if (packing->items[i]->home == device)
            packing->items[i]->place = ON_HOST;
    for (size_t i = 0; i < chosen_count; i++)
        packing->items[packing->choices[i]]->place = device;
}

/* Keeps on the device those of its own arrays that fill it best, and spills the rest. */
static void fill_device(const struct packing *packing, int device)
{
    size_t room = packing->pool->devices[device].ledger.budget_bytes, least_room = SIZE_MAX;
    size_t depth = 0, next = 0;

    for (size_t steps = 0; steps < MOST_STEPS + packing->count; steps++) {
        bool left_out = next > 0;

        for (; next < packing->count; next++, steps++) {
            const struct packed *item = packing->items[next];

            if (item->home == device && item->size_bytes <= room) {
                packing->choices[depth++] = next;
                room -= item->size_bytes;
            } else if (item->home == device) {
                left_out = true;
            }
        }
        if (room < least_room) {
            least_room = room;
            keep_chosen(packing, device, depth);
            steps += packing->count;
        }
        if (!left_out || least_room == 0 || depth == 0)
            return;
        /* Try without the last one taken. Taking its twin instead would change nothing. */
        const size_t dropped = packing->choices[--depth];
        room += packing->items[dropped]->size_bytes;
        for (next = dropped + 1; next < packing->count && are_alike(packing, next, dropped); next++)
            steps++;
    }
}

/* In order of preference: home, main memory, and the other devices. */
static int place_of_choice(const struct packed *item, size_t choice)
{
    const int rank = (int)choice;

    if (rank == 0)
        return item->home;
    if (item->home == ON_HOST)
        return rank - 1;
    if (rank == 1)
        return ON_HOST;
    return rank - 2 < item->home ? rank - 2 : rank - 1;
}

/* Tries every array in every place, and sets their places only if all fit. */
static enum outcome search_all_places(const struct packing *packing, size_t host_bytes)
{
    struct packed **items = packing->items;
    size_t *choices = packing->choices;
    size_t room[ON_HOST + 1] = {[ON_HOST] = host_bytes}, depth = 0, choice = 0;
    const size_t place_count = (size_t)packing->pool->device_count + 1;

    for (int i = 0; i < packing->pool->device_count; i++)
        room[i] = packing->pool->devices[i].ledger.budget_bytes;
    for (size_t steps = 0; depth < packing->count; steps++) {
        if (steps > MOST_STEPS + place_count * packing->count)
            return GAVE_UP;
        if (choice == place_count) {
            if (depth-- == 0)
                return IMPOSSIBLE;
            room[place_of_choice(items[depth], choices[depth])] += items[depth]->size_bytes;
            choice = choices[depth] + 1;
        } else if (items[depth]->size_bytes > room[place_of_choice(items[depth], choice)]) {
            choice++;
        } else {
            room[place_of_choice(items[depth], choice)] -= items[depth]->size_bytes;
            choices[depth++] = choice;
            /* Swapping twins changes nothing, so one starts from its predecessor's choice. */
            if (depth < packing->count && !are_alike(packing, depth, depth - 1))
                choice = 0;
        }
    }
    for (size_t i = 0; i < packing->count; i++)
        items[i]->place = place_of_choice(items[i], choices[i]);
    return FOUND;
}

static size_t bytes_on_host(const struct packing *packing)
{
    size_t bytes = 0;

    for (size_t i = 0; i < packing->count; i++)
        if (packing->items[i]->place == ON_HOST)
            bytes += packing->items[i]->size_bytes;
    return bytes;
}

static size_t free_host_bytes(const struct pool *pool)
{
    return pool->host_budget_bytes - pool->host_used_bytes;
}

static bool place_all(const struct packing *packing, size_t total_bytes)
{
    const size_t host_bytes = free_host_bytes(packing->pool);

    for (int i = 0; i < packing->pool->device_count; i++)
        fill_device(packing, i);
    for (size_t extra = 0; bytes_on_host(packing) > host_bytes + extra;
         extra = MAX(2 * extra, total_bytes / 4096 + 1)) {
        const enum outcome outcome = search_all_places(packing, host_bytes + extra);

        if (outcome != GAVE_UP)
            return outcome == FOUND;
    }
    return true;
}

bool packing_solve(const struct pool *pool, struct packed **items, size_t count,
                   size_t *excess_bytes, struct error *err)
{
    const struct packing packing = {pool, items, count, calloc(count + 1, sizeof(size_t))};
    size_t total_bytes = 0, budget_bytes = free_host_bytes(pool);

    if (!packing.choices)
        return error_no_memory(err);
    for (int i = 0; i < pool->device_count; i++)
        budget_bytes += pool->devices[i].ledger.budget_bytes;
    for (size_t i = 0; i < count; i++) {
        total_bytes += items[i]->size_bytes;
        items[i]->place = ON_HOST;
    }
    qsort(items, count, sizeof(struct packed *), compare_items);
    choose_homes(&packing);
    qsort(items, count, sizeof(struct packed *), compare_items);
    const bool ok = total_bytes <= budget_bytes && place_all(&packing, total_bytes);
    free(packing.choices);
    if (!ok)
        return error_set(err, ERROR_OUT_OF_MEMORY, NULL,
                         "they take %zu bytes, of which the largest takes %zu, and do not fit "
                         "budgets of %zu in all; raise --host-memory or --device-memory",
                         total_bytes, items[0]->size_bytes, budget_bytes);
    *excess_bytes = MAX(bytes_on_host(&packing), free_host_bytes(pool)) - free_host_bytes(pool);
    return true;
}
