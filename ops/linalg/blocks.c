#include "ops/linalg/blocks.h"

enum { LENGTH_STEP = 16, LARGE_LENGTH_STEP = 128 };

int64_t blocks_length(int64_t length, int64_t most, int device_count)
{
    /* Triangles give the devices uneven work unless there are several tiles for each. */
    const int64_t parts = MAX(divide_up(length, most), device_count > 1 ? 2 * device_count : 1);
    const size_t even = (size_t)divide_up(length, parts);

    return MIN(MIN(length, most),
               (int64_t)align_up(even, even > 1024 ? LARGE_LENGTH_STEP : LENGTH_STEP));
}

struct region blocks_tile(const struct tiling *tiling, const struct region *region, int64_t index,
                          const int64_t size[2], int64_t row, int64_t column)
{
    const struct shape *all = &tiling->results->window.shape;
    const int64_t starts[] = {row * size[0], column * size[1]};
    struct region tile = *region;
    struct window *window = &tile.window;

    for (int axis = all->ndim - 3; window->shape.ndim > 2; index /= all->dims[axis--]) {
        const int own = window->shape.ndim - 3;

        window_pick(window, own, window->shape.dims[own] == 1 ? 0 : index % all->dims[axis]);
    }
    for (int i = 0; i < 2; i++)
        window_slice(window, i, starts[i], MIN(size[i], window->shape.dims[i] - starts[i]), 1);
    return tile;
}

void blocks_count_waves(struct tiling *tiling)
{
    const struct shape *shape = &tiling->results->window.shape;

    tiling->waves = shape_span(shape, 0, shape->ndim - 2) * blocks_count(tiling);
}

void blocks_cut_square(struct tiling *tiling, int64_t side)
{
    tiling->lengths[0] = tiling->lengths[1] =
        blocks_length(blocks_order(tiling), side, tiling->devices.count);
    blocks_count_waves(tiling);
}

struct region blocks_square(const struct tile_step *step, const struct region *region, int64_t i,
                            int64_t j, bool mirrored)
{
    const struct tiling *tiling = step->tiling;

    return blocks_tile(tiling, region, step->wave / blocks_count(tiling), tiling->lengths,
                       mirrored ? j : i, mirrored ? i : j);
}

void blocks_copy(struct tile_step *step, const struct region *to, const struct region *from)
{
    tile_write(step, to, tile_current(step, to, from), true);
}
