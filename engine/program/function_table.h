/* The names of one namespace's functions, in byte order. Any thread may read. Whoever changes it
 * holds the namespace's `writing`, and may then read the members directly: see functions/keep.h. */
#pragma once

#include "engine/base/namespace.h"
#include "engine/program/function.h"

struct named_function {
    struct function *function; /* a reference */
    int64_t expires_ms;        /* on realtime_ms; 0 for never */
    bool persisted;
    int64_t copied_bytes; /* of the other functions in its file */
};

struct function_table {
    pthread_mutex_t mutex;
    struct named_function *items;
    size_t count, capacity;
    _Atomic int64_t next_expiry_ms; /* no later than any item's */
    atomic_bool has_new_signatures;
};

struct function_table *function_table_create(struct error *err);
void function_table_destroy(struct function_table *table);

/* Where the functions that a request names come from: those that it holds, and then its caller's
 * table. The request is borrowed. */
struct function_source functions_of(const struct request *request);
/* What it finds lasts as long as the request's arena. */
struct function_finder functions_finder(const struct request *request);
/* Looks one up there, and makes the request hold it for as long as its arena lasts. */
struct function *functions_hold(struct request *request, const char *name, struct error *err);

/* Gives a new reference. Fails with not_found, blames `param`, and suggests a near name. */
bool function_table_read(struct function_table *table, const char *name, const char *param,
                         struct named_function *item, struct error *err);
/* Up to `*count` items whose names have the prefix and come after `after`. Sets `*count`. The arena
 * holds the references. NULL if it is exhausted. */
struct named_function *function_table_page(struct function_table *table, struct arena *arena,
                                           const char *prefix, const char *after, size_t *count);

/* The rest need `writing`. */

/* NULL if there is no such name; one that has expired may still be found. */
const struct named_function *function_table_find(const struct function_table *table,
                                                 const char *name);
/* Makes room for one function_table_set. */
bool function_table_reserve(struct function_table *table, struct error *err);
/* Takes over the item's reference. Returns the item that it replaces, or zeroes. */
struct named_function function_table_set(struct function_table *table, struct named_function item);
/* Returns the item, with its reference. The name must exist. */
struct named_function function_table_remove(struct function_table *table, const char *name);
/* Moves up to `most` expired items, with their references, to `expired`, and counts them. */
size_t function_table_remove_expired(struct function_table *table, struct named_function *expired,
                                     size_t most);
