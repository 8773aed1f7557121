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
    /* What a chain by columns reads and writes of each row. */
    STRIP_BYTES = 64,
    MIN_PADDED_STRIPS = 8,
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

/* Sets an entry for each node of the listing that is `source` or is computed from it. */
static void find_dependents(const struct listing *listing, const struct tensor *source,
                            bool depends[static EXPR_MAX_NODES + 1])
{
    for (int at = 0; at < listing->count; at++) {
        const struct tensor *x = listing->nodes[at];

        depends[at] = x == source;
        for (int i = 0; i < tensor_argument_count(x); i++)
            depends[at] |= depends[position_in(listing, x->inputs[i])];
    }
}

/* Whether nothing outside the expression needs the transform, and nothing inside repeats it. */
static bool has_to_itself(const struct listing *listing, const struct tensor *transform)
{
    bool depends[EXPR_MAX_NODES + 1] = {false};

    find_dependents(listing, transform, depends);
    for (int at = 0; at < listing->count; at++) {
        const struct tensor *x = listing->nodes[at];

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

static bool stores(const struct tensor *node)
{
    return node->primitive == &primitive_store || node->primitive == &primitive_update;
}

/* Where `x` starts along the axis, if it is a run of each row of a transform that has no other use.
 * Otherwise -1. Real values are handled in pairs, which a run must not start in the middle of. */
static int64_t start_of_run(const struct tensor *x)
{
    const struct tensor *transform = x->kind == NODE_WINDOW ? x->inputs[0] : NULL;

    if (!transform || transform->primitive != &primitive_fourier || transform->users != 1 ||
        x->dtype != transform->dtype || x->shape.ndim != transform->shape.ndim)
        return -1;
    const struct fourier_params *params = transform->params;
    const struct window window = tensor_layout(x);
    struct window run = window_of(&transform->shape);
    const int64_t start = window.offset / run.strides[params->axis];
    const int64_t count = x->shape.dims[params->axis];

    if (count < 2 || start + count > transform->shape.dims[params->axis] ||
        (params->op == EXPR_IRFFT && start % 2 != 0))
        return -1;
    window_slice(&run, params->axis, start, count, 1);
    return window_equal(&run, &window) ? start : -1;
}

/* Makes the node's kernel the end of the chain that has led to the transform, if it can be that.
 * `x` is the transform, or a run of its rows. */
static bool absorb(const struct tensor *node, struct tensor *x, struct chain_params *chains)
{
    const bool transforms = node->primitive == &primitive_fourier;
    const struct tensor before = *x, *transform = tensor_base(x);
    struct chain_params chain = chains[transform->id];

    chain.transform_count = (int16_t)(chain.transform_count + transforms);
    chain.skipped = x == transform ? 0 : start_of_run(x);
    if (transforms ? chain.transform_count > CHAIN_MAX_TRANSFORMS || !can_follow(node, transform)
                   : !stores(node) && !ends_with_reduction(node, &chain))
        return false;
    x->kind = NODE_ELEMENTWISE;
    x->op = ((const struct fourier_params *)transform->params)->op;
    x->primitive = NULL;
    x->inputs = transform->inputs;
    if (!fits_in_chain(node->inputs[0], transforms)) {
        *x = before;
        return false;
    }
    chains[node->id] = chain;
    return true;
}

static bool is_squared_magnitude(const struct tensor *x)
{
    const struct tensor *factor = x->kind == NODE_ELEMENTWISE ? x->inputs[0] : NULL;

    return factor && x->op == EXPR_MULTIPLY && factor == x->inputs[1] &&
           factor->kind == NODE_ELEMENTWISE && factor->op == EXPR_ABS &&
           dtype_is(factor->inputs[0]->dtype, KIND_COMPLEX);
}

/* The roots in abs(z)² would take a quarter of a power spectrum's instructions. Without them a term
 * rounds differently, so they go only from a sum, whose last bits a chain may change anyway. */
static void drop_roots(const struct listing *listing, const struct tensor *transform)
{
    bool depends[EXPR_MAX_NODES + 1] = {false};

    find_dependents(listing, transform, depends);
    for (int at = 0; at < listing->count; at++) {
        struct tensor *x = listing->nodes[at];

        if (depends[at] && is_squared_magnitude(x)) {
            x->op = EXPR_SQUARED_ABS;
            x->input_count = 1;
            x->inputs = x->inputs[0]->inputs;
        }
    }
}

static void extend_chain(const struct tensor *node, struct chain_params *chains)
{
    struct listing listing = {0};

    if (node->primitive == &primitive_fourier)
        chains[node->id] = (struct chain_params){*(const struct fourier_params *)node->params, 1};
    list_use(&listing, node->inputs[0]);
    for (int at = 0; at < listing.count; at++) {
        struct tensor *x = listing.nodes[at];

        if ((x->primitive == &primitive_fourier || (stores(node) && start_of_run(x) >= 0)) &&
            x->device == node->device && has_to_itself(&listing, x) &&
            !reads_transposed(&listing) && absorb(node, x, chains)) {
            if (chains[node->id].ending != CHAIN_STORE && chains[node->id].combine == EXPR_ADD)
                drop_roots(&listing, x);
            return;
        }
    }
}

static bool is_by_columns(const struct tensor *node, const struct chain_params *chain)
{
    const struct shape *shape = &node->inputs[0]->shape;

    return shape_span(shape, chain->first.axis + 1, shape->ndim) > 1;
}

/* Strips that straddle sectors of memory take a third longer, and the rows of a real signal's
 * spectrum are all of an odd length. So what only passes from one chain to the next is padded. */
static void pad_inputs(const struct tensor *node, struct chain_params *chains)
{
    struct listing listing = {0};

    list_use(&listing, node->inputs[0]);
    for (int at = 0; at < listing.count; at++) {
        const struct tensor *x = listing.nodes[at];
        struct chain_params *source = &chains[x->id];

        if (x->primitive != &primitive_fourier || x->users != listing.uses[at] ||
            !(is_by_columns(x, source) || is_by_columns(node, &chains[node->id])))
            continue;
        const int64_t strip = STRIP_BYTES / (int64_t)dtype_size(x->dtype);
        const int64_t length = x->shape.dims[x->shape.ndim - 1];
        if (length >= MIN_PADDED_STRIPS * strip)
            source->padding = divide_up(length, strip) * strip - length;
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
    if (node->primitive == &primitive_update) {
        const struct window part = window_unpack(node->params);

        return tensor_chain_into(node->inputs[1], &part, node->inputs[0], chain);
    }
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
        if (node->primitive && (node->input_count == 1 || stores(node)) &&
            primitive_form(node->primitive, 0) == FORM_FUSED)
            extend_chain(node, chains);
    GRAPH_FOR_EACH (node, graph)
        if (node->kind == NODE_PRIMITIVE && chains[node->id].transform_count > 0)
            pad_inputs(node, chains);
    graph_rewrite(graph, build_chain, chains);
    pass_drop_dead(graph); /* the transforms that a run has stood in for */
}
