/* Windows and updates. A window's elements stay where they are, as far as one cut can say that. */
#include <stdlib.h>

#include "core/graph/sharding/fetch.h"
#include "core/graph/sharding/rules.h"

/* The axis of the window that takes the longest steps along an axis of its array, or -1. */
static int driver_of(const struct placement *placement, int ndim, int axis)
{
    int driver = -1;

    for (int i = 0; i < ndim; i++)
        if (llabs(placement->steps[i][axis]) >
            (driver < 0 ? 0 : llabs(placement->steps[driver][axis])))
            driver = i;
    return driver;
}

/* Each position goes to the member that has its first element. */
static const struct sharding *sharding_of_window(struct partition *partition,
                                                 const struct spread *base,
                                                 const struct shape *shape,
                                                 const struct placement *placement)
{
    const int cut = spread_axis(base), driver = driver_of(placement, shape->ndim, cut);
    const int64_t step = driver < 0 ? 0 : placement->steps[driver][cut];
    int axis = MAX(driver, 0);

    if (shape_count(shape) == 1 && driver < 0)
        return partition_alike(partition, base->sharding, shape, REPLICATED);
    while (driver < 0 && shape->dims[axis] == 1)
        axis++;
    struct sharding *sharding = partition_evenly(partition, base->sharding, shape, axis);
    for (int i = 0; sharding && step >= 0 && i < sharding->count; i++) {
        const int64_t passed = MAX(base->sharding->shards[i].stop - placement->starts[cut], 0);
        const int64_t stop = step > 0 ? divide_up(passed, step) : passed > 0 ? INT64_MAX : 0;

        sharding->shards[i].start = i > 0 ? sharding->shards[i - 1].stop : 0;
        sharding->shards[i].stop = MIN(stop, shape->dims[axis]);
    }
    return sharding;
}

/* The window has no repeats. */
static bool select_placed(struct partition *partition, const struct spread *base,
                          const struct window *window, struct spread *result)
{
    struct placement placement;

    if (base->kind != SPREAD_CUT || !window_place(window, &base->shape, &placement))
        return false;
    *result = spread_new(partition, base->dtype, &window->shape,
                         sharding_of_window(partition, base, &window->shape, &placement));
    struct want *wants = wants_new(partition, (size_t)result->count);
    for (int i = 0; wants && i < result->count; i++) {
        const struct holding *holding = &result->holdings[i];
        const struct box behind = box_behind(&holding->box, &placement, base->shape.ndim);
        const struct box *own = &base->holdings[i].box;

        if (shape_count(&holding->box.shape) > 0)
            wants[i] = (struct want){base, holding->member,
                                     !base->repeats && box_holds(own, &behind) ? *own : behind};
    }
    wants_fetch(partition, wants, (size_t)result->count);
    for (int i = 0; wants && i < result->count; i++) {
        struct holding *holding = &result->holdings[i];

        if (holding->tensor)
            continue;
        const struct window own = box_window_within(&holding->box, &placement, &wants[i].box);
        holding->tensor = tensor_window(wants[i].tensor, &own);
    }
    return true;
}

static struct tensor *reinterpret(struct tensor *x, enum dtype dtype, const struct window *window)
{
    return x->dtype == dtype ? tensor_window(x, window)
                             : tensor_window_as(graph_unwindowed(x), dtype, window);
}

/* The same bytes as a matrix of `dtype` that is cut between its columns, with a row for all that
 * comes before the cut. */
static struct spread as_rows(struct partition *partition, const struct spread *base,
                             enum dtype dtype)
{
    const int axis = spread_axis(base);
    const int64_t step = shape_span(&base->shape, axis + 1, base->shape.ndim);
    const int64_t from = (int64_t)dtype_size(base->dtype), to = (int64_t)dtype_size(dtype);
    const struct shape shape = {
        2, {shape_span(&base->shape, 0, axis), base->shape.dims[axis] * step * from / to}};
    struct sharding *whole_items = partition_alike(partition, base->sharding, &base->shape, axis);
    struct sharding *sharding = partition_alike(partition, base->sharding, &shape, 1);

    for (int i = 0; sharding && i < sharding->count; i++) {
        struct shard *shard = &whole_items->shards[i];

        shard->start = i > 0 ? shard[-1].stop : 0;
        while (shard->stop * step * from % to != 0)
            shard->stop++;
        sharding->shards[i].start = shard->start * step * from / to;
        sharding->shards[i].stop = shard->stop * step * from / to;
    }
    const struct spread laid = spread_lay(partition, base, whole_items);
    const struct spread rows = spread_new(partition, dtype, &shape, sharding);
    for (int i = 0; i < rows.count; i++) {
        const struct window all = window_of(&rows.holdings[i].box.shape);

        if (!rows.holdings[i].tensor)
            rows.holdings[i].tensor = reinterpret(laid.holdings[i].tensor, dtype, &all);
    }
    return rows;
}

