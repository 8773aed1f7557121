#include "ops/reduce/bins.h"

#include <inttypes.h>

#include "core/graph/reduce.h"
#include "ops/array/creation.h"
#include "ops/base/bin_sums.h"
#include "ops/base/variables.h"

static void explain_range(const struct check *check, int64_t status, struct error *err)
{
    (void)status;
    error_record(err, ERROR_INVALID_ARGUMENT, check->param,
                 "x holds NaN or infinity, or spans more than float64 holds, so it has no range "
                 "of its own; give `range`");
}

static void explain_edges(const struct check *check, int64_t status, struct error *err)
{
    error_record(err, ERROR_INVALID_ARGUMENT, check->param,
                 "edges must not decrease, and the one at position %" PRId64
                 " is not at most the next",
                 status);
    error_add_detail(err, "position", status);
}

static void explain_given_range(const struct check *check, int64_t status, struct error *err)
{
    (void)status;
    error_record(err, ERROR_INVALID_ARGUMENT, check->param, BAD_RANGE);
}

void bins_data_range(struct tensor *x, struct tensor **low, struct tensor **high)
{
    *low = tensor_reduce_all(x, REDUCER_MIN);
    *high = tensor_reduce_all(x, REDUCER_MAX);
    struct tensor *finite =
        tensor_is_finite(tensor_binary(EXPR_SUBTRACT, tensor_cast(*high, DTYPE_FLOAT64), *low));
    tensor_check(tensor_first_true(tensor_not(finite)),
                 (struct check){.explain = explain_range, .param = "x"});
}

bool bins_given_range(struct call *call, struct tensor *range, struct tensor **low,
                      struct tensor **high)
{
    if (!shape_equal(&range->shape, &(struct shape){1, {2}}))
        return call_refuse(call, "range", BAD_RANGE);
    range = dtype_is(range->dtype, KIND_FLOAT) ? range : tensor_cast(range, DTYPE_FLOAT64);
    *low = tensor_window(range, &(struct window){.offset = 0});
    *high = tensor_window(range, &(struct window){.offset = 1});
    tensor_require_interval(*low, *high,
                            (struct check){.explain = explain_given_range, .param = "range"});
    return !call->graph->failed;
}

struct tensor *bins_equal_edges(struct tensor *low, struct tensor *high, int64_t count)
{
    struct tensor *margin =
        tensor_where(tensor_binary(EXPR_EQUAL, low, high), tensor_real(low->graph, low->dtype, 0.5),
                     tensor_zero(low));

    return evenly_spaced(tensor_binary(EXPR_SUBTRACT, low, margin),
                         tensor_binary(EXPR_ADD, high, margin), count + 1, true);
}

/* Integers are compared with integer edges exactly, which float64 would not do beyond 2^53. */
struct tensor *bins_given_edges(struct call *call, struct tensor *edges, enum dtype dtype,
                                const char *param)
{
    if (edges->shape.ndim != 1 || edges->shape.dims[0] < 2) {
        call_refuse(call, param, "edges must be a vector of at least two, not shape %s",
                    shape_format(&edges->shape).text);
        return NULL;
    }
    const int64_t count = edges->shape.dims[0] - 1;
    const enum dtype common = dtype_promote(dtype, edges->dtype);
    const bool needs_integers = common == DTYPE_INT64 || common == DTYPE_UINT64;
    edges = tensor_cast(edges, needs_integers ? common : DTYPE_FLOAT64);
    struct tensor *ordered = tensor_binary(EXPR_LESS_EQUAL, tensor_slice(edges, 0, 0, count, 1),
                                           tensor_slice(edges, 0, 1, count, 1));
    tensor_check(tensor_first_true(tensor_not(ordered)),
                 (struct check){.explain = explain_edges, .param = param});
    return edges;
}

/* The last bin includes its upper edge. */
struct tensor *bins_find(struct tensor *edges, struct tensor *x)
{
    const int64_t count = edges->shape.dims[0] - 1;
    struct tensor *last_edge = tensor_gather(edges, tensor_int(x->graph, count));

    x = tensor_cast(x, edges->dtype);
    return tensor_where(tensor_binary(EXPR_EQUAL, x, last_edge), tensor_int(x->graph, count - 1),
                        tensor_with_int(EXPR_SUBTRACT, tensor_search(edges, x), 1));
}

struct tensor *bins_fill(struct tensor *bins, struct tensor *weights, int64_t count)
{
    return weights ? bin_sums(weights, bins, count)
                   : tensor_scatter(tensor_int(bins->graph, 1), bins, count, SCATTER_ADD);
}
