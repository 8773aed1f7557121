#include "kernels/cpu/walk.h"

#include <string.h>

#include "core/base/util.h"
#include "kernels/cpu/functions.h"

static void order_axes(struct walk *walk, const struct expr *expr, axis_set inner_axes,
                       const int64_t *output_strides)
{
    int64_t ordered_strides[MAX_DIMS] = {0};
    int place = 0;

    walk->expr = *expr;
    for (unsigned inner = 0; inner <= 1; inner++)
        for (int axis = 0; axis < expr->shape.ndim; axis++) {
            if ((inner_axes >> axis & 1) != inner)
                continue;
            walk->expr.shape.dims[place] = expr->shape.dims[axis];
            for (int i = 0; i < expr->input_count; i++)
                walk->expr.inputs[i].strides[place] = expr->inputs[i].strides[axis];
            ordered_strides[place++] = output_strides ? output_strides[axis] : 0;
        }
    expr_nest(&walk->expr, shape_all_axes(&expr->shape), ordered_strides, &walk->nest);
}

void walk_begin(struct walk *walk, const struct expr *expr, axis_set inner_axes,
                const int64_t *output_strides)
{
    order_axes(walk, expr, inner_axes, output_strides);
    walk->remaining = walk->nest.count;
    memset(walk->index, 0, sizeof walk->index);
    memset(walk->row_offsets, 0, sizeof walk->row_offsets);
    walk->has_output = output_strides != NULL;
    walk->count = walk->taken = 0;
    for (int n = 0; n < expr->node_count; n++)
        if (expr->nodes[n].op == EXPR_SCALAR)
            for (int i = 0; i < MIN(walk->remaining, BLOCK_LENGTH); i++)
                walk->values[n][i] = expr->scalars[expr->nodes[n].ref];
}

static void move_rows(struct walk *walk, int loop, int64_t steps)
{
    const int64_t *strides = walk->nest.strides[loop];

    walk->index[loop] += steps;
    for (int i = 0; i < walk->expr.input_count; i++)
        walk->row_offsets[i] += steps * strides[i];
    walk->row_offsets[EXPR_OUTPUT] += steps * strides[EXPR_OUTPUT];
}

static void start_next_row(struct walk *walk)
{
    int loop = walk->nest.rank - 1;

    walk->index[loop--] = 0;
    for (; loop >= 0 && walk->index[loop] == walk->nest.dims[loop] - 1; loop--)
        move_rows(walk, loop, -walk->index[loop]);
    if (loop >= 0)
        move_rows(walk, loop, 1);
}

static void locate_run(struct walk *walk, int operand, int start, int length)
{
    const int inner = walk->nest.rank - 1;
    const int64_t stride = walk->nest.strides[inner][operand];
    const int64_t first = walk->row_offsets[operand] + walk->index[inner] * stride;
    int64_t *offsets = walk->offsets[operand] + start;

    for (int i = 0; i < length; i++)
        offsets[i] = first + i * stride;
}

static void locate_block(struct walk *walk)
{
    const int inner = walk->nest.rank - 1;

    for (int start = 0; start < walk->count;) {
        const int length =
            (int)MIN(walk->count - start, walk->nest.dims[inner] - walk->index[inner]);

        for (int i = 0; i < walk->expr.input_count; i++)
            locate_run(walk, i, start, length);
        if (walk->has_output)
            locate_run(walk, EXPR_OUTPUT, start, length);
        start += length;
        walk->index[inner] += length;
        if (walk->index[inner] == walk->nest.dims[inner])
            start_next_row(walk);
    }
}

static void gather(const struct expr_table *table, enum dtype dtype, const union scalar *positions,
                   union scalar *out, int count)
{
    for (int i = 0; i < count; i++)
        if (positions[i].u < (uint64_t)table->count)
            block_load(&out[i], dtype, table->data, &positions[i].i, 1);
        else
            out[i] = (union scalar){.re = 0};
}

static int64_t search(const struct expr_table *table, enum dtype dtype, union scalar key)
{
    const enum dtype_kind kind = dtype_kind(dtype);
    int64_t low = 0, high = table->count;

    while (low < high) {
        const int64_t middle = low + (high - low) / 2;
        union scalar entry = {.re = 0};

        block_load(&entry, dtype, table->data, &middle, 1);
        if (value_is_at_most(kind, entry, key))
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static void evaluate(struct walk *walk, const struct expr_node *node, union scalar *out)
{
    const struct expr *expr = &walk->expr;
    const enum dtype argument = expr->nodes[node->args[0]].dtype;
    const union scalar *a = walk->values[node->args[0]];
    const union scalar *b = node->arg_count > 1 ? walk->values[node->args[1]] : a;
    const int count = walk->count;

    switch (node->op) {
    case EXPR_SCALAR: /* filled once, at the start */
        break;
    case EXPR_INPUT:
        block_load(out, node->dtype, expr->inputs[node->ref].data, walk->offsets[node->ref], count);
        break;
    case EXPR_INDEX:
        for (int i = 0; i < count; i++)
            out[i].i = walk->offsets[node->ref][i];
        break;
    case EXPR_GATHER:
        gather(&expr->tables[node->ref], node->dtype, a, out, count);
        break;
    case EXPR_SEARCH:
        for (int i = 0; i < count; i++)
            out[i].i = search(&expr->tables[node->ref], argument, a[i]);
        break;
    case EXPR_CAST:
        block_cast(out, node->dtype, a, argument, count);
        break;
    case EXPR_BITCAST:
    case EXPR_PLACE:
        memcpy(out, a, (size_t)count * sizeof *out);
        break;
    case EXPR_WHERE:
        for (int i = 0; i < count; i++)
            out[i] = a[i].u ? b[i] : walk->values[node->args[2]][i];
        break;
    default:
        functions_apply(&(struct application){node->op, argument, a, b, out, count});
        block_round(out, node->dtype, count);
    }
}

bool walk_next(struct walk *walk)
{
    if (walk->remaining == 0)
        return false;
    walk->count = (int)MIN(walk->remaining, BLOCK_LENGTH);
    walk->remaining -= walk->count;
    walk->taken = 0;
    locate_block(walk);
    for (int n = 0; n < walk->expr.node_count; n++)
        evaluate(walk, &walk->expr.nodes[n], walk->values[n]);
    return true;
}

int walk_take(struct walk *walk, int64_t limit, const union scalar **results)
{
    if (walk->taken == walk->count)
        walk_next(walk);
    const int count = (int)MIN(limit, walk->count - walk->taken);
    *results = walk_results(walk) + walk->taken;
    walk->taken += count;
    return count;
}
