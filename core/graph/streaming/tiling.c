/* Chooses the size of a tiling's tiles, by rehearsals that run nothing. */
#include "core/graph/streaming/tiling.h"

#include <string.h>

/* At the largest side, a float64 product on an H100 takes as long as its two operands take to
 * arrive, about 40 ms. Larger tiles would only keep other calls waiting. */
enum { MAX_SIDE = 10240, SIDE_STEP = 16 };
/* Frames beyond those that one step and the next need keep tiles that are used again. */
enum { USEFUL_FRAMES = 16, REHEARSED_AT_EACH_END = 2 };

struct rehearsal {
    struct tiling *tiling;
    struct graph *graph;
    bool compiles; /* which finds the scratch, and takes far longer */
};

static void note_frames(const struct tile_step *step, struct tile_layout *layout)
{
    int count = 0;

    GRAPH_LIST_FOR_EACH (tile, step->tiles) {
        if (tile->mode == TILE_IN_PLACE)
            continue;
        /* A tile that travels has a second frame, so that it can do so beside the next step. */
        count += tile->region.array < 0 ? 1 : 2;
        layout->frame_bytes =
            MAX(layout->frame_bytes, align_up(tensor_bytes(tile->input), SLOT_ALIGNMENT));
    }
    layout->frame_count = MAX(layout->frame_count, count);
}

static bool rehearse_step(const struct rehearsal *rehearsal, struct tile_step *step,
                          struct device *device)
{
    struct tile_layout *layout = &rehearsal->tiling->layout;
    struct arena arena = {.budget = rehearsal->graph->arena->budget};
    bool ok = tile_step_build(step, rehearsal->graph->context, &arena, device);

    if (ok)
        note_frames(step, layout);
    if (ok && rehearsal->compiles) {
        struct plan *plan = tile_step_compile(step);

        ok = plan != NULL;
        if (ok)
            layout->scratch_bytes = MAX(layout->scratch_bytes, plan_peak_bytes(plan));
        plan_release(plan);
    }
    arena_clear(&arena);
    return graph_require(rehearsal->graph, ok);
}

static int64_t next_to_rehearse(const struct tiling *tiling, int64_t index, int64_t count)
{
    if (tiling->work->shortens_rehearsal || index + 1 < REHEARSED_AT_EACH_END)
        return index + 1;
    return MAX(index + 1, count - REHEARSED_AT_EACH_END);
}

/* The scratch that a kernel wants can depend on the device, so each rehearses every chain. */
static bool rehearse(const struct rehearsal *rehearsal)
{
    struct tiling *tiling = rehearsal->tiling;
    struct tile_step step = {tiling, .is_rehearsal = true};

    tiling->layout = (struct tile_layout){0};
    for (; step.wave < tiling->waves;
         step.wave = next_to_rehearse(tiling, step.wave, tiling->waves)) {
        const struct wave wave = tiling->work->wave(tiling, step.wave, true);

        for (step.chain = 0; step.chain < wave.chains;
             step.chain = next_to_rehearse(tiling, step.chain, wave.chains))
            for (step.index = 0; step.index < wave.steps;
                 step.index = next_to_rehearse(tiling, step.index, wave.steps)) {
                step.is_last = step.index == wave.steps - 1;
                for (int i = 0; i < (rehearsal->compiles ? tiling->devices.count : 1); i++)
                    if (!rehearse_step(rehearsal, &step, tiling->devices.items[i]))
                        return false;
            }
    }
    return true;
}

bool tiling_fit(struct tiling *tiling, struct graph *graph, size_t room_bytes)
{
    struct tile_layout *layout = &tiling->layout;
    const int64_t least_side = tiling->work->has_small_tiles ? SIDE_STEP : 2 * SIDE_STEP;
    int64_t tried[PRIMITIVE_MAX_SPLITS];

    for (int64_t side = MAX_SIDE; side >= least_side; side = side * 7 / 8 / SIDE_STEP * SIDE_STEP) {
        memcpy(tried, tiling->lengths, sizeof tried);
        tiling->work->cut(tiling, side);
        if (side < MAX_SIDE && side > least_side &&
            memcmp(tried, tiling->lengths, sizeof tried) == 0)
            continue;
        if (!rehearse(&(struct rehearsal){tiling, graph, false}))
            return false;
        if (tile_layout_bytes(layout) > room_bytes && side > least_side)
            continue;
        if (!rehearse(&(struct rehearsal){tiling, graph, true}))
            return false;
        if (tile_layout_bytes(layout) <= room_bytes) {
            const size_t affordable =
                (room_bytes - layout->scratch_bytes) / MAX(layout->frame_bytes, 1);

            layout->frame_count = MAX(layout->frame_count, (int)MIN(affordable, USEFUL_FRAMES));
            return true;
        }
    }
    return false;
}

static bool launch_tiles(struct invocation *call, struct error *err)
{
    return launch_is_preparing(&call->launch) || call->services->run_tiles(call, err);
}

const struct primitive primitive_tiles = {"tiles", .launch = launch_tiles, .is_blocking = true};
const struct primitive primitive_tiles_in_place = {
    "tiles", {FORM_OVERWRITTEN}, .launch = launch_tiles, .is_blocking = true};
