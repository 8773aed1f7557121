#include "ops/tiling.h"

#include <string.h>

#include "ops/matrix.h"

/* At the largest side, a float64 product on an H100 takes as long as its two operands take to
 * arrive, about 40 ms. Larger tiles would only keep other calls waiting. */
enum { MIN_SIDE = 32, MAX_SIDE = 10240, SIDE_STEP = 16, REHEARSED_AT_EACH_END = 2 };

struct tiled_task {
    const struct tiled_work *work;
    void *context;
    struct graph *graph;
    struct device_list devices;
    struct slot *memories[POOL_MAX_DEVICES];
    struct lane_layout layout;
    int64_t waves;
};

struct run {
    const struct tiled_task *task;
    struct tiles *tiles;
    struct error *err;
    bool rehearsing;
    double step_count, steps_done;
};

static int64_t next_index(const struct run *run, int64_t index, int64_t count)
{
    if (run->rehearsing && index + 1 >= REHEARSED_AT_EACH_END)
        return MAX(index + 1, count - REHEARSED_AT_EACH_END);
    return index + 1;
}

static bool take_step(struct run *run, int lane, struct tile_step step)
{
    const struct graph *graph = run->task->graph;

    if (!run->rehearsing &&
        !graph->proceed(graph->proceed_context, run->steps_done++ / run->step_count, run->err))
        return false;
    step.graph = tiles_begin_step(run->tiles, lane);
    if (!step.graph)
        return false;
    run->task->work->step(run->task->context, &step);
    return tiles_end_step(run->tiles);
}

/* One thread drives every device, so their chains advance together. A rehearsal gives each chain to
 * all of them, as the scratch that a kernel wants can depend on the device. */
static bool run_wave(struct run *run, int64_t index)
{
    const struct wave wave = run->task->work->wave(run->task->context, index);
    const int lanes = run->task->devices.count;
    const int64_t rounds = run->rehearsing ? wave.chains : divide_up(wave.chains, lanes);
    struct tile_step step = {run->tiles, .wave = index};

    for (int64_t round = 0; round < rounds; round = next_index(run, round, rounds))
        for (step.index = 0; step.index < wave.steps;
             step.index = next_index(run, step.index, wave.steps))
            for (int lane = 0; lane < lanes; lane++) {
                step.chain = run->rehearsing ? round : round * lanes + lane;
                step.is_last = step.index == wave.steps - 1;
                if (step.chain < wave.chains && !take_step(run, lane, step))
                    return false;
            }
    return true;
}

/* Only rehearses, if there is `scratch_bytes` to fill in. */
static bool run_waves(const struct tiled_task *task, size_t *scratch_bytes, struct error *err)
{
    struct run run = {task,
                      tiles_open(&task->devices, scratch_bytes ? NULL : task->memories,
                                 task->layout, task->graph),
                      err, scratch_bytes != NULL};
    bool ok = true;

    if (!run.tiles)
        return false;
    for (int64_t i = 0; !run.rehearsing && i < task->waves; i++) {
        const struct wave wave = task->work->wave(task->context, i);

        run.step_count += (double)wave.chains * (double)wave.steps;
    }
    for (int64_t i = 0; ok && i < task->waves; i = next_index(&run, i, task->waves))
        ok = run_wave(&run, i);
    if (scratch_bytes)
        *scratch_bytes = tiles_scratch_bytes(run.tiles);
    return tiles_close(run.tiles, ok);
}

static bool run_tiled(struct task *task, struct error *err)
{
    return launch_is_preparing(&task->launch) || run_waves(task->context, NULL, err);
}

struct room {
    size_t free_bytes; /* for a lane, on the device that has the least */
    size_t held_bytes; /* by the call already, on the device where that is most */
};

/* A quarter of the budget is left, so that other calls find memory as well as the lease. */
static struct room find_room(const struct graph *graph, const struct device_list *devices)
{
    struct room room = {SIZE_MAX, 0};

    for (int i = 0; i < devices->count; i++) {
        const size_t budget_bytes = devices->items[i]->ledger.budget_bytes;
        size_t added_bytes = 0, all_bytes = 0;

        for (const struct slot *slot = graph->slots; slot; slot = slot->next) {
            const size_t bytes = slot->device == devices->items[i] ? slot->size_bytes : 0;

            all_bytes += bytes;
            added_bytes += !slot->buffer || slot->owns_buffer ? bytes : 0;
        }
        room.free_bytes =
            MIN(room.free_bytes, graph->cap_bytes - MIN(added_bytes, graph->cap_bytes));
        room.free_bytes =
            MIN(room.free_bytes, (budget_bytes - MIN(all_bytes, budget_bytes)) / 4 * 3);
        room.held_bytes = MAX(room.held_bytes, added_bytes);
    }
    return room;
}

static size_t lane_bytes(const struct lane_layout *layout)
{
    return (size_t)layout->frame_count * layout->frame_bytes + layout->scratch_bytes;
}

