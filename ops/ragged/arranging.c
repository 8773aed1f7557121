/* Ragged operations whose results have one entry for each value: sorting, numbering, broadcasting
 * and joining. */
#include <inttypes.h>

#include "core/graph/reduce.h"
#include "core/graph/sort.h"
#include "ops/base/arguments.h"
#include "ops/base/rearrange.h"
#include "ops/ragged/lists.h"

struct sort_args {
    struct tensor *x, *offsets;
    bool descending;
};

static const struct param sort_params[] = {
    {PARAM(sort_args, x, PARAM_ARRAY), .required = true, .kinds = KINDS_REAL,
     .doc = "The values of all lists, along axis 0. Each column is sorted on its own."},
    {OFFSETS_PARAM(sort_args)},
    {PARAM(sort_args, descending, PARAM_BOOL), .doc = "Greatest first. NaN is last either way."},
    {0},
};

/* The offsets of all columns, once those lie end to end. What lies between the last list of one
 * and the first of the next makes a list too. */
static struct tensor *offsets_of_columns(struct tensor *offsets, int64_t columns, int64_t length)
{
    struct tensor *starts = tensor_index(offsets->graph, &(struct shape){2, {columns, 1}},
                                         (const int64_t[]){length, 0});

    return tensor_flatten(tensor_binary(EXPR_ADD, starts, offsets));
}

static void sort_lists(struct call *call, bool gives_positions)
{
    struct sort_args *args = call->args;
    struct tensor *positions = NULL;

    if (!call_min_rank(call, args->x, 1, "x") || !call_offsets(call, &args->offsets))
        return;
    const int last = args->x->shape.ndim - 1;
    const int64_t length = args->x->shape.dims[0];
    const int64_t columns = shape_span(&args->x->shape, 1, last + 1);
    struct tensor *status = lists_check(args->offsets, length, NULL);
    struct tensor *rows = tensor_swap_axes(args->x, 0, last);
    struct tensor *offsets =
        columns > 1 ? offsets_of_columns(args->offsets, columns, length) : args->offsets;
    struct tensor *values =
        tensor_segment_sort(tensor_flatten(rows), offsets, status, args->descending,
                            gives_positions ? &positions : NULL);
    struct tensor *result = tensor_reshape(gives_positions ? positions : values, &rows->shape);
    if (columns > 1)
        result = tensor_where(lists_membership(args->offsets, length).is_listed, result,
                              gives_positions ? tensor_int(call->graph, -1) : rows);
    call->results[0] = tensor_swap_axes(result, 0, last);
}

static void infer_segment_sort(struct call *call)
{
    sort_lists(call, false);
}

static void infer_segment_argsort(struct call *call)
{
    sort_lists(call, true);
}

struct spread_args {
    struct tensor *x, *offsets;
    int64_t length;
};

#define LENGTH_PARAM                                                                               \
    PARAM(spread_args, length, PARAM_INT), AT_LEAST(0),                                            \
        .no_default = true,                                                                        \
        .doc = "How many values there are. By default the last offset, which the "                 \
               "server must then wait for."

static const struct param index_params[] = {{OFFSETS_PARAM(spread_args)}, {LENGTH_PARAM}, {0}};
static const struct param broadcast_params[] = {
    {PARAM(spread_args, x, PARAM_ARRAY), .required = true,
     .doc = "One entry for each list, along axis 0. Other axes are kept."},
    {OFFSETS_PARAM(spread_args)},
    {LENGTH_PARAM},
    {0},
};

static struct tensor *measure_values(struct call *call)
{
    struct spread_args *args = call->args;
    const bool is_given = call_has(call, &args->length);

    if (!call_offsets(call, &args->offsets) || (args->x && !call_min_rank(call, args->x, 1, "x")))
        return NULL;
    if (args->x && args->x->shape.dims[0] != list_count(args->offsets))
        call_refuse(call, "x", "x has %" PRId64 " entries along axis 0, for %" PRId64 " lists",
                    args->x->shape.dims[0], list_count(args->offsets));
    lists_check(args->offsets, is_given ? args->length : LISTS_UNBOUNDED, NULL);
    return is_given ? NULL : lists_end(args->offsets);
}

static struct membership membership_of(struct call *call)
{
    const struct spread_args *args = call->args;
    const int64_t measured = call->length < 0 ? list_count(args->offsets) : call->length;

    return lists_membership(args->offsets, call_has(call, &args->length) ? args->length : measured);
}

static void infer_segment_index(struct call *call)
{
    const struct membership values = membership_of(call);
    struct tensor *none = tensor_int(call->graph, -1);

    call->results[0] = tensor_where(values.is_listed, values.list, none);
    call->results[1] = tensor_where(values.is_listed, values.position, none);
}

