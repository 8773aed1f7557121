/* The steps of tiling.h. */
#include "core/graph/streaming/tiling.h"

#include "core/graph/lowering/lower.h"
#include "core/graph/passes/passes.h"
#include "core/graph/storage.h"

static bool is_written(const struct tile *tile)
{
    return tile->mode == TILE_OPEN || tile->mode == TILE_CLOSING;
}

/* Finds the step's tile of these runs, or adds it. NULL after a failure. */
static struct tile *tile_of(struct tile_step *step, struct tile model, const struct shape *shape)
{
    struct graph *graph = &step->graph;

    GRAPH_LIST_FOR_EACH (tile, step->tiles)
        if (is_written(tile) == is_written(&model) &&
            (tile->mode == TILE_IN_PLACE) == (model.mode == TILE_IN_PLACE) &&
            tile->region.array == model.region.array && tile->region.dtype == model.region.dtype &&
            window_equal(&tile->region.window, &model.region.window))
            return tile;
    model.start.array = -1;
    model.input =
        tensor_input(graph, &(struct tensor_type){model.region.dtype, *shape, graph->device},
                     (struct graph_input){0});
    const int index = graph->failed ? -1 : GRAPH_APPEND(graph, step->tiles, model);
    return index < 0 ? NULL : &step->tiles.items[index];
}

static struct block block_to_read(const struct tile_step *step, const struct region *region)
{
    return block_for_reading(&region->window, dtype_size(region->dtype),
                             region->array < step->tiling->first_result);
}

struct tensor *tile_read(struct tile_step *step, const struct region *region)
{
    if (shape_count(&region->window.shape) == 0)
        return tensor_empty(&step->graph, region->dtype, &region->window.shape);
    const struct block block = block_to_read(step, region);
    const struct tile *tile =
        tile_of(step, (struct tile){TILE_READ, {region->array, region->dtype, block.runs}},
                &block.runs.shape);
    return tile ? tensor_window(tile->input, &block.view) : &step->graph.placeholder;
}

struct tensor *tile_in_place(struct tile_step *step, const struct region *region)
{
    const struct shape flat = {
        1, {(int64_t)(step->tiling->array_bytes[region->array] / dtype_size(region->dtype))}};
    const struct tile *tile = tile_of(
        step, (struct tile){TILE_IN_PLACE, {region->array, region->dtype, window_of(&flat)}},
        &flat);

    return tile ? tensor_window(tile->input, &region->window) : &step->graph.placeholder;
}

static struct tile *open_tile(struct tile_step *step, const struct region *region)
{
    return tile_of(
        step,
        (struct tile){TILE_OPEN, {region->array, region->dtype, block_exact(&region->window).runs}},
        &region->window.shape);
}

struct tensor *tile_current(struct tile_step *step, const struct region *region,
                            const struct region *start)
{
    const struct block block = start ? block_to_read(step, start) : (struct block){0};
    const bool can_arrive_there =
        start && start->dtype == region->dtype && window_is_dense(&block.view) &&
        shape_count(&block.runs.shape) == shape_count(&region->window.shape);

    if (start && !can_arrive_there)
        return tensor_cast(tile_read(step, start), region->dtype);
    struct tile *tile = open_tile(step, region);
    if (!tile)
        return &step->graph.placeholder;
    if (start)
        tile->start = (struct region){start->array, start->dtype, block.runs};
    return tile->input;
}

void tile_write(struct tile_step *step, const struct region *region, struct tensor *values,
                bool is_final)
{
    struct tile *tile = open_tile(step, region);

    if (!tile)
        return;
    tile->mode = is_final ? TILE_CLOSING : TILE_OPEN;
    if (!values)
        return;
    const int output = tensor_output(
        tensor_broadcast(tensor_cast(values, region->dtype), &region->window.shape), OUTPUT_KEPT);
    if (output >= 0)
        step->graph.outputs.items[output].target = tile->input;
}

bool tile_step_build(struct tile_step *step, struct graph_context *context, struct arena *arena,
                     struct device *device)
{
    graph_init(&step->graph, context, arena);
    step->graph.device = device;
    step->graph.step = step->tiling->step;
    step->tiles.count = step->tiles.capacity = 0;
    step->tiling->work->step(step);
    return !step->graph.failed;
}

struct plan *tile_step_compile(struct tile_step *step)
{
    pass_drop_dead(&step->graph);
    pass_merge_equal(&step->graph);
    return graph_lower(&step->graph, LOWER_TILE);
}
