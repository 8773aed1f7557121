#include "core/base/util.h"
#include "kernels/cuda/reduce/reduce.h"
#include "kernels/cuda/runtime/launcher.h"
#include "kernels/cuda/runtime/layout.h"

enum { ADD_PRIVATELY = SCATTER_MAX + 1 };
enum { MAX_BLOCKS = 2048 };

static const char *const mode_names[] = {[SCATTER_STORE] = "Store",
                                         [SCATTER_ADD] = "Add",
                                         [SCATTER_MAX] = "Max",
                                         [ADD_PRIVATELY] = "AddPrivately"};
static const struct family family = {"scatter.cuh", {"scatter"}, {{"MODE", mode_names}}};

bool cuda_scatter(struct launch *launch, const struct scatter_work *work, struct error *err)
{
    const struct expr *expr = work->expr;
    struct kernel_arguments args;
    struct variant variant;
    struct layout layout;
    struct nest *nest = &layout.nests[NEST_INNER];

    layout_init(&layout, expr, work->out, expr_dtype(expr));
    expr_nest(expr, shape_all_axes(&expr->shape), NULL, nest);
    /* Neighbouring threads should store neighbouring items, but atomics land anywhere. */
    if (!layout.is_general && work->mode != SCATTER_STORE && nest->rank == 1)
        layout.width = (int)MIN(VECTOR_BYTES / layout_input_item_bytes(expr), 4);
    const bool privately =
        !layout.is_general && work->mode == SCATTER_ADD && work->out_count <= PRIVATE_BINS;

    layout_describe(&layout, &family, &variant, &args);
    variant.settings[0] = privately ? ADD_PRIVATELY : work->mode;
    args.out_count = work->out_count;
    /* A block must take enough items to pay for clearing and flushing its bins. */
    const int64_t per_block =
        MAX((int64_t)BLOCK_THREADS * layout.width, privately * work->out_count);
    struct grid grid = launcher_grid(nest->count, per_block);
    grid.blocks = MIN(grid.blocks, MAX_BLOCKS);
    return launcher_bind(launch, &variant, err) && launcher_enqueue(launch, 0, grid, &args, err);
}