static void infer_segment_broadcast(struct call *call)
{
    struct tensor *x = ((const struct spread_args *)call->args)->x;
    const struct membership values = membership_of(call);

    call->results[0] = tensor_where(with_trailing_axes(values.is_listed, x->shape.ndim - 1),
                                    take_along(x, values.list, 0), tensor_zero(x));
}

struct join_args {
    struct tensor_list x, offsets;
};

static const struct param join_params[] = {
    {PARAM(join_args, x, PARAM_ARRAYS), .required = true,
     .doc = "The values of each ragged array, along axis 0. Their other axes must agree."},
    {PARAM(join_args, offsets, PARAM_ARRAYS), .required = true, .kinds = KINDS_INTEGER,
     .own_dtype = true, .doc = "Those of each, for the same number of lists."},
    {0},
};

static bool check_parts(struct call *call, const struct tensor_list *x, int count)
{
    if (x->count != count)
        return call_refuse(call, "offsets", "there are %d arrays in x, and %d in offsets", x->count,
                           count);
    for (int i = 0; i < count; i++) {
        struct shape shape = x->items[i]->shape;

        if (!call_min_rank(call, x->items[i], 1, "x"))
            return false;
        shape.dims[0] = x->items[0]->shape.dims[0];
        if (!shape_equal(&shape, &x->items[0]->shape))
            return call_refuse(call, "x", "shapes %s and %s differ after axis 0",
                               shape_format(&x->items[0]->shape).text,
                               shape_format(&x->items[i]->shape).text);
    }
    return true;
}

/* The memo is the result's offsets. */
static struct tensor *measure_concatenate(struct call *call)
{
    const struct join_args *args = call->args;
    struct tensor *sum = tensor_int(call->graph, 0);

    if (!call_offsets_list(call, &args->offsets) ||
        !check_parts(call, &args->x, args->offsets.count))
        return NULL;
    for (int i = 0; i < args->x.count; i++) {
        struct tensor *offsets = args->offsets.items[i];
        struct tensor *first = tensor_window(offsets, &(struct window){.offset = 0});

        lists_check(offsets, args->x.items[i]->shape.dims[0], NULL);
        sum = tensor_binary(EXPR_ADD, sum, tensor_binary(EXPR_SUBTRACT, offsets, first));
    }
    call->memo = tensor_dense(sum);
    return lists_end(call->memo);
}

/* Each value of the result is from the last part whose share of its list has begun. */
static void infer_concatenate(struct call *call)
{
    const struct join_args *args = call->args;
    int64_t most = 0;

    for (int i = 0; i < args->x.count; i++)
        most += args->x.items[i]->shape.dims[0];
    const struct membership joined =
        lists_membership(call->memo, call->length < 0 ? most : call->length);
    struct tensor *position = joined.position, *result = NULL;
    struct tensor *next_list = tensor_with_int(EXPR_ADD, joined.list, 1);
    for (int i = 0; i < args->x.count && !call->graph->failed; i++) {
        struct tensor *x = args->x.items[i], *offsets = args->offsets.items[i];
        struct tensor *source =
            tensor_binary(EXPR_ADD, tensor_gather(offsets, joined.list), position);
        struct tensor *is_earlier =
            with_trailing_axes(tensor_with_int(EXPR_LESS, position, 0), x->shape.ndim - 1);
        struct tensor *own = take_along(x, source, 0);

        result = result ? tensor_where(is_earlier, result, own) : own;
        position = tensor_binary(EXPR_SUBTRACT, source, tensor_gather(offsets, next_list));
    }
    call->results[0] = result;
    call->results[1] = call->memo;
}

#define OFFSETS "\"offsets\": [0, 2, 2, 5]"
#define LISTS "\"x\": [2, 1, 6, 4, 5], " OFFSETS

const struct op arranging_ops[] = {
    {"segment_sort", "Sort each ragged list. The offsets stay valid; values in no list stay put.",
     "{" LISTS "}", TAKES(sort), .infer = infer_segment_sort},
    {"segment_argsort",
     "The positions, from each list's start, that would sort it; -1 for a value in no list.",
     "{" LISTS "}", TAKES(sort), .infer = infer_segment_argsort},
    {"segment_index", "Each value's list, and its position in that; -1 for a value in no list.",
     "{" OFFSETS "}", index_params, sizeof(struct spread_args), RESULTS("list", "position"),
     .measure = measure_values, .infer = infer_segment_index},
    {"segment_broadcast", "Give each value the entry of its list; zero for a value in no list.",
     "{\"x\": [7, 8, 9], " OFFSETS "}", broadcast_params, sizeof(struct spread_args),
     .measure = measure_values, .infer = infer_segment_broadcast},
    {"segment_concatenate", "Join ragged arrays list by list. The new offsets start at 0.",
     "{\"x\": [[1, 2, 3], [8, 9]], \"offsets\": [[0, 2, 3], [0, 0, 2]]}", TAKES(join),
     RESULTS("values", "offsets"), .measure = measure_concatenate, .infer = infer_concatenate},
    {0},
};
