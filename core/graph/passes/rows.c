/* A map takes in a reduction over its last axes if it reads each result back along the row that
 * gave it, and nothing else wants those results. Its expression is written again, with EXPR_REDUCE
 * nodes in place of the reads. Whatever has been stored on the way, one value for each row, is
 * taken in too. */
#include "core/graph/passes/passes.h"

#include <assert.h>
#include <stdlib.h>

#include "core/graph/reduce.h"

/* The search from one map looks at no more nodes than this. */
enum { MAX_SEEN = 2 * EXPR_MAX_NODES };
/* Shorter rows give a GPU's thread too little to load at once, where a reduction by itself takes
 * several. That does not matter among so few items that only the launches count. */
enum { LEAST_ROW_BYTES = 32, FEW_ITEMS = 8192 };
/* With more for each item, memory is not what takes the time, and one kernel is slow to compile. */
enum { MAX_LONG_FUNCTIONS = 3 };

/* Where a node is evaluated: by the map and its reductions, or by a store of a value for each row.
 */
struct frame {
    const struct shape *shape;
    bool is_per_row;
};

struct group {
    struct tensor *map;
    int first_axis;
    axis_set axes;
    struct window rows; /* of the map's shape: the number of each element's row */
    bool has_failed;

    int claim_count;
    struct claim {
        const struct tensor *node;
        int users;     /* that nothing but the map needs */
        bool is_taken; /* those are all, and it is or leads to a reduction that may be taken in */
    } claims[MAX_SEEN];
    int copy_count;
    struct copy {
        const struct tensor *old;
        const struct shape *frame_shape;
        struct tensor *new;
    } copies[MAX_SEEN];
};

static int64_t row_count(const struct group *group)
{
    return shape_span(&group->map->shape, 0, group->first_axis);
}

static int64_t row_length(const struct group *group)
{
    return shape_span(&group->map->shape, group->first_axis, group->map->shape.ndim);
}

static bool reduces_rows(const struct group *group, const struct tensor *x, struct reducer *reducer)
{
    return tensor_is_reduction(x, group->axes, reducer) &&
           shape_equal(&x->inputs[0]->shape, &group->map->shape);
}

static bool stores_rows(const struct group *group, const struct tensor *x)
{
    return x->primitive == &primitive_store && shape_count(&x->shape) == row_count(group);
}

static struct claim *find_claim(struct group *group, const struct tensor *x)
{
    for (int i = 0; i < group->claim_count; i++)
        if (group->claims[i].node == x)
            return &group->claims[i];
    return NULL;
}

/* Counts one use, and goes on from a node once all its uses are counted. Returns is_taken. */
static bool claim(struct group *group, const struct tensor *x)
{
    struct claim *found = find_claim(group, x);
    struct reducer reducer;

    if (!found && group->claim_count < MAX_SEEN)
        *(found = &group->claims[group->claim_count++]) = (struct claim){x};
    if (!found || ++found->users != x->users)
        return false;
    bool has_reduction = reduces_rows(group, x, &reducer);
    const bool passes_on = has_reduction || stores_rows(group, x) || x->kind == NODE_WINDOW;
    for (int i = 0; i < (passes_on ? 1 : tensor_argument_count(x)); i++)
        has_reduction |= claim(group, x->inputs[i]);
    return found->is_taken = has_reduction;
}

static struct tensor *copy_node(struct group *group, struct frame frame, struct tensor *x);

static struct tensor *add_reduction(struct group *group, const struct tensor *x,
                                    struct reducer reducer)
{
    struct graph *graph = x->graph;
    const struct frame whole = {&group->map->shape};

    assert(whole.shape);
    struct tensor *inputs[] = {copy_node(group, whole, x->inputs[0]), NULL};
    graph->step = x->step;
    if (reducer_spreads(reducer.kind))
        inputs[1] = tensor_real(graph, DTYPE_FLOAT64, reducer.ddof);
    return graph_add(graph, &(struct tensor){.kind = NODE_ELEMENTWISE,
                                             x->dtype,
                                             group->map->shape,
                                             x->device,
                                             .op = EXPR_REDUCE,
                                             .index = reducer_to_ref(reducer),
                                             .input_count = inputs[1] ? 2 : 1,
                                             .inputs = inputs});
}

