/* Ragged operations that reduce each list, or select from it. */
#include <inttypes.h>

#include "core/graph/reduce.h"
#include "ops/base/arguments.h"
#include "ops/base/casts.h"
#include "ops/base/rearrange.h"
#include "ops/base/reducers.h"
#include "ops/base/variables.h"
#include "ops/ragged/lists.h"

struct ragged_args {
    struct tensor *x, *offsets, *initial, *index, *fill, *mask;
    int reducer;
    struct variable ddof;
};

static bool check_shapes(struct call *call)
{
    struct ragged_args *args = call->args;

    return call_min_rank(call, args->x, 1, "x") && call_offsets(call, &args->offsets);
}

static bool is_vector_of(struct call *call, const struct tensor *x, const char *param,
                         int64_t count)
{
    return (x->shape.ndim == 1 && x->shape.dims[0] == count) ||
           call_refuse(call, param, "%s must have shape (%" PRId64 ",), not %s", param, count,
                       shape_format(&x->shape).text);
}

static struct tensor *count_items(const struct ragged_args *args)
{
    struct shape shape = args->x->shape;

    shape.dims[0] = list_count(args->offsets);
    return tensor_broadcast(with_trailing_axes(list_lengths(args->offsets), shape.ndim - 1),
                            &shape);
}

static struct tensor *include_initial(struct call *call, struct tensor *result,
                                      struct reducer reducer)
{
    const struct ragged_args *args = call->args;
    struct tensor *initial = call_single_value(call, args->initial, result->dtype, "initial");

    if (reducer.skip_nan && reducer.kind >= REDUCER_MIN)
        result = tensor_where(tensor_unary(EXPR_ISNAN, result), initial, result);
    return tensor_binary(reducer_function(reducer.kind), result, initial);
}

static struct tensor *count_reduced(const struct ragged_args *args, struct reducer reducer)
{
    struct tensor *status = NULL; /* the reduction itself has the same */

    return reducer.skip_nan ? tensor_segment_reduce(reduction_count_numbers(args->x), args->offsets,
                                                    (struct reducer){REDUCER_SUM}, &status)
                            : count_items(args);
}

static void infer_segment_reduce(struct call *call)
{
    const struct ragged_args *args = call->args;
    const struct reduction *reduction =
        args->reducer < REDUCTION_COUNT ? &reductions[args->reducer] : NULL;
    struct tensor *x = args->x, *status = NULL;

    if (args->initial && (!reduction || reduction->kind > REDUCER_MAX))
        call_refuse(call, "initial", "initial goes with sums, products, minima and maxima only");
    if (!check_shapes(call))
        return;
    if (reduction) {
        const struct reducer reducer = reduction_prepare(reduction, &x, args->ddof.real);

        x = tensor_segment_reduce(x, args->offsets, reducer, &status);
        if (reduction_defers_ddof(reducer, &args->ddof))
            x = reduction_apply_ddof(x, reducer, count_reduced(args, reducer),
                                     call_real(call, &args->ddof, "ddof"));
        call->results[0] = args->initial ? include_initial(call, x, reducer) : x;
    } else {
        call->results[0] = count_items(args);
    }
    lists_check(args->offsets, args->x->shape.dims[0], status);
}

static void explain_bad_item(const struct check *check, int64_t status, struct error *err)
{
    error_record(err, ERROR_INVALID_ARGUMENT, check->param,
                 "entry %" PRId64 " of index is neither -1 nor a position within its list", status);
    error_add_detail(err, "position", status);
}

static void infer_segment_take(struct call *call)
{
    const struct ragged_args *args = call->args;

    if (!check_shapes(call) || !is_vector_of(call, args->index, "index", list_count(args->offsets)))
        return;
    struct tensor *index = as_positions(args->index);
    struct tensor *outside =
        tensor_binary(EXPR_OR, tensor_with_int(EXPR_LESS, index, -1),
                      tensor_binary(EXPR_LESS_EQUAL, list_lengths(args->offsets), index));
    lists_check(args->offsets, args->x->shape.dims[0], NULL);
    tensor_check(tensor_first_true(outside),
                 (struct check){.explain = explain_bad_item, .param = "index"});
    struct tensor *items =
        take_along(args->x, tensor_binary(EXPR_ADD, list_starts(args->offsets), index), 0);
    struct tensor *missing =
        tensor_with_int(EXPR_LESS, with_trailing_axes(index, args->x->shape.ndim - 1), 0);
    call->results[0] =
        tensor_where(missing, call_single_value(call, args->fill, args->x->dtype, "fill"), items);
}

