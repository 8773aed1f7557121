#include "kernels/cpu/stream.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "kernels/cpu/memory.h"

struct queued_copy {
    struct queued_copy *next;
    struct copy_work work; /* without a source, it poisons a new allocation */
};

struct cpu_stream {
    bool strict;
    pthread_mutex_t mutex; /* held while copying, so that no waiter overtakes a copy under way */
    struct queued_copy *first, *last;
    uint64_t queued_count, done_count;
};

/* A point in a stream's queue. */
struct mark {
    struct cpu_stream *stream;
    uint64_t queued_count;
};

struct cpu_event {
    pthread_mutex_t mutex;
    struct mark mark; /* has no stream until the first record */
};

struct backend_stream *cpu_stream_create(struct backend_device *device, bool is_urgent,
                                         struct error *err)
{
    struct cpu_stream *stream = calloc(1, sizeof *stream);

    (void)is_urgent;
    if (!stream) {
        error_no_memory(err);
        return NULL;
    }
    stream->strict = cpu_device_is_strict(device);
    pthread_mutex_init(&stream->mutex, NULL);
    return (struct backend_stream *)stream;
}

void cpu_stream_destroy(struct backend_stream *handle)
{
    if (!handle)
        return;
    cpu_stream_drain(handle);
    pthread_mutex_destroy(&((struct cpu_stream *)handle)->mutex);
    free(handle);
}

bool cpu_stream_is_strict(const struct backend_stream *handle)
{
    return ((const struct cpu_stream *)handle)->strict;
}

static void copy_now(const struct copy_work *work)
{
    for (size_t row = 0; row < work->rows; row++)
        memcpy((char *)work->to + row * work->to_pitch_bytes,
               (const char *)work->from + row * work->from_pitch_bytes, work->row_bytes);
}

static void advance_to(struct mark mark)
{
    struct cpu_stream *stream = mark.stream;

    pthread_mutex_lock(&stream->mutex);
    while (stream->first && stream->done_count < mark.queued_count) {
        struct queued_copy *copy = stream->first;

        if (copy->work.from)
            copy_now(&copy->work);
        else
            cpu_memory_poison(copy->work.to, copy->work.row_bytes);
        stream->first = copy->next;
        stream->done_count++;
        free(copy);
    }
    pthread_mutex_unlock(&stream->mutex);
}

void cpu_stream_drain(struct backend_stream *handle)
{
    advance_to((struct mark){(struct cpu_stream *)handle, UINT64_MAX});
}

static bool queue_copy(struct cpu_stream *stream, const struct copy_work *work, struct error *err)
{
    struct queued_copy *copy = malloc(sizeof *copy);

    if (!copy)
        return error_no_memory(err);
    *copy = (struct queued_copy){.work = *work};
    pthread_mutex_lock(&stream->mutex);
    if (stream->first)
        stream->last->next = copy;
    else
        stream->first = copy;
    stream->last = copy;
    stream->queued_count++;
    pthread_mutex_unlock(&stream->mutex);
    return true;
}

void *cpu_stream_alloc(struct backend_stream *handle, size_t size_bytes, struct error *err)
{
    struct cpu_stream *stream = (struct cpu_stream *)handle;
    void *data = cpu_memory_alloc(size_bytes, stream->strict, err);
    const struct copy_work poisoning = copy_flat(data, NULL, size_bytes);

    if (!data || !stream->strict || queue_copy(stream, &poisoning, err))
        return data;
    cpu_memory_free(data);
    return NULL;
}

bool cpu_stream_copy(struct backend_stream *handle, const struct copy_work *work, struct error *err)
{
    struct cpu_stream *stream = (struct cpu_stream *)handle;

    if (work->row_bytes == 0)
        return true;
    /* As with CUDA, the caller may reuse ordinary memory as soon as this returns. */
    if (stream->strict && cpu_memory_is_strict(work->to) && cpu_memory_is_strict(work->from))
        return queue_copy(stream, work, err);
    cpu_stream_drain(handle);
    copy_now(work);
    return true;
}

bool cpu_stream_sync(struct backend_stream *handle, struct error *err)
{
    (void)err;
    cpu_stream_drain(handle);
    return true;
}

bool cpu_stream_wait(struct backend_stream *stream, struct backend_event *event, struct error *err)
{
    (void)stream;
    return cpu_event_sync(event, err);
}

struct backend_event *cpu_event_create(struct backend_device *device, struct error *err)
{
    struct cpu_event *event = calloc(1, sizeof *event);

    (void)device;
    if (!event) {
        error_no_memory(err);
        return NULL;
    }
    pthread_mutex_init(&event->mutex, NULL);
    return (struct backend_event *)event;
}

void cpu_event_destroy(struct backend_event *handle)
{
    if (!handle)
        return;
    pthread_mutex_destroy(&((struct cpu_event *)handle)->mutex);
    free(handle);
}

bool cpu_event_record(struct backend_event *handle, struct backend_stream *stream,
                      struct error *err)
{
    struct cpu_event *event = (struct cpu_event *)handle;
    struct mark mark = {(struct cpu_stream *)stream, 0};

    (void)err;
    pthread_mutex_lock(&mark.stream->mutex);
    mark.queued_count = mark.stream->queued_count;
    pthread_mutex_unlock(&mark.stream->mutex);

    pthread_mutex_lock(&event->mutex);
    event->mark = mark;
    pthread_mutex_unlock(&event->mutex);
    return true;
}

bool cpu_event_sync(struct backend_event *handle, struct error *err)
{
    struct cpu_event *event = (struct cpu_event *)handle;

    (void)err;
    pthread_mutex_lock(&event->mutex);
    const struct mark mark = event->mark;
    pthread_mutex_unlock(&event->mutex);
    if (mark.stream)
        advance_to(mark);
    return true;
}

bool cpu_launch_begin(struct launch *launch)
{
    if (launch_is_preparing(launch)) {
        launch->scratch_bytes = 0;
        return false;
    }
    cpu_stream_drain(launch->stream);
    return true;
}
