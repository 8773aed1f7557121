#include <string.h>

#include "core/base/util.h"
#include "kernels/cuda/map/map.h"
#include "kernels/cuda/runtime/launcher.h"
#include "kernels/cuda/runtime/layout.h"

/* Shorter loops than this would leave most of a tile empty. */
enum { MIN_TILED_LENGTH = 16 };

static const struct family map_family = {"map.cuh", {"map"}, {{"DEPTH"}}};
static const struct family tiled_family = {"map_tiled.cuh", {"map_tiled"}, {{"TILE"}}};

/* A plain copy moves bits, so dtypes of one size share its kernel. */
static void simplify_copy(struct variant *variant)
{
    enum dtype bits;

    if (variant->node_count == 1 && variant->nodes[0].op == EXPR_INPUT &&
        dtype_find(KIND_UNSIGNED, dtype_size(variant->nodes[0].dtype), &bits))
        variant->nodes[0].dtype = bits;
}

static bool run(struct launch *launch, const struct layout *layout, const struct family *family,
                int setting, struct grid grid, struct error *err)
{
    struct kernel_arguments args;
    struct variant variant;

    layout_describe(layout, family, &variant, &args);
    variant.settings[0] = setting;
    simplify_copy(&variant);
    return launcher_bind(launch, &variant, err) && launcher_enqueue(launch, 0, grid, &args, err);
}

/* The loop along which the lead input is most nearly adjacent, if tiles would help; otherwise 0. */
static int find_transposed_depth(const struct layout *layout)
{
    const struct nest *nest = &layout->nests[NEST_INNER];
    const int lead = layout_lead_input(layout->expr);
    int nearest = 0;

    for (int depth = 1; depth < nest->rank; depth++)
        if (nest_distance(nest, depth, lead) < nest_distance(nest, nearest, lead))
            nearest = depth;
    const int64_t length = nest->dims[nest->rank - 1 - nearest];
    const bool helps = nest_distance(nest, 0, lead) != INT64_MAX && length >= MIN_TILED_LENGTH &&
                       nest_inner_length(nest) >= MIN_TILED_LENGTH;
    return helps ? nearest : 0;
}

/* Leaves one loop in the inner nest, and moves the others to the outer. */
static void isolate_loop(struct layout *layout, int depth)
{
    struct nest *inner = &layout->nests[NEST_INNER], *outer = &layout->nests[NEST_OUTER];
    const int chosen = inner->rank - 1 - depth;

    for (int i = 0; i < inner->rank; i++) {
        if (i == chosen)
            continue;
        outer->count *= inner->dims[i];
        outer->dims[outer->rank] = inner->dims[i];
        memcpy(outer->strides[outer->rank++], inner->strides[i], sizeof inner->strides[i]);
    }
    inner->rank = 1;
    inner->count = inner->dims[0] = inner->dims[chosen];
    memmove(inner->strides[0], inner->strides[chosen], sizeof inner->strides[0]);
}

static bool map_tiled(struct launch *launch, struct layout *layout, int depth, struct error *err)
{
    const int side = cuda_tile_side(expr_dtype(layout->expr));

    isolate_loop(layout, depth);
    struct grid grid = launcher_grid(layout->nests[NEST_INNER].count, side);
    grid.blocks *= divide_up(layout->nests[NEST_OUTER].count, side);
    return run(launch, layout, &tiled_family, side, grid, err);
}

/* Scattered stores cost more than narrow ones, so the output decides. */
static bool map_packed(struct launch *launch, struct layout *layout, struct error *err)
{
    const struct nest *nest = &layout->nests[NEST_INNER];
    const size_t item_bytes = MAX(layout_input_item_bytes(layout->expr), layout->out_item_bytes);

    layout->width = (int)MIN(VECTOR_BYTES / item_bytes, MAX_WIDTH);
    while (layout->width > 1 && ((nest->rank > 1 && nest_inner_length(nest) % layout->width) ||
                                 layout_access(layout, OPERAND_OUTPUT) != ACCESS_VECTOR))
        layout->width /= 2;
    const int depth = layout_depth(layout->width, item_bytes);
    const int64_t per_block = (int64_t)BLOCK_THREADS * depth * layout->width;
    return run(launch, layout, &map_family, depth, launcher_grid(nest->count, per_block), err);
}

static void lay_out(struct layout *layout, const struct map_work *work)
{
    struct nest *nest = &layout->nests[NEST_INNER];

    layout_init(layout, work->expr, work->out.data, work->out.dtype);
    expr_nest(work->expr, shape_all_axes(&work->expr->shape), work->out.strides, nest);
    nest_sort(nest, OPERAND_OUTPUT);
}

bool cuda_map_itemwise(struct launch *launch, const struct map_work *work, struct error *err)
{
    struct layout layout;

    lay_out(&layout, work);
    layout.is_general = true;
    return run(launch, &layout, &map_family, 1,
               launcher_grid(layout.nests[NEST_INNER].count, BLOCK_THREADS), err);
}

bool cuda_map(struct launch *launch, const struct map_work *work, struct error *err)
{
    struct layout layout;

    if (shape_count(&work->expr->shape) <= SMALL_ITEM_COUNT)
        return cuda_map_itemwise(launch, work, err);
    lay_out(&layout, work);
    const int depth = find_transposed_depth(&layout);
    return depth ? map_tiled(launch, &layout, depth, err) : map_packed(launch, &layout, err);
}
