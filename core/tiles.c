#include "core/tiles.h"

#include <assert.h>
#include <stdlib.h>

#include "core/transfer.h"

/* Other calls wait behind at most this many steps on a compute stream. */
enum { STEPS_IN_FLIGHT = 2, TILES_MAX_CHECKS = 4 };

struct frame {
    enum { FRAME_EMPTY, FRAME_CLEAN, FRAME_OPEN, FRAME_CLOSING } state;
    struct matrices block;
    char *data;
    int64_t last_step;
    struct backend_event *used;   /* after its latest upload or step */
    struct backend_event *stored; /* after its latest download */
};

struct lane {
    struct device *device;
    struct frame frames[TILES_MAX_FRAMES];
    char *scratch;
    int64_t step_count;
    struct backend_event *done[STEPS_IN_FLIGHT];
    int check_count; /* of the latest step */
    struct check checks[TILES_MAX_CHECKS];
    const void *statuses[TILES_MAX_CHECKS];
};

struct tiles {
    const struct backend *backend;
    struct error *err;
    struct lane_layout layout;
    struct graph *owner;
    bool rehearsing;
    size_t most_scratch_bytes;
    int64_t step; /* counted from 1, over all lanes */
    struct arena arena;
    struct graph graph;
    struct lane *lane;
    int lane_count;
    struct lane lanes[];
};

#define FOR_EACH_FRAME(item, tiles, lane)                                                          \
    for (struct frame * (item) = (lane)->frames;                                                   \
         (item) < (lane)->frames + (tiles)->layout.frame_count; (item)++)

static bool make_event(struct tiles *tiles, const struct lane *lane, struct backend_event **event)
{
    *event = tiles->backend->event_create(lane->device->handle, tiles->err);
    return *event != NULL;
}

static bool open_lane(struct tiles *tiles, struct lane *lane, char *memory)
{
    bool ok = true;

    FOR_EACH_FRAME (frame, tiles, lane) {
        frame->data = memory;
        memory += tiles->layout.frame_bytes;
        ok = ok && make_event(tiles, lane, &frame->used) && make_event(tiles, lane, &frame->stored);
    }
    lane->scratch = memory;
    for (int i = 0; i < STEPS_IN_FLIGHT; i++)
        ok = ok && make_event(tiles, lane, &lane->done[i]);
    return ok;
}

struct tiles *tiles_open(const struct device_list *devices, struct slot *const *memories,
                         struct lane_layout layout, struct graph *owner)
{
    struct error *err = owner->err;
    struct tiles *tiles = calloc(1, sizeof *tiles + (size_t)devices->count * sizeof(struct lane));
    bool ok = true;

    if (!tiles) {
        error_no_memory(err);
        return NULL;
    }
    *tiles = (struct tiles){
        devices->items[0]->backend,  err, layout, owner, !memories, .lane = tiles->lanes,
        .lane_count = devices->count};
    for (int i = 0; i < devices->count; i++) {
        tiles->lanes[i].device = devices->items[i];
        ok = ok && (!memories || open_lane(tiles, &tiles->lanes[i], slot_data(memories[i])));
    }
    if (ok)
        return tiles;
    tiles_close(tiles, false);
    return NULL;
}

static bool pass_check(struct tiles *tiles, struct lane *lane)
{
    const int count = lane->check_count;
    bool ok = count == 0 || tiles->backend->event_sync(
                                lane->done[(lane->step_count - 1) % STEPS_IN_FLIGHT], tiles->err);

    lane->check_count = 0;
    for (int i = 0; ok && i < count; i++) {
        int64_t status = STATUS_OK;

        ok = transfer_download(lane->device, &status, lane->statuses[i], sizeof status,
                               tiles->err) &&
             check_passes(&lane->checks[i], status, tiles->owner);
    }
    return ok;
}

/* A step that failed may have enqueued work without recording an event, so streams are awaited. */
static bool close_lane(struct tiles *tiles, struct lane *lane, struct error *err)
{
    const struct backend *backend = tiles->backend;
    bool ok = backend->stream_sync(lane->device->upload, err);

    ok &= backend->stream_sync(lane->device->compute, err);
    ok &= backend->stream_sync(lane->device->download, err);
    FOR_EACH_FRAME (frame, tiles, lane) {
        backend->event_destroy(frame->used);
        backend->event_destroy(frame->stored);
    }
    for (int i = 0; i < STEPS_IN_FLIGHT; i++)
        backend->event_destroy(lane->done[i]);
    return ok;
}

bool tiles_close(struct tiles *tiles, bool ok)
{
    const int count = tiles->rehearsing ? 0 : tiles->lane_count;
    struct error later;

    /* Lanes take turns, so the one after the latest has the oldest check. */
    for (int i = 1; i <= count; i++)
        ok = ok && pass_check(tiles, &tiles->lanes[(tiles->lane - tiles->lanes + i) % count]);
    for (int i = 0; i < count; i++)
        ok &= close_lane(tiles, &tiles->lanes[i], ok ? tiles->err : &later);
    arena_clear(&tiles->arena);
    free(tiles);
    return ok;
}

