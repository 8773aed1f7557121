/* A skip list: lookups are logarithmic, and a page of names starts anywhere. */
#include "engine/names/store.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "engine/base/request.h"
#include "engine/bind/name.h"
#include "engine/names/expiries.h"

enum { LEVELS = 16 };

struct node {
    struct stored stored;
    bool overwriting;
    int level_count;
    struct node *next[]; /* and after them the name */
};

struct store {
    pthread_mutex_t mutex;
    struct node *head;
    struct expiries expiries;
    struct watches watches;
    int64_t last_version;
    uint64_t random; /* hidden from clients, who could otherwise delete just the tall nodes */
};

static struct node *create_node(const char *name, int level_count)
{
    const size_t length = strnlen(name, NAME_MAX_BYTES);
    struct node *node =
        calloc(1, sizeof *node + (size_t)level_count * sizeof(struct node *) + length + 1);

    if (node) {
        node->level_count = level_count;
        node->stored.name = memcpy(&node->next[level_count], name, length);
    }
    return node;
}

/* Each level has a quarter of the nodes of the one below. */
static int draw_level_count(struct store *store)
{
    store->random = store->random * UINT64_C(6364136223846793005) + 1;
    return MIN(1 + __builtin_clzll(store->random | 1) / 2, LEVELS);
}

struct store *store_create(struct error *err)
{
    struct store *store = calloc(1, sizeof *store);
    struct node *head = store ? create_node("", LEVELS) : NULL;

    if (!head) {
        free(store);
        error_no_memory(err);
        return NULL;
    }
    store->head = head;
    watches_init(&store->watches);
    store->random = (uintptr_t)head ^ (uint64_t)monotonic_us();
    pthread_mutex_init(&store->mutex, NULL);
    /* Starting from the time keeps a restarted server from repeating a version. Microseconds stay
     * below 2^53, which JavaScript can hold. */
    store->last_version = realtime_ms() * 1000;
    return store;
}

/* Releasing a buffer can wait, so nodes are freed outside the lock. */
static void free_nodes(struct node *node)
{
    while (node) {
        struct node *next = node->next[0];

        buffer_release(node->stored.array.buffer);
        free(node);
        node = next;
    }
}

void store_destroy(struct store *store)
{
    if (!store)
        return;
    free_nodes(store->head);
    expiries_clear(&store->expiries);
    pthread_mutex_destroy(&store->mutex);
    free(store);
}

void store_lock(struct store *store)
{
    pthread_mutex_lock(&store->mutex);
}

void store_unlock(struct store *store)
{
    pthread_mutex_unlock(&store->mutex);
}

/* Fills `before` with the last node of each level that sorts before the name, and returns the
 * name's own node or NULL. */
static struct node *seek(struct store *store, const char *name, struct node **before)
{
    struct node *node = store->head;

    for (int level = LEVELS - 1; level >= 0; level--) {
        while (node->next[level] && strcmp(node->next[level]->stored.name, name) < 0)
            node = node->next[level];
        before[level] = node;
    }
    node = node->next[0];
    return node && strcmp(node->stored.name, name) == 0 ? node : NULL;
}

bool store_not_found(const char *name, const char *param, struct error *err)
{
    return error_set(err, ERROR_NOT_FOUND, param, "there is no array named \"%s\"", name);
}

bool store_read(struct store *store, struct arena *arena, const char *name, const char *param,
                struct stored *stored, struct error *err)
{
    struct node *before[LEVELS];
    const struct node *node = seek(store, name, before);

    if (!node || stored_has_expired(&node->stored))
        return store_not_found(name, param, err);
    if (node->overwriting)
        return error_set(err, ERROR_CONFLICT, param,
                         "\"%s\" is being overwritten; try again when that call has finished",
                         name);
    *stored = node->stored;
    stored->name = name;
    return arena_defer(arena, buffer_release, buffer_retain(stored->array.buffer)) ||
           error_no_memory(err);
}

struct stored *store_find(struct store *store, const char *name)
{
    struct node *before[LEVELS];
    struct node *node = seek(store, name, before);

    return node ? &node->stored : NULL;
}

int64_t store_version(struct store *store, const char *name)
{
    const struct stored *stored = store_find(store, name);

    return stored && !stored_has_expired(stored) ? stored->version : 0;
}

struct watches *store_watches(struct store *store)
{
    return &store->watches;
}

void store_visit(struct store *store, const char *first, bool (*visit)(struct stored *, void *),
                 void *context)
{
    struct node *before[LEVELS];

    seek(store, first, before);
    for (struct node *node = before[0]->next[0]; node && visit(&node->stored, context);)
        node = node->next[0];
}

struct turn {
    bool (*visit)(struct stored *, void *);
    void *context;
    int names_left;
    char next_name[NAME_MAX_BYTES + 1]; /* where the next turn starts, once names_left is -1 */
};

