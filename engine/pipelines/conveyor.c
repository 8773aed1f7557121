#include "engine/pipelines/conveyor.h"

void conveyor_init(struct conveyor *conveyor)
{
    *conveyor = (struct conveyor){PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER};
}

void conveyor_destroy(struct conveyor *conveyor, void (*release)(void *item))
{
    for (int i = 0; i < conveyor->count; i++)
        release(conveyor->items[(conveyor->first + i) % CONVEYOR_ITEMS]);
    pthread_cond_destroy(&conveyor->changed);
    pthread_mutex_destroy(&conveyor->mutex);
}

bool conveyor_put(struct conveyor *conveyor, void *item)
{
    pthread_mutex_lock(&conveyor->mutex);
    while (conveyor->count == CONVEYOR_ITEMS && !conveyor->is_stopped)
        pthread_cond_wait(&conveyor->changed, &conveyor->mutex);
    const bool ok = !conveyor->is_stopped;
    if (ok)
        conveyor->items[(conveyor->first + conveyor->count++) % CONVEYOR_ITEMS] = item;
    pthread_mutex_unlock(&conveyor->mutex);
    pthread_cond_signal(&conveyor->changed);
    return ok;
}

void *conveyor_take(struct conveyor *conveyor)
{
    void *item = NULL;

    pthread_mutex_lock(&conveyor->mutex);
    while (conveyor->count == 0 && !conveyor->is_stopped)
        pthread_cond_wait(&conveyor->changed, &conveyor->mutex);
    if (!conveyor->is_stopped) {
        item = conveyor->items[conveyor->first];
        conveyor->first = (conveyor->first + 1) % CONVEYOR_ITEMS;
        conveyor->count--;
    }
    pthread_mutex_unlock(&conveyor->mutex);
    pthread_cond_signal(&conveyor->changed);
    return item;
}

void conveyor_stop(struct conveyor *conveyor)
{
    pthread_mutex_lock(&conveyor->mutex);
    conveyor->is_stopped = true;
    pthread_mutex_unlock(&conveyor->mutex);
    pthread_cond_broadcast(&conveyor->changed);
}
