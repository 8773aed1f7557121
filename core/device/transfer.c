#include "core/device/transfer.h"

#include <string.h>

#ifdef __SSE2__
#include <emmintrin.h>
#endif

/* Only the device reads a chunk. Ordinary stores would first fetch every line of it, and push the
 * sender's bytes out of the cache. */
static void fill_chunk(char *to, const char *from, size_t size_bytes)
{
    size_t at = 0;

#ifdef __SSE2__
    enum { LINE_BYTES = 64 };

    at = MIN(size_bytes, -(uintptr_t)to % LINE_BYTES);
    memcpy(to, from, at);
    for (; size_bytes - at >= LINE_BYTES; at += LINE_BYTES)
        for (size_t i = 0; i < LINE_BYTES; i += sizeof(__m128i))
            _mm_stream_si128((void *)(to + at + i), _mm_loadu_si128((const void *)(from + at + i)));
    _mm_sfence();
#endif
    memcpy(to + at, from + at, size_bytes - at);
}

static bool enqueue(struct device *device, struct backend_stream *stream, struct ring_chunk *chunk,
                    struct copy_work work, struct error *err)
{
    return device->backend->copy(stream, &work, err) &&
           device->backend->event_record(chunk->done, stream, err);
}

/* Needs the chunk's mutex. */
static void send_gathered(struct device *device, struct ring_chunk *chunk)
{
    char *end = chunk->gathered_end;
    struct error ignored; /* it is reported to the bytes' owner, who may be another thread */

    if (!end)
        return;
    if (!enqueue(device, device->upload, chunk,
                 copy_flat(end - chunk->gathered_bytes, chunk->data, chunk->gathered_bytes),
                 &ignored))
        *chunk->lost = true;
    chunk->gathered_bytes = 0;
    chunk->gathered_end = NULL;
}

/* Returns an idle chunk, locked. A thread holds one at a time, so the ring cannot deadlock. */
static struct ring_chunk *take_chunk(struct device *device, struct error *err)
{
    struct ring_chunk *chunk;

    for (int tries = 1;; tries++) {
        chunk = &device->ring[device->next_chunk++ % RING_CHUNKS];
        if ((tries < RING_CHUNKS ? pthread_mutex_trylock : pthread_mutex_lock)(&chunk->mutex) == 0)
            break;
    }
    chunk->turn++;
    send_gathered(device, chunk);
    if (device->backend->event_sync(chunk->done, err))
        return chunk;
    pthread_mutex_unlock(&chunk->mutex);
    return NULL;
}

bool transfer_produce(struct device *device, void *to, size_t size_bytes,
                      struct transfer_handler handler, struct error *err)
{
    struct ring_chunk *chunk = take_chunk(device, err);

    if (!chunk)
        return false;
    const bool ok =
        handler.handle(handler.context, chunk->data, size_bytes, err) &&
        enqueue(device, device->upload, chunk, copy_flat(to, chunk->data, size_bytes), err);
    pthread_mutex_unlock(&chunk->mutex);
    return ok;
}

static bool copy_in(void *from, char *bytes, size_t size_bytes, struct error *err)
{
    (void)err;
    fill_chunk(bytes, from, size_bytes);
    return true;
}

bool transfer_upload(struct device *device, void *to, const void *from, size_t size_bytes,
                     struct error *err)
{
    for (size_t at = 0; at < size_bytes; at += RING_CHUNK_BYTES)
        if (!transfer_produce(device, (char *)to + at, MIN(size_bytes - at, RING_CHUNK_BYTES),
                              (struct transfer_handler){copy_in, (char *)from + at}, err))
            return false;
    return true;
}

/* The chunk whose bytes end where these begin, locked, or NULL. */
static struct ring_chunk *resume_gathering(struct device *device, const char *to,
                                           const atomic_bool *lost)
{
    for (struct ring_chunk *chunk = device->ring; chunk < device->ring + RING_CHUNKS; chunk++) {
        if (chunk->gathered_end != to)
            continue;
        pthread_mutex_lock(&chunk->mutex);
        if (chunk->gathered_end == to && chunk->lost == lost)
            return chunk;
        pthread_mutex_unlock(&chunk->mutex);
    }
    return NULL;
}

bool transfer_gather(struct device *device, char *to, const char *from, size_t size_bytes,
                     atomic_bool *lost, struct error *err)
{
    for (size_t at = 0, piece; at < size_bytes; at += piece) {
        struct ring_chunk *chunk = resume_gathering(device, to + at, lost);

        chunk = chunk ? chunk : take_chunk(device, err);
        if (!chunk)
            return false;
        piece = MIN(size_bytes - at, RING_CHUNK_BYTES - chunk->gathered_bytes);
        fill_chunk(chunk->data + chunk->gathered_bytes, from + at, piece);
        chunk->lost = lost;
        chunk->gathered_bytes += piece;
        chunk->gathered_end = to + at + piece;
        if (chunk->gathered_bytes == RING_CHUNK_BYTES)
            send_gathered(device, chunk);
        pthread_mutex_unlock(&chunk->mutex);
    }
    return true;
}

