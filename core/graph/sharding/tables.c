#include "core/graph/sharding/tables.h"

#include "core/graph/sharding/fetch.h"

/* The axis of a gather's result that runs along this axis of its table, or -1. */
static int table_follower(const struct tensor *node, int axis)
{
    const struct gather_axes *axes = node->params;

    return axes && axes->from_end[axis] > 0 ? node->shape.ndim - axes->from_end[axis] : -1;
}

int table_followed(const struct tensor *node, int axis)
{
    for (int i = 0; axis >= 0 && tensor_has_table(node) && i < node->inputs[1]->shape.ndim; i++)
        if (table_follower(node, i) == axis)
            return i;
    return -1;
}

const struct sharding *table_sharding(struct partition *partition, const struct tensor *node,
                                      const struct spread *table)
{
    int best = table_follower(node, spread_axis(table));

    if (best >= 0)
        return partition_alike(partition, table->sharding, &node->shape, best);
    for (int i = 0; i < node->shape.ndim; i++)
        if (table_followed(node, i) >= 0 &&
            node->shape.dims[i] > (best < 0 ? 1 : node->shape.dims[best]))
            best = i;
    return best < 0 ? NULL : partition_evenly(partition, table->sharding, &node->shape, best);
}

struct tensor *table_positions(struct tensor *positions, const struct shape *table,
                               const struct box *box, int axis)
{
    const int64_t inner = shape_span(table, axis + 1, table->ndim);
    struct tensor *shifted = tensor_with_int(EXPR_SUBTRACT, positions, box->starts[axis] * inner);

    if (shape_span(table, 0, axis) == 1)
        return shifted;
    struct tensor *rows = tensor_with_int(
        EXPR_FLOOR_DIVIDE, tensor_with_int(EXPR_MAXIMUM, positions, 0), table->dims[axis] * inner);
    return tensor_binary(
        EXPR_SUBTRACT, shifted,
        tensor_with_int(EXPR_MULTIPLY, rows, (table->dims[axis] - box->shape.dims[axis]) * inner));
}

bool table_is_asked(const struct partition *partition, const struct tensor *node)
{
    const struct spread *table =
        node->op == EXPR_GATHER ? partition_value(partition, node->inputs[1]) : NULL;

    return table && table->kind == SPREAD_CUT && table_follower(node, spread_axis(table)) < 0 &&
           shape_count(&node->shape) > 0 &&
           (double)shape_count(&node->shape) * table->count < (double)shape_count(&table->shape);
}

/* Where along the cut each position is. */
static struct tensor *places_along(struct tensor *positions, const struct shape *table, int axis)
{
    return tensor_with_int(
        EXPR_REMAINDER,
        tensor_with_int(EXPR_FLOOR_DIVIDE, positions, shape_span(table, axis + 1, table->ndim)),
        table->dims[axis]);
}

/* Each holder looks every position up in its own shard. */
static struct spread *answer(struct partition *partition, const struct tensor *node,
                             const struct spread *table, const struct spread *positions)
{
    struct graph *graph = partition->local;
    const struct spread held = spread_lay(partition, table, table->sharding);
    struct spread *answers = graph_alloc(graph, (size_t)held.count * sizeof *answers);

    for (int i = 0; !graph->failed && i < held.count; i++) {
        const struct holding *own = &held.holdings[i];

        partition_enter(partition, own->member);
        struct tensor *found =
            tensor_gather(own->tensor, table_positions(positions->holdings[i].tensor, &table->shape,
                                                       &own->box, spread_axis(table)));
        answers[i] = spread_of_piece(partition, own->member, tensor_widen(found, &node->shape));
    }
    return graph->failed ? NULL : answers;
}

struct spread table_ask_holders(struct partition *partition, const struct tensor *node)
{
    const struct spread *table = partition_value(partition, node->inputs[1]);
    const struct sharding *everyone =
        partition_alike(partition, table->sharding, &node->shape, REPLICATED);
    const struct spread positions =
        spread_lay(partition, partition_value(partition, node->inputs[0]), everyone);
    const struct spread *answers = answer(partition, node, table, &positions);
    const struct spread result = spread_new(partition, node->dtype, &node->shape, everyone);
    const ptrdiff_t count = table->count;
    const int axis = spread_axis(table);
    struct want *wants = wants_new(partition, (size_t)(count * count));

    for (ptrdiff_t i = 0; wants && i < count * count; i++)
        if (table->holdings[i % count].box.shape.dims[axis] > 0)
            wants[i] = (struct want){&answers[i % count], table->holdings[i / count].member,
                                     box_of(&node->shape)};
    wants_fetch(partition, wants, (size_t)(count * count));
    for (ptrdiff_t m = 0; wants && m < count; m++) {
        struct tensor **x = &result.holdings[m].tensor;

        if (*x)
            continue;
        partition_enter(partition, result.holdings[m].member);
        struct tensor *places = places_along(positions.holdings[m].tensor, &table->shape, axis);
        for (ptrdiff_t i = 0; i < count; i++) {
            struct tensor *own = wants[m * count + i].tensor;

            if (own)
                *x = *x ? tensor_where(tensor_with_int(EXPR_LESS, places,
                                                       table->holdings[i].box.starts[axis]),
                                       *x, own)
                        : own;
        }
    }
    return result;
}
