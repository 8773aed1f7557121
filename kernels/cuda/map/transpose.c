#include "core/base/util.h"
#include "kernels/cuda/map/map.h"
#include "kernels/cuda/runtime/launcher.h"

enum { ENTRY_ITEMS, ENTRY_TILES };
enum { MIN_TILED_ORDER = 17 };

static const struct family family = {
    "transpose.cuh", {"transpose_items", "transpose_tiles"}, {{"ITEM_BYTES"}, {"TILE"}}};

int cuda_tile_side(enum dtype dtype)
{
    return dtype_size(dtype) <= 4 ? 64 : 32;
}

bool cuda_transpose(struct launch *launch, const struct matrices *a, struct error *err)
{
    const int tile = cuda_tile_side(a->dtype);
    const struct variant variant = {&family, {dtype_size(a->dtype), tile}};
    struct transpose_arguments args = {a->data, a->batch, a->batch_stride, a->row_stride,
                                       (int)a->rows};

    if (!launcher_bind(launch, &variant, err))
        return false;
    if (a->rows < MIN_TILED_ORDER)
        return launcher_enqueue(launch, ENTRY_ITEMS,
                                launcher_grid(a->batch * a->rows * a->rows, BLOCK_THREADS), &args,
                                err);
    const int64_t side = divide_up(a->rows, tile);
    return launcher_enqueue(launch, ENTRY_TILES,
                            launcher_grid(a->batch * (side + 1) * divide_up(side, 2), 1), &args,
                            err);
}
