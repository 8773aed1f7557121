#include "engine/neighbours/neighbours.h"

#include <stdlib.h>
#include <string.h>

/* A hold has no reply, so a neighbour's first request for a region may overtake it. */
enum { HOLD_WAIT_US = 1000000 };

/* A region, and whose it is. */
struct loan {
    struct link link;
    struct region *region; /* a reference */
    int64_t due_us;        /* INT64_MAX while its neighbour has a hold */
    char neighbour[];
};

void neighbours_init(struct neighbours *neighbours, struct engine *engine)
{
    *neighbours = (struct neighbours){engine, PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER};
    link_init(&neighbours->holds);
    link_init(&neighbours->loans);
}

/* Freeing a region can wait, so it happens outside the lock. */
static void end_loan(struct loan *loan)
{
    region_release(loan->region);
    free(loan);
}

static void end_those_due(struct neighbours *neighbours, int64_t now_us)
{
    struct link due;

    link_init(&due);
    pthread_mutex_lock(&neighbours->mutex);
    for (struct link *link = neighbours->loans.next, *next; link != &neighbours->loans;
         link = next) {
        next = link->next;
        if (LINK_OWNER(link, struct loan, link)->due_us <= now_us)
            list_move_to_end(&due, link);
    }
    pthread_mutex_unlock(&neighbours->mutex);
    for (struct link *link = due.next, *next; link != &due; link = next) {
        next = link->next;
        end_loan(LINK_OWNER(link, struct loan, link));
    }
}

void neighbours_clear(struct neighbours *neighbours)
{
    end_those_due(neighbours, INT64_MAX);
}

void neighbours_tidy(struct neighbours *neighbours)
{
    /* A server that is stopping has ended the holds itself, and their processes live on. */
    if (!neighbours->engine->refuses_watchers)
        end_those_due(neighbours, monotonic_us());
}

static bool is_same(struct neighbour a, struct neighbour b)
{
    return a.space == b.space && strcmp(a.name, b.name) == 0;
}

/* Needs the mutex. */
static bool is_held(const struct neighbours *neighbours, struct neighbour neighbour)
{
    for (struct link *link = neighbours->holds.next; link != &neighbours->holds; link = link->next)
        if (is_same(LINK_OWNER(link, struct hold, link)->neighbour, neighbour))
            return true;
    return false;
}

/* Needs the mutex. */
static void set_due_times(struct neighbours *neighbours, struct neighbour neighbour)
{
    const int64_t grace_us = 1000 * neighbours->engine->limits.neighbour_grace_ms;
    const int64_t due_us = is_held(neighbours, neighbour) ? INT64_MAX : monotonic_us() + grace_us;

    for (struct link *link = neighbours->loans.next; link != &neighbours->loans;
         link = link->next) {
        struct loan *loan = LINK_OWNER(link, struct loan, link);

        if (is_same((struct neighbour){loan->region->space, loan->neighbour}, neighbour))
            loan->due_us = due_us;
    }
}

void neighbours_hold(struct neighbours *neighbours, struct hold *hold)
{
    pthread_mutex_lock(&neighbours->mutex);
    list_append(&neighbours->holds, &hold->link);
    set_due_times(neighbours, hold->neighbour);
    pthread_cond_broadcast(&neighbours->has_new_hold);
    pthread_mutex_unlock(&neighbours->mutex);
}

void neighbours_let_go(struct neighbours *neighbours, struct hold *hold)
{
    pthread_mutex_lock(&neighbours->mutex);
    link_remove(&hold->link);
    set_due_times(neighbours, hold->neighbour);
    pthread_mutex_unlock(&neighbours->mutex);
}

static bool await_hold(struct neighbours *neighbours, struct neighbour neighbour, struct error *err)
{
    const struct timespec until = timespec_from_us(monotonic_us() + HOLD_WAIT_US);

    pthread_mutex_lock(&neighbours->mutex);
    while (!is_held(neighbours, neighbour) &&
           pthread_cond_clockwait(&neighbours->has_new_hold, &neighbours->mutex, CLOCK_MONOTONIC,
                                  &until) == 0)
        continue;
    const bool found = is_held(neighbours, neighbour);
    pthread_mutex_unlock(&neighbours->mutex);
    return found || error_set(err, ERROR_NOT_FOUND, "neighbour",
                              "no call of neighbour_hold is under way for \"%s\"; send one first, "
                              "and leave its connection open",
                              neighbour.name);
}

/* Hands a reference to the request's arena. */
static bool defer_release(const struct request *request, struct region *region, struct error *err)
{
    return arena_defer(request->arena, region_release, region) || error_no_memory(err);
}

const struct region *neighbours_lend(struct neighbours *neighbours, const struct request *request,
                                     const char *name, struct device *device, size_t size_bytes,
                                     struct error *err)
{
    const struct neighbour neighbour = {request->caller.space, name};
    const size_t name_bytes = strlen(name) + 1;
    struct region *region =
        await_hold(neighbours, neighbour, err)
            ? region_create(neighbours->engine, request, device, size_bytes, err)
            : NULL;

    if (!region || !defer_release(request, region, err))
        return NULL;
    struct loan *loan = malloc(sizeof *loan + name_bytes);
    if (!loan) {
        error_no_memory(err);
        return NULL;
    }
    region->references++;
    loan->region = region;
    memcpy(loan->neighbour, name, name_bytes);
    pthread_mutex_lock(&neighbours->mutex);
    list_append(&neighbours->loans, &loan->link);
    set_due_times(neighbours, neighbour);
    pthread_mutex_unlock(&neighbours->mutex);
    return region;
}

/* Holds the mutex if it succeeds. */
static struct loan *lock_loan(struct neighbours *neighbours, const struct request *request,
                              const char *id, struct error *err)
{
    pthread_mutex_lock(&neighbours->mutex);
    for (struct link *link = neighbours->loans.next; link != &neighbours->loans;
         link = link->next) {
        struct loan *loan = LINK_OWNER(link, struct loan, link);

        if (loan->region->space == request->caller.space && strcmp(loan->region->id, id) == 0)
            return loan;
    }
    pthread_mutex_unlock(&neighbours->mutex);
    error_record(err, ERROR_NOT_FOUND, "region",
                 "there is no region \"%.64s\"; one ends when it is closed, or its neighbour has "
                 "had no hold for --neighbour-grace",
                 id);
    return NULL;
}

const struct region *neighbours_find(struct neighbours *neighbours, const struct request *request,
                                     const char *id, struct error *err)
{
    const struct loan *loan = lock_loan(neighbours, request, id, err);

    if (!loan)
        return NULL;
    struct region *region = loan->region;
    region->references++;
    pthread_mutex_unlock(&neighbours->mutex);
    return defer_release(request, region, err) ? region : NULL;
}

bool neighbours_take_back(struct neighbours *neighbours, const struct request *request,
                          const char *id, struct error *err)
{
    struct loan *loan = lock_loan(neighbours, request, id, err);

    if (!loan)
        return false;
    link_remove(&loan->link);
    pthread_mutex_unlock(&neighbours->mutex);
    end_loan(loan);
    return true;
}
