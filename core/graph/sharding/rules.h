/* How each kind of node is computed from inputs of which some are sharded. Each sets a spread for
 * every result, or returns false to have its inputs gathered. */
#pragma once

#include "core/graph/sharding/spread.h"

bool rule_for_function(struct partition *partition, const struct tensor *node,
                       struct spread *result);
bool rule_for_window(struct partition *partition, const struct tensor *node, struct spread *result);
bool rule_for_update(struct partition *partition, const struct tensor *node, struct spread *result);
bool rule_for_primitive(struct partition *partition, const struct tensor *node,
                        struct spread *results);

/* For a node without cut inputs: the members that are each to compute all of it. NULL if a larger
 * input is plain, as the result then is. */
static inline const struct sharding *rule_replicas(struct partition *partition,
                                                   const struct tensor *node)
{
    const struct spread *largest = NULL;

    for (int i = 0; i < node->input_count; i++) {
        const struct spread *x = partition_value(partition, node->inputs[i]);
        const bool is_free = x->node && x->node->input_count == 0 && x->node->kind != NODE_INPUT;
        const int64_t more =
            largest ? shape_count(&x->shape) - shape_count(&largest->shape) : INT64_MAX;

        if (!is_free && (more > 0 || (more == 0 && x->kind != SPREAD_PLAIN)))
            largest = x;
    }
    return largest ? partition_alike(partition, largest->sharding, &node->shape, REPLICATED) : NULL;
}
