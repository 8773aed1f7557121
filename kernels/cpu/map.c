/* Kernels that write each element of an expression somewhere. */
#include "core/base/util.h"
#include "kernels/cpu/kernels.h"
#include "kernels/cpu/stream.h"
#include "kernels/cpu/walk.h"

/* Widening would quieten a NaN and normalise a bool, so results that are only moved travel as
 * integers. There is none as wide as complex128, which is not widened anyway. */
static void keep_moved_bits(struct expr_node *result)
{
    enum dtype bits;

    if ((result->op == EXPR_INPUT || result->op == EXPR_GATHER) &&
        dtype_find(KIND_UNSIGNED, dtype_size(result->dtype), &bits))
        result->dtype = bits;
}

bool cpu_map(struct launch *launch, const struct map_work *work, struct error *err)
{
    struct walk walk;

    (void)err;
    if (!cpu_launch_begin(launch))
        return true;
    walk_begin(&walk, work->expr, 0, work->out.strides);
    keep_moved_bits(&walk.expr.nodes[walk.expr.node_count - 1]);
    while (walk_next(&walk))
        block_store(walk_results(&walk), expr_dtype(&walk.expr), work->out.data,
                    walk.offsets[EXPR_OUTPUT], walk.count);
    return true;
}

static void place(const struct scatter_work *work, const union scalar *value, int64_t position)
{
    switch (work->mode) {
    case SCATTER_STORE:
        block_store(value, expr_dtype(work->expr), work->out, &position, 1);
        break;
    case SCATTER_ADD:
        ((uint64_t *)work->out)[position] += value->u;
        break;
    case SCATTER_MAX:
        ((int64_t *)work->out)[position] = MAX(((int64_t *)work->out)[position], value->i);
        break;
    }
}

bool cpu_scatter(struct launch *launch, const struct scatter_work *work, struct error *err)
{
    struct walk walk;

    (void)err;
    if (!cpu_launch_begin(launch))
        return true;
    const union scalar *positions =
        walk.values[work->expr->nodes[work->expr->node_count - 1].args[1]];
    walk_begin(&walk, work->expr, 0, NULL);
    while (walk_next(&walk))
        for (int i = 0; i < walk.count; i++)
            if (positions[i].u < (uint64_t)work->out_count)
                place(work, &walk_results(&walk)[i], positions[i].i);
    return true;
}
