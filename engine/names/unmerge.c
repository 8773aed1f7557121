#include "engine/names/unmerge.h"

#include <stdlib.h>

#include "engine/names/store.h"
#include "engine/run/placement.h"

static bool copy_bytes(struct buffer *to, struct buffer *from, const struct request *request,
                       struct error *err)
{
    char *chunk = malloc(RING_CHUNK_BYTES);
    bool ok = chunk || error_no_memory(err);

    for (size_t at = 0; ok && at < from->size_bytes; at += RING_CHUNK_BYTES) {
        const size_t length = MIN(from->size_bytes - at, RING_CHUNK_BYTES);

        ok = request_is_wanted(request, err) && buffer_read(from, at, chunk, length, err) &&
             buffer_write(to, at, chunk, length, err);
    }
    free(chunk);
    return ok && buffer_finish_writes(to, err);
}

/* Returns a new reference, or NULL if the name needs no copy. */
static struct buffer *find_merged(struct store *store, const char *name)
{
    struct buffer *buffer = NULL;

    store_lock(store);
    const struct stored *stored = store_find(store, name);
    if (stored && stored->merged && stored->array.buffer->references > 1)
        buffer = buffer_retain(stored->array.buffer);
    store_unlock(store);
    return buffer;
}

/* The name may have been written while its bytes were copied. */
static void swap_if_unchanged(struct name_space *space, const char *name, struct buffer *shared,
                              struct buffer *own)
{
    pthread_mutex_lock(&space->writing);
    store_lock(space->store);
    struct stored *stored = store_find(space->store, name);
    const bool unchanged = stored && stored->merged && stored->array.buffer == shared;
    if (unchanged) {
        stored->array.buffer = buffer_retain(own);
        stored->merged = false;
    }
    store_unlock(space->store);
    pthread_mutex_unlock(&space->writing);
    if (unchanged)
        buffer_release(shared);
}

bool unmerge_name(struct engine *engine, const struct request *request, const char *name,
                  struct error *err)
{
    struct name_space *space = request->caller.space;
    struct buffer *shared =
        request->caller.role >= ROLE_WRITE ? find_merged(space->store, name) : NULL;

    if (!shared)
        return true;
    struct buffer *own =
        engine_create_buffer_at(engine, request, shared->home, shared->size_bytes, err);
    const bool ok = own && copy_bytes(own, shared, request, err);
    if (ok)
        swap_if_unchanged(space, name, shared, own);
    buffer_release(own);
    buffer_release(shared);
    return ok;
}
