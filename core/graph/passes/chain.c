/* A transform starts as a primitive, whose result is stored. If one kernel alone needs that result,
 * the node becomes elementwise instead, which makes it a part of that kernel's expression. */
#include "core/graph/passes/passes.h"

#include <stdlib.h>

#include "core/graph/fourier.h"
#include "core/graph/reduce.h"

enum {
    /* Totals across rows are shared out until about this many points are in hand at once. */
    BUSY_POINTS = 1 << 21,
    MIN_ROWS_PER_PART = 4,
    /* Beyond this many elements between neighbours, most of what a chain read would be wasted. */
    MAX_STRIDE = 4,
};

/* The distinct nodes of an expression that is within a kernel's limits, each after its arguments.
 */
struct listing {
    int count;
    struct tensor *nodes[EXPR_MAX_NODES];
    int uses[EXPR_MAX_NODES]; /* within the expression, and by its kernel */
};

static int position_in(const struct listing *listing, const struct tensor *x)
{
    int at = 0;

    while (at < listing->count && listing->nodes[at] != x)
        at++;
    return at;
}

static void list_use(struct listing *listing, struct tensor *x)
{
    if (position_in(listing, x) == listing->count) {
        for (int i = 0; i < tensor_argument_count(x); i++)
            list_use(listing, x->inputs[i]);
        listing->nodes[listing->count++] = x;
    }
    listing->uses[position_in(listing, x)]++;
}

/* Whether nothing outside the expression needs the transform, and nothing inside repeats it. */
static bool has_to_itself(const struct listing *listing, const struct tensor *transform)
{
    bool depends[EXPR_MAX_NODES + 1] = {false};

    for (int at = 0; at < listing->count; at++) {
        const struct tensor *x = listing->nodes[at];

        depends[at] = x == transform;
        for (int i = 0; i < tensor_argument_count(x); i++)
            depends[at] |= depends[position_in(listing, x->inputs[i])];
        if (depends[at] &&
            (x->users != listing->uses[at] || !shape_equal(&x->shape, &transform->shape)))
            return false;
    }
    return true;
}

/* A map reads a large transposed operand through tiles, which a chain has no room for. */
static bool reads_transposed(const struct listing *listing)
{
    const struct tensor *root = listing->nodes[listing->count - 1];
    int last = root->shape.ndim - 1;

    while (last > 0 && root->shape.dims[last] == 1)
        last--;
    for (int at = 0; at < listing->count; at++) {
        const struct tensor *x = listing->nodes[at];
        struct window layout = tensor_layout(x);

        if (x->kind != NODE_WINDOW || shape_count(&x->shape) < shape_count(&root->shape))
            continue;
        window_broadcast(&layout, &root->shape);
        if (llabs(layout.strides[last]) > MAX_STRIDE)
            return true;
    }
    return false;
}

static bool fits_in_chain(struct tensor *x, int added_nodes)
{
    const struct expression_size size = expression_measure(x);

    return size.nodes + added_nodes <= EXPR_MAX_NODES && size.inputs < EXPR_MAX_INPUTS &&
           size.scalars <= EXPR_MAX_SCALARS && size.tables <= EXPR_MAX_TABLES;
}

static struct tensor *store_awkward_input(struct tensor *node, void *state)
{
    struct listing listing = {0};

    (void)state;
    if (node->primitive != &primitive_fourier)
        return node;
    list_use(&listing, node->inputs[0]);
    if (!fits_in_chain(node->inputs[0], 1) || reads_transposed(&listing))
        node->inputs[0] = tensor_copy(node->inputs[0]);
    return node;
}

/* How many consecutive rows go into each result, or 0 if those are not consecutive. */
static int64_t rows_in_group(const struct shape *shape, axis_set axes, int axis)
{
    int first = axis;

    while (first > 0 && axes >> (first - 1) & 1)
        first--;
    if (axis != shape->ndim - 1 || axes & ((1U << first) - 1))
        return 0;
    return shape_span(shape, first, axis);
}

/* A chain adds in another order than a reduction does. So it adds only single-precision values,
 * whose double-precision sums then differ far below the result's last place. */
static bool find_combine(enum reducer_kind kind, enum dtype dtype, struct chain_params *chain)
{
    if (kind == REDUCER_MIN || kind == REDUCER_MAX) {
        chain->combine = kind == REDUCER_MIN ? EXPR_MINIMUM : EXPR_MAXIMUM;
        return dtype == DTYPE_FLOAT32 || dtype == DTYPE_FLOAT64;
    }
    chain->combine = EXPR_ADD;
    return (kind == REDUCER_SUM || kind == REDUCER_MEAN) && dtype_real(dtype) == DTYPE_FLOAT32;
}

static bool ends_with_reduction(const struct tensor *node, struct chain_params *chain)
{
    const struct tensor *x = node->inputs[0];
    struct reducer reducer;
    axis_set axes;

    if (!tensor_as_reduction(node, &axes, &reducer) || reducer.skip_nan ||
        !find_combine(reducer.kind, x->dtype, chain))
        return false;
    if (axes >> chain->first.axis & 1) {
        chain->ending = CHAIN_REDUCE_ALONG;
        return true;
    }
    chain->ending = CHAIN_REDUCE_ACROSS;
    chain->group_rows = rows_in_group(&x->shape, axes, chain->first.axis);
    chain->parts = MIN(divide_up(BUSY_POINTS, shape_count(&node->shape)),
                       chain->group_rows / MIN_ROWS_PER_PART);
    return chain->parts > 0;
}

