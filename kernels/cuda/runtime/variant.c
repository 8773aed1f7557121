#include "kernels/cuda/runtime/variant.h"

#include <string.h>

#include "core/base/util.h"
#include "core/device/fft_chain.h"

/* Kernels unroll their expression up to 32 times. With dozens of long functions inlined in it, one
 * would take 20 s to compile, so any beyond this many are called instead. */
enum { MAX_INLINED_LONG_FUNCTIONS = 6 };

static size_t used_bytes(const struct variant *variant)
{
    return offsetof(struct variant, nodes) + variant->node_count * sizeof variant->nodes[0];
}

uint64_t variant_hash(const struct variant *variant)
{
    return hash_bytes(HASH_SEED, variant, used_bytes(variant));
}

bool variant_equal(const struct variant *a, const struct variant *b)
{
    return memcmp(a, b, used_bytes(a)) == 0;
}

int variant_count_long_functions(const struct variant *variant, int node_count)
{
    int count = 0;

    for (int i = 0; i < node_count; i++)
        count += expr_is_long_function(variant->nodes[i].op, variant->nodes[i].dtype);
    return count;
}

static bool is_called(const struct variant *variant, int index)
{
    return expr_is_long_function(variant->nodes[index].op, variant->nodes[index].dtype) &&
           variant_count_long_functions(variant, index) >= MAX_INLINED_LONG_FUNCTIONS;
}

static void print_settings(const struct variant *variant, struct text *source)
{
    for (int i = 0; i < FAMILY_MAX_SETTINGS && variant->family->settings[i].macro; i++) {
        const char *const *spellings = variant->family->settings[i].spellings;

        text_printf(source, "#define %s ", variant->family->settings[i].macro);
        if (spellings)
            text_printf(source, "%s\n", spellings[variant->settings[i]]);
        else
            text_printf(source, "%d\n", variant->settings[i]);
    }
}

static void print_operands(const struct variant *variant, struct text *source)
{
    text_printf(source, "#define INNER_RANK %d\n#define OUTER_RANK %d\n#define WIDTH %d\n",
                variant->ranks[NEST_INNER], variant->ranks[NEST_OUTER], variant->width);
    text_add(source, "#define ACCESSES");
    for (int i = 0; i < OPERAND_COUNT; i++)
        text_printf(source, " %d,", variant->accesses[i]);
    text_add(source, "\n#define INPUTS(X)");
    for (int i = 0; i < variant->node_count; i++) {
        const struct expr_node *node = &variant->nodes[i];

        if (node->op == EXPR_INPUT || node->op == EXPR_INDEX)
            text_printf(source, " X(v%d, %d, %s)", i, node->ref,
                        node->op == EXPR_INDEX ? "Index" : dtype_name(node->dtype));
    }
    text_add(source, "\n#include \"expression.cuh\"\n");
}

/* These would lose something if float16 became float on the way. */
static bool works_on_bits(enum expr_op op)
{
    return op == EXPR_WHERE || op == EXPR_NEXTAFTER || op == EXPR_COPYSIGN || op == EXPR_SIGNBIT;
}

static void print_called_functions(const struct variant *variant, struct text *source)
{
    bool is_printed[UINT8_MAX + 1] = {false};

    for (int i = 0; i < variant->node_count; i++) {
        const uint8_t op = variant->nodes[i].op;

        if (is_called(variant, i) && !is_printed[op]) {
            text_printf(source, "CALLED(%s)\n", expr_function_name(op));
            is_printed[op] = true;
        }
    }
}

static void print_call(const struct variant *variant, int index, struct text *source)
{
    const struct expr_node *node = &variant->nodes[index];

    text_printf(source, "cast<%s>(%s_%s(", dtype_name(node->dtype),
                is_called(variant, index) ? "called" : "op", expr_function_name(node->op));
    for (int i = 0; i < node->arg_count; i++) {
        const bool widens =
            variant->nodes[node->args[i]].dtype == DTYPE_FLOAT16 && !works_on_bits(node->op);

        text_printf(source, widens ? "%swiden(v%d)" : "%sv%d", i ? ", " : "", node->args[i]);
    }
    text_add(source, "))");
}

