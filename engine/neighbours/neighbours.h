/* The processes that map regions, and how long those last. Any thread may call.
 *
 * A neighbour shows that it lives by a call that never ends, its hold. So one that is stopped or
 * busy keeps its regions, and one that dies loses them once its connection has been closed for
 * --neighbour-grace. */
#pragma once

#include "engine/neighbours/region.h"

/* The process chooses the name. */
struct neighbour {
    struct name_space *space;
    const char *name;
};

/* The name is borrowed until neighbours_let_go. */
struct hold {
    struct neighbour neighbour;
    struct link link;
};

struct neighbours {
    struct engine *engine;
    pthread_mutex_t mutex;
    pthread_cond_t has_new_hold;
    struct link holds, loans;
};

void neighbours_init(struct neighbours *neighbours, struct engine *engine);
/* Closes every region. */
void neighbours_clear(struct neighbours *neighbours);
/* Closes the regions of those that have gone. */
void neighbours_tidy(struct neighbours *neighbours);

void neighbours_hold(struct neighbours *neighbours, struct hold *hold);
void neighbours_let_go(struct neighbours *neighbours, struct hold *hold);

/* The request's arena holds a reference to what these two return. */

/* Makes a region for a neighbour that has a hold, or gets one within a second. */
const struct region *neighbours_lend(struct neighbours *neighbours, const struct request *request,
                                     const char *name, struct device *device, size_t size_bytes,
                                     struct error *err);
const struct region *neighbours_find(struct neighbours *neighbours, const struct request *request,
                                     const char *id, struct error *err);
/* The memory goes when the copies that are under way have ended. */
bool neighbours_take_back(struct neighbours *neighbours, const struct request *request,
                          const char *id, struct error *err);
