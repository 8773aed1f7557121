/* Arrays made from a few numbers. They are expressions, so a program need never store them. */
#include "ops/array/creation.h"

#include <assert.h>
#include <math.h>

#include "ops/base/arguments.h"
#include "ops/base/casts.h"
#include "ops/base/rearrange.h"
#include "ops/base/variables.h"

struct full_args {
    struct int_list shape;
    struct tensor *value;
    enum dtype dtype;
};

static const struct param full_params[] = {
    {PARAM(full_args, shape, PARAM_INTS), .required = true, AT_LEAST(0), .doc = "Its lengths."},
    {PARAM(full_args, value, PARAM_ARRAY), .required = true, .doc = "One value."},
    {PARAM(full_args, dtype, PARAM_DTYPE), .no_default = true, .doc = "By default, the value's."},
    {0},
};

static void infer_full(struct call *call)
{
    const struct full_args *args = call->args;
    const enum dtype dtype = call_has(call, &args->dtype) ? args->dtype : args->value->dtype;
    struct shape shape;

    if (call_shape(call, &args->shape, "shape", &shape))
        call->results[0] =
            tensor_broadcast(call_single_value(call, args->value, dtype, "value"), &shape);
}

struct arange_args {
    struct numbers start, stop, step;
    enum dtype dtype;
};

static const struct param arange_params[] = {
    {PARAM(arange_args, start, PARAM_NUMBERS), .doc = "The first value; 0 by default."},
    {PARAM(arange_args, stop, PARAM_NUMBERS), .required = true, .doc = "The end, not included."},
    {PARAM(arange_args, step, PARAM_NUMBERS), .doc = "The spacing; 1 by default."},
    {PARAM(arange_args, dtype, PARAM_DTYPE), .no_default = true,
     .doc = "By default int64 for integer arguments, or uint64 if they need it, else float64."},
    {0},
};

enum { START, STOP, STEP, BOUND_COUNT };

struct bound {
    enum dtype dtype;
    union scalar value;
};

static bool check_count(struct call *call, double count)
{
    return count < 0x1p62 ||
           call_refuse(call, "stop", "start, stop and step give %g values", count);
}

static struct tensor *progression(struct graph *graph, int64_t count, enum dtype dtype,
                                  union scalar start, union scalar step)
{
    struct tensor *positions = tensor_cast(tensor_iota(graph, count, 0), dtype);

    return tensor_binary(
        EXPR_ADD, tensor_scalar(graph, dtype, start),
        tensor_binary(EXPR_MULTIPLY, positions, tensor_scalar(graph, dtype, step)));
}

/* 128 bits hold int64 and uint64 bounds alike. The values are then right modulo 2^64. */
static void count_in_integers(struct call *call, const struct bound *bounds)
{
    const struct arange_args *args = call->args;
    __int128 values[BOUND_COUNT];

    for (int i = START; i <= STEP; i++)
        values[i] =
            bounds[i].dtype == DTYPE_UINT64 ? (__int128)bounds[i].value.u : bounds[i].value.i;
    const __int128 start = values[START], step = values[STEP], stride = step > 0 ? step : -step;
    assert(stride > 0);
    const __int128 span = step > 0 ? values[STOP] - start : start - values[STOP];
    const __int128 count = MAX((span + stride - 1) / stride, 0), last = start + (count - 1) * step;
    const enum dtype own = count > 0 && MAX(start, last) > INT64_MAX ? DTYPE_UINT64 : DTYPE_INT64;
    const enum dtype dtype = call_has(call, &args->dtype) ? args->dtype : own;
    const union scalar first = {.u = (uint64_t)start};

    if (own == DTYPE_UINT64 && MIN(start, last) < 0)
        call_refuse(call, "stop", "the values fit neither int64 nor uint64; write them as floats");
    if (count > 0 && call_reaches(call, first, own, dtype))
        call_reaches(call, (union scalar){.u = (uint64_t)last}, own, dtype);
    if (check_count(call, (double)count))
        call->results[0] = tensor_cast(progression(call->graph, (int64_t)count, own, first,
                                                   (union scalar){.u = (uint64_t)step}),
                                       dtype);
}

static void count_in_reals(struct call *call, const struct bound *bounds)
{
    const struct arange_args *args = call->args;
    const enum dtype dtype = call_has(call, &args->dtype) ? args->dtype : DTYPE_FLOAT64;
    union scalar values[BOUND_COUNT];

    for (int i = START; i <= STEP; i++)
        values[i] = scalar_cast(bounds[i].value, bounds[i].dtype, DTYPE_FLOAT64);
    const double start = values[START].re, step = values[STEP].re;
    const double count = ceil((values[STOP].re - start) / step);
    if (!check_count(call, count))
        return;
    if (count > 0 && call_reaches(call, (union scalar){.re = trunc(start)}, DTYPE_FLOAT64, dtype))
        call_reaches(call, (union scalar){.re = trunc(start + (count - 1) * step)}, DTYPE_FLOAT64,
                     dtype);
    if (dtype_is(dtype, KINDS_INTEGER) &&
        ((count > 0 && start != trunc(start)) || (count > 1 && step != trunc(step))))
        graph_warn(call->graph, cast_changed_values.code, cast_changed_values.message);
    call->results[0] = tensor_cast(progression(call->graph, (int64_t)MAX(count, 0), DTYPE_FLOAT64,
                                               values[START], values[STEP]),
                                   dtype);
}

