#include "kernels/cuda/runtime/peer_wait.h"

#include <pthread.h>

static struct {
    pthread_mutex_t mutex;
    pthread_cond_t has_ended;
    struct link waits;
    uint64_t last_serial;
} all = {PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER, {&all.waits, &all.waits}};

void peer_wait_begin(struct peer_wait *wait, int ordinal)
{
    if (wait->serial)
        return;
    pthread_mutex_lock(&all.mutex);
    wait->ordinal = ordinal;
    wait->serial = ++all.last_serial;
    list_append(&all.waits, &wait->link);
    pthread_mutex_unlock(&all.mutex);
}

void peer_wait_end(struct peer_wait *wait)
{
    if (!wait->serial)
        return;
    pthread_mutex_lock(&all.mutex);
    link_remove(&wait->link);
    wait->serial = 0;
    pthread_cond_broadcast(&all.has_ended);
    pthread_mutex_unlock(&all.mutex);
}

static bool has_wait_locked(int ordinal, uint64_t last_serial)
{
    for (struct link *link = all.waits.next; link != &all.waits; link = link->next) {
        const struct peer_wait *wait = LINK_OWNER(link, struct peer_wait, link);

        if (wait->ordinal == ordinal && wait->serial <= last_serial)
            return true;
    }
    return false;
}

void peer_waits_outlast(int ordinal)
{
    pthread_mutex_lock(&all.mutex);
    const uint64_t last_serial = all.last_serial;
    while (has_wait_locked(ordinal, last_serial))
        pthread_cond_wait(&all.has_ended, &all.mutex);
    pthread_mutex_unlock(&all.mutex);
}
