/* Combinations within ragged lists, and products of lists. The tuples are counted first, and then
 * each is worked out from its own number, so nothing is built that is not kept. */
#include <inttypes.h>
#include <math.h>

#include "core/graph/reduce.h"
#include "ops/base/arguments.h"
#include "ops/base/rearrange.h"
#include "ops/base/variables.h"
#include "ops/ragged/lists.h"

enum { MAX_TUPLE = 16 };

struct tuple_args {
    struct tensor *offsets;
    struct tensor_list factors;
    int64_t n;
    bool replacement, local;
};

#define LOCAL_PARAM                                                                                \
    PARAM(tuple_args, local, PARAM_BOOL),                                                          \
        .doc = "Count positions from each list's start, instead of among all the values."

static const struct param combination_params[] = {
    {OFFSETS_PARAM(tuple_args)},
    {PARAM(tuple_args, n, PARAM_INT), .fallback = 2, AT_LEAST(1),
     .doc = "The values in each combination, at most 16."},
    {PARAM(tuple_args, replacement, PARAM_BOOL), .doc = "A value may be chosen more than once."},
    {LOCAL_PARAM},
    {0},
};

static const struct param cartesian_params[] = {
    {PARAM_AS("offsets", tuple_args, factors, PARAM_ARRAYS), .required = true,
     .kinds = KINDS_INTEGER, .own_dtype = true,
     .doc = "Those of 1 to 16 ragged arrays, each with the same number of lists."},
    {LOCAL_PARAM},
    {0},
};

static void explain_too_many(const struct check *check, int64_t status, struct error *err)
{
    error_record(err, ERROR_TOO_LARGE, check->param,
                 "the lists have %.3g tuples, and this server's memory holds at most %" PRId64
                 "; select fewer values first, or take fewer lists at a time",
                 status_real(status), check->number);
}

/* The most bytes that one array can have, on a device or in main memory. */
static int64_t largest_array_bytes(const struct pool *pool)
{
    size_t bytes = pool->host_budget_bytes;

    for (int i = 0; i < pool->device_count; i++)
        bytes = MAX(bytes, pool->devices[i].ledger.budget_bytes);
    return (int64_t)MIN(bytes, (size_t)MAX_ARRAY_BYTES);
}

/* `counts` are float64, so that they cannot wrap around, and exact unless they are far too many.
 * The memo becomes the result's offsets. */
static struct tensor *measure_tuples(struct call *call, struct tensor *counts, int64_t n)
{
    const int64_t most =
        largest_array_bytes(call->graph->context->pool) / (int64_t)sizeof(int64_t) / n;
    struct tensor *total = tensor_reduce_all(counts, REDUCER_SUM);

    tensor_require(tensor_with_real(EXPR_LESS_EQUAL, total, (double)most), total,
                   (struct check){.explain = explain_too_many, .param = "offsets", .number = most});
    call->memo = offsets_from_lengths(tensor_cast(counts, DTYPE_INT64));
    return lists_end(call->memo);
}

/* Each tuple's list. It is stored, since it takes a search and every row of the result needs it. */
static struct tensor *owners_of_tuples(struct call *call)
{
    const int64_t total = call->length < 0 ? list_count(call->memo) : call->length;

    return tensor_dense(lists_membership(call->memo, total).list);
}

static void set_results(struct call *call, struct tensor **rows, int count)
{
    for (int i = 0; i < count; i++)
        rows[i] = tensor_reshape(rows[i], &(struct shape){2, {1, shape_count(&rows[i]->shape)}});
    if (!call->graph->failed)
        call->results[0] = tensor_join(rows, count, 0);
    call->results[1] = call->memo;
}

/* Less 0, 1, 2 and so on unless they may repeat, the positions of a combination never decrease, and
 * each has one of this many values. */
static struct tensor *choices_in(const struct tuple_args *args, struct tensor *lengths)
{
    return tensor_with_int(
        EXPR_MAXIMUM, tensor_with_int(EXPR_SUBTRACT, lengths, args->replacement ? 0 : args->n - 1),
        0);
}

static struct tensor *measure_combinations(struct call *call)
{
    struct tuple_args *args = call->args;

    if (args->n > MAX_TUPLE)
        call_refuse(call, "n", "n is %" PRId64 ", and the most is %d", args->n, MAX_TUPLE);
    if (!call_offsets(call, &args->offsets))
        return NULL;
    lists_check(args->offsets, LISTS_UNBOUNDED, NULL);
    struct tensor *choices =
        tensor_cast(choices_in(args, list_lengths(args->offsets)), DTYPE_FLOAT64);
    struct tensor *counts = choices;
    for (int i = 1; i < args->n; i++)
        counts = tensor_with_real(
            EXPR_DIVIDE,
            tensor_binary(EXPR_MULTIPLY, counts, tensor_with_real(EXPR_ADD, choices, i)), i + 1);
    return measure_tuples(call, counts, args->n);
}

/* More than any list has: c choices make at least c^n / n! combinations. It is a power of two, so
 * that the tables seldom change with the data. */
