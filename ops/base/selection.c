#include "ops/base/selection.h"

#include <inttypes.h>

#include "core/graph/reduce.h"
#include "ops/base/arguments.h"
#include "ops/base/rearrange.h"
#include "ops/base/variables.h"

static void explain_bad_position(const struct check *check, int64_t status, struct error *err)
{
    error_record(err, ERROR_INVALID_ARGUMENT, check->param,
                 "position %" PRId64 "%s is out of range for an axis of length %" PRId64, status,
                 status == STATUS_DOUBTFUL - 1 ? " or more" : "", check->number);
}

static void explain_bad_entry(const struct check *check, int64_t status, struct error *err)
{
    error_record(err, ERROR_INVALID_ARGUMENT, check->param,
                 "entry %" PRId64 " of indices is out of range for an axis of length %" PRId64,
                 status, check->number);
    error_add_detail(err, "position", status);
}

static struct tensor *is_inside(struct tensor *positions, int64_t length)
{
    return tensor_binary(EXPR_AND, tensor_not(tensor_with_int(EXPR_LESS, positions, -length)),
                         tensor_with_int(EXPR_LESS, positions, length));
}

struct tensor *positions_checked(struct tensor *integers, int64_t length, const char *param)
{
    struct tensor *positions = as_positions(integers);

    tensor_check(tensor_first_true(tensor_not(is_inside(positions, length))),
                 (struct check){.explain = explain_bad_entry, .param = param, .number = length});
    return positions;
}

/* The error can give the value of a single one. */
static struct tensor *position_checked(struct tensor *integer, int64_t length)
{
    struct tensor *position = as_positions(integer);

    tensor_require(
        is_inside(position, length), position,
        (struct check){.explain = explain_bad_position, .param = "index", .number = length});
    return position;
}

static bool is_mask(const struct slice *entry)
{
    return entry->array && entry->array->dtype == DTYPE_BOOL;
}

static int axes_taken(const struct slice *entry)
{
    return is_mask(entry) ? entry->array->shape.ndim
                          : entry->kind == SLICE_RANGE || entry->kind == SLICE_POSITION;
}

/* An index on its way through the axes of an array. */
struct reading {
    struct call *call;
    const struct shape *shape;
    struct selection *selection;
    int axis;        /* the next of `shape` */
    int spare_count; /* the axes that no entry takes */
    /* Positions that stand side by side put their axes there, and otherwise in front. */
    int first_point, last_point, point_count;
};

static bool add_points(struct reading *reading, const struct slice *entry)
{
    struct selection *selection = reading->selection;
    const struct shape before = selection->points, *shape = &entry->array->shape;

    if (selection->mask || (is_mask(entry) && selection->has_positions))
        return call_refuse(
            reading->call, "index",
            "a mask must be the only array in an index; nonzero gives its positions");
    if (!is_mask(entry)) {
        selection->has_positions = true;
        return shape_broadcast(&selection->points, shape) ||
               call_refuse(reading->call, "index",
                           "index arrays of shapes %s and %s do not broadcast",
                           shape_format(&before).text, shape_format(shape).text);
    }
    selection->mask = tensor_flatten(entry->array);
    selection->points = (struct shape){1, {shape_count(shape)}};
    return shape->ndim > 0 || call_refuse(reading->call, "index", "a mask cannot be 0-d");
}

/* Finds all that does not depend on the lengths of the axes. */
static bool survey(struct reading *reading, const struct slice_list *index)
{
    int taken = 0, made = 0, ellipses = 0;

    for (int i = 0; i < index->count; i++) {
        const struct slice *entry = &index->items[i];

        taken += axes_taken(entry);
        made += entry->kind == SLICE_RANGE || entry->kind == SLICE_NEW_AXIS;
        ellipses += entry->kind == SLICE_ELLIPSIS;
        if (entry->kind != SLICE_POSITION)
            continue;
        if (reading->point_count++ == 0)
            reading->first_point = i;
        reading->last_point = i;
        if (entry->array && !add_points(reading, entry))
            return false;
    }
    reading->spare_count = reading->shape->ndim - taken;
    if (ellipses > 1)
        return call_refuse(reading->call, "index", "an index has at most one \"...\"");
    if (reading->spare_count < 0)
        return call_refuse(reading->call, "index",
                           "this index needs at least %d dimension%s, not shape %s", taken,
                           taken == 1 ? "" : "s", shape_format(reading->shape).text);
    return call_rank_fits(reading->call,
                          made + reading->spare_count + reading->selection->points.ndim, "index");
}

static int add_result_axis(struct selection *selection, int64_t length)
{
    selection->shape.dims[selection->shape.ndim] = length;
    return selection->shape.ndim++;
}

static void add_source_axis(struct selection *selection, int64_t length, struct selected_axis axis)
{
    selection->axes[selection->source.ndim] = axis;
    selection->source.dims[selection->source.ndim++] = length;
}

static int64_t clamp_bound(int64_t bound, int64_t length, bool backwards)
{
    if (bound < 0)
        return MAX(bound + length, -(int64_t)backwards);
    return MIN(bound, length - backwards);
}

