#include "kernels/cuda/runtime/layout.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>

#include "core/base/util.h"

static_assert((int)OPERAND_OUTPUT == EXPR_OUTPUT && (int)SCALAR_CAPACITY == EXPR_MAX_SCALARS &&
                  (int)TABLE_CAPACITY == EXPR_MAX_TABLES && LOOP_DEPTH == MAX_DIMS,
              "kernel arguments hold any expression");
static_assert(sizeof(struct kernel_arguments) <= 4096, "every GPU takes arguments of this size");

void layout_init(struct layout *layout, const struct expr *expr, void *out, enum dtype out_dtype)
{
    layout->expr = expr;
    layout->out = out;
    layout->out_item_bytes = dtype_size(out_dtype);
    layout->nests[NEST_OUTER].rank = 0;
    layout->nests[NEST_OUTER].count = 1;
    layout->width = 1;
    layout->is_general = shape_count(&expr->shape) <= SMALL_ITEM_COUNT;
}

/* Zero for an input without memory. */
static size_t input_item_bytes(const struct expr *expr, int input)
{
    for (int i = 0; i < expr->node_count; i++)
        if (expr->nodes[i].op == EXPR_INPUT && expr->nodes[i].ref == input)
            return dtype_size(expr->nodes[i].dtype);
    return 0;
}

int layout_lead_input(const struct expr *expr)
{
    size_t most_bytes = 0;
    int lead = -1;

    for (int input = 0; input < expr->input_count; input++) {
        size_t bytes = input_item_bytes(expr, input);

        for (int axis = 0; axis < expr->shape.ndim; axis++)
            if (expr->inputs[input].strides[axis] != 0)
                bytes *= (size_t)expr->shape.dims[axis];
        if (bytes > most_bytes) {
            most_bytes = bytes;
            lead = input;
        }
    }
    return lead;
}

size_t layout_input_item_bytes(const struct expr *expr)
{
    size_t bytes = 1;

    for (int i = 0; i < expr->node_count; i++)
        if (expr->nodes[i].op == EXPR_INPUT)
            bytes = MAX(bytes, dtype_size(expr->nodes[i].dtype));
    return bytes;
}

int64_t nest_distance(const struct nest *nest, int depth, int operand)
{
    const int64_t stride = operand < 0 ? 0 : nest->strides[nest->rank - 1 - depth][operand];

    return stride == 0 ? INT64_MAX : llabs(stride);
}

static void exchange_with_outer(struct nest *nest, int depth)
{
    const int inner = nest->rank - 1 - depth, outer = inner - 1;
    const int64_t length = nest->dims[inner];
    int64_t strides[OPERAND_COUNT];

    nest->dims[inner] = nest->dims[outer];
    nest->dims[outer] = length;
    memcpy(strides, nest->strides[inner], sizeof strides);
    memcpy(nest->strides[inner], nest->strides[outer], sizeof strides);
    memcpy(nest->strides[outer], strides, sizeof strides);
}

void nest_sort(struct nest *nest, int operand)
{
    for (int unsorted = nest->rank; unsorted > 1; unsorted--)
        for (int depth = 0; depth + 1 < unsorted; depth++)
            if (nest_distance(nest, depth, operand) > nest_distance(nest, depth + 1, operand))
                exchange_with_outer(nest, depth);
}

static bool packs_are_aligned(const struct layout *layout, int operand)
{
    const bool is_output = operand == OPERAND_OUTPUT;
    const size_t item_bytes =
        is_output ? layout->out_item_bytes : input_item_bytes(layout->expr, operand);
    const size_t alignment = MIN(item_bytes * (size_t)layout->width, VECTOR_BYTES);
    uintptr_t bits = (uintptr_t)(is_output ? layout->out : layout->expr->inputs[operand].data);

    for (int role = NEST_INNER; role <= NEST_OUTER; role++) {
        const struct nest *nest = &layout->nests[role];

        for (int i = 0; i < nest->rank - (role == NEST_INNER); i++)
            bits |= (uintptr_t)nest->strides[i][operand] * item_bytes;
    }
    return item_bytes == 0 || bits % alignment == 0;
}

enum access layout_access(const struct layout *layout, int operand)
{
    const struct nest *inner = &layout->nests[NEST_INNER];
    const int64_t stride = inner->strides[inner->rank - 1][operand];

