#include "server/zmq/order.h"

#include <search.h>
#include <stdlib.h>
#include <string.h>

struct name_lock {
    const char *name;    /* stored behind this struct */
    struct link waiting; /* claims, oldest first */
    size_t holders;
    bool held_for_writing;
};

struct name_claim {
    struct link link; /* in lock->waiting until it is granted */
    struct name_lock *lock;
    struct ticket *ticket;
    bool writes;
};

void order_init(struct order *order)
{
    order->names = NULL;
    link_init(&order->ready);
}

static int compare_locks(const void *a, const void *b)
{
    return strcmp(((const struct name_lock *)a)->name, ((const struct name_lock *)b)->name);
}

static struct name_lock *find_lock(struct order *order, const char *name)
{
    struct name_lock *const *found =
        tfind(&(struct name_lock){.name = name}, &order->names, compare_locks);
    const size_t name_bytes = strlen(name) + 1;

    if (found)
        return *found;
    struct name_lock *lock = malloc(sizeof *lock + name_bytes);
    if (!lock)
        return NULL;
    *lock = (struct name_lock){.name = memcpy(lock + 1, name, name_bytes)};
    link_init(&lock->waiting);
    if (tsearch(lock, &order->names, compare_locks))
        return lock;
    free(lock);
    return NULL;
}

bool order_has_any(const struct order *order, const struct access *accesses)
{
    for (; accesses; accesses = accesses->next)
        if (tfind(&(struct name_lock){.name = accesses->name}, &order->names, compare_locks))
            return true;
    return false;
}

static void count_down(struct order *order, struct ticket *ticket)
{
    if (--ticket->awaited_count == 0)
        list_append(&order->ready, &ticket->link);
}

/* Grants what can be granted, and frees a lock that nobody holds or wants. */
static void settle(struct order *order, struct name_lock *lock)
{
    while (!link_is_alone(&lock->waiting)) {
        struct name_claim *claim = LINK_OWNER(lock->waiting.next, struct name_claim, link);

        if (lock->holders > 0 && (claim->writes || lock->held_for_writing))
            break;
        link_remove(&claim->link);
        lock->holders++;
        lock->held_for_writing = claim->writes;
        count_down(order, claim->ticket);
    }
    if (lock->holders == 0) {
        tdelete(lock, &order->names, compare_locks);
        free(lock);
    }
}

static bool add_claim(struct order *order, struct ticket *ticket, const struct access *access)
{
    struct name_lock *lock = find_lock(order, access->name);

    if (!lock)
        return false;
    if (!link_is_alone(&lock->waiting)) {
        struct name_claim *last = LINK_OWNER(lock->waiting.previous, struct name_claim, link);

        if (last->ticket == ticket) {
            last->writes |= access->writes;
            return true;
        }
    }
    struct name_claim *claim = &ticket->claims[ticket->claim_count++];
    *claim = (struct name_claim){.lock = lock, .ticket = ticket, .writes = access->writes};
    list_append(&lock->waiting, &claim->link);
    return true;
}

bool order_enter(struct order *order, struct ticket *ticket, const struct access *accesses,
                 struct error *err)
{
    size_t count = 0;
    bool ok = true;

    for (const struct access *access = accesses; access; access = access->next)
        count++;
    *ticket = (struct ticket){.claims = calloc(MAX(count, 1), sizeof *ticket->claims)};
    if (!ticket->claims)
        return error_no_memory(err);
    for (const struct access *access = accesses; ok && access; access = access->next)
        ok = add_claim(order, ticket, access);

    /* The one extra keeps the ticket from becoming ready before the loop has ended. */
    ticket->awaited_count = ticket->claim_count + 1;
    for (size_t i = 0; i < ticket->claim_count; i++) {
        if (!ok)
            link_remove(&ticket->claims[i].link);
        settle(order, ticket->claims[i].lock);
    }
    if (!ok) {
        free(ticket->claims);
        return error_no_memory(err);
    }
    count_down(order, ticket);
    return true;
}

void order_keep_only(struct order *order, struct ticket *ticket, size_t count)
{
    for (size_t i = count; i < ticket->claim_count; i++) {
        ticket->claims[i].lock->holders--;
        settle(order, ticket->claims[i].lock);
    }
    ticket->claim_count = count;
}

void order_leave(struct order *order, struct ticket *ticket)
{
    order_keep_only(order, ticket, 0);
    free(ticket->claims);
}
