/* Counting integers. */
#include <inttypes.h>

#include "core/graph/reduce.h"
#include "ops/base/arguments.h"
#include "ops/base/rearrange.h"
#include "ops/reduce/bins.h"

struct bincount_args {
    struct tensor *x, *weights;
    int64_t minlength;
};

static const struct param bincount_params[] = {
    {PARAM(bincount_args, x, PARAM_ARRAY), .required = true, .kinds = KINDS_EXACT,
     .own_dtype = true, .doc = "Any shape. No value may be negative."},
    {PARAM(bincount_args, weights, PARAM_ARRAY), .kinds = KINDS_REAL, .own_dtype = true,
     .doc = "Shaped as `x`. Counts are then float64 sums of these."},
    {PARAM(bincount_args, minlength, PARAM_INT), AT_LEAST(0),
     .doc = "The least length of the result."},
    {0},
};

static void explain_bad_value(const struct check *check, int64_t status, struct error *err)
{
    error_record(err, ERROR_INVALID_ARGUMENT, check->param,
                 "entry %" PRId64 " of x is negative, or makes the result too large", status);
    error_add_detail(err, "position", status);
}

static struct tensor *measure_bincount(struct call *call)
{
    const struct bincount_args *args = call->args;
    struct tensor *x = as_positions(args->x);
    struct tensor *bad = tensor_binary(EXPR_OR, tensor_with_int(EXPR_LESS, x, 0),
                                       tensor_not(tensor_with_int(EXPR_LESS, x, MAX_ARRAY_BYTES)));

    if (args->weights && !shape_equal(&args->weights->shape, &args->x->shape))
        call_refuse(call, "weights", "weights have shape %s, and x has shape %s",
                    shape_format(&args->weights->shape).text, shape_format(&args->x->shape).text);
    tensor_check(tensor_first_true(bad),
                 (struct check){.explain = explain_bad_value, .param = "x"});
    struct tensor *end = tensor_with_int(EXPR_ADD, tensor_reduce_all(x, REDUCER_MAX), 1);
    return tensor_with_int(EXPR_MAXIMUM, end, 0);
}

static void infer_bincount(struct call *call)
{
    const struct bincount_args *args = call->args;
    const int64_t count = MAX(call->length, args->minlength);

    call->results[0] = bins_fill(args->x, args->weights, count);
}

const struct op bincount_ops[] = {
    {"bincount", "Count how often each integer from 0 to the greatest occurs.",
     "{\"x\": [0, 2, 2, 3]}", TAKES(bincount), .measure = measure_bincount,
     .infer = infer_bincount},
    {0},
};
