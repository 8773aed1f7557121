/* Elementwise nodes. A result is cut as its largest cut argument is. */
#include "core/graph/sharding/fetch.h"
#include "core/graph/sharding/recompute.h"
#include "core/graph/sharding/rules.h"
#include "core/graph/sharding/tables.h"

enum { MAX_INPUTS = 3 };

static const struct sharding *choose_cut(struct partition *partition, const struct tensor *node)
{
    const struct sharding *sharding = NULL;
    double most_bytes = -1;

    for (int i = 0; i < node->input_count; i++) {
        const struct spread *x = partition_value(partition, node->inputs[i]);
        const int axis = spread_axis(x) + node->shape.ndim - x->shape.ndim;
        const struct sharding *own = NULL;

        if (x->kind != SPREAD_CUT || spread_bytes(x) <= most_bytes)
            continue;
        if (i >= tensor_argument_count(node))
            own = table_sharding(partition, node, x);
        else if (node->shape.dims[axis] == x->shape.dims[spread_axis(x)])
            own = partition_alike(partition, x->sharding, &node->shape, axis);
        most_bytes = own ? spread_bytes(x) : most_bytes;
        sharding = own ? own : sharding;
    }
    return sharding;
}

static struct box box_of_input(const struct tensor *node, int input, const struct spread *result,
                               const struct box *box)
{
    const struct shape *shape = &node->inputs[input]->shape;
    const int axis = spread_axis(result);

    if (input < tensor_argument_count(node))
        return box_of_argument(box, shape);
    return axis < 0 ? box_of(shape)
                    : box_cut(box_of(shape), table_followed(node, axis), box->starts[axis],
                              box->starts[axis] + box->shape.dims[axis]);
}

/* Whether each member would need a cut table that is more than its own share of the result. */
static bool gathers_table(const struct partition *partition, const struct tensor *node,
                          const struct spread *result)
{
    if (!tensor_has_table(node) || table_followed(node, spread_axis(result)) >= 0)
        return false;
    const struct spread *table = partition_value(partition, node->inputs[1]);
    return table->kind == SPREAD_CUT &&
           spread_bytes(table) * result->count > (double)tensor_bytes(node->inputs[0]);
}

static void build_pieces(struct partition *partition, const struct tensor *node,
                         const struct spread *result)
{
    const size_t count = (size_t)result->count * MAX_INPUTS;
    struct want *wants = wants_new(partition, count);
    const int followed = table_followed(node, spread_axis(result));

    for (int m = 0; wants && m < result->count; m++) {
        const struct holding *holding = &result->holdings[m];

        for (int i = 0; shape_count(&holding->box.shape) > 0 && i < node->input_count; i++)
            wants[m * MAX_INPUTS + i] =
                (struct want){partition_value(partition, node->inputs[i]), holding->member,
                              box_of_input(node, i, result, &holding->box)};
    }
    wants_fetch(partition, wants, count);
    for (int m = 0; wants && !partition->local->failed && m < result->count; m++) {
        struct holding *holding = &result->holdings[m];
        const struct want *own = &wants[(ptrdiff_t)m * MAX_INPUTS];
        struct tensor *inputs[] = {own[0].tensor, own[1].tensor, own[2].tensor};

        if (holding->tensor)
            continue;
        partition_enter(partition, holding->member);
        if (followed >= 0)
            inputs[0] = table_positions(inputs[0], &node->inputs[1]->shape, &own[1].box, followed);
        holding->tensor = recompute_function(partition->local, node, &holding->box, inputs);
    }
}

/* A cut argument that is broadcast along its cut goes to every member. */
static const struct sharding *choose_whole(struct partition *partition, const struct tensor *node)
{
    for (int i = 0; i < node->input_count; i++) {
        const struct spread *x = partition_value(partition, node->inputs[i]);
        int longest = 0;

        if (x->kind != SPREAD_CUT)
            continue;
        if (i >= tensor_argument_count(node))
            return NULL;
        for (int axis = 0; axis < node->shape.ndim; axis++)
            longest = node->shape.dims[axis] > node->shape.dims[longest] ? axis : longest;
        return partition_evenly(partition, x->sharding, &node->shape, longest);
    }
    return rule_replicas(partition, node);
}

bool rule_for_function(struct partition *partition, const struct tensor *node,
                       struct spread *result)
{
    if (table_is_asked(partition, node)) {
        *result = table_ask_holders(partition, node);
        return true;
    }
    const struct sharding *sharding = choose_cut(partition, node);
    sharding = sharding ? sharding : choose_whole(partition, node);
    if (!sharding)
        return false;
    *result = spread_new(partition, node->dtype, &node->shape, sharding);
    if (gathers_table(partition, node, result))
        partition_warn_gathered(partition);
    /* The root of a scatter is no value that could be held. Its user fetches the arguments. */
    if (node->op != EXPR_PLACE)
        build_pieces(partition, node, result);
    return true;
}
