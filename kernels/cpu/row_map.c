/* The interpreter's time goes to arithmetic, not to memory. So it runs each reduction by itself,
 * into scratch, and then the map. */
#include "core/base/util.h"
#include "kernels/cpu/kernels.h"

/* The results of the reductions so far, by node. */
struct reduced {
    uint64_t nodes;
    void *data[EXPR_MAX_NODES];
    struct expr_input layout;
};

/* The expression that ends at `root`, with the reductions as further inputs. */
static void extract(const struct expr *whole, int root, const struct reduced *reduced,
                    struct expr *part)
{
    const uint64_t needed = expr_needed_nodes(whole->nodes, root, reduced->nodes);
    uint8_t places[EXPR_MAX_NODES] = {0};

    *part = *whole;
    part->node_count = 0;
    for (int n = 0; n <= root; n++) {
        struct expr_node node = whole->nodes[n];

        if (!(needed >> n & 1))
            continue;
        if (node.op == EXPR_REDUCE) {
            node = (struct expr_node){EXPR_INPUT, node.dtype, (uint8_t)part->input_count++};
            part->inputs[node.ref] = reduced->layout;
            part->inputs[node.ref].data = reduced->data[n];
        }
        for (int i = 0; i < node.arg_count; i++)
            node.args[i] = places[node.args[i]];
        places[n] = (uint8_t)part->node_count;
        part->nodes[part->node_count++] = node;
    }
}

static size_t result_bytes(const struct row_map_work *work, const struct expr_node *node)
{
    const size_t rows = (size_t)shape_span(&work->expr->shape, 0, work->first_axis);

    return node->op == EXPR_REDUCE ? align_up(rows * dtype_size(node->dtype), sizeof(union scalar))
                                   : 0;
}

static bool reduce_rows(struct launch *launch, const struct row_map_work *work,
                        struct reduced *reduced, struct error *err)
{
    const struct expr *expr = work->expr;
    const axis_set axes = shape_all_axes(&expr->shape) >> work->first_axis << work->first_axis;
    char *scratch = launch->scratch;
    struct expr part;

    for (int n = 0; n < expr->node_count; n++) {
        const struct expr_node *node = &expr->nodes[n];

        if (node->op != EXPR_REDUCE)
            continue;
        struct reduce_work reduction = {&part, axes, reducer_from_ref(node->ref), scratch};
        if (node->arg_count > 1)
            reduction.reducer.ddof = expr->scalars[expr->nodes[node->args[1]].ref].re;
        extract(expr, node->args[0], reduced, &part);
        if (!cpu_reduce(launch, &reduction, err))
            return false;
        reduced->nodes |= UINT64_C(1) << n;
        reduced->data[n] = scratch;
        scratch += result_bytes(work, node);
    }
    return true;
}

bool cpu_row_map(struct launch *launch, const struct row_map_work *work, struct error *err)
{
    const struct expr *expr = work->expr;
    struct shape kept = expr->shape;
    struct reduced reduced = {0};
    struct expr part;
    struct map_work map = {&part, {work->out, expr_dtype(expr), expr->shape}};

    if (launch_is_preparing(launch)) {
        launch->scratch_bytes = 0;
        for (int n = 0; n < expr->node_count; n++)
            launch->scratch_bytes += result_bytes(work, &expr->nodes[n]);
        return true;
    }
    kept.ndim = work->first_axis;
    shape_dense_strides(&kept, reduced.layout.strides);
    shape_dense_strides(&expr->shape, map.out.strides);
    if (!reduce_rows(launch, work, &reduced, err))
        return false;
    extract(expr, expr->node_count - 1, &reduced, &part);
    return cpu_map(launch, &map, err);
}
