/* Brings boxes of values to the members that want them. This is the only place where data crosses
 * between members. What is asked for together travels together. */
#pragma once

#include "core/graph/sharding/spread.h"

struct want { // NOLINT(clang-analyzer-optin.performance.Padding): the order of initialisers
    const struct spread *from; /* NULL wants nothing */
    int member;
    struct box box;
    bool to_host; /* the member's server gets it in main memory */
    /* The answer. If the holdings leave gaps, the caller first sets it to what goes in them. */
    struct tensor *tensor;
};

/* Zeroed, or NULL after a failure. */
struct want *wants_new(struct partition *partition, size_t count);
/* Every server must ask for the same. */
void wants_fetch(struct partition *partition, struct want *wants, size_t count);

/* The same values, laid out so. */
struct spread spread_lay(struct partition *partition, const struct spread *spread,
                         const struct sharding *sharding);
/* All of it on each server: on that device here, or in main memory for NULL. */
struct tensor *spread_gather(struct partition *partition, const struct spread *spread,
                             struct device *device);
void partition_warn_gathered(struct partition *partition);