/* In this frame, a reduction or a store stands for its value in each element's row. */
static const struct frame taken_in = {NULL};

static struct tensor *take_in(struct group *group, struct tensor *x)
{
    struct reducer reducer;

    if (reduces_rows(group, x, &reducer))
        return add_reduction(group, x, reducer);
    return copy_node(group, (struct frame){&x->shape, true}, x->inputs[0]);
}

static struct tensor *copy_leaf(struct group *group, struct frame frame, struct tensor *x)
{
    struct tensor *base = tensor_base(x);
    struct window layout = tensor_layout(x), window = group->rows;
    const struct claim *found = find_claim(group, base);

    window_broadcast(&layout, frame.shape);
    if (!frame.is_per_row)
        window = layout;
    else if (x->kind == NODE_INDEX || !window_compose(&window, &layout))
        group->has_failed = true;
    if (base->primitive && found && found->is_taken && x->dtype == base->dtype &&
        window_equal(&window, &group->rows))
        return copy_node(group, taken_in, base);
    return frame.is_per_row ? tensor_window_as(base, x->dtype, &window) : x;
}

static struct tensor *copy_function(struct group *group, struct frame frame, struct tensor *x)
{
    struct tensor *inputs[3], model = *x;

    for (int i = 0; i < x->input_count; i++)
        inputs[i] =
            i < tensor_argument_count(x) ? copy_node(group, frame, x->inputs[i]) : x->inputs[i];
    model.inputs = inputs;
    model.shape = group->map->shape;
    x->graph->step = x->step;
    return graph_add(x->graph, &model);
}

static struct tensor *copy_node(struct group *group, struct frame frame, struct tensor *x)
{
    for (int i = 0; i < group->copy_count; i++)
        if (group->copies[i].old == x && group->copies[i].frame_shape == frame.shape)
            return group->copies[i].new;
    group->has_failed |= group->copy_count == MAX_SEEN || x->graph->failed;
    if (group->has_failed || x->kind == NODE_SCALAR)
        return x;
    struct copy *copy = &group->copies[group->copy_count++];
    *copy = (struct copy){x, frame.shape};
    copy->new = !frame.shape                  ? take_in(group, x)
                : x->kind == NODE_ELEMENTWISE ? copy_function(group, frame, x)
                                              : copy_leaf(group, frame, x);
    return copy->new;
}

/* Whether a leaf steps through a row at one stride, and its rows do not interleave. */
static bool has_plain_rows(const struct group *group, const struct window *window)
{
    int64_t stride = 0, span = 1;

    for (int i = window->shape.ndim - 1; i >= 0; i--) {
        if (window->shape.dims[i] == 1)
            continue;
        if (span == 1)
            stride = window->strides[i];
        if (i >= group->first_axis
                ? window->strides[i] != stride * span
                : window->strides[i] && llabs(window->strides[i]) < llabs(stride))
            return false;
        span *= window->shape.dims[i];
    }
    return true;
}

struct survey {
    int reductions;
    bool has_awkward_leaf;
    size_t dense_bytes; /* of an item of each dense leaf */
};

static void survey_unvisited(const struct group *group, struct tensor *x, struct survey *survey)
{
    if (x->visit == x->graph->visit || x->kind == NODE_SCALAR)
        return;
    x->visit = x->graph->visit;
    if (x->kind == NODE_ELEMENTWISE) {
        survey->reductions += x->op == EXPR_REDUCE;
        for (int i = 0; i < tensor_argument_count(x); i++)
            survey_unvisited(group, x->inputs[i], survey);
        return;
    }
    struct window window = tensor_layout(x);
    window_broadcast(&window, &group->map->shape);
    survey->has_awkward_leaf |= !has_plain_rows(group, &window);
    if (x->kind != NODE_INDEX && window_is_dense(&window))
        survey->dense_bytes += dtype_size(x->dtype);
}