size_t tiles_scratch_bytes(const struct tiles *tiles)
{
    return tiles->most_scratch_bytes;
}

struct graph *tiles_begin_step(struct tiles *tiles, int lane)
{
    tiles->lane = &tiles->lanes[lane];
    tiles->step++;
    arena_clear(&tiles->arena);
    if (!graph_init(&tiles->graph, &tiles->arena, tiles->lane->device->pool, tiles->err))
        return NULL;
    tiles->graph.device = tiles->lane->device;
    tiles->graph.cap_bytes = tiles->layout.scratch_bytes;
    return &tiles->graph;
}

static bool holds(const struct frame *frame, const struct matrices *block)
{
    const struct matrices *held = &frame->block;

    return held->data == block->data && held->dtype == block->dtype && held->rows == block->rows &&
           held->columns == block->columns && held->row_stride == block->row_stride;
}

static struct frame *find_frame(struct tiles *tiles, struct lane *lane,
                                const struct matrices *block, bool open)
{
    FOR_EACH_FRAME (frame, tiles, lane)
        if (frame->state == (open ? FRAME_OPEN : FRAME_CLEAN) && holds(frame, block))
            return frame;
    return NULL;
}

/* Waiting here, and not on the upload stream, keeps that stream moving for other calls. */
static struct frame *evict_frame(struct tiles *tiles)
{
    struct frame *oldest = NULL;

    FOR_EACH_FRAME (frame, tiles, tiles->lane)
        if (frame->state != FRAME_OPEN && (!oldest || frame->last_step < oldest->last_step))
            oldest = frame;
    assert(oldest && oldest->last_step < tiles->step);
    oldest->state = FRAME_EMPTY;
    tiles->graph.failed = !tiles->backend->event_sync(oldest->used, tiles->err) ||
                          !tiles->backend->event_sync(oldest->stored, tiles->err);
    return oldest;
}

void tiles_finish_writes(struct tiles *tiles)
{
    for (int i = 0; !tiles->rehearsing && i < tiles->lane_count; i++)
        FOR_EACH_FRAME (frame, tiles, &tiles->lanes[i])
            tiles->graph.failed =
                tiles->graph.failed || !tiles->backend->event_sync(frame->stored, tiles->err);
}

static struct copy_job upload_job(const struct frame *frame, const struct matrices *block)
{
    const size_t item_bytes = dtype_size(block->dtype),
                 row_bytes = (size_t)block->columns * item_bytes;

    if (block->columns == block->row_stride)
        return copy_flat(frame->data, block->data, (size_t)block->rows * row_bytes);
    return (struct copy_job){frame->data, block->data,
                             row_bytes,   (size_t)block->rows,
                             row_bytes,   (size_t)block->row_stride * item_bytes};
}

/* A block whose download may be unfinished still has its frame. */
static bool upload(struct tiles *tiles, struct frame *frame, const struct matrices *block)
{
    struct backend_stream *stream = tiles->lane->device->upload;
    const struct copy_job job = upload_job(frame, block);

    for (struct lane *lane = tiles->lanes; lane < tiles->lanes + tiles->lane_count; lane++) {
        const struct frame *source = find_frame(tiles, lane, block, false);

        if (source && !tiles->backend->stream_wait(stream, source->stored, tiles->err))
            return false;
    }
    return tiles->backend->copy(stream, &job, tiles->err) &&
           tiles->backend->event_record(frame->used, stream, tiles->err);
}

/* Other copies of the block are stale now, and those still on their way must arrive first. */
static bool download(struct tiles *tiles, struct frame *frame)
{
    struct backend_stream *stream = tiles->lane->device->download;
    const struct copy_job up = upload_job(frame, &frame->block);
    const struct copy_job job = {frame->block.data, frame->data,         up.row_bytes,
                                 up.rows,           up.from_pitch_bytes, up.to_pitch_bytes};

    for (struct lane *lane = tiles->lanes; lane < tiles->lanes + tiles->lane_count; lane++) {
        struct frame *stale = find_frame(tiles, lane, &frame->block, false);

        if (!stale)
            continue;
        stale->state = FRAME_EMPTY;
        if (!tiles->backend->stream_wait(stream, stale->used, tiles->err))
            return false;
    }
    frame->state = FRAME_CLEAN;
    return tiles->backend->stream_wait(stream, frame->used, tiles->err) &&
           tiles->backend->copy(stream, &job, tiles->err) &&
           tiles->backend->event_record(frame->stored, stream, tiles->err);
}

/* `frame` is NULL in a rehearsal. */
static struct tensor *tensor_over(struct tiles *tiles, struct frame *frame,
                                  const struct matrices *block)
{
    struct tensor *tile = tensor_empty(&tiles->graph, block->dtype,
                                       &(struct shape){2, {block->rows, block->columns}});

    if (tiles->graph.failed)
        return tile;
    assert(tile->slot->size_bytes <= tiles->layout.frame_bytes);
    tile->slot->allocated = true;
    if (frame) {
        tile->slot->data = frame->data;
        frame->block = *block;
        frame->last_step = tiles->step;
    }
    return tile;
}

