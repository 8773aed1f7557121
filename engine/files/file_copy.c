#include "engine/files/file_copy.h"

#include <errno.h>
#include <unistd.h>

#include "engine/files/exchange_dir.h"
#include "engine/files/npy.h"

/* Starting a thread takes about as long as copying a fraction of this. */
#define LEAST_SHARE_BYTES (2 * RING_CHUNK_BYTES)

struct progress {
    const struct file_copy *copy;
    atomic_size_t next_offset;
    atomic_bool failed;
    struct error *err; /* for the thread that fails first */
};

struct file_piece {
    const struct file_copy *copy;
    size_t offset;
};

bool file_read_at(int fd, size_t offset, char *to, size_t size_bytes, struct error *err)
{
    for (size_t at = 0; at < size_bytes;) {
        const ssize_t count = pread(fd, to + at, size_bytes - at, (off_t)(offset + at));

        if (count == 0)
            return error_set(err, ERROR_CONFLICT, "path",
                             "the file shrank while it was read; write it under another name, "
                             "and rename it when it is complete");
        if (count < 0 && errno != EINTR)
            return file_error("read the file", err);
        at += (size_t)MAX(count, 0);
    }
    return true;
}

bool file_write_at(int fd, size_t offset, const char *from, size_t size_bytes, struct error *err)
{
    for (size_t at = 0; at < size_bytes;) {
        const ssize_t count = pwrite(fd, from + at, size_bytes - at, (off_t)(offset + at));

        if (count < 0 && errno != EINTR)
            return file_error("write the file", err);
        at += (size_t)MAX(count, 0);
    }
    return true;
}

static bool move_bytes(void *context, char *bytes, size_t size_bytes, struct error *err)
{
    const struct file_piece *piece = context;
    const struct file_copy *copy = piece->copy;
    const size_t offset = copy->data_offset + piece->offset;

    if (copy->to_file)
        return file_write_at(copy->fd, offset, bytes, size_bytes, err);
    if (!file_read_at(copy->fd, offset, bytes, size_bytes, err))
        return false;
    if (copy->big_endian)
        npy_swap_bytes(bytes, size_bytes, copy->array->dtype);
    return true;
}

static bool move_piece(const struct file_copy *copy, size_t offset, struct error *err)
{
    struct buffer *buffer = copy->array->buffer;
    const struct transfer_handler handler = {move_bytes, &(struct file_piece){copy, offset}};
    const size_t size_bytes = MIN(buffer->size_bytes - offset, RING_CHUNK_BYTES);

    while (sem_wait(copy->permits) != 0)
        continue;
    const bool ok =
        (copy->to_file ? buffer_consume : buffer_produce)(buffer, offset, size_bytes, handler, err);
    sem_post(copy->permits);
    return ok;
}

/* Only the calling thread may ask after the request, so the others pass NULL. */
static void move_pieces(struct progress *progress, const struct request *request)
{
    const size_t size_bytes = progress->copy->array->buffer->size_bytes;
    struct error err;

    while (!progress->failed) {
        const size_t offset = atomic_fetch_add(&progress->next_offset, RING_CHUNK_BYTES);

        if (offset >= size_bytes)
            return;
        if (((request && !request_is_wanted(request, &err)) ||
             !move_piece(progress->copy, offset, &err)) &&
            !atomic_exchange(&progress->failed, true))
            *progress->err = err;
    }
}

static void *help(void *progress)
{
    move_pieces(progress, NULL);
    return NULL;
}

bool file_copy_run(const struct file_copy *copy, struct error *err)
{
    struct buffer *buffer = copy->array->buffer;
    const size_t wanted = MIN((size_t)copy->thread_count, buffer->size_bytes / LEAST_SHARE_BYTES);
    struct progress progress = {.copy = copy, .err = err};
    pthread_t threads[FILE_COPY_MAX_THREADS];
    size_t started = 0;

    while (started + 1 < wanted && pthread_create(&threads[started], NULL, help, &progress) == 0)
        started++;
    move_pieces(&progress, copy->request);
    while (started > 0)
        pthread_join(threads[--started], NULL);
    return !progress.failed && buffer_finish_writes(buffer, err);
}
