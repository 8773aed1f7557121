/* Shares out the rows of a row_map_work between blocks, and lays out their shared memory. */
#include "core/base/util.h"
#include "kernels/cuda/reduce/reduce.h"
#include "kernels/cuda/reduce/row_source.h"
#include "kernels/cuda/runtime/device.h"
#include "kernels/cuda/runtime/launcher.h"
#include "kernels/cuda/runtime/layout.h"

enum { SET_HELD, SET_MAP_WIDTH, SET_SPANS_ROWS, SET_HAS_REST, SET_DEPTH };
/* Many small blocks overlap one's loading with another's arithmetic better than a few large ones.
 */
enum { WANTED_BLOCK_BYTES = 20 << 10 };
enum { LINE_BYTES = 128 };
/* What each reduction declares, for the states of a block's warps. */
enum { STAGE_BYTES = BLOCK_THREADS / WARP_THREADS * REDUCER_MAX_BYTES };

static const struct family row_family = {
    "row_map.cuh",
    {"row_map"},
    {{"HELD"}, {"MAP_WIDTH"}, {"SPANS_ROWS"}, {"HAS_REST"}, {"DEPTH"}},
    row_source_print};

struct rows {
    const struct expr *expr;
    int64_t count, length;
    struct row_order order;
    unsigned held;                      /* a bit for each input */
    size_t item_bytes[EXPR_MAX_INPUTS]; /* of those */
};

static bool is_dense(const struct expr *expr, int input)
{
    int64_t strides[MAX_DIMS];

    shape_dense_strides(&expr->shape, strides);
    for (int axis = 0; axis < expr->shape.ndim; axis++)
        if (expr->shape.dims[axis] > 1 && expr->inputs[input].strides[axis] != strides[axis])
            return false;
    return true;
}

/* Holds the dense inputs of the reductions. A reduction by itself would take its order from the
 * widest of what it reads, earlier reductions included. */
static void survey_reductions(struct rows *rows)
{
    const struct expr *expr = rows->expr;
    enum dtype widest = DTYPE_BOOL;
    uint64_t reduced = 0;

    for (int n = 0; n < expr->node_count; n++)
        if (expr->nodes[n].op == EXPR_REDUCE)
            reduced |= expr_needed_nodes(expr->nodes, expr->nodes[n].args[0], 0);
    for (int n = 0; n < expr->node_count; n++) {
        const struct expr_node *node = &expr->nodes[n];

        if (!(reduced >> n & 1) || (node->op != EXPR_INPUT && node->op != EXPR_REDUCE))
            continue;
        if (dtype_size(node->dtype) > dtype_size(widest))
            widest = node->dtype;
        if (node->op == EXPR_INPUT && is_dense(expr, node->ref)) {
            rows->held |= 1U << node->ref;
            rows->item_bytes[node->ref] = dtype_size(node->dtype);
        }
    }
    rows->order = cuda_row_order(rows->count, rows->length, widest);
}

/* The packs in which rows are loaded and results stored must fill a row, and be aligned. */
static int choose_map_width(const struct rows *rows, const struct layout *layout)
{
    const size_t widest_bytes = MAX(layout_input_item_bytes(rows->expr), layout->out_item_bytes);
    uintptr_t bits = (uintptr_t)rows->length | (uintptr_t)layout->width |
                     VECTOR_BYTES / widest_bytes | (uintptr_t)layout->out / layout->out_item_bytes;

    for (int i = 0; i < rows->expr->input_count; i++)
        if (rows->held >> i & 1)
            bits |= (uintptr_t)rows->expr->inputs[i].data / rows->item_bytes[i];
    return 1 << __builtin_ctzl(bits);
}

/* Where a warp reads several rows at once, an odd multiple of a row's lanes keeps them in different
 * banks. */
static int choose_pitch(const struct rows *rows)
{
    const int64_t lanes = INT64_C(1) << rows->order.lane_bits;
    const int64_t packs = divide_up(rows->length, rows->order.width);

    return (int)(lanes < WARP_THREADS ? (divide_up(packs, lanes) | 1) * lanes : packs) *
           rows->order.width;
}

