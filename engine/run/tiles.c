#include "engine/run/tiles.h"

#include "engine/run/enqueue.h"
#include "engine/run/frames.h"
#include "engine/run/leases.h"

/* Other calls wait behind at most this many steps on a device. */
enum { STEPS_IN_FLIGHT = 2 };

struct tiles {
    const struct tiled_run *run;
    const struct tiling *tiling;
    const struct backend *backend;
    struct error *err;
    struct frames frames;
    double step_count;
    struct pace {
        int64_t step_count;
        struct backend_event *done[STEPS_IN_FLIGHT];
    } paces[POOL_MAX_DEVICES];
};

/* A step that has been compiled, on the device at `position` in the tiling's list. */
struct placed_step {
    struct tile_step *step;
    const struct plan *plan;
    int position;
    struct frame **frames; /* of each tile, or NULL */
    struct task_bindings bindings;
};

static bool bind(struct tiles *tiles, struct placed_step *placed)
{
    const struct plan *plan = placed->plan;
    const struct tile *items = placed->step->tiles.items;
    struct graph *graph = &placed->step->graph;
    char **addresses = graph_alloc(graph, (size_t)plan->slot_count * sizeof *addresses);

    placed->frames = graph_alloc(graph, (size_t)placed->step->tiles.count * sizeof(struct frame *));
    placed->bindings = (struct task_bindings){
        addresses, tiles->run->parameters, enqueue_find_ffts(plan, graph), NULL,
        graph_alloc(graph, (size_t)plan->most_operands * sizeof(struct view))};
    if (graph->failed)
        return false;
    if (plan->is_hopeless || plan_peak_bytes(plan) > tiles->tiling->layout.scratch_bytes)
        return error_set(tiles->err, ERROR_INTERNAL, NULL,
                         "a tile needs %zu bytes of scratch, and %zu were foreseen",
                         plan_peak_bytes(plan), tiles->tiling->layout.scratch_bytes);
    for (int i = 0; i < placed->step->tiles.count; i++) {
        if (items[i].mode == TILE_IN_PLACE)
            continue;
        placed->frames[i] = frames_place(&tiles->frames, placed->position, &items[i], tiles->err);
        if (!placed->frames[i])
            return false;
    }
    for (int i = 0; i < plan->slot_count; i++) {
        const struct slot *slot = &plan->slots[i];

        if (slot->home == SLOT_IN_BLOCK)
            addresses[i] = frames_scratch(&tiles->frames, placed->position) + slot->offset;
        else if (slot->home == SLOT_INPUT)
            addresses[i] = placed->frames[slot->index]
                               ? placed->frames[slot->index]->data
                               : frames_array(&tiles->frames, items[slot->index].region.array);
    }
    return true;
}

/* Needs the lease. */
static bool enqueue_step(const struct tiles *tiles, const struct placed_step *placed,
                         struct backend_event *done)
{
    struct backend_stream *stream =
        tiles->tiling->devices.items[placed->position]->lanes[LANE_LONG].stream;
    const int count = placed->step->tiles.count;
    bool ok = true;

    for (int i = 0; i < count; i++)
        ok = ok && (!placed->frames[i] ||
                    tiles->backend->stream_wait(stream, placed->frames[i]->used, tiles->err));
    for (int t = 0; t < placed->plan->task_count; t++)
        ok = ok &&
             enqueue_task(placed->plan, &placed->plan->tasks[t], &placed->bindings, tiles->err);
    for (int i = 0; i < count; i++)
        ok = ok && (!placed->frames[i] ||
                    tiles->backend->event_record(placed->frames[i]->used, stream, tiles->err));
    return ok && tiles->backend->event_record(done, stream, tiles->err);
}

