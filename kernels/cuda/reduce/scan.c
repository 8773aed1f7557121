#include "core/base/util.h"
#include "kernels/cuda/reduce/reduce.h"
#include "kernels/cuda/runtime/launcher.h"
#include "kernels/cuda/runtime/layout.h"

enum { ENTRY_SCAN, ENTRY_TOTALS };
/* Splitting rows costs a second reading of the input, so it is only for a GPU that would idle. */
enum { WANTED_BLOCKS = 1000 };
enum { STATE_BYTES = 32 }; /* of the largest, a complex128 product or extreme */

static const struct family whole_family = {
    "scan.cuh", {"scan"}, {{"SPLITS"}, {"REDUCER", cuda_reducer_names}}};
static const struct family split_family = {
    "scan.cuh", {"scan", "scan_totals"}, {{"SPLITS"}, {"REDUCER", cuda_reducer_names}}};

static struct teamwork lay_out(struct layout *layout, const struct scan_work *work)
{
    struct nest *row = &layout->nests[NEST_INNER], *others = &layout->nests[NEST_OUTER];
    const enum dtype dtype = expr_dtype(work->expr);
    const axis_set axis = (axis_set)1 << work->axis;
    int64_t out_strides[MAX_DIMS];

    layout_init(layout, work->expr, work->out, dtype);
    shape_dense_strides(&work->expr->shape, out_strides);
    expr_nest(work->expr, axis, out_strides, row);
    expr_nest(work->expr, ~axis, out_strides, others);
    const int64_t columns = out_strides[work->axis];
    if (!layout->is_general)
        layout->width = columns > 1 ? 8 : 4;
    return layout_share(&(struct workload){
        .unit_count = others->count,
        .step_count = divide_up(row->count, layout->width),
        .adjacent_units = columns,
        .depth = 1,
        .wanted_blocks = layout->is_general ? 1 : WANTED_BLOCKS,
    });
}

bool cuda_scan(struct launch *launch, const struct scan_work *work, struct error *err)
{
    struct kernel_arguments args;
    struct variant variant;
    struct layout layout;
    const struct teamwork team = lay_out(&layout, work);
    const struct grid grid = {team.blocks, team.splits, BLOCK_THREADS};
    const bool splits = team.splits > 1;

    layout_describe(&layout, splits ? &split_family : &whole_family, &variant, &args);
    variant.settings[0] = splits;
    variant.settings[1] = work->kind;
    args.lanes = team.lanes;
    args.partials = launch->scratch;
    if (launch_is_preparing(launch))
        launch->scratch_bytes = splits ? (size_t)(team.splits * args.outer_count) * STATE_BYTES : 0;
    return launcher_bind(launch, &variant, err) &&
           (!splits || launcher_enqueue(launch, ENTRY_TOTALS, grid, &args, err)) &&
           launcher_enqueue(launch, ENTRY_SCAN, grid, &args, err);
}
