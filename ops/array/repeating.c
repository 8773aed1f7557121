/* Operations that repeat elements, or take them round in a circle. */
#include <inttypes.h>

#include "core/graph/reduce.h"
#include "ops/base/arguments.h"
#include "ops/base/rearrange.h"

struct roll_args {
    struct tensor *x;
    struct int_list shift, axis;
};

static const struct param roll_params[] = {
    {PARAM(roll_args, x, PARAM_ARRAY), .required = true, .doc = "Any array."},
    {PARAM(roll_args, shift, PARAM_INTS), .required = true,
     .doc = "Towards the end: one for all the axes, or one for each."},
    {PARAM(roll_args, axis, PARAM_INTS),
     .doc = "An axis or a list. By default, `x` is rolled as if it were flat."},
    {0},
};

static void infer_roll(struct call *call)
{
    const struct roll_args *args = call->args;
    const bool is_flat = !call_has(call, &args->axis);
    const struct int_list *shifts = &args->shift;
    const struct int_list *axes = is_flat ? &(const struct int_list){1} : &args->axis;
    struct tensor *x = is_flat ? tensor_flatten(args->x) : args->x;
    const int count = axes->count == 1 ? shifts->count : axes->count;
    int64_t totals[MAX_DIMS] = {0};

    if (shifts->count != count && shifts->count != 1) {
        call_refuse(call, "shift", "there are %d shifts for %d axes", shifts->count, count);
        return;
    }
    for (int i = 0; i < count; i++) {
        int axis = 0;

        if (!call_axis(call, &x->shape, axes->items[i % axes->count], "axis", &axis))
            return;
        totals[axis] += shifts->items[i % shifts->count] % MAX(x->shape.dims[axis], 1);
    }
    call->results[0] = tensor_reshape(roll_axes(x, totals), &args->x->shape);
}

/* Makes `axis` that many times as long, by repeating each block of the axes from `first` on. */
static struct tensor *repeat_blocks(struct tensor *x, int axis, int first, int64_t times)
{
    struct shape shape = x->shape;

    if (x->graph->failed || times == 1)
        return x;
    if (__builtin_mul_overflow(shape.dims[axis], times, &shape.dims[axis]))
        shape.dims[axis] = INT64_MAX;
    if (!graph_require(x->graph, shape_check(&shape, x->dtype, NULL, x->graph->err)) ||
        shape_count(&shape) == 0)
        return tensor_empty(x->graph, x->dtype, &shape);
    const int64_t block = shape_span(&x->shape, first, shape.ndim);
    const struct window copies = {
        {3, {shape_span(&x->shape, 0, first), times, block}}, 0, {block, 0, 1}};
    return tensor_reshape(tensor_window(x, &copies), &shape);
}

struct tile_args {
    struct tensor *x;
    struct int_list reps;
};

static const struct param tile_params[] = {
    {PARAM(tile_args, x, PARAM_ARRAY), .required = true, .doc = "Any array."},
    {PARAM(tile_args, reps, PARAM_INTS), .required = true, AT_LEAST(0),
     .doc = "How many copies go along each of the last axes, which are added if need be."},
    {0},
};

static void infer_tile(struct call *call)
{
    const struct tile_args *args = call->args;
    struct shape reps, shape = args->x->shape;

    if (!call_shape(call, &args->reps, "reps", &reps))
        return;
    struct shape ones = {reps.ndim};
    for (int i = 0; i < reps.ndim; i++)
        ones.dims[i] = 1;
    shape_broadcast(&shape, &ones);
    struct tensor *x = tensor_reshape(args->x, &shape);
    for (int i = 1; i <= reps.ndim; i++)
        x = repeat_blocks(x, shape.ndim - i, shape.ndim - i, reps.dims[reps.ndim - i]);
    call->results[0] = x;
}

struct repeat_args {
    struct tensor *x, *repeats;
    int64_t axis;
};

static const struct param repeat_params[] = {
    {PARAM(repeat_args, x, PARAM_ARRAY), .required = true, .doc = "Any array."},
    {PARAM(repeat_args, repeats, PARAM_ARRAY), .required = true, .kinds = KINDS_INTEGER,
     .own_dtype = true, .doc = "One count, or a vector with one for each position of the axis."},
    {PARAM(repeat_args, axis, PARAM_INT), .no_default = true,
     .doc = "By default, `x` is flattened."},
    {0},
};

static void explain_bad_count(const struct check *check, int64_t status, struct error *err)
{
    error_record(err, ERROR_INVALID_ARGUMENT, check->param,
                 "entry %" PRId64 " of repeats is negative, or makes the result too large", status);
    error_add_detail(err, "position", status);
}

/* Leaves the end of each position's run in `memo`, unless the call spelt out one count. */
static struct tensor *measure_repeat(struct call *call)
{
    struct repeat_args *args = call->args;
    const struct shape *given = &args->repeats->shape;
    int axis = 0;

    if (!call_axis_or_flatten(call, &args->x, &args->axis, &axis))
        return NULL;
    const struct shape line = {1, {args->x->shape.dims[axis]}};
    args->axis = axis;
    call->memo = NULL;
    if (given->ndim > 1 || (shape_count(given) != 1 && !shape_equal(given, &line))) {
        call_refuse(call, "repeats", "repeats must be one count or %" PRId64 ", not shape %s",
                    line.dims[0], shape_format(given).text);
        return NULL;
    }
    if (shape_count(given) == 1 && tensor_has_value(args->repeats))
        return NULL;
    struct tensor *counts = tensor_broadcast(as_positions(args->repeats), &line);
    call->memo = tensor_running_sum(counts, 0);
    struct tensor *largest = tensor_binary(EXPR_MAXIMUM, counts, call->memo);
    struct tensor *bad =
        tensor_binary(EXPR_OR, tensor_with_int(EXPR_LESS, counts, 0),
                      tensor_not(tensor_with_int(EXPR_LESS, largest, MAX_ARRAY_BYTES)));
    tensor_check(tensor_first_true(bad),
                 (struct check){.explain = explain_bad_count, .param = "repeats"});
    return mask_total(call->memo);
}

static void infer_repeat(struct call *call)
{
    const struct repeat_args *args = call->args;
    const int axis = (int)args->axis;

    if (call->memo) {
        const int64_t length = call->length < 0 ? args->x->shape.dims[axis] : call->length;
        struct tensor *sources = tensor_search(call->memo, tensor_iota(call->graph, length, 0));

        call->results[0] = take_along(args->x, sources, axis);
        return;
    }
    const int64_t times = scalar_cast(args->repeats->value, args->repeats->dtype, DTYPE_INT64).i;
    if (times < 0)
        call_refuse(call, "repeats", "repeats is negative, or makes the result too large");
    call->results[0] = repeat_blocks(args->x, axis, axis + 1, times);
}

const struct op repeating_ops[] = {
    {"roll", "Shift elements along axes. Those that leave at one end come back at the other.",
     "{\"x\": [1, 2, 3], \"shift\": 1}", TAKES(roll), .infer = infer_roll},
    {"tile", "Repeat the whole array.", "{\"x\": [1, 2], \"reps\": [2, 3]}", TAKES(tile),
     .infer = infer_tile},
    {"repeat", "Repeat each position of an axis.", "{\"x\": [4, 5, 6], \"repeats\": [2, 0, 1]}",
     TAKES(repeat), .measure = measure_repeat, .infer = infer_repeat},
    {0},
};