static bool run_step(struct tiles *tiles, struct placed_step *placed)
{
    struct pace *pace = &tiles->paces[placed->position];
    struct backend_event *done = pace->done[pace->step_count++ % STEPS_IN_FLIGHT];
    struct leases leases = {tiles->run->execution, LANE_LONG,
                            device_bit(tiles->tiling->devices.items[placed->position])};
    bool ok = bind(tiles, placed) && tiles->backend->event_sync(done, tiles->err) &&
              leases_take(&leases, tiles->err) && enqueue_step(tiles, placed, done);

    leases_return(&leases);
    for (int i = 0; ok && i < placed->step->tiles.count; i++)
        if (placed->step->tiles.items[i].mode == TILE_CLOSING)
            ok = frames_store(&tiles->frames, placed->frames[i], tiles->err);
    return ok;
}

static bool take_step(struct tiles *tiles, struct tile_step *step, int position)
{
    const struct tiled_run *run = tiles->run;
    struct arena arena = {.budget = run->execution->budget};

    if (!run->proceed(run->context, (double)tiles->frames.step++ / tiles->step_count, tiles->err))
        return false;
    struct plan *plan = tile_step_build(step, &run->execution->context, &arena,
                                        tiles->tiling->devices.items[position])
                            ? tile_step_compile(step)
                            : NULL;
    const bool ok = plan && run_step(tiles, &(struct placed_step){step, plan, position});
    plan_release(plan);
    arena_clear(&arena);
    return ok;
}

/* The chains of the devices advance together. */
static bool run_wave(struct tiles *tiles, int64_t index)
{
    const struct tiling *tiling = tiles->tiling;
    const struct wave wave = tiling->work->wave(tiling, index, false);
    struct tile_step step = {tiling, index};

    for (int64_t first = 0; first < wave.chains; first += tiling->devices.count)
        for (step.index = 0; step.index < wave.steps; step.index++)
            for (step.chain = first; step.chain < MIN(first + tiling->devices.count, wave.chains);
                 step.chain++) {
                step.is_last = step.index == wave.steps - 1;
                if (!take_step(tiles, &step, (int)(step.chain - first)))
                    return false;
            }
    return true;
}

static bool open_paces(struct tiles *tiles)
{
    for (int i = 0; i < tiles->tiling->devices.count; i++)
        for (int j = 0; j < STEPS_IN_FLIGHT; j++) {
            tiles->paces[i].done[j] =
                tiles->backend->event_create(tiles->tiling->devices.items[i]->handle, tiles->err);
            if (!tiles->paces[i].done[j])
                return false;
        }
    return true;
}

/* A step that failed may have enqueued work without recording an event, so streams are awaited. */
static bool finish(struct tiles *tiles, struct error *err)
{
    const struct device_list *devices = &tiles->tiling->devices;
    bool ok = true;

    for (int i = 0; i < devices->count; i++) {
        ok &= tiles->backend->stream_sync(devices->items[i]->upload, err);
        ok &= tiles->backend->stream_sync(devices->items[i]->lanes[LANE_LONG].stream, err);
        ok &= tiles->backend->stream_sync(devices->items[i]->download, err);
    }
    for (int i = 0; i < devices->count; i++)
        for (int j = 0; j < STEPS_IN_FLIGHT; j++)
            tiles->backend->event_destroy(tiles->paces[i].done[j]);
    frames_close(&tiles->frames);
    return ok;
}

bool tiles_run(const struct tiled_run *run, struct error *err)
{
    const struct tiling *tiling = *(const struct tiling *const *)run->invocation->params;
    struct tiles tiles = {run, tiling, run->invocation->backend, err};
    bool ok = frames_open(&tiles.frames, tiling, run->invocation, err) && open_paces(&tiles);
    struct error later;

    for (int64_t i = 0; i < tiling->waves; i++) {
        const struct wave wave = tiling->work->wave(tiling, i, false);

        tiles.step_count += (double)wave.chains * (double)wave.steps;
    }
    for (int64_t i = 0; ok && i < tiling->waves; i++)
        ok = run_wave(&tiles, i);
    return finish(&tiles, ok ? err : &later) && ok;
}
