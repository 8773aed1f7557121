#include "kernels/cuda/reduce/row_source.h"

#include "core/base/util.h"
#include "kernels/cuda/reduce/reduce.h"

/* A value that follows from reductions and is the same all along a row is computed once, as soon as
 * the last of them is known. */
struct row_values {
    uint64_t nodes;
    int stages[EXPR_MAX_NODES]; /* for each, the node of that last reduction; otherwise -1 */
};

static struct row_values find_row_values(const struct variant *variant)
{
    struct row_values values = {0};
    bool varies[EXPR_MAX_NODES];

    for (int n = 0; n < variant->node_count; n++) {
        const struct expr_node *node = &variant->nodes[n];
        int stage = node->op == EXPR_REDUCE ? n : -1;

        varies[n] = (node->op == EXPR_INPUT || node->op == EXPR_INDEX) &&
                    variant->accesses[node->ref] != ACCESS_REPEATED;
        for (int i = 0; node->op != EXPR_REDUCE && i < node->arg_count; i++) {
            varies[n] |= varies[node->args[i]];
            stage = MAX(stage, values.stages[node->args[i]]);
        }
        values.stages[n] = varies[n] ? -1 : stage;
        values.nodes |= (uint64_t)(values.stages[n] >= 0) << n;
    }
    return values;
}

size_t row_source_row_bytes(const struct variant *variant)
{
    const struct row_values values = find_row_values(variant);
    size_t size_bytes = 0, alignment = 1;

    for (int n = 0; n < variant->node_count; n++) {
        const size_t item_bytes = dtype_size(variant->nodes[n].dtype);

        if (values.stages[n] < 0)
            continue;
        size_bytes = align_up(size_bytes, item_bytes) + item_bytes;
        alignment = MAX(alignment, item_bytes);
    }
    return align_up(size_bytes, alignment);
}

/* Defines the needed nodes, of which the known ones are in the Row. */
static void print_nodes(const struct variant *variant, uint64_t needed, uint64_t known,
                        struct text *source)
{
    for (int n = 0; n < variant->node_count; n++)
        if ((needed & known) >> n & 1)
            text_printf(source, "    const auto v%d = row.v%d;\n", n, n);
        else if (needed >> n & 1)
            variant_print_node(variant, n, source);
}

static void print_evaluate(const struct variant *variant, const struct row_values *values, int root,
                           struct text *source)
{
    text_printf(source,
                "using Item = %s;\n"
                "template <int COUNT>\n"
                "static Item evaluate(const Arguments &args, const Operands<COUNT> &operands,\n"
                "                     const Row &row, int item)\n"
                "{\n",
                dtype_name(variant->nodes[root].dtype));
    print_nodes(variant, expr_needed_nodes(variant->nodes, root, values->nodes), values->nodes,
                source);
    text_printf(source, "    return v%d;\n}\n", root);
}

static void print_finish(const struct variant *variant, const struct row_values *values, int stage,
                         struct text *source)
{
    const struct expr_node *node = &variant->nodes[stage];
    uint64_t known = values->nodes, needed = 0;

    text_printf(source,
                "static void finish(const Arguments &args, const Operands<1> &operands, Row &row,\n"
                "                   const Reducer &state)\n"
                "{\n"
                "    const int item = 0;\n"
                "    row.v%d = state.result(",
                stage);
    if (node->arg_count > 1)
        text_printf(source, "scalar<float64>(args, %d));\n", variant->nodes[node->args[1]].ref);
    else
        text_add(source, "0);\n");
    for (int n = stage + 1; n < variant->node_count; n++)
        if (values->stages[n] == stage) {
            known &= ~(UINT64_C(1) << n);
            needed |= expr_needed_nodes(variant->nodes, n, known);
        }
    print_nodes(variant, needed, known, source);
    for (int n = stage + 1; n < variant->node_count; n++)
        if (values->stages[n] == stage)
            text_printf(source, "    row.v%d = v%d;\n", n, n);
    text_add(source, "}\n");
}

static void print_stage(const struct variant *variant, const struct row_values *values, int stage,
                        struct text *source)
{
    const struct expr_node *node = &variant->nodes[stage];
    const struct reducer reducer = reducer_from_ref(node->ref);
    const enum dtype item = variant->nodes[node->args[0]].dtype;

    text_printf(source,
                "namespace reducers%d {\n"
                "using Item = %s;\n"
                "#define REDUCER %s\n"
                "#define SKIP_NAN %d\n"
                "#include \"reducers.cuh\"\n"
                "#undef REDUCER\n"
                "#undef SKIP_NAN\n"
                "}\n"
                "struct Stage%d {\n"
                "using Reducer = reducers%d::Reducer;\n",
                stage, dtype_name(item), cuda_reducer_names[reducer.kind],
                reducer.skip_nan && dtype_is(item, KINDS_INEXACT), stage, stage);
    print_evaluate(variant, values, node->args[0], source);
    print_finish(variant, values, stage, source);
    text_add(source, "};\n");
}

void row_source_print(const struct variant *variant, struct text *source)
{
    const struct row_values values = find_row_values(variant);

    text_add(source, "struct Row {\n");
    for (int n = 0; n < variant->node_count; n++)
        if (values.stages[n] >= 0)
            text_printf(source, "    %s v%d;\n", dtype_name(variant->nodes[n].dtype), n);
    text_add(source, "};\n");
    for (int n = 0; n < variant->node_count; n++)
        if (values.stages[n] == n)
            print_stage(variant, &values, n, source);
    text_add(source, "struct Map {\n");
    print_evaluate(variant, &values, variant->node_count - 1, source);
    text_add(source, "};\n#define STAGES(X)");
    for (int n = 0; n < variant->node_count; n++)
        if (values.stages[n] == n)
            text_printf(source, " X(Stage%d)", n);
    text_add(source, "\n");
}