static void read_range(struct reading *reading, const struct slice *range)
{
    const int64_t length = reading->shape->dims[reading->axis++];
    const bool backwards = range->step < 0;
    const int64_t step = MAX(range->step, -INT64_MAX);
    const int64_t start = range->has_start ? clamp_bound(range->start, length, backwards)
                                           : (backwards ? length - 1 : 0);
    const int64_t stop =
        range->has_stop ? clamp_bound(range->stop, length, backwards) : (backwards ? -1 : length);
    const int64_t span = MAX(backwards ? start - stop : stop - start, 0);
    const int64_t count = divide_up(span, backwards ? -step : step);

    add_source_axis(reading->selection, length,
                    (struct selected_axis){start, count > 1 ? step : 1,
                                           add_result_axis(reading->selection, count)});
}

static void read_spare_axes(struct reading *reading)
{
    for (; reading->spare_count > 0; reading->spare_count--)
        read_range(reading, &(struct slice){.step = 1});
}

static void read_mask(struct reading *reading, const struct shape *mask)
{
    struct shape covered = {mask->ndim};

    for (int i = 0; i < mask->ndim; i++)
        covered.dims[i] = reading->shape->dims[reading->axis++];
    if (!shape_equal(&covered, mask))
        call_refuse(reading->call, "index", "a mask of shape %s does not match axes of shape %s",
                    shape_format(mask).text, shape_format(&covered).text);
    add_source_axis(reading->selection, shape_count(&covered),
                    (struct selected_axis){0, 1, reading->selection->points_axis});
}

static void read_position(struct reading *reading, const struct slice *entry)
{
    const int64_t length = reading->shape->dims[reading->axis];
    struct selected_axis axis = {.becomes = -1};

    if (entry->array)
        axis.positions = entry->array->shape.ndim > 0
                             ? positions_checked(entry->array, length, "index")
                             : position_checked(entry->array, length);
    else if (entry->start >= -length && entry->start < length)
        axis.start = entry->start + (entry->start < 0 ? length : 0);
    else
        call_refuse(reading->call, "index",
                    "position %" PRId64 " is out of range for axis %d of shape %s", entry->start,
                    reading->axis, shape_format(reading->shape).text);
    reading->axis++;
    add_source_axis(reading->selection, length, axis);
}

static void place_points(struct selection *selection)
{
    selection->points_axis = selection->shape.ndim;
    for (int i = 0; i < selection->points.ndim; i++)
        add_result_axis(selection, selection->points.dims[i]);
}

bool call_selection(struct call *call, const struct shape *shape, const struct slice_list *index,
                    struct selection *selection)
{
    struct reading reading = {call, shape, selection};
    struct graph *graph = call->graph;

    *selection = (struct selection){0};
    if (!survey(&reading, index))
        return false;
    const bool are_apart = reading.last_point - reading.first_point >= reading.point_count;
    for (int i = 0; i < index->count; i++) {
        const struct slice *entry = &index->items[i];

        if (i == (are_apart ? 0 : reading.first_point))
            place_points(selection);
        if (entry->kind == SLICE_RANGE)
            read_range(&reading, entry);
        else if (entry->kind == SLICE_ELLIPSIS)
            read_spare_axes(&reading);
        else if (entry->kind == SLICE_NEW_AXIS)
            add_result_axis(selection, 1);
        else if (is_mask(entry))
            read_mask(&reading, &entry->array->shape);
        else
            read_position(&reading, entry);
    }
    read_spare_axes(&reading);
    return !graph->failed &&
           graph_require(graph, shape_check(&selection->shape, DTYPE_BOOL, "index", graph->err));
}

struct window selection_window(const struct selection *selection, const struct window *whole)
{
    struct window part = {selection->shape, whole->offset};

    for (int i = 0; i < selection->source.ndim; i++) {
        const struct selected_axis *axis = &selection->axes[i];

        if (shape_count(&part.shape) > 0)
            part.offset += axis->start * whole->strides[i];
        if (axis->becomes >= 0)
            part.strides[axis->becomes] = axis->step * whole->strides[i];
    }
    return part;
}

struct tensor *selection_align(const struct selection *selection, struct tensor *per_point)
{
    const int after = selection->shape.ndim - selection->points_axis - selection->points.ndim;

    return with_trailing_axes(per_point, per_point->shape.ndim > 0 ? after : 0);
}

struct tensor *selection_offsets(struct graph *graph, const struct selection *selection,
                                 const struct window *whole)
{
    const struct window part = selection_window(selection, whole);
    struct tensor *offsets = tensor_positions(graph, &part);

    for (int i = 0; i < selection->source.ndim; i++) {
        struct tensor *positions = selection->axes[i].positions;

        if (!positions)
            continue;
        /* With a smaller shape, the passes would store these with a launch of their own. */
        positions = tensor_broadcast(selection_align(selection, positions), &part.shape);
        positions = positions_from_start(positions, selection->source.dims[i]);
        offsets = tensor_binary(EXPR_ADD, offsets,
                                tensor_with_int(EXPR_MULTIPLY, positions, whole->strides[i]));
    }
    return offsets;
}