static bool can_follow(const struct tensor *node, const struct tensor *transform)
{
    const struct fourier_params *next = node->params, *previous = transform->params;

    return next->axis == previous->axis && next->length == previous->length &&
           next->given == transform->shape.dims[next->axis] &&
           next->given == (next->op == EXPR_IRFFT ? next->length / 2 + 1 : next->length) &&
           expr_is_real_transform(next->op) == expr_is_real_transform(previous->op) &&
           expr_is_inverse(next->op) != expr_is_inverse(previous->op) &&
           dtype_real(node->dtype) == dtype_real(transform->dtype);
}

/* Makes the node's kernel the end of the chain that has led to the transform, if it can be that. */
static bool absorb(const struct tensor *node, struct tensor *transform, struct chain_params *chains)
{
    const bool transforms = node->primitive == &primitive_fourier;
    const struct tensor before = *transform;
    struct chain_params chain = chains[transform->id];

    chain.transform_count = (int16_t)(chain.transform_count + transforms);
    if (transforms ? chain.transform_count > CHAIN_MAX_TRANSFORMS || !can_follow(node, transform)
                   : node->primitive != &primitive_store && !ends_with_reduction(node, &chain))
        return false;
    transform->kind = NODE_ELEMENTWISE;
    transform->op = ((const struct fourier_params *)transform->params)->op;
    transform->primitive = NULL;
    if (!fits_in_chain(node->inputs[0], transforms)) {
        *transform = before;
        return false;
    }
    chains[node->id] = chain;
    return true;
}

static void extend_chain(const struct tensor *node, struct chain_params *chains)
{
    struct listing listing = {0};

    if (node->primitive == &primitive_fourier)
        chains[node->id] = (struct chain_params){*(const struct fourier_params *)node->params, 1};
    list_use(&listing, node->inputs[0]);
    for (int at = 0; at < listing.count; at++) {
        struct tensor *x = listing.nodes[at];

        if (x->primitive == &primitive_fourier && x->device == node->device &&
            has_to_itself(&listing, x) && !reads_transposed(&listing) && absorb(node, x, chains))
            return;
    }
}

/* Part by part, which keeps an infinite one from making the other NaN. */
static struct tensor *divided(struct tensor *x, double count)
{
    if (!dtype_is(x->dtype, KIND_COMPLEX))
        return tensor_with_real(EXPR_DIVIDE, x, count);
    struct tensor *re = tensor_with_real(EXPR_DIVIDE, tensor_unary(EXPR_REAL, x), count);
    return tensor_binary(EXPR_COMPLEX, re,
                         tensor_with_real(EXPR_DIVIDE, tensor_unary(EXPR_IMAG, x), count));
}

static struct tensor *finish_reduction(const struct tensor *node, const struct chain_params *chain)
{
    const int64_t count = shape_count(&node->inputs[0]->shape) / shape_count(&node->shape);
    struct tensor *totals = tensor_chain(node->inputs[0], chain);
    struct reducer reducer;
    axis_set axes;

    tensor_as_reduction(node, &axes, &reducer);
    if (shape_count(&totals->shape) > shape_count(&node->shape))
        totals = tensor_reduce(
            totals, chain->ending == CHAIN_REDUCE_ALONG ? axes : 1U << 1,
            (struct reducer){reducer.kind == REDUCER_MEAN ? REDUCER_SUM : reducer.kind});
    totals = tensor_reshape(totals, &node->shape);
    if (reducer.kind == REDUCER_MEAN)
        totals = divided(totals, (double)count);
    return tensor_copy(tensor_cast(totals, node->dtype));
}

static struct tensor *build_chain(struct tensor *node, void *chains)
{
    const struct chain_params *chain = (const struct chain_params *)chains + node->id;

    if (node->kind != NODE_PRIMITIVE || chain->transform_count == 0)
        return node;
    if (chain->ending != CHAIN_STORE)
        return finish_reduction(node, chain);
    if (node->primitive != &primitive_fourier)
        return tensor_chain(node->inputs[0], chain);
    struct tensor model = *node;
    model.kind = NODE_ELEMENTWISE;
    model.op = ((const struct fourier_params *)node->params)->op;
    model.primitive = NULL;
    return tensor_chain(graph_add(node->graph, &model), chain);
}

static bool has_transforms(const struct graph *graph)
{
    GRAPH_FOR_EACH (node, graph)
        if (node->primitive == &primitive_fourier)
            return true;
    return false;
}

void pass_chain_transforms(struct graph *graph)
{
    if (graph->failed || !has_transforms(graph))
        return;
    graph_rewrite(graph, store_awkward_input, NULL);
    pass_drop_dead(graph);
    /* By id: the chain that ends with each primitive. */
    struct chain_params *chains = graph_alloc(graph, (size_t)graph->node_count * sizeof *chains);
    if (!chains)
        return;
    graph_count_users(graph);
    GRAPH_FOR_EACH (node, graph)
        if (node->primitive && node->input_count == 1 &&
            primitive_form(node->primitive, 0) == FORM_FUSED)
            extend_chain(node, chains);
    graph_rewrite(graph, build_chain, chains);
}