    if (layout->is_general)
        return ACCESS_STRIDED;
    if (stride == 0)
        return ACCESS_REPEATED;
    return stride == 1 && packs_are_aligned(layout, operand) ? ACCESS_VECTOR : ACCESS_STRIDED;
}

static int ceil_log2(int64_t count)
{
    return count <= 1 ? 0 : 64 - __builtin_clzll((uint64_t)count - 1);
}

/* Granlund and Montgomery's division by multiplication, exact for dividends below 2^63. */
static void set_divisor(struct loop *loop)
{
    const uint64_t length = (uint64_t)MAX(loop->length, 1);

    loop->shift = ceil_log2(loop->length);
    const unsigned __int128 excess = (UINT64_C(1) << loop->shift) - length;
    loop->magic = (uint64_t)((excess << 64) / length) + 1;
}

static void describe_nest(const struct layout *layout, enum nest_role role,
                          struct kernel_arguments *args)
{
    const struct nest *nest = &layout->nests[role];

    for (int depth = 0; depth < nest->rank; depth++) {
        struct loop *loop = &args->loops[depth][role];
        const int i = nest->rank - 1 - depth;

        loop->length = nest->dims[i] / (role == NEST_INNER && depth == 0 ? layout->width : 1);
        set_divisor(loop);
        for (int operand = 0; operand < OPERAND_COUNT; operand++)
            loop->strides[operand] = nest->strides[i][operand];
    }
}

static void describe_expression(const struct expr *expr, struct kernel_arguments *args)
{
    for (int i = 0; i < expr->input_count; i++)
        args->inputs[i] = expr->inputs[i].data;
    for (int i = 0; i < expr->table_count; i++)
        args->tables[i] = (struct table){expr->tables[i].data, expr->tables[i].count};
    for (int i = 0; i < expr->node_count; i++) {
        const struct expr_node *node = &expr->nodes[i];

        if (node->op == EXPR_SCALAR)
            scalar_store(node->dtype, args->scalars[node->ref], expr->scalars[node->ref]);
    }
}

void layout_describe(const struct layout *layout, const struct family *family,
                     struct variant *variant, struct kernel_arguments *args)
{
    const struct expr *expr = layout->expr;

    *variant = (struct variant){
        .family = family,
        .ranks = {layout->nests[NEST_INNER].rank, layout->nests[NEST_OUTER].rank},
        .width = layout->width,
        .node_count = expr->node_count,
    };
    memcpy(variant->nodes, expr->nodes, (size_t)expr->node_count * sizeof expr->nodes[0]);
    for (int i = 0; i < expr->input_count; i++)
        variant->accesses[i] = layout_access(layout, i);
    variant->accesses[OPERAND_OUTPUT] = layout_access(layout, OPERAND_OUTPUT);

    *args = (struct kernel_arguments){
        .out = layout->out,
        .inner_count = layout->nests[NEST_INNER].count,
        .outer_count = layout->nests[NEST_OUTER].count,
    };
    describe_expression(expr, args);
    describe_nest(layout, NEST_INNER, args);
    describe_nest(layout, NEST_OUTER, args);
}

/* Merging lanes costs as much as a few steps, so each lane should have several rounds of them. */
struct teamwork layout_share(const struct workload *work)
{
    enum { ROUNDS = 4, ENOUGH_THREAD_BITS = 18 };
    const int first_bit = MIN(ceil_log2(work->adjacent_units), WARP_BITS);
    const int one_round_bits = ceil_log2(divide_up(work->step_count, work->depth));
    const int idle_bits = ENOUGH_THREAD_BITS - ceil_log2(work->unit_count);
    /* Still, a warp should read whole lines, and a small input should use the whole GPU. */
    const int least_bits = MIN(MAX(WARP_BITS - first_bit, idle_bits), one_round_bits);
    const int bit_count =
        MIN(MAX(one_round_bits - ceil_log2(ROUNDS), least_bits), BLOCK_BITS - first_bit);
    const int64_t blocks = divide_up(work->unit_count << bit_count, BLOCK_THREADS);
    const int64_t most_splits = (work->step_count >> bit_count) / work->depth / ROUNDS;
    const int64_t splits = MIN(work->wanted_blocks / MAX(blocks, 1), most_splits);

    return (struct teamwork){{first_bit, bit_count}, blocks, (int)MAX(splits, 1)};
}
