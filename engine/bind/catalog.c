#include "engine/bind/catalog.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>

#include "engine/bind/suggest.h"

void catalog_add(struct catalog *catalog, const struct op *op)
{
    int at = catalog->count;

    assert(at < CATALOG_MAX_OPS);
    catalog->in_order[catalog->count++] = op;
    for (; at > 0 && strcmp(catalog->by_name[at - 1]->name, op->name) > 0; at--)
        catalog->by_name[at] = catalog->by_name[at - 1];
    catalog->by_name[at] = op;
}

static int compare_name(const void *name, const void *entry)
{
    return strcmp(name, (*(const struct op *const *)entry)->name);
}

const struct op *catalog_named(const struct catalog *catalog, const char *name)
{
    const struct op *const *found = bsearch(name, catalog->by_name, (size_t)catalog->count,
                                            sizeof(const struct op *), compare_name);

    return found ? *found : NULL;
}

const char *catalog_nearest(const struct catalog *catalog, const char *name)
{
    struct suggestion suggestion = {.given = name};

    for (int i = 0; i < catalog->count; i++)
        suggestion_offer(&suggestion, catalog->in_order[i]->name);
    return suggestion.nearest;
}

const struct op *catalog_find(const struct catalog *catalog, const char *name, struct error *err)
{
    const struct op *op = catalog_named(catalog, name);

    if (op)
        return op;
    const char *nearest = catalog_nearest(catalog, name);
    if (nearest)
        error_record(
            err, ERROR_NOT_FOUND, "op",
            "there is no operation \"%.64s\"; the nearest is \"%s\", and `ops` lists them all",
            name, nearest);
    else
        error_record(err, ERROR_NOT_FOUND, "op",
                     "there is no operation \"%.64s\"; `ops` lists those that there are", name);
    return NULL;
}
