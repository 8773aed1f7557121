#include "engine/base/turns.h"

#include "core/base/util.h"

#include <stdlib.h>
#include <string.h>

enum { POLL_INTERVAL_US = 20000 };

void turns_init(struct turns *turns)
{
    pthread_mutex_init(&turns->mutex, NULL);
    link_init(&turns->queue);
}

void turns_destroy(struct turns *turns)
{
    pthread_mutex_destroy(&turns->mutex);
}

static int compare_names(const void *a, const void *b)
{
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

static bool share_name(const struct turn *a, const struct turn *b)
{
    const struct turn *fewer = a->count < b->count ? a : b, *more = fewer == a ? b : a;

    for (size_t i = 0; i < fewer->count; i++)
        if (bsearch(&fewer->names[i], more->names, more->count, sizeof *more->names, compare_names))
            return true;
    return false;
}

static bool is_next(const struct turn *turn)
{
    for (struct link *link = turn->link.previous; link != &turn->turns->queue;
         link = link->previous)
        if (share_name(turn, LINK_OWNER(link, struct turn, link)))
            return false;
    return true;
}

bool turn_take(struct turns *turns, struct turn *turn,
               bool (*keep_waiting)(const void *context, struct error *err), const void *context,
               struct error *err)
{
    bool wanted = true;

    if (turn->count == 0 || turn->turns)
        return true;
    qsort(turn->names, turn->count, sizeof *turn->names, compare_names);
    turn->turns = turns;
    pthread_cond_init(&turn->wake, NULL);
    pthread_mutex_lock(&turns->mutex);
    list_append(&turns->queue, &turn->link);
    turn->granted = is_next(turn);
    while (wanted && !turn->granted) {
        const struct timespec until = timespec_from_us(monotonic_us() + POLL_INTERVAL_US);

        pthread_cond_clockwait(&turn->wake, &turns->mutex, CLOCK_MONOTONIC, &until);
        pthread_mutex_unlock(&turns->mutex);
        wanted = keep_waiting(context, err);
        pthread_mutex_lock(&turns->mutex);
    }
    pthread_mutex_unlock(&turns->mutex);
    if (!wanted)
        turn_end(turn);
    return wanted;
}

void turn_end(struct turn *turn)
{
    struct turns *turns = turn->turns;

    if (!turns)
        return;
    pthread_mutex_lock(&turns->mutex);
    struct link *link = turn->link.next;
    link_remove(&turn->link);
    for (; link != &turns->queue; link = link->next) {
        struct turn *later = LINK_OWNER(link, struct turn, link);

        if (!later->granted && share_name(turn, later) && is_next(later)) {
            later->granted = true;
            pthread_cond_signal(&later->wake);
        }
    }
    pthread_mutex_unlock(&turns->mutex);
    pthread_cond_destroy(&turn->wake);
    turn->turns = NULL;
}