/* Of one reduction's argument, or of the map: earlier reductions are only read. */
static int count_long_functions(struct tensor *x)
{
    if (x->kind != NODE_ELEMENTWISE || x->op == EXPR_REDUCE || x->visit == x->graph->visit)
        return 0;
    x->visit = x->graph->visit;
    int count = expr_is_long_function(x->op, x->dtype);
    for (int i = 0; i < tensor_argument_count(x); i++)
        count += count_long_functions(x->inputs[i]);
    return count;
}

static bool is_reduction(const struct copy *copy)
{
    return !copy->frame_shape && copy->old->primitive != &primitive_store;
}

static bool is_light(const struct group *group, struct tensor *root)
{
    root->graph->visit++;
    int count = count_long_functions(root);
    for (int i = 0; i < group->copy_count; i++) {
        root->graph->visit++;
        if (is_reduction(&group->copies[i]))
            count += count_long_functions(group->copies[i].new->inputs[0]);
    }
    return count <= MAX_LONG_FUNCTIONS;
}

/* One kernel gains by holding the dense rows that the reductions read, so there must be some. */
static bool suits_one_kernel(const struct group *group, struct tensor *root)
{
    const struct expression_size size = expression_measure(root);
    struct survey survey = {0};

    root->graph->visit++;
    for (int i = 0; i < group->copy_count; i++)
        if (is_reduction(&group->copies[i]))
            survey_unvisited(group, group->copies[i].new, &survey);
    const size_t held_bytes = survey.dense_bytes * (size_t)row_length(group);
    const size_t least_bytes = shape_count(&root->shape) <= FEW_ITEMS ? 1 : LEAST_ROW_BYTES;
    survey_unvisited(group, root, &survey);
    return held_bytes >= least_bytes && held_bytes <= ROW_MAX_BYTES && !survey.has_awkward_leaf &&
           size.nodes <= EXPR_MAX_NODES && size.inputs + survey.reductions <= EXPR_MAX_INPUTS &&
           size.scalars <= EXPR_MAX_SCALARS && size.tables <= EXPR_MAX_TABLES;
}

static void begin_group(struct group *group, struct tensor *map, int first_axis)
{
    struct shape kept = map->shape;

    group->map = map;
    group->first_axis = kept.ndim = first_axis;
    group->axes = shape_all_axes(&map->shape) & ~shape_all_axes(&kept);
    group->rows = (struct window){map->shape};
    shape_dense_strides(&kept, group->rows.strides);
    group->has_failed = false;
    group->claim_count = group->copy_count = 0;
}

/* A single row is left alone, since the map would then run in one block of a GPU. */
static struct tensor *fuse(struct tensor *node, void *has_built)
{
    struct group group;

    for (int64_t axis = node->shape.ndim - 1; node->primitive == &primitive_store && axis > 0;
         axis--) {
        begin_group(&group, node, (int)axis);
        if (row_count(&group) < 2 || row_length(&group) < 2 ||
            row_length(&group) > ROW_MAX_LENGTH || !claim(&group, node->inputs[0]))
            continue;
        *(bool *)has_built = true;
        struct tensor *root = copy_node(&group, (struct frame){&node->shape}, node->inputs[0]);
        if (group.has_failed || node->graph->failed || !suits_one_kernel(&group, root) ||
            !is_light(&group, root))
            continue;
        node->primitive = &primitive_row_map;
        node->params = graph_copy_bytes(node->graph, &axis, sizeof axis);
        node->params_bytes = sizeof axis;
        node->inputs[0] = root;
    }
    return node;
}

void pass_fuse_rows(struct graph *graph)
{
    bool has_built = false;

    if (graph->failed)
        return;
    graph_count_users(graph);
    graph_rewrite(graph, fuse, &has_built);
    if (has_built)
        pass_drop_dead(graph);
}
