/* Fits arrays into the budgets of the devices and of main memory, all of which are empty.
 *
 * Arrays that once fitted together must fit again, in whatever order they are found, and taking
 * them one at a time does not ensure that: 40 MiB must be spilled so that 32 + 32 can be resident.
 */
#pragma once

#include "core/device/pool.h"

/* These stand beside the indices of devices. */
enum { ON_HOST = POOL_MAX_DEVICES, ANYWHERE };

struct packed {
    size_t size_bytes;
    int home;  /* where it belongs; ANYWHERE is replaced by a device */
    int place; /* set to where it goes */
};

/* An array goes home, or else to main memory; only if that cannot work are others moved too.
 * Fails with out_of_memory if no way exists. Where the search is too long to tell, it overfills
 * main memory slightly, by `excess_bytes`. Reorders the items. */
bool packing_solve(const struct pool *pool, struct packed **items, size_t count,
                   size_t *excess_bytes, struct error *err);
