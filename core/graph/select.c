/* Each selection is a primitive that streams by rows, and expands into its kernel or into a sort.
 */
#include "core/graph/select.h"

#include "core/graph/reduce.h"
#include "core/graph/sort.h"

/* A sort is faster for rows this short, for more fractions, or for more of a row than 1 in so many.
 */
enum { MAX_SORTED_LENGTH = 512, MAX_SELECTED_FRACTIONS = 4, TOP_SHARE = 4 };

static int last_axis(const struct tensor *x)
{
    return x->shape.ndim - 1;
}

static int64_t row_length(const struct tensor *x)
{
    return x->shape.dims[last_axis(x)];
}

static struct select_rows rows_of(const struct view *x)
{
    const int last = x->shape.ndim - 1;

    return (struct select_rows){x->dtype, shape_span(&x->shape, 0, last), x->shape.dims[last],
                                x->data};
}

/* It takes about as long as that many. */
static double select_flops(const struct tensor *node)
{
    const int64_t searches = node->input_count > 1 ? node->inputs[1]->shape.dims[0] : 1;

    return 20 * (double)searches * (double)tensor_bytes(node->inputs[0]);
}

/* The parameter is whether it descends. */
static bool launch_top(struct invocation *call, struct error *err)
{
    const struct view *out = call->results;
    const struct top_work work = {rows_of(call->inputs), *(const bool *)call->params,
                                  out->shape.dims[out->shape.ndim - 1], out->data};

    return invoke(call, KERNEL_TOP, &work, err);
}

static void expand_top(const struct tensor *node, struct tensor **results)
{
    static const struct primitive kernel = {"top", .launch = launch_top, .flops = select_flops};
    const bool descending = *(const bool *)node->params;
    const struct tensor_type type = tensor_result_type(node, 1);
    struct tensor *x = node->inputs[0], *order = NULL;
    const int64_t k = row_length(node);
    const int axis = last_axis(x);

    if (row_length(x) <= MAX_SORTED_LENGTH || k > row_length(x) / TOP_SHARE) {
        results[0] = tensor_slice(tensor_sort(x, descending, &order), axis, 0, k, 1);
        results[1] = tensor_slice(order, axis, 0, k, 1);
        return;
    }
    x = tensor_dense(x);
    struct tensor *found =
        primitive_apply(node->graph, &(struct application){&kernel, WITH_PARAMS(descending),
                                                           WITH_INPUTS(x), WITH_RESULT(type)});
    /* They come in any order, and ties are to go by position. */
    found = tensor_sort(found, false, NULL);
    results[0] = tensor_sort(tensor_gather_along(x, found, axis), descending, &order);
    results[1] = tensor_gather_along(found, order, axis);
}

static struct tensor *joined(struct tensor *front, struct tensor *back)
{
    return tensor_join((struct tensor *[]){front, back}, 2, last_axis(front));
}

/* A row that is too long for a piece is cut into chunks. Its top is that of their tops, which lie
 * in the order of the chunks, so ties still go by position. */
static bool divide_top(const struct tensor *node, size_t most_bytes, struct tensor **results)
{
    const bool descending = *(const bool *)node->params;
    struct tensor *x = node->inputs[0], *local = NULL, *in_rest = NULL, *order = NULL;
    const int64_t k = row_length(node), chunk = (int64_t)(most_bytes / dtype_size(x->dtype) / 2);
    const int axis = last_axis(x);

    if (row_length(x) <= 2 * chunk || k > chunk / TOP_SHARE || x->shape.ndim == MAX_DIMS)
        return false;
    const int64_t count = (row_length(x) - k) / chunk, end = count * chunk;
    struct shape chunks = x->shape, tops = x->shape;
    chunks.dims[axis] = count;
    chunks.dims[chunks.ndim++] = chunk;
    tops.dims[axis] = count * k;
    struct tensor *values = tensor_top(tensor_reshape(tensor_slice(x, axis, 0, end, 1), &chunks), k,
                                       descending, &local);
    struct tensor *rest =
        tensor_top(tensor_slice(x, axis, end, row_length(x) - end, 1), k, descending, &in_rest);
    struct tensor *starts = tensor_with_int(EXPR_MULTIPLY, tensor_iota(x->graph, count, 1), chunk);
    struct tensor *positions = joined(tensor_reshape(tensor_binary(EXPR_ADD, local, starts), &tops),
                                      tensor_with_int(EXPR_ADD, in_rest, end));
    results[0] = tensor_top(joined(tensor_reshape(values, &tops), rest), k, descending, &order);
    results[1] = tensor_gather_along(positions, order, axis);
    return true;
}

static const struct primitive top = {"top_k", .expand = expand_top, .splits = splits_of_rows,
                                     .divide = divide_top};