static int64_t bound_choices(int64_t total, int64_t n)
{
    const double most = pow((double)total * tgamma((double)n + 1), 1 / (double)n);
    int64_t bound = 2;

    while ((double)bound < most + 1)
        bound *= 2;
    return bound;
}

/* Entry c of tables[i] is how many sequences of i + 1 positions c choices make. Entries too large
 * for int64 stop at its greatest value. */
static void make_tables(struct graph *graph, int64_t total, int64_t n, struct tensor **tables)
{
    struct tensor *counts =
        tensor_cast(tensor_iota(graph, n > 1 ? bound_choices(total, n) : 0, 0), DTYPE_FLOAT64);

    for (int i = 1; i < n; i++) {
        counts = tensor_running_sum(counts, 0);
        tables[i] = tensor_cast(counts, DTYPE_INT64);
    }
}

/* The combinatorial number system, applied to how many combinations of the list come later. */
static void infer_combinations(struct call *call)
{
    const struct tuple_args *args = call->args;
    struct tensor *owners = owners_of_tuples(call);
    struct tensor *next_list = tensor_with_int(EXPR_ADD, owners, 1);
    struct tensor *start = tensor_gather(args->offsets, owners);
    struct tensor *length =
        tensor_binary(EXPR_SUBTRACT, tensor_gather(args->offsets, next_list), start);
    struct tensor *last = tensor_with_int(EXPR_SUBTRACT, choices_in(args, length), 1);
    const int64_t total = shape_count(&owners->shape);
    struct tensor *later = tensor_binary(
        EXPR_SUBTRACT, tensor_with_int(EXPR_SUBTRACT, tensor_gather(call->memo, next_list), 1),
        tensor_iota(call->graph, total, 0));
    struct tensor *tables[MAX_TUPLE] = {0}, *rows[MAX_TUPLE] = {0};

    make_tables(call->graph, total, args->n, tables);
    last = args->local ? last : tensor_binary(EXPR_ADD, last, start);
    for (int i = 0; i < args->n; i++) {
        struct tensor *table = tables[args->n - 1 - i], *from_last = later;

        if (table) {
            from_last = tensor_with_int(EXPR_SUBTRACT, tensor_search(table, later), 1);
            later = tensor_binary(EXPR_SUBTRACT, later, tensor_gather(table, from_last));
        }
        rows[i] = tensor_with_int(EXPR_ADD, tensor_binary(EXPR_SUBTRACT, last, from_last),
                                  args->replacement ? 0 : i);
    }
    set_results(call, rows, (int)args->n);
}

static struct tensor *measure_cartesian(struct call *call)
{
    const struct tensor_list *factors = &((const struct tuple_args *)call->args)->factors;
    struct tensor *counts = tensor_real(call->graph, DTYPE_FLOAT64, 1);

    if (factors->count > MAX_TUPLE)
        call_refuse(call, "offsets", "offsets has %d arrays, and the most is %d", factors->count,
                    MAX_TUPLE);
    if (!call_offsets_list(call, factors))
        return NULL;
    for (int i = 0; i < factors->count; i++) {
        lists_check(factors->items[i], LISTS_UNBOUNDED, NULL);
        counts = tensor_binary(EXPR_MULTIPLY, counts, list_lengths(factors->items[i]));
    }
    return measure_tuples(call, counts, factors->count);
}

static void infer_cartesian(struct call *call)
{
    const struct tuple_args *args = call->args;
    struct tensor *owners = owners_of_tuples(call);
    struct tensor *next_list = tensor_with_int(EXPR_ADD, owners, 1);
    struct tensor *rest =
        tensor_binary(EXPR_SUBTRACT, tensor_iota(call->graph, shape_count(&owners->shape), 0),
                      tensor_gather(call->memo, owners));
    struct tensor *rows[MAX_TUPLE] = {0};

    for (int i = args->factors.count - 1; i >= 0; i--) {
        struct tensor *offsets = args->factors.items[i];
        struct tensor *start = tensor_gather(offsets, owners);
        struct tensor *length =
            tensor_binary(EXPR_SUBTRACT, tensor_gather(offsets, next_list), start);
        struct tensor *position = i > 0 ? tensor_binary(EXPR_REMAINDER, rest, length) : rest;

        rows[i] = args->local ? position : tensor_binary(EXPR_ADD, position, start);
        rest = tensor_binary(EXPR_FLOOR_DIVIDE, rest, length);
    }
    set_results(call, rows, args->factors.count);
}

const struct op tuple_ops[] = {
    {"segment_combinations",
     "Every choice of `n` values within each ragged list, in order: a row of positions for each of "
     "the `n`, and offsets from 0.",
     "{\"offsets\": [0, 2, 2, 5], \"n\": 2}", combination_params, sizeof(struct tuple_args),
     RESULTS("indices", "offsets"), .measure = measure_combinations, .infer = infer_combinations},
    {"segment_cartesian",
     "Every choice of one value from each ragged array, list by list, the last varying fastest: a "
     "row of positions for each array, and offsets from 0.",
     "{\"offsets\": [[0, 2, 3], [0, 2, 4]]}", cartesian_params, sizeof(struct tuple_args),
     RESULTS("indices", "offsets"), .measure = measure_cartesian, .infer = infer_cartesian},
    {0},
};
