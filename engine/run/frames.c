#include "engine/run/frames.h"

#include <stdlib.h>

static char *memory_of(const struct frames *frames, int position)
{
    const struct invocation *invocation = frames->invocation;

    return invocation->results[invocation->result_count - frames->tiling->devices.count + position]
        .data;
}

bool frames_open(struct frames *frames, const struct tiling *tiling,
                 const struct invocation *invocation, struct error *err)
{
    const struct tile_layout *layout = &tiling->layout;
    const int count = layout->frame_count * tiling->devices.count;

    *frames = (struct frames){tiling, invocation, calloc((size_t)count + 1, sizeof(struct frame))};
    if (!frames->items)
        return error_no_memory(err);
    while (frames->count < count) {
        const int position = frames->count / layout->frame_count,
                  index = frames->count % layout->frame_count;
        struct frame *frame = &frames->items[frames->count++];

        frame->device = tiling->devices.items[position];
        frame->data = memory_of(frames, position) + (size_t)index * layout->frame_bytes;
        frame->used = invocation->backend->event_create(frame->device->handle, err);
        frame->stored =
            frame->used ? invocation->backend->event_create(frame->device->handle, err) : NULL;
        if (!frame->stored)
            return false;
    }
    return true;
}

void frames_close(struct frames *frames)
{
    for (int i = 0; i < frames->count; i++) {
        frames->invocation->backend->event_destroy(frames->items[i].used);
        frames->invocation->backend->event_destroy(frames->items[i].stored);
    }
    free(frames->items);
}

char *frames_scratch(const struct frames *frames, int position)
{
    const struct tile_layout *layout = &frames->tiling->layout;

    return memory_of(frames, position) + (size_t)layout->frame_count * layout->frame_bytes;
}

char *frames_array(const struct frames *frames, int array)
{
    const int result = array - frames->tiling->first_result;

    return result < 0 ? frames->invocation->inputs[array].data
                      : frames->invocation->results[result].data;
}

static bool holds(const struct frame *frame, const struct region *region)
{
    return frame->region.array == region->array && frame->region.dtype == region->dtype &&
           window_equal(&frame->region.window, &region->window);
}

static bool copy(const struct frames *frames, const struct frame *frame,
                 const struct region *region, bool to_array, struct error *err)
{
    const struct backend *backend = frame->device->backend;
    struct backend_stream *stream = to_array ? frame->device->download : frame->device->upload;

    return block_copy(backend, stream, &region->window, dtype_size(region->dtype),
                      frames_array(frames, region->array), frame->data, to_array, err) &&
           backend->event_record(to_array ? frame->stored : frame->used, stream, err);
}

/* A region whose download may be unfinished still has its frame. */
static bool upload(const struct frames *frames, const struct frame *frame,
                   const struct region *region, struct error *err)
{
    for (const struct frame *source = frames->items; source < frames->items + frames->count;
         source++)
        if (source->state == FRAME_CLEAN && holds(source, region) &&
            !frame->device->backend->stream_wait(frame->device->upload, source->stored, err))
            return false;
    return copy(frames, frame, region, false, err);
}

/* Waiting here, and not on the upload stream, keeps that stream moving for other calls. */
static struct frame *evict(const struct frames *frames, struct frame *own, struct error *err)
{
    struct frame *oldest = NULL;

    for (struct frame *frame = own; frame < own + frames->tiling->layout.frame_count; frame++)
        if (frame->state != FRAME_OPEN && frame->last_step < frames->step &&
            (!oldest || frame->last_step < oldest->last_step))
            oldest = frame;
    if (!oldest) {
        error_record(err, ERROR_INTERNAL, NULL,
                     "a tiled step needs more frames than were foreseen");
        return NULL;
    }
    oldest->state = FRAME_EMPTY;
    const struct backend *backend = oldest->device->backend;
    return backend->event_sync(oldest->used, err) && backend->event_sync(oldest->stored, err)
               ? oldest
               : NULL;
}

struct frame *frames_place(struct frames *frames, int position, const struct tile *tile,
                           struct error *err)
{
    const int count = frames->tiling->layout.frame_count;
    const unsigned state = tile->mode == TILE_READ ? FRAME_CLEAN : FRAME_OPEN;
    const struct region *source = tile->mode == TILE_READ ? &tile->region : &tile->start;
    struct frame *own = frames->items + (ptrdiff_t)position * count, *frame = own;

    while (frame < own + count && !(frame->state == state && holds(frame, &tile->region)))
        frame++;
    if (frame == own + count) {
        frame = evict(frames, own, err);
        if (!frame || (source->array >= 0 && !upload(frames, frame, source, err)))
            return NULL;
        frame->state = state;
        frame->region = tile->region;
    }
    frame->last_step = frames->step;
    return frame;
}

/* Other copies of the region are stale now, and those still on their way must arrive first. */
bool frames_store(struct frames *frames, struct frame *frame, struct error *err)
{
    const struct device *device = frame->device;

    if (frame->region.array < 0) {
        frame->state = FRAME_EMPTY;
        return true;
    }
    for (struct frame *stale = frames->items; stale < frames->items + frames->count; stale++) {
        if (stale->state != FRAME_CLEAN || !holds(stale, &frame->region))
            continue;
        stale->state = FRAME_EMPTY;
        if (!device->backend->stream_wait(device->download, stale->used, err) ||
            !device->backend->stream_wait(device->download, stale->stored, err))
            return false;
    }
    frame->state = FRAME_CLEAN;
    return device->backend->stream_wait(device->download, frame->used, err) &&
           copy(frames, frame, &frame->region, true, err);
}