struct tensor *tensor_top(struct tensor *x, int64_t k, bool descending, struct tensor **positions)
{
    struct tensor_type types[] = {{x->dtype, x->shape, x->graph->device},
                                  {DTYPE_INT64, x->shape, x->graph->device}};

    if (x->graph->failed)
        return *positions = x;
    types[0].shape.dims[last_axis(x)] = types[1].shape.dims[last_axis(x)] = k;
    struct tensor *values = primitive_apply(
        x->graph, &(struct application){&top, WITH_PARAMS(descending), WITH_INPUTS(x), types, 2});
    *positions = primitive_result(values, 1);
    return values;
}

/* The parameter is the rule. */
static bool launch_quantile(struct invocation *call, struct error *err)
{
    const struct quantile_work work = {
        rows_of(call->inputs),         *(const struct quantile_rule *)call->params,
        call->inputs[1].shape.dims[0], call->inputs[1].data,
        call->results[0].data,         call->results[1].data};

    return invoke(call, KERNEL_QUANTILE, &work, err);
}

struct tensor *tensor_quantile_places(struct tensor *numbers, struct tensor *fractions,
                                      struct quantile_rule rule)
{
    struct tensor *span =
        tensor_with_real(EXPR_ADD, tensor_cast(numbers, DTYPE_FLOAT64), rule.excess);

    return tensor_with_real(EXPR_ADD, tensor_binary(EXPR_MULTIPLY, fractions, span), rule.shift);
}

static void neighbours_by_sorting(const struct tensor *node, struct tensor **results)
{
    struct tensor *x = tensor_dense(node->inputs[0]);
    const int axis = last_axis(x);
    struct tensor *is_number = tensor_cast(tensor_not(tensor_unary(EXPR_ISNAN, x)), DTYPE_INT64);
    struct tensor *slots = tensor_iota(node->graph, row_length(node), 0);
    struct tensor *fractions =
        tensor_gather(node->inputs[1], tensor_with_int(EXPR_SHIFT_RIGHT, slots, 1));
    struct shape column = x->shape;

    column.dims[axis] = 1;
    results[1] = tensor_reduce(is_number, (axis_set)1 << axis, (struct reducer){REDUCER_SUM});
    struct tensor *numbers = tensor_reshape(results[1], &column);
    struct tensor *last =
        tensor_with_int(EXPR_MAXIMUM, tensor_with_int(EXPR_SUBTRACT, numbers, 1), 0);
    struct tensor *places =
        tensor_quantile_places(numbers, fractions, *(const struct quantile_rule *)node->params);
    struct tensor *ranks =
        tensor_binary(EXPR_ADD, tensor_with_int(EXPR_MAXIMUM, tensor_cast(places, DTYPE_INT64), 0),
                      tensor_with_int(EXPR_AND, slots, 1));
    results[0] = tensor_gather_along(tensor_sort(x, false, NULL),
                                     tensor_binary(EXPR_MINIMUM, ranks, last), axis);
}

static void expand_quantile(const struct tensor *node, struct tensor **results)
{
    static const struct primitive kernel = {"quantile", .launch = launch_quantile,
                                            .flops = select_flops};
    const struct tensor_type types[] = {tensor_type_of(node), tensor_result_type(node, 1)};

    if (row_length(node->inputs[0]) <= MAX_SORTED_LENGTH ||
        row_length(node->inputs[1]) > MAX_SELECTED_FRACTIONS) {
        neighbours_by_sorting(node, results);
        return;
    }
    results[0] = primitive_apply(node->graph,
                                 &(struct application){&kernel, node->params, node->params_bytes,
                                                       node->inputs, 2, types, 2});
    results[1] = primitive_result(results[0], 1);
}

static int quantile_splits(const struct tensor *node, struct split *splits)
{
    return splits_of_batch(node, (const int[]){1, 1}, (const int[]){1, 0}, splits);
}

static const struct primitive quantile = {"quantile", .expand = expand_quantile,
                                          .splits = quantile_splits};

struct tensor *tensor_quantile_neighbours(struct tensor *x, struct tensor *fractions,
                                          struct quantile_rule rule, struct tensor **numbers)
{
    struct tensor_type types[] = {{x->dtype, x->shape, x->graph->device},
                                  {DTYPE_INT64, x->shape, x->graph->device}};

    if (x->graph->failed)
        return *numbers = x;
    types[0].shape.dims[--types[1].shape.ndim] = 2 * fractions->shape.dims[0];
    struct tensor *neighbours =
        primitive_apply(x->graph, &(struct application){&quantile, WITH_PARAMS(rule),
                                                        WITH_INPUTS(x, fractions), types, 2});
    *numbers = primitive_result(neighbours, 1);
    return neighbours;
}
