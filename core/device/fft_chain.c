#include "core/device/fft_chain.h"

enum {
    MIN_LENGTH = 16,
    MAX_LENGTH = 8192,
    MAX_ROW_BYTES = 65536, /* that a block holds */
    MIN_COLUMNS = 8,
    /* Longer columns are dealt evenly to a cluster of up to 8 blocks, in every pass. */
    CLUSTER_MULTIPLE = 64,
    /* Less work than this would not repay a compilation. */
    MIN_POINTS = 1 << 15,
};

static struct chain_stage stage_under(const struct expr_node *nodes, int root)
{
    struct chain_stage stage = {root, UINT64_C(1) << root};

    for (int i = root; i >= 0; i--) {
        if (!(stage.nodes >> i & 1) || expr_is_transform(nodes[i].op))
            continue;
        if (nodes[i].op == EXPR_INPUT || nodes[i].op == EXPR_INDEX)
            stage.inputs |= 1U << nodes[i].ref;
        for (int j = 0; j < nodes[i].arg_count; j++)
            stage.nodes |= UINT64_C(1) << nodes[i].args[j];
    }
    return stage;
}

struct chain_stages chain_find_stages(const struct expr_node *nodes, int node_count)
{
    struct chain_stages stages = {0};

    for (int i = 0; i < node_count; i++) {
        if (!expr_is_transform(nodes[i].op))
            continue;
        if (stages.count == 0) {
            stages.first = nodes[i].op;
            stages.real = dtype_real(nodes[i].dtype);
        }
        stages.items[stages.count++] = stage_under(nodes, nodes[i].args[0]);
    }
    stages.items[stages.count++] = stage_under(nodes, node_count - 1);
    return stages;
}

static bool has_only_small_factors(int64_t length)
{
    for (int factor = 2; factor <= 7; factor++)
        while (length % factor == 0)
            length /= factor;
    return length == 1;
}

/* A real transform runs as a complex one of half its length. */
bool chain_serves(const struct shape *shape, int axis, bool is_real, bool is_double,
                  bool has_clusters)
{
    const int64_t length = shape->dims[axis], points = is_real ? length / 2 : length;
    const int64_t columns = shape_span(shape, axis + 1, shape->ndim);

    if (length < MIN_LENGTH || length > MAX_LENGTH || (is_real && length % 2 != 0) ||
        shape_count(shape) < MIN_POINTS || !has_only_small_factors(length))
        return false;
    if (points * (is_double ? 16 : 8) > MAX_ROW_BYTES || (columns > 1 && columns < MIN_COLUMNS))
        return false;
    return columns == 1 || points <= CHAIN_BLOCK_COLUMN_POINTS ||
           (has_clusters && !is_real && points % CLUSTER_MULTIPLE == 0);
}
