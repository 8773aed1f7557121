/* The names of resident arrays, in byte order. Any thread may read. Only one at a time may change
 * it, and that one may also read without the lock: see names.h. */
#pragma once

#include "core/base/arena.h"
#include "engine/names/stored.h"
#include "engine/names/watches.h"

/* The most names that long work handles while others wait. It is more than a page of `list`, so
 * that a page normally shows one state of the store. */
enum { STORE_TURN_NAMES = 10240 };

struct store;

struct store *store_create(struct error *err);
void store_destroy(struct store *store);

/* Reads between these two see one state of the store. */
void store_lock(struct store *store);
void store_unlock(struct store *store);
/* Needs the lock. The arena holds a reference to the buffer. Fails with not_found, or with
 * conflict while the array is being overwritten. */
bool store_read(struct store *store, struct arena *arena, const char *name, const char *param,
                struct stored *stored, struct error *err);
/* Needs the lock. NULL if there is no such name; one that has expired may still be found. */
struct stored *store_find(struct store *store, const char *name);
/* Needs the lock. 0 for a name that is absent or has expired. */
int64_t store_version(struct store *store, const char *name);
/* Needs the lock. The store tells them of each write and removal. */
struct watches *store_watches(struct store *store);
/* Needs the lock. Calls visit for each name from `first` on, until it returns false. */
void store_visit(struct store *store, const char *first, bool (*visit)(struct stored *, void *),
                 void *context);
/* The same, but takes the lock itself, and lets other threads in after each STORE_TURN_NAMES.
 * `writing`, unless it is NULL, is taken and released with the lock. */
void store_visit_in_turns(struct store *store, pthread_mutex_t *writing, const char *first,
                          bool (*visit)(struct stored *, void *), void *context);
/* To be called between two turns, with no lock held. */
void store_pause(void);
bool store_not_found(const char *name, const char *param, struct error *err);

/* Writes all the distinct names or none, and fills in their versions. Takes its own references.
 * Nothing can fail once `approve`, which may be NULL, has agreed. */
bool store_publish(struct store *store, struct stored *items, int count,
                   bool (*approve)(void *context, struct error *err), void *context,
                   struct error *err);
void store_remove(struct store *store, const char *name);

/* Needs the lock. The name whose expiry is earliest, or NULL. */
const struct stored *store_next_to_expire(const struct store *store);
/* Needs the lock, and a name that has an expiry. */
void store_change_expiry(struct store *store, struct stored *stored, int64_t expires_ms);

/* Refuses reads of the name until it is published, deleted or given back. Fails with conflict
 * unless the name and the caller hold the only two references to `buffer`. */
bool store_begin_overwrite(struct store *store, const char *name, const struct buffer *buffer,
                           struct error *err);
/* Gives the name back if it is still refused. If `spoiled`, returns true for the caller to remove
 * it instead. */
bool store_end_overwrite(struct store *store, const char *name, const struct buffer *buffer,
                         bool spoiled);