static bool has_whole_rows(const struct spread *base, enum dtype dtype)
{
    const int64_t row = shape_span(&base->shape, spread_axis(base), base->shape.ndim);

    return (size_t)row * dtype_size(base->dtype) % dtype_size(dtype) == 0;
}

/* Any window can be placed in one long row, which an array is once its first axis is the cut. */
static bool select_cut(struct partition *partition, const struct spread *base, enum dtype dtype,
                       const struct window *window, struct spread *result)
{
    if (dtype == base->dtype && select_placed(partition, base, window, result))
        return true;
    struct spread rows = *base;
    if (has_whole_rows(base, dtype)) {
        rows = as_rows(partition, base, dtype);
        if (select_placed(partition, &rows, window, result))
            return true;
    }
    int first = 0;
    while (first < base->shape.ndim - 1 && base->shape.dims[first] == 1)
        first++;
    rows = spread_lay(partition, base,
                      partition_evenly(partition, base->sharding, &base->shape, first));
    if (rows.kind != SPREAD_CUT || !has_whole_rows(&rows, dtype))
        return false;
    rows = as_rows(partition, &rows, dtype);
    return select_placed(partition, &rows, window, result);
}

static void select_whole(struct partition *partition, const struct spread *base, enum dtype dtype,
                         const struct window *window, struct spread *result)
{
    const struct spread copies = spread_lay(partition, base, base->sharding);

    *result = spread_new(partition, dtype, &window->shape, base->sharding);
    for (int i = 0; i < result->count; i++)
        if (!result->holdings[i].tensor)
            result->holdings[i].tensor = reinterpret(copies.holdings[i].tensor, dtype, window);
}

bool rule_for_window(struct partition *partition, const struct tensor *node, struct spread *result)
{
    const struct spread *base = partition_value(partition, node->inputs[0]);
    struct window window = tensor_layout(node);
    const axis_set repeats = window_repeats(&window);

    if (shape_count(&node->shape) == 0) {
        const int axis = node->shape.ndim == base->shape.ndim ? MAX(spread_axis(base), 0) : 0;

        *result = spread_new(partition, node->dtype, &node->shape,
                             partition_evenly(partition, base->sharding, &node->shape, axis));
        return true;
    }
    window.shape = box_collapse(box_of(&node->shape), repeats).shape;
    if (base->kind == SPREAD_WHOLE)
        select_whole(partition, base, node->dtype, &window, result);
    else if (!select_cut(partition, base, node->dtype, &window, result))
        return false;
    result->shape = node->shape;
    result->repeats = repeats;
    return true;
}

/* The array's own cut, or else the axis that the values' cut runs along. */
static const struct sharding *sharding_of_update(struct partition *partition,
                                                 const struct tensor *node,
                                                 const struct placement *placement)
{
    const struct spread *values = partition_value(partition, node->inputs[0]);
    const struct spread *x = partition_value(partition, node->inputs[1]);
    const int cut = spread_axis(values);

    if (x->kind == SPREAD_CUT)
        return x->sharding;
    if (cut < 0)
        return rule_replicas(partition, node);
    int axis = 0;
    for (int i = node->shape.ndim - 1; i >= 0; i--)
        axis = placement->steps[cut][i] != 0 ? i : axis;
    if (node->shape.ndim == 0)
        return partition_alike(partition, values->sharding, &node->shape, REPLICATED);
    return (node->shape.dims[axis] == values->shape.dims[cut] ? partition_alike : partition_evenly)(
        partition, values->sharding, &node->shape, axis);
}

bool rule_for_update(struct partition *partition, const struct tensor *node, struct spread *result)
{
    const struct window part = window_unpack(node->params);
    struct placement placement;

    if (!window_place(&part, &node->shape, &placement))
        return false;
    const struct sharding *sharding = sharding_of_update(partition, node, &placement);
    const int count = sharding ? sharding->count : 0;
    struct want *olds = wants_new(partition, 2 * (size_t)count);
    if (!sharding || !olds)
        return false;
    struct want *values = olds + count;
    *result = spread_new(partition, node->dtype, &node->shape, sharding);
    for (int i = 0; i < result->count; i++) {
        const struct holding *holding = &result->holdings[i];
        const enum clipping clipping =
            box_clip(&holding->box, &part.shape, &placement, &values[i].box);

        if (clipping == CLIP_IRREGULAR)
            return false;
        olds[i] = (struct want){partition_value(partition, node->inputs[1]), holding->member,
                                holding->box};
        values[i].from = clipping == CLIP_BOX ? partition_value(partition, node->inputs[0]) : NULL;
        values[i].member = holding->member;
    }
    wants_fetch(partition, olds, 2 * (size_t)count);
    for (int i = 0; i < result->count; i++) {
        struct holding *holding = &result->holdings[i];

        partition_enter(partition, holding->member);
        holding->tensor = olds[i].tensor;
        if (!values[i].from)
            continue;
        const struct window own = box_window_within(&values[i].box, &placement, &holding->box);
        holding->tensor = tensor_update(holding->tensor, &own, values[i].tensor);
    }
    return true;
}
