#include "kernels/cuda/runtime/disposal.h"

#include <pthread.h>
#include <stdbool.h>
#include <stdlib.h>

#include "core/base/util.h"

#define MAX_OVERDRAFT_BYTES (256 * MIB)

struct disposal {
    struct disposal *next;
    void (*dispose)(void *object);
    void *object;
};

static struct {
    pthread_mutex_t mutex;
    pthread_cond_t has_finished;
    int hold_count, running_count;
    struct disposal *queued;
    size_t overdraft_bytes; /* allocated since the oldest of those was queued */
} all = {PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER};

/* Needs the mutex, and drops it meanwhile. Holds do not wait for a flush that began under another
 * hold, since that flush may itself be waiting for them. */
static void flush(void)
{
    const bool delays_holds = all.hold_count == 0;
    struct disposal *disposal = all.queued;

    all.queued = NULL;
    all.overdraft_bytes = 0;
    all.running_count += delays_holds;
    pthread_mutex_unlock(&all.mutex);
    for (struct disposal *next; disposal; disposal = next) {
        next = disposal->next;
        disposal->dispose(disposal->object);
        free(disposal);
    }
    pthread_mutex_lock(&all.mutex);
    all.running_count -= delays_holds;
    pthread_cond_broadcast(&all.has_finished);
}

void disposal_submit(void (*dispose)(void *object), void *object)
{
    struct disposal *disposal = malloc(sizeof *disposal);

    if (!disposal) {
        dispose(object);
        return;
    }
    pthread_mutex_lock(&all.mutex);
    *disposal = (struct disposal){all.queued, dispose, object};
    all.queued = disposal;
    if (all.hold_count == 0)
        flush();
    pthread_mutex_unlock(&all.mutex);
}

void disposal_hold(void)
{
    pthread_mutex_lock(&all.mutex);
    all.hold_count++;
    while (all.running_count > 0)
        pthread_cond_wait(&all.has_finished, &all.mutex);
    pthread_mutex_unlock(&all.mutex);
}

void disposal_release(void)
{
    pthread_mutex_lock(&all.mutex);
    if (--all.hold_count == 0 && all.queued)
        flush();
    pthread_mutex_unlock(&all.mutex);
}

void disposal_make_room(size_t size_bytes)
{
    pthread_mutex_lock(&all.mutex);
    if (all.queued)
        all.overdraft_bytes += MAX(size_bytes, 4 * KIB);
    if (all.overdraft_bytes > MAX_OVERDRAFT_BYTES)
        flush();
    pthread_mutex_unlock(&all.mutex);
}
