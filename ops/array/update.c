/* Writing to the elements that an index selects. */
#include <inttypes.h>

#include "core/graph/reduce.h"
#include "ops/base/arguments.h"
#include "ops/base/bin_sums.h"
#include "ops/base/casts.h"
#include "ops/base/order_keys.h"
#include "ops/base/rearrange.h"
#include "ops/base/selection.h"
#include "ops/base/variables.h"

enum update_reducer { UPDATE_ASSIGN, UPDATE_SUM, UPDATE_MIN, UPDATE_MAX };

struct update_args {
    struct tensor *x, *values;
    struct slice_list index;
    int reducer;
};

static const struct param update_params[] = {
    {PARAM(update_args, x, PARAM_ARRAY), .required = true, .doc = "Any array."},
    {PARAM(update_args, index, PARAM_SLICES), .required = true, OR_INDEX_ARRAY,
     .doc = "As for `index`. Its only array may also be a mask of bools."},
    {PARAM(update_args, values, PARAM_ARRAY), .required = true,
     .doc = "Broadcasts to what is selected, and takes the dtype of `x`, with a warning if that "
            "changes a value."},
    {PARAM(update_args, reducer, PARAM_ENUM),
     .choices = (const char *const[]){"assign", "sum", "min", "max", NULL},
     .doc = "How an element meets its values. Of several that are assigned to one, the last wins."},
    {0},
};

static struct tensor *combine(enum update_reducer reducer, struct tensor *old,
                              struct tensor *values)
{
    switch (reducer) {
    case UPDATE_ASSIGN:
        break;
    case UPDATE_SUM:
        return tensor_binary(old->dtype == DTYPE_BOOL ? EXPR_OR : EXPR_ADD, old, values);
    case UPDATE_MIN:
        return tensor_binary(EXPR_MINIMUM, old, values);
    case UPDATE_MAX:
        return tensor_binary(EXPR_MAXIMUM, old, values);
    }
    return values;
}

static void explain_mask_count(const struct check *check, int64_t status, struct error *err)
{
    error_record(err, ERROR_INVALID_ARGUMENT, check->param,
                 "the mask selects %" PRId64 " positions, and values has %" PRId64 " for them",
                 status, check->number);
}

/* Values with one for each true element of the mask get one for each of its elements. */
static struct tensor *spread_over_mask(const struct selection *selection, struct tensor *values)
{
    const int axis = selection->points_axis - (selection->shape.ndim - values->shape.ndim);

    if (axis < 0 || values->shape.dims[axis] == 1)
        return values;
    const int64_t count = values->shape.dims[axis];
    struct tensor *ranks = mask_ranks(selection->mask), *total = mask_total(ranks);
    tensor_require(
        tensor_with_int(EXPR_EQUAL, total, count), total,
        (struct check){.explain = explain_mask_count, .param = "values", .number = count});
    return take_along(values, tensor_with_int(EXPR_SUBTRACT, ranks, 1), axis);
}

static struct tensor *fit_values(struct call *call, const struct selection *selection)
{
    const struct update_args *args = call->args;
    struct tensor *values = cast_implicitly(args->values, args->x->dtype);
    struct window trimmed = window_of(&values->shape);
    struct shape both = selection->shape;

    while (trimmed.shape.ndim > both.ndim && trimmed.shape.dims[0] == 1)
        window_pick(&trimmed, 0, 0);
    values = tensor_reshape(values, &trimmed.shape);
    if (selection->mask && values->shape.ndim <= both.ndim)
        values = spread_over_mask(selection, values);
    if (!shape_broadcast(&both, &values->shape) || !shape_equal(&both, &selection->shape))
        call_refuse(call, "values", "values of shape %s do not fit a selection of %sshape %s",
                    shape_format(&args->values->shape).text, selection->mask ? "at most " : "",
                    shape_format(&selection->shape).text);
    return tensor_broadcast(values, &selection->shape);
}

static struct tensor *update_window(struct tensor *x, const struct selection *selection,
                                    struct tensor *values, enum update_reducer reducer)
{
    const struct window whole = window_of(&selection->source);
    struct window part = selection_window(selection, &whole);
    struct tensor *old = tensor_window(x, &part);

    values = combine(reducer, old, values);
    if (selection->mask)
        values = tensor_where(selection_align(selection, selection->mask), values, old);
    if (window_equal(&part, &whole))
        return values;
    for (int i = 0; i < part.shape.ndim; i++)
        if (part.strides[i] < 0) {
            window_slice(&part, i, part.shape.dims[i] - 1, part.shape.dims[i], -1);
            values = reversed_along(values, i);
        }
    return tensor_update(x, &part, values);
}