static bool choose_layout(struct call *call, struct tiled_task *task)
{
    struct graph *graph = call->graph;
    const struct room room = find_room(graph, &task->devices);
    struct lane_layout *layout = &task->layout;

    for (int64_t side = MAX_SIDE; side >= MIN_SIDE; side = side * 7 / 8 / SIDE_STEP * SIDE_STEP) {
        const struct cut cut =
            task->work->cut(task->context, (struct tile_size){side, task->devices.count});

        task->waves = cut.waves;
        *layout = (struct lane_layout){TILES_MIN_FRAMES, align_up(cut.tile_bytes, TILES_ALIGNMENT)};
        if (lane_bytes(layout) > room.free_bytes && side > MIN_SIDE)
            continue;
        graph->failed = !run_waves(task, &layout->scratch_bytes, graph->err);
        if (graph->failed)
            return false;
        if (lane_bytes(layout) <= room.free_bytes) {
            layout->frame_count = (int)MIN(
                (room.free_bytes - layout->scratch_bytes) / layout->frame_bytes, TILES_MAX_FRAMES);
            return true;
        }
    }
    call->least_bytes = MIN(call->least_bytes, room.held_bytes + lane_bytes(layout));
    return false;
}

bool tiling_record(struct call *call, const struct tiled_work *work, const void *context,
                   struct tensor *const *arrays, size_t array_count)
{
    struct graph *graph = call->graph;
    struct tiled_task tiled = {
        work, graph_alloc(graph, work->context_bytes), graph, {1, {graph->device}}};

    if (!tiled.context)
        return false;
    memcpy(tiled.context, context, work->context_bytes);
    if (call->op->splits && call->devices.count > 1)
        tiled.devices = call->devices;
    if (!choose_layout(call, &tiled))
        return false;
    for (int i = 0; i < tiled.devices.count; i++)
        tiled.memories[i] =
            graph_add_slot(graph, tiled.devices.items[i], lane_bytes(&tiled.layout));
    struct task *task = graph_add_task(graph, run_tiled, &tiled, sizeof tiled);
    if (!task)
        return false;
    task->blocking = true;
    for (int i = 0; i < tiled.devices.count; i++)
        task_use_slot(task, tiled.memories[i]);
    for (size_t i = 0; i < array_count; i++)
        task_use_slot(task, arrays[i] ? arrays[i]->slot : NULL);
    return true;
}

int64_t tiling_length(int64_t length, int64_t most, int lanes)
{
    /* Triangles give the lanes uneven work unless there are several tiles for each. */
    const int64_t parts = MAX(divide_up(length, most), lanes > 1 ? 2 * lanes : 1);
    const size_t even = (size_t)divide_up(length, parts);

    return MIN(MIN(length, most), (int64_t)align_up(even, even > 1024 ? 128 : SIDE_STEP));
}

struct matrices tiling_block(struct matrices matrix, int64_t height, int64_t width, int64_t row,
                             int64_t column)
{
    const int64_t offset = row * height * matrix.row_stride + column * width;

    matrix.data = (char *)matrix.data + offset * (int64_t)dtype_size(matrix.dtype);
    matrix.rows = MIN(height, matrix.rows - row * height);
    matrix.columns = MIN(width, matrix.columns - column * width);
    return matrix;
}

void tiling_fill(const struct tile_step *step, struct matrices block, const struct matrices *from)
{
    struct tensor *tile = tile_write(step->tiles, block, from, true);

    if (!from)
        tensor_assign(tile, tensor_zero(tile));
}

struct cut square_tiles_cut(struct square_tiles *grid, const struct tensor *x,
                            struct tile_size size)
{
    grid->side = tiling_length(matrix_rows(x), size.side, size.lanes);
    grid->count = divide_up(matrix_rows(x), grid->side);
    return (struct cut){matrix_batch(x) * grid->count,
                        (size_t)(grid->side * grid->side) * dtype_size(x->dtype)};
}

struct matrices square_tiles_block(const struct square_tiles *grid, const struct tensor *x,
                                   const struct tile_step *step, int64_t i, int64_t j,
                                   bool mirrored)
{
    return tiling_block(matrix_at(x, x, step->wave / grid->count), grid->side, grid->side,
                        mirrored ? j : i, mirrored ? i : j);
}

struct matrices matrix_at(const struct tensor *x, const struct tensor *all, int64_t index)
{
    struct shape own = x->shape, batch = all->shape;
    struct matrices matrix = matrices_of(x, 1);

    own.ndim -= 2;
    batch.ndim -= 2;
    const int64_t offset = broadcast_position(&own, &batch, index) * matrix.rows * matrix.columns;
    matrix.data = (char *)matrix.data + offset * (int64_t)dtype_size(x->dtype);
    return matrix;
}

int64_t broadcast_position(const struct shape *shape, const struct shape *all, int64_t position)
{
    int64_t own = 0, stride = 1;

    for (int i = 1; i <= shape->ndim; i++) {
        const int64_t length = shape->dims[shape->ndim - i], full = all->dims[all->ndim - i];

        own += length == 1 ? 0 : position % full * stride;
        stride *= length;
        position /= full;
    }
    return own;
}
