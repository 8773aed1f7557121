/* Calls that write the same name take turns, so that none loses another's update. A call holds all
 * its names or none, and the oldest goes first, so they cannot deadlock. Any thread may call. */
#pragma once

#include "core/base/error.h"
#include "core/base/list.h"

#include <pthread.h>

/* One namespace's. */
struct turns {
    pthread_mutex_t mutex;
    struct link queue; /* granted and waiting, oldest first */
};

/* All zeroes but for the first two members. The names are borrowed, and get sorted. */
struct turn {
    const char **names;
    size_t count;

    struct turns *turns; /* set while it is queued */
    struct link link;
    pthread_cond_t wake;
    bool granted;
};

void turns_init(struct turns *turns);
void turns_destroy(struct turns *turns);

/* Waits for as long as `keep_waiting`, which is polled, allows. */
bool turn_take(struct turns *turns, struct turn *turn,
               bool (*keep_waiting)(const void *context, struct error *err), const void *context,
               struct error *err);
/* Does nothing to a turn that is not held. */
void turn_end(struct turn *turn);