/* First comes a Row for each row, and then each held input. */
static struct grid arrange(const struct rows *rows, size_t row_bytes, int threads,
                           struct row_arguments *args)
{
    args->count = threads >> rows->order.lane_bits;
    args->pitch = choose_pitch(rows);
    size_t size_bytes = (size_t)args->count * row_bytes;
    for (int i = 0; i < rows->expr->input_count; i++) {
        size_bytes = align_up(size_bytes, VECTOR_BYTES);
        args->starts[i] = (int)size_bytes;
        if (rows->held >> i & 1)
            size_bytes += (size_t)args->count * (size_t)args->pitch * rows->item_bytes[i];
    }
    return (struct grid){divide_up(rows->count, args->count), 1, threads, size_bytes};
}

static struct grid choose_grid(const struct rows *rows, size_t row_bytes,
                               struct row_arguments *args)
{
    const int least_threads = MAX(1 << rows->order.lane_bits, WARP_THREADS);
    struct grid grid = arrange(rows, row_bytes, BLOCK_THREADS, args);

    while (grid.shared_bytes > WANTED_BLOCK_BYTES && grid.threads > least_threads)
        grid = arrange(rows, row_bytes, grid.threads / 2, args);
    return grid;
}

/* Each reduction is another copy of much of the expression. A long one hides latency by itself, and
 * would take seconds to compile if it were unrolled too. */
static int choose_depth(const struct layout *layout, const struct variant *variant, int map_width)
{
    enum { MOST_UNROLLED_NODES = 24 };
    bool is_long = variant->node_count > MOST_UNROLLED_NODES;

    for (int n = 0; n < variant->node_count; n++) {
        const struct expr_node *node = &variant->nodes[n];
        const bool is_cheap =
            (node->op == EXPR_EXP || node->op == EXPR_LOG) && dtype_is(node->dtype, KIND_FLOAT);

        is_long |= expr_is_long_function(node->op, node->dtype) && !is_cheap;
    }
    if (layout->is_general || is_long)
        return 1;
    return layout_depth(map_width, layout_input_item_bytes(layout->expr));
}

static void describe(const struct rows *rows, const struct row_map_work *work,
                     struct layout *layout, struct variant *variant, struct kernel_arguments *args)
{
    const struct expr *expr = rows->expr;
    const axis_set kept = (1U << work->first_axis) - 1;

    layout_init(layout, expr, work->out, expr_dtype(expr));
    expr_nest(expr, kept, NULL, &layout->nests[NEST_OUTER]);
    expr_nest(expr, ~kept, NULL, &layout->nests[NEST_INNER]);
    layout->width = rows->order.width;
    layout_describe(layout, &row_family, variant, args);
    for (int i = 0; i < expr->input_count; i++)
        if (layout->nests[NEST_INNER].strides[0][i] == 0)
            variant->accesses[i] = ACCESS_REPEATED;
    variant->accesses[OPERAND_OUTPUT] = ACCESS_VECTOR;
}

bool cuda_row_map(struct launch *launch, const struct row_map_work *work, struct error *err)
{
    const struct shape *shape = &work->expr->shape;
    struct rows rows = {work->expr, shape_span(shape, 0, work->first_axis),
                        shape_span(shape, work->first_axis, shape->ndim)};
    struct kernel_arguments args;
    struct variant variant;
    struct layout layout;

    survey_reductions(&rows);
    describe(&rows, work, &layout, &variant, &args);
    const size_t row_bytes = row_source_row_bytes(&variant);
    struct grid grid = choose_grid(&rows, row_bytes, &args.rows);
    /* What this GPU has no room for is read again, from its cache. */
    if (grid.shared_bytes + EXPR_MAX_INPUTS * (size_t)STAGE_BYTES > launch->device->shared_bytes) {
        rows.held = 0;
        grid = choose_grid(&rows, row_bytes, &args.rows);
    }
    const int map_width = choose_map_width(&rows, &layout);
    variant.settings[SET_HELD] = rows.held;
    variant.settings[SET_MAP_WIDTH] = map_width;
    variant.settings[SET_SPANS_ROWS] =
        layout.is_general ||
        (rows.order.lane_bits < WARP_BITS &&
         map_width * layout.out_item_bytes << rows.order.lane_bits < LINE_BYTES);
    variant.settings[SET_HAS_REST] = rows.length % layout.width != 0;
    variant.settings[SET_DEPTH] = choose_depth(&layout, &variant, map_width);
    args.lanes.bit_count = rows.order.lane_bits;
    args.rows.magic = (unsigned)divide_up(INT64_C(1) << 31, rows.length / map_width);
    if (launch_is_preparing(launch))
        launch->scratch_bytes = 0;
    return launcher_bind(launch, &variant, err) && launcher_enqueue(launch, 0, grid, &args, err);
}