/* For each point, whether no later one has the same positions. */
static struct tensor *is_last_of_equals(struct graph *graph, const struct selection *selection)
{
    const struct window points = window_of(&selection->points);
    struct tensor *numbers = tensor_index(graph, &points.shape, points.strides);
    struct tensor *cells = tensor_int(graph, 0);
    int64_t cell_count = 1;

    for (int i = 0; i < selection->source.ndim; i++) {
        const int64_t length = selection->source.dims[i];

        if (!selection->axes[i].positions)
            continue;
        cells = tensor_binary(EXPR_ADD, tensor_with_int(EXPR_MULTIPLY, cells, length),
                              positions_from_start(selection->axes[i].positions, length));
        cell_count *= length;
    }
    struct tensor *lasts = tensor_scatter(numbers, cells, cell_count, SCATTER_MAX);
    return tensor_binary(EXPR_EQUAL, tensor_gather(lasts, cells), numbers);
}

static struct tensor *scatter_sums(struct tensor *x, struct tensor *offsets, struct tensor *values)
{
    if (dtype_is(x->dtype, KINDS_EXACT))
        return tensor_cast(tensor_scatter_into(tensor_cast(x, DTYPE_INT64),
                                               tensor_cast(values, DTYPE_INT64), offsets,
                                               SCATTER_ADD),
                           x->dtype);
    struct tensor *sums = bin_sums(values, offsets, shape_count(&x->shape));
    /* Adding a zero would take the sign from -0. */
    return tensor_where(sums, tensor_cast(tensor_binary(EXPR_ADD, x, sums), x->dtype), x);
}

/* The kernel takes maxima only, and inverting the keys reverses their order. */
static struct tensor *scatter_extremes(struct tensor *x, struct tensor *offsets,
                                       struct tensor *values, bool is_max)
{
    const int64_t inversion = is_max ? 0 : -1;
    struct tensor *before = tensor_with_int(EXPR_XOR, order_key_of(x, is_max), inversion);
    struct tensor *keys = tensor_with_int(EXPR_XOR, order_key_of(values, is_max), inversion);
    struct tensor *after = tensor_scatter_into(before, keys, offsets, SCATTER_MAX);

    return order_key_value(tensor_with_int(EXPR_XOR, after, inversion), x->dtype);
}

/* `x` is flat. */
static struct tensor *update_positions(struct tensor *x, const struct selection *selection,
                                       struct tensor *values, enum update_reducer reducer)
{
    struct graph *graph = x->graph;
    const struct window whole = window_of(&selection->source);
    struct tensor *offsets = selection_offsets(graph, selection, &whole);

    if (shape_count(&selection->points) == 1)
        return tensor_scatter_into(x, combine(reducer, tensor_gather(x, offsets), values), offsets,
                                   SCATTER_STORE);
    if (reducer == UPDATE_SUM)
        return scatter_sums(x, offsets, values);
    if (reducer != UPDATE_ASSIGN)
        return scatter_extremes(x, offsets, values, reducer == UPDATE_MAX);
    struct tensor *wins = selection_align(selection, is_last_of_equals(graph, selection));
    return tensor_scatter_into(x, values, tensor_where(wins, offsets, tensor_int(graph, -1)),
                               SCATTER_STORE);
}

static void infer_update(struct call *call)
{
    const struct update_args *args = call->args;
    struct tensor *x = args->x;
    struct selection selection;

    if (args->reducer >= UPDATE_MIN && dtype_is(x->dtype, KIND_COMPLEX))
        call_refuse(call, "reducer", "min and max update real arrays, not %s",
                    dtype_name(x->dtype));
    if (!call_selection(call, &x->shape, &args->index, &selection))
        return;
    struct tensor *values = fit_values(call, &selection);
    if (!call->graph->failed && shape_count(&x->shape) > 0 && shape_count(&selection.shape) > 0)
        x = selection.has_positions
                ? update_positions(tensor_flatten(x), &selection, values, args->reducer)
                : update_window(x, &selection, values, args->reducer);
    call->results[0] = tensor_reshape(x, &args->x->shape);
}

const struct op update_ops[] = {
    {"update",
     "Give `x` with the elements that an index selects replaced, or combined with values.",
     "{\"x\": [1.0, 2, 3], \"index\": [{\"dtype\": \"int64\", \"data\": [2, 0, 2]}], "
     "\"values\": [10, 20, 30], \"reducer\": \"sum\"}",
     TAKES(update), .infer = infer_update},
    {0},
};