static struct tensor *measure_segment_filter(struct call *call)
{
    struct ragged_args *args = call->args;

    if (!check_shapes(call) || !is_vector_of(call, args->mask, "mask", args->x->shape.dims[0]))
        return args->x;
    lists_check(args->offsets, args->x->shape.dims[0], NULL);
    struct tensor *listed = lists_membership(args->offsets, args->x->shape.dims[0]).is_listed;
    args->mask = tensor_binary(EXPR_AND, tensor_cast(args->mask, DTYPE_BOOL), listed);
    call->memo = mask_ranks(args->mask);
    return mask_total(call->memo);
}

static void infer_segment_filter(struct call *call)
{
    const struct ragged_args *args = call->args;

    call->results[0] = mask_select(args->x, 0, args->mask, call->memo,
                                   call->length < 0 ? args->x->shape.dims[0] : call->length);
    call->results[1] = tensor_gather(call->memo, tensor_with_int(EXPR_SUBTRACT, args->offsets, 1));
}

#define LIST_PARAMS                                                                                \
    {PARAM(ragged_args, x, PARAM_ARRAY), .required = true,                                         \
     .doc = "The values of all lists, along axis 0. Other axes are kept."},                        \
    {                                                                                              \
        OFFSETS_PARAM(ragged_args)                                                                 \
    }

static const char *const reducer_names[] = {
#define X(name, ...) #name,
    REDUCTIONS(X)
#undef X
        "count",
    NULL,
};

static const struct param reduce_params[] = {
    LIST_PARAMS,
    {PARAM(ragged_args, reducer, PARAM_ENUM), .required = true, .choices = reducer_names,
     .doc = "As the dense reduction of that name; `count` gives the lists' lengths."},
    {PARAM(ragged_args, initial, PARAM_ARRAY), .own_dtype = true,
     .doc = "One more value for every list."},
    {PARAM(ragged_args, ddof, PARAM_REAL), OR_REAL_ARRAY, .doc = "As for `var`."},
    {0},
};

static const struct param take_params[] = {
    LIST_PARAMS,
    {PARAM(ragged_args, index, PARAM_ARRAY), .required = true, .kinds = KINDS_INTEGER,
     .own_dtype = true, .doc = "A position within each list, or -1."},
    {PARAM(ragged_args, fill, PARAM_ARRAY), .doc = "The value for -1; zero by default."},
    {0},
};

static const struct param filter_params[] = {
    LIST_PARAMS,
    {PARAM(ragged_args, mask, PARAM_ARRAY), .required = true, .own_dtype = true,
     .doc = "One entry for each value; non-zero keeps it."},
    {0},
};

#define LISTS "\"x\": [1, 2, 6, 4, 5], \"offsets\": [0, 2, 2, 5]"

const struct op ragged_ops[] = {
    {"segment_reduce", "Reduce each ragged list. Arg results count from the list's start.",
     "{" LISTS ", \"reducer\": \"sum\"}", reduce_params, sizeof(struct ragged_args),
     .infer = infer_segment_reduce},
    {"segment_take", "Pick one item from each ragged list.", "{" LISTS ", \"index\": [1, -1, 0]}",
     take_params, sizeof(struct ragged_args), .infer = infer_segment_take},
    {"segment_filter", "Keep some items of ragged lists. The new offsets start at 0.",
     "{" LISTS ", \"mask\": [true, false, true, true, false]}", filter_params,
     sizeof(struct ragged_args), RESULTS("values", "offsets"), .measure = measure_segment_filter,
     .infer = infer_segment_filter},
    {0},
};
