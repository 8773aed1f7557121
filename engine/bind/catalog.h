/* Operations by name. Once it is filled in, any thread may read it. */
#pragma once

#include "ops/base/op.h"

enum { CATALOG_MAX_OPS = 320 };

struct catalog {
    int count;
    const struct op *in_order[CATALOG_MAX_OPS + 1]; /* ends with NULL */
    const struct op *by_name[CATALOG_MAX_OPS];
};

void catalog_add(struct catalog *catalog, const struct op *op);

/* Fails with not_found, and suggests the nearest name. */
const struct op *catalog_find(const struct catalog *catalog, const char *name, struct error *err);
/* The same, without the cost of a message. */
const struct op *catalog_named(const struct catalog *catalog, const char *name);
/* The name that a misspelt one meant, or NULL. */
const char *catalog_nearest(const struct catalog *catalog, const char *name);
