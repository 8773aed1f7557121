/* Those who wait for a name of one store to change. The store's lock guards everything here. */
#pragma once

#include <stdint.h>

#include "core/base/list.h"

enum { WATCH_BUCKETS = 128 };

struct watch {
    const char *name;
    int64_t after; /* the version that is known; 0 for absent */
    /* Called once, on any thread, with the store's lock held. */
    void (*wake)(void *context);
    void *context;

    struct link link;
    bool has_changed;
};

struct watches {
    int64_t count;
    struct link buckets[WATCH_BUCKETS];
};

void watches_init(struct watches *watches);
void watches_add(struct watches *watches, struct watch *watch);

/* Each of these removes those that it wakes. */

/* The name now has this version, or 0 if it has gone. */
void watches_note_version(struct watches *watches, const char *name, int64_t version);
/* Does nothing to one that has been woken. */
void watches_wake(struct watches *watches, struct watch *watch);
void watches_wake_all(struct watches *watches);