struct tensor *tile_read(struct tiles *tiles, struct matrices block)
{
    if (tiles->rehearsing || tiles->graph.failed)
        return tensor_over(tiles, NULL, &block);
    struct frame *frame = find_frame(tiles, tiles->lane, &block, false);
    if (!frame) {
        frame = evict_frame(tiles);
        tiles->graph.failed = tiles->graph.failed || !upload(tiles, frame, &block);
        frame->state = FRAME_CLEAN;
    }
    return tensor_over(tiles, frame, &block);
}

struct tensor *tile_write(struct tiles *tiles, struct matrices block, const struct matrices *from,
                          bool last)
{
    struct frame *frame = NULL;

    if (!tiles->rehearsing && !tiles->graph.failed) {
        frame = find_frame(tiles, tiles->lane, &block, true);
        if (frame)
            from = NULL;
        else
            frame = evict_frame(tiles);
        if (from && from->dtype == block.dtype)
            tiles->graph.failed = tiles->graph.failed || !upload(tiles, frame, from);
        frame->state = last ? FRAME_CLOSING : FRAME_OPEN;
    }
    struct tensor *tile = tensor_over(tiles, frame, &block);
    if (from && from->dtype != block.dtype)
        tensor_assign(tile, tile_read(tiles, *from));
    return tile;
}

/* Lays the step's own slots out in scratch, followed by what its tasks ask for. */
static bool prepare_step(struct tiles *tiles)
{
    char *scratch = tiles->lane->scratch;
    size_t slot_bytes = 0, task_bytes = 0;

    for (struct slot *slot = tiles->graph.slots; slot; slot = slot->next)
        if (!slot->allocated) {
            slot->data = scratch ? scratch + slot_bytes : NULL;
            slot_bytes += align_up(slot->size_bytes, TILES_ALIGNMENT);
        }
    for (struct task *task = tiles->graph.tasks; task; task = task->next) {
        if (!task->run(task, tiles->err))
            return false;
        task->launch.scratch = scratch ? scratch + slot_bytes : NULL;
        task_bytes = MAX(task_bytes, task->launch.scratch_bytes);
    }
    tiles->most_scratch_bytes = MAX(tiles->most_scratch_bytes, slot_bytes + task_bytes);
    return tiles->rehearsing || tiles->most_scratch_bytes <= tiles->layout.scratch_bytes ||
           error_set(tiles->err, ERROR_INTERNAL, NULL,
                     "a tile needs %zu bytes of scratch, and %zu were foreseen",
                     tiles->most_scratch_bytes, tiles->layout.scratch_bytes);
}

/* Needs the lease. */
static bool enqueue_step(struct tiles *tiles, struct backend_event *done)
{
    const struct backend *backend = tiles->backend;
    struct backend_stream *stream = tiles->lane->device->compute;
    bool ok = true;

    FOR_EACH_FRAME (frame, tiles, tiles->lane)
        if (frame->last_step == tiles->step)
            ok = ok && backend->stream_wait(stream, frame->used, tiles->err);
    for (struct task *task = tiles->graph.tasks; ok && task; task = task->next) {
        task->launch.stream = stream;
        ok = task->run(task, tiles->err);
    }
    FOR_EACH_FRAME (frame, tiles, tiles->lane)
        if (frame->last_step == tiles->step)
            ok = ok && backend->event_record(frame->used, stream, tiles->err);
    return ok && backend->event_record(done, stream, tiles->err);
}

static bool run_step(struct tiles *tiles)
{
    struct lane *lane = tiles->lane;
    struct backend_event *done = lane->done[lane->step_count % STEPS_IN_FLIGHT];
    const struct check *check = tiles->graph.checks;

    /* The last step's status is in the scratch memory that this one is about to use. */
    if (!pass_check(tiles, lane) || !tiles->backend->event_sync(done, tiles->err))
        return false;
    lease_take(&lane->device->lease,
               &(struct lease_claim){&tiles->owner->lease_accounts_us[lane->device->index]});
    bool ok = enqueue_step(tiles, done);
    lease_return(&lane->device->lease);
    lane->step_count++;
    for (; check; check = check->next) {
        assert(lane->check_count < TILES_MAX_CHECKS);
        lane->checks[lane->check_count] = *check;
        lane->statuses[lane->check_count++] = check->slot->data;
    }
    FOR_EACH_FRAME (frame, tiles, lane)
        if (frame->state == FRAME_CLOSING)
            ok = ok && download(tiles, frame);
    return ok;
}

bool tiles_end_step(struct tiles *tiles)
{
    const bool ok =
        !tiles->graph.failed && prepare_step(tiles) && (tiles->rehearsing || run_step(tiles));

    for (struct task *task = tiles->graph.tasks; task; task = task->next)
        tiles->backend->launch_release(&task->launch);
    return ok;
}