static void infer_arange(struct call *call)
{
    const struct arange_args *args = call->args;
    const struct numbers *given[] = {&args->start, &args->stop, &args->step};
    struct bound bounds[] = {{DTYPE_INT64}, {DTYPE_INT64}, {DTYPE_INT64, {.i = 1}}};
    const char *oversized = NULL;
    bool has_reals = false;

    for (int i = START; i <= STEP; i++) {
        if (call_has(call, given[i]) &&
            !call_number(call, given[i], arange_params[i].name, &bounds[i].dtype, &bounds[i].value))
            return;
        if (given[i]->loss == LOSS_OVERSIZED)
            oversized = arange_params[i].name;
        else
            has_reals |= bounds[i].dtype == DTYPE_FLOAT64;
    }
    if (!scalar_cast(bounds[STEP].value, bounds[STEP].dtype, DTYPE_BOOL).i)
        call_refuse(call, "step", "step cannot be zero");
    else if (has_reals || (oversized && dtype_is(args->dtype, KINDS_INEXACT)))
        count_in_reals(call, bounds);
    else if (oversized)
        call_refuse(call, oversized, "%s is an integer beyond 64 bits; write it as a float",
                    oversized);
    else
        count_in_integers(call, bounds);
}

struct tensor *evenly_spaced(struct tensor *start, struct tensor *stop, int64_t count,
                             bool endpoint)
{
    struct tensor *positions = tensor_iota(start->graph, count, 0);
    struct tensor *step = tensor_with_int(EXPR_DIVIDE, tensor_binary(EXPR_SUBTRACT, stop, start),
                                          MAX(count - endpoint, 1));
    struct tensor *x = tensor_binary(
        EXPR_ADD, tensor_binary(EXPR_MULTIPLY, tensor_cast(positions, step->dtype), step), start);

    if (!endpoint || count < 2)
        return x;
    return tensor_where(tensor_with_int(EXPR_EQUAL, positions, count - 1), stop, x);
}

struct linspace_args {
    struct variable start, stop;
    int64_t num;
    bool endpoint;
    enum dtype dtype;
};

static const struct param linspace_params[] = {
    {PARAM(linspace_args, start, PARAM_REAL), .required = true, OR_REAL_ARRAY,
     .doc = "The first value."},
    {PARAM(linspace_args, stop, PARAM_REAL), .required = true, OR_REAL_ARRAY, .doc = "The end."},
    {PARAM(linspace_args, num, PARAM_INT), .fallback = 50, AT_LEAST(0), .doc = "How many values."},
    {PARAM(linspace_args, endpoint, PARAM_BOOL), .fallback = true, .doc = "Include `stop`."},
    {PARAM(linspace_args, dtype, PARAM_DTYPE), .fallback = DTYPE_FLOAT64,
     .doc = "Integers are rounded down."},
    {0},
};

static bool ends_fit(struct call *call)
{
    const struct linspace_args *args = call->args;
    const double count = (double)args->num, start = args->start.real, stop = args->stop.real;
    const double last =
        args->endpoint && count > 1 ? stop : (count - 1) * ((stop - start) / count) + start;

    return call_reaches(call, (union scalar){.re = floor(start)}, DTYPE_FLOAT64, args->dtype) &&
           call_reaches(call, (union scalar){.re = floor(last)}, DTYPE_FLOAT64, args->dtype);
}

static void infer_linspace(struct call *call)
{
    const struct linspace_args *args = call->args;
    const bool varies = args->start.array || args->stop.array;

    if (args->num > 0 && !varies && !ends_fit(call))
        return;
    struct tensor *start = call_real(call, &args->start, "start");
    struct tensor *x =
        evenly_spaced(start, call_real(call, &args->stop, "stop"), args->num, args->endpoint);

    if (dtype_is(args->dtype, KINDS_INTEGER))
        x = tensor_unary(EXPR_FLOOR, x);
    /* The run finds out whether the ends fit. */
    if (args->num > 0 && varies && args->dtype != DTYPE_BOOL) {
        call_single_value(call, tensor_slice(x, 0, 0, 1, 1), args->dtype, "start");
        call_single_value(call, tensor_slice(x, 0, args->num - 1, 1, 1), args->dtype, "stop");
    }
    call->results[0] = tensor_cast(x, args->dtype);
}

struct eye_args {
    int64_t n, m;
    struct variable k;
    enum dtype dtype;
};

static const struct param eye_params[] = {
    {PARAM(eye_args, n, PARAM_INT), .required = true, AT_LEAST(0), .doc = "Rows."},
    {PARAM(eye_args, m, PARAM_INT), AT_LEAST(0), .no_default = true,
     .doc = "Columns; `n` by default."},
    {PARAM(eye_args, k, PARAM_INT), OR_INTEGER_ARRAY,
     .doc = "The diagonal; positive is above the main one."},
    {PARAM(eye_args, dtype, PARAM_DTYPE), .fallback = DTYPE_FLOAT64, .doc = "The result's dtype."},
    {0},
};

static void infer_eye(struct call *call)
{
    const struct eye_args *args = call->args;
    struct tensor *numbers =
        diagonal_numbers(call->graph, args->n, call_has(call, &args->m) ? args->m : args->n);

    call->results[0] =
        tensor_cast(tensor_binary(EXPR_EQUAL, numbers, call_int(call, &args->k, "k")), args->dtype);
}

const struct op creation_ops[] = {
    {"full", "An array of one value.", "{\"shape\": [2, 3], \"value\": 1.5}", TAKES(full),
     .infer = infer_full},
    {"arange", "Values a step apart.", "{\"start\": 1, \"stop\": 10, \"step\": 3}", TAKES(arange),
     .infer = infer_arange},
    {"linspace", "A number of evenly spaced values.", "{\"start\": 0, \"stop\": 1, \"num\": 5}",
     TAKES(linspace), .infer = infer_linspace},
    {"eye", "A matrix with ones on a diagonal.", "{\"n\": 3}", TAKES(eye), .infer = infer_eye},
    {0},
};
