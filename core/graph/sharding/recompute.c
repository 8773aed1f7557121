#include "core/graph/sharding/recompute.h"

/* Beyond this many nodes, the rest of an expression is computed where it belongs, and sent. */
enum { MAX_NODES = 256 };

struct recomputation {
    struct partition *partition;
    int member, count;
    struct done {
        const struct tensor *node;
        struct box box;
        struct tensor *tensor;
    } * done;
    int done_count;
};

static struct tensor *compute(struct recomputation *work, const struct spread *value,
                              const struct box *box);

static struct tensor *compute_input(struct recomputation *work, const struct tensor *node,
                                    int input, const struct box *box)
{
    return compute(work, partition_value(work->partition, node->inputs[input]), box);
}

struct tensor *recompute_function(struct graph *local, const struct tensor *node,
                                  const struct box *box, struct tensor **inputs)
{
    struct tensor model = *node;

    model.shape = box->shape;
    model.device = local->device;
    model.inputs = inputs;
    model.params_bytes = 0;
    return graph_add(local, &model);
}

static struct tensor *compute_function(struct recomputation *work, const struct tensor *node,
                                       const struct box *box)
{
    struct tensor *inputs[3] = {0};

    for (int i = 0; i < node->input_count; i++) {
        const struct shape *shape = &node->inputs[i]->shape;
        const struct box needed =
            i < tensor_argument_count(node) ? box_of_argument(box, shape) : box_of(shape);

        inputs[i] = compute_input(work, node, i, &needed);
    }
    return recompute_function(work->partition->local, node, box, inputs);
}

/* Stores and moves change no value. */
static const struct spread *source_of(const struct partition *partition, const struct spread *value)
{
    while (value->node && (value->node->primitive == &primitive_store ||
                           value->node->primitive == &primitive_move))
        value = partition_value(partition, value->node->inputs[0]);
    return value;
}

static bool is_computed(const struct spread *value)
{
    return value->node &&
           (tensor_is_expression(value->node) || value->node->kind == NODE_EMPTY ||
            value->node->kind == NODE_WINDOW || value->node->primitive == &primitive_update);
}

/* Repeated elements travel once. */
static struct tensor *bring(struct tensor *x, struct device *device)
{
    const struct window window = tensor_layout(x);
    const struct box all = box_of(&x->shape);
    const struct box once = box_collapse(all, x->kind == NODE_WINDOW ? window_repeats(&window) : 0);

    return tensor_broadcast(tensor_to_device(box_crop(x, &all, &once), device), &x->shape);
}

static struct tensor *compute_window(struct recomputation *work, const struct tensor *node,
                                     const struct box *box)
{
    const struct spread *base =
        source_of(work->partition, partition_value(work->partition, node->inputs[0]));
    const struct shape *shape = &base->shape;
    struct window window = tensor_layout(node);
    struct placement placement;

    if (node->dtype == base->dtype && (is_computed(base) || base->kind != SPREAD_PLAIN) &&
        window_place(&window, shape, &placement)) {
        const struct box behind = box_behind(box, &placement, shape->ndim);

        window = box_window_within(box, &placement, &behind);
        return tensor_window(compute(work, base, &behind), &window);
    }
    for (int i = 0; i < window.shape.ndim; i++)
        window_slice(&window, i, box->starts[i], box->shape.dims[i], 1);
    if (base->kind == SPREAD_PLAIN && (!base->node || !tensor_is_expression(base->node)))
        return base->plain->kind == NODE_WINDOW
                   ? NULL
                   : bring(tensor_window_as(base->plain, node->dtype, &window),
                           work->partition->local->device);
    const struct box all = box_of(shape);
    return tensor_window_as(graph_unwindowed(compute(work, base, &all)), node->dtype, &window);
}

static struct tensor *compute_update(struct recomputation *work, const struct tensor *node,
                                     const struct box *box)
{
    struct window part = window_unpack(node->params);
    struct placement placement;
    struct box values;
    const enum clipping clipping = window_place(&part, &node->shape, &placement)
                                       ? box_clip(box, &part.shape, &placement, &values)
                                       : CLIP_IRREGULAR;

    if (clipping == CLIP_IRREGULAR)
        return NULL;
    struct tensor *x = compute_input(work, node, 1, box);
    if (clipping == CLIP_NOTHING)
        return x;
    part = box_window_within(&values, &placement, box);
    return tensor_update(x, &part, compute_input(work, node, 0, &values));
}

/* NULL if it cannot be done. */
static struct tensor *compute_node(struct recomputation *work, const struct tensor *node,
                                   const struct box *box)
{
    struct graph *graph = work->partition->local;
    struct window window = tensor_layout(node);

    if (node->kind == NODE_WINDOW)
        return compute_window(work, node, box);
    if (node->kind == NODE_PRIMITIVE)
        return compute_update(work, node, box);
    if (node->kind != NODE_INDEX)
        return compute_function(work, node, box);
    for (int i = 0; i < window.shape.ndim; i++)
        window_slice(&window, i, box->starts[i], box->shape.dims[i], 1);
    return tensor_positions(graph, &window);
}

static struct tensor *find_done(const struct recomputation *work, const struct tensor *node,
                                const struct box *box)
{
    for (const struct done *done = work->done; done < work->done + work->done_count; done++)
        if (done->node == node && box_holds(&done->box, box) && box_holds(box, &done->box))
            return done->tensor;
    return NULL;
}

static struct tensor *compute(struct recomputation *work, const struct spread *value,
                              const struct box *box)
{
    struct graph *graph = work->partition->local;
    struct tensor *x = NULL;

    if (graph->failed || shape_count(&box->shape) == 0)
        return tensor_empty(graph, value->dtype, &box->shape);
    value = source_of(work->partition, value);
    if (value->kind != SPREAD_PLAIN) {
        const struct holding *copy = spread_copy_for(value, work->member);
        const struct box held = box_collapse(*box, value->repeats);

        return tensor_broadcast(bring(box_crop(copy->tensor, &copy->box, &held), graph->device),
                                &box->shape);
    }
    if (is_computed(value) && !(x = find_done(work, value->node, box)) &&
        work->count++ < MAX_NODES && (x = compute_node(work, value->node, box)))
        work->done[work->done_count++] = (struct done){value->node, *box, x};
    const struct box all = box_of(&value->shape);
    return x ? x : bring(box_crop(value->plain, &all, box), graph->device);
}

struct tensor *recompute_box(struct partition *partition, const struct spread *plain, int member,
                             const struct box *box)
{
    struct done done[MAX_NODES];

    partition_enter(partition, member);
    return compute(&(struct recomputation){partition, member, .done = done}, plain, box);
}