void variant_print_node(const struct variant *variant, int index, struct text *source)
{
    const struct expr_node *node = &variant->nodes[index];
    const char *type = dtype_name(node->dtype);

    text_printf(source, "    const auto v%d = ", index);
    switch (node->op) {
    case EXPR_INPUT:
    case EXPR_INDEX:
        text_printf(source, "operands.v%d[item]", index);
        break;
    case EXPR_SCALAR:
        text_printf(source, "scalar<%s>(args, %d)", type, node->ref);
        break;
    case EXPR_GATHER:
        text_printf(source, "gather<%s>(args.tables[%d], v%d)", type, node->ref, node->args[0]);
        break;
    case EXPR_SEARCH:
        text_printf(source, "search(args.tables[%d], v%d)", node->ref, node->args[0]);
        break;
    case EXPR_CAST:
        text_printf(source, "cast<%s>(v%d)", type, node->args[0]);
        break;
    case EXPR_BITCAST:
        text_printf(source, "bit_cast<%s>(v%d)", type, node->args[0]);
        break;
    case EXPR_PLACE:
        text_printf(source, "Placed<%s>{v%d, v%d}", type, node->args[0], node->args[1]);
        break;
    case EXPR_FFT:
    case EXPR_IFFT:
    case EXPR_RFFT:
    case EXPR_IRFFT:
        text_add(source, "transformed");
        break;
    default:
        print_call(variant, index, source);
    }
    text_add(source, ";\n");
}

static void print_expression(const struct variant *variant, struct text *source)
{
    const int last = variant->node_count - 1;

    text_printf(source,
                "using Item = %s;\n"
                "template <int COUNT>\n"
                "auto evaluate(const Arguments &args, const Operands<COUNT> &operands, int item)\n"
                "{\n",
                dtype_name(variant->nodes[last].dtype));
    for (int i = 0; i <= last; i++)
        variant_print_node(variant, i, source);
    text_printf(source, "    return v%d;\n}\n", last);
}

/* In place of the one function of any other expression: see fft_chain.cuh. */
static void print_stages(const struct variant *variant, const struct chain_stages *stages,
                         struct text *source)
{
    text_printf(source, "#define FIRST_IS_INVERSE %d\n#define IS_REAL %d\n#define STAGE_INPUTS",
                expr_is_inverse(stages->first), expr_is_real_transform(stages->first));
    for (int stage = 0; stage < stages->count; stage++)
        text_printf(source, " %u,", stages->items[stage].inputs);
    text_printf(source,
                "\n#define STAGE_COUNT %d\nusing Real = %s;\nusing Item = %s;\n"
                "template <int STAGE, int COUNT, class T>\n"
                "auto evaluate(const Arguments &args, const Operands<COUNT> &operands, int item,\n"
                "              T transformed)\n{\n",
                stages->count, dtype_name(stages->real),
                dtype_name(variant->nodes[variant->node_count - 1].dtype));
    for (int stage = 0; stage < stages->count; stage++) {
        text_printf(source, "  if constexpr (STAGE == %d) {\n", stage);
        for (int i = 0; i < variant->node_count; i++)
            if (stages->items[stage].nodes >> i & 1)
                variant_print_node(variant, i, source);
        text_printf(source, "    return v%d;\n  }\n", stages->items[stage].root);
    }
    text_add(source, "}\n");
}

void variant_print(const struct variant *variant, struct text *source)
{
    print_settings(variant, source);
    if (variant->node_count > 0) {
        const struct chain_stages stages = chain_find_stages(variant->nodes, variant->node_count);

        print_operands(variant, source);
        print_called_functions(variant, source);
        if (variant->family->print_expression)
            variant->family->print_expression(variant, source);
        else if (stages.count > 1)
            print_stages(variant, &stages, source);
        else
            print_expression(variant, source);
    }
    text_printf(source, "#include \"%s\"\n", variant->family->file);
}