static bool visit_within_turn(struct stored *stored, void *context)
{
    struct turn *turn = context;

    if (turn->names_left-- > 0)
        return turn->visit(stored, turn->context);
    memcpy(turn->next_name, stored->name, strlen(stored->name) + 1);
    return false;
}

void store_visit_in_turns(struct store *store, pthread_mutex_t *writing, const char *first,
                          bool (*visit)(struct stored *, void *), void *context)
{
    struct turn turn = {visit, context};

    for (;; first = turn.next_name) {
        turn.names_left = STORE_TURN_NAMES;
        if (writing)
            pthread_mutex_lock(writing);
        store_lock(store);
        store_visit(store, first, visit_within_turn, &turn);
        store_unlock(store);
        if (writing)
            pthread_mutex_unlock(writing);
        if (turn.names_left >= 0)
            return;
        store_pause();
    }
}

/* A mutex is not fair: taken again at once, it would never reach a thread that has to wake up. */
void store_pause(void)
{
    nanosleep(&(struct timespec){.tv_nsec = 200000}, NULL);
}

static void unlink_node(struct store *store, struct node *node, struct node **before,
                        struct node **removed)
{
    for (int level = 0; level < node->level_count; level++)
        before[level]->next[level] = node->next[level];
    expiries_remove(&store->expiries, &node->stored);
    node->next[0] = *removed;
    *removed = node;
}

static void link_node(struct store *store, struct node *node, struct node **removed)
{
    struct node *before[LEVELS];
    struct node *old = seek(store, node->stored.name, before);

    if (old)
        unlink_node(store, old, before, removed);
    for (int level = 0; level < node->level_count; level++) {
        node->next[level] = before[level]->next[level];
        before[level]->next[level] = node;
    }
    expiries_add(&store->expiries, &node->stored);
}

/* Chains an empty node for each item to `nodes`, in the items' order. */
static bool make_room(struct store *store, const struct stored *items, int count,
                      struct node **nodes, struct error *err)
{
    size_t expiring = 0;

    for (int i = count - 1; i >= 0; i--) {
        struct node *node = create_node(items[i].name, draw_level_count(store));

        if (!node)
            return error_no_memory(err);
        node->next[0] = *nodes;
        *nodes = node;
        expiring += items[i].expires_ms != 0;
    }
    return expiries_reserve(&store->expiries, expiring, err);
}

bool store_publish(struct store *store, struct stored *items, int count,
                   bool (*approve)(void *context, struct error *err), void *context,
                   struct error *err)
{
    struct node *spare = NULL, *removed = NULL;
    const bool ok =
        make_room(store, items, count, &spare, err) && (!approve || approve(context, err));

    store_lock(store);
    for (struct stored *item = items; ok && spare; item++) {
        struct node *node = spare;
        const char *name = node->stored.name;

        spare = node->next[0];
        item->version = ++store->last_version;
        node->stored = *item;
        node->stored.name = name;
        buffer_retain(item->array.buffer);
        link_node(store, node, &removed);
        watches_note_version(&store->watches, name, item->version);
    }
    store_unlock(store);
    free_nodes(spare);
    free_nodes(removed);
    return ok;
}

void store_remove(struct store *store, const char *name)
{
    struct node *before[LEVELS], *removed = NULL;

    store_lock(store);
    struct node *node = seek(store, name, before);
    if (node)
        unlink_node(store, node, before, &removed);
    watches_note_version(&store->watches, name, 0);
    if (store->expiries.count == 0)
        expiries_clear(&store->expiries);
    store_unlock(store);
    free_nodes(removed);
}

const struct stored *store_next_to_expire(const struct store *store)
{
    return store->expiries.count > 0 ? store->expiries.heap[0] : NULL;
}

void store_change_expiry(struct store *store, struct stored *stored, int64_t expires_ms)
{
    expiries_remove(&store->expiries, stored);
    stored->expires_ms = expires_ms;
    expiries_add(&store->expiries, stored);
}

bool store_begin_overwrite(struct store *store, const char *name, const struct buffer *buffer,
                           struct error *err)
{
    struct node *before[LEVELS];

    store_lock(store);
    struct node *node = seek(store, name, before);
    const bool alone = node && node->stored.array.buffer == buffer && buffer->references == 2;
    if (alone) {
        node->overwriting = true;
        node->stored.merged = false;
    }
    store_unlock(store);
    return alone || error_set(err, ERROR_CONFLICT, "overwrite",
                              "another name or call shares the memory of \"%s\"; wait, delete the "
                              "other name, or do without overwrite",
                              name);
}

bool store_end_overwrite(struct store *store, const char *name, const struct buffer *buffer,
                         bool spoiled)
{
    struct node *before[LEVELS];

    store_lock(store);
    struct node *node = seek(store, name, before);
    const bool hidden = node && node->overwriting && node->stored.array.buffer == buffer;
    if (hidden)
        node->overwriting = spoiled;
    store_unlock(store);
    return hidden && spoiled;
}
