/* A short queue from one thread to another, which holds the first back when it is full. */
#pragma once

#include <pthread.h>
#include <stdbool.h>

enum { CONVEYOR_ITEMS = 2 };

struct conveyor {
    pthread_mutex_t mutex;
    pthread_cond_t changed;
    void *items[CONVEYOR_ITEMS];
    int first, count;
    bool is_stopped;
};

void conveyor_init(struct conveyor *conveyor);
/* Passes the items that are left to `release`. */
void conveyor_destroy(struct conveyor *conveyor, void (*release)(void *item));

/* Both wait. Once the conveyor is stopped they fail, and the item stays the caller's. */
bool conveyor_put(struct conveyor *conveyor, void *item);
void *conveyor_take(struct conveyor *conveyor);

/* Any thread may call. */
void conveyor_stop(struct conveyor *conveyor);