bool transfer_finish_uploads(struct device *device, struct error *err)
{
    for (struct ring_chunk *chunk = device->ring; chunk < device->ring + RING_CHUNKS; chunk++) {
        if (!chunk->gathered_end)
            continue;
        pthread_mutex_lock(&chunk->mutex);
        send_gathered(device, chunk);
        pthread_mutex_unlock(&chunk->mutex);
    }
    return device->backend->stream_sync(device->upload, err);
}

/* Returns the chunk to which the bytes are on their way, locked. */
static struct ring_chunk *send_for(struct device *device, const void *from, size_t size_bytes,
                                   struct error *err)
{
    struct ring_chunk *chunk = take_chunk(device, err);

    if (!chunk ||
        enqueue(device, device->download, chunk, copy_flat(chunk->data, from, size_bytes), err))
        return chunk;
    pthread_mutex_unlock(&chunk->mutex);
    return NULL;
}

/* Unlocks the chunk, which may be NULL. */
static bool receive(struct device *device, struct ring_chunk *chunk, size_t size_bytes,
                    struct transfer_handler handler, struct error *err)
{
    if (!chunk)
        return false;
    const bool ok = device->backend->event_sync(chunk->done, err) &&
                    handler.handle(handler.context, chunk->data, size_bytes, err);
    pthread_mutex_unlock(&chunk->mutex);
    return ok;
}

bool transfer_consume(struct device *device, const void *from, size_t size_bytes,
                      struct transfer_handler handler, struct error *err)
{
    return receive(device, send_for(device, from, size_bytes, err), size_bytes, handler, err);
}

static bool read_ahead(struct device *device, const char *from, size_t size_bytes,
                       struct read_ahead *ahead, struct error *err)
{
    struct ring_chunk *chunk = size_bytes ? send_for(device, from, size_bytes, err) : NULL;

    *ahead = (struct read_ahead){chunk, chunk ? chunk->turn : 0, from, size_bytes};
    if (chunk)
        pthread_mutex_unlock(&chunk->mutex);
    return chunk || size_bytes == 0;
}

/* Locks the chunk, unless it has been taken for something else. */
static bool reclaim(const struct read_ahead *ahead)
{
    if (!ahead->chunk || ahead->chunk->turn != ahead->turn)
        return false;
    pthread_mutex_lock(&ahead->chunk->mutex);
    if (ahead->chunk->turn == ahead->turn)
        return true;
    pthread_mutex_unlock(&ahead->chunk->mutex);
    return false;
}

static bool copy_out(void *to, char *bytes, size_t size_bytes, struct error *err)
{
    (void)err;
    memcpy(to, bytes, size_bytes);
    return true;
}

bool transfer_download_ahead(struct device *device, char *to, const char *from, size_t size_bytes,
                             size_t next_bytes, struct read_ahead *ahead, struct error *err)
{
    for (size_t at = 0; at < size_bytes; at += RING_CHUNK_BYTES) {
        const size_t piece = MIN(size_bytes - at, RING_CHUNK_BYTES), rest = size_bytes - at - piece;
        struct read_ahead now = *ahead;

        if ((now.from != from + at || now.size_bytes < piece) &&
            !read_ahead(device, from + at, piece, &now, err))
            return false;
        if (!read_ahead(device, from + at + piece, MIN(rest ? rest : next_bytes, RING_CHUNK_BYTES),
                        ahead, err) ||
            !receive(device, reclaim(&now) ? now.chunk : send_for(device, from + at, piece, err),
                     piece, (struct transfer_handler){copy_out, to + at}, err))
            return false;
    }
    return true;
}

bool transfer_finish_downloads(struct device *device, struct error *err)
{
    return device->backend->stream_sync(device->download, err);
}

bool transfer_download(struct device *device, void *to, const void *from, size_t size_bytes,
                       struct error *err)
{
    struct error later;

    if (transfer_download_ahead(device, to, from, size_bytes, 0, &(struct read_ahead){0}, err))
        return true;
    transfer_finish_downloads(device, &later);
    return false;
}

bool transfer_pinned(struct device *device, struct backend_stream *stream, struct copy_work work,
                     struct error *err)
{
    return work.row_bytes == 0 ||
           (device->backend->copy(stream, &work, err) && device->backend->stream_sync(stream, err));
}
