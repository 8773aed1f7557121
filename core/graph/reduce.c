/* Reductions over axes, and how their pieces are joined. */
#include "core/graph/reduce.h"

#include <math.h>

struct reduce_params {
    struct reducer_params reducer;
    int64_t axes; /* bit i is axis i from the end */
};

static axis_set mirrored(axis_set axes, int ndim)
{
    axis_set result = 0;

    for (int i = 0; i < ndim; i++)
        result |= (axes >> i & 1) << (ndim - 1 - i);
    return result;
}

static axis_set axes_of(const struct reduce_params *params, int ndim)
{
    return mirrored((axis_set)params->axes, ndim);
}

static bool launch_reduce(struct invocation *call, struct error *err)
{
    const struct reduce_params *params = call->params;
    const struct reduce_work work = {call->expr, axes_of(params, call->expr->shape.ndim),
                                     reducer_unpack(&params->reducer), call->results[0].data};

    return invoke(call, KERNEL_REDUCE, &work, err);
}

static int reduce_splits(const struct tensor *node, struct split *splits)
{
    const struct shape *shape = &node->inputs[0]->shape;
    const axis_set axes = axes_of(node->params, shape->ndim);
    signed char kept = 0;

    for (int i = 0; i < shape->ndim; i++) {
        splits[i] = split_new(shape->dims[i], axes >> i & 1);
        splits[i].inputs[0] = (signed char)i;
        if (!splits[i].is_joined)
            splits[i].results[0] = kept++;
    }
    return shape->ndim;
}

/* One piece on its way into the carries. */
struct joining {
    struct piece *piece;
    struct tensor *x, **carries;
    axis_set axes;
    struct reducer reducer;
};

static struct tensor *reduce_piece(const struct joining *joining, struct tensor *x,
                                   enum reducer_kind kind)
{
    return tensor_reduce(x, joining->axes, (struct reducer){kind, joining->reducer.skip_nan});
}

/* The reducer itself joins two results, so ties and NaN are treated as within a piece. */
static struct tensor *reduce_pair(struct tensor *first, struct tensor *second,
                                  struct reducer reducer)
{
    struct shape shape = first->shape;

    if (first->graph->failed)
        return first;
    shape.dims[shape.ndim++] = 1;
    struct tensor *is_second = tensor_iota(first->graph, 2, 0);
    struct tensor *pair =
        tensor_where(is_second, tensor_reshape(second, &shape), tensor_reshape(first, &shape));
    return tensor_reduce(pair, 1U << (shape.ndim - 1), reducer);
}

static struct tensor *accumulate(struct tensor **carry, enum expr_op op, struct tensor *part)
{
    return *carry = *carry ? tensor_binary(op, *carry, part) : part;
}

/* How many values of the piece each result takes in, as float64. */
static struct tensor *count_values(const struct joining *joining)
{
    const struct shape *kept = &joining->piece->types[0].shape;
    const int64_t count = shape_count(&joining->x->shape) / shape_count(kept);

    if (!joining->reducer.skip_nan)
        return tensor_broadcast(tensor_real(joining->x->graph, DTYPE_FLOAT64, (double)count), kept);
    struct tensor *is_number = tensor_not(tensor_unary(EXPR_ISNAN, joining->x));
    return reduce_piece(joining, tensor_cast(is_number, DTYPE_FLOAT64), REDUCER_SUM);
}

/* Part by part, which keeps an infinite one from making the other NaN. */
static struct tensor *with_real(enum expr_op op, struct tensor *x, struct tensor *real)
{
    if (!dtype_is(x->dtype, KIND_COMPLEX))
        return tensor_binary(op, x, real);
    struct tensor *re = tensor_binary(op, tensor_unary(EXPR_REAL, x), real);
    return tensor_binary(EXPR_COMPLEX, re, tensor_binary(op, tensor_unary(EXPR_IMAG, x), real));
}

static struct tensor *join_mean(const struct joining *joining)
{
    struct tensor *sum = reduce_piece(joining, tensor_for_accumulating(joining->x), REDUCER_SUM);

    sum = accumulate(&joining->carries[0], EXPR_ADD, sum);
    return with_real(EXPR_DIVIDE, sum,
                     accumulate(&joining->carries[1], EXPR_ADD, count_values(joining)));
}

/* Chan's method. The carries are the count, the mean, and the root of the sum of the squared
 * deviations, which stays in range where that sum would not. */
static struct tensor *join_moments(const struct joining *joining)
{
    struct tensor **carries = joining->carries, *wide = tensor_for_accumulating(joining->x);
    struct tensor *count = count_values(joining), *zero = tensor_zero(count);
    struct tensor *mean = tensor_where(count, reduce_piece(joining, wide, REDUCER_MEAN), zero);
    struct tensor *spread = tensor_binary(EXPR_MULTIPLY, reduce_piece(joining, wide, REDUCER_STD),
                                          tensor_unary(EXPR_SQRT, count));

    spread = tensor_where(count, spread, zero);
    if (!joining->piece->is_first) {
        struct tensor *total = tensor_binary(EXPR_ADD, carries[0], count);
        struct tensor *share =
            tensor_binary(EXPR_DIVIDE, count, tensor_with_real(EXPR_MAXIMUM, total, 1));
        struct tensor *gap = tensor_binary(EXPR_SUBTRACT, mean, carries[1]);
        struct tensor *weight =
            tensor_unary(EXPR_SQRT, tensor_binary(EXPR_MULTIPLY, carries[0], share));
        struct tensor *both = tensor_binary(EXPR_HYPOT, carries[2], spread);

        /* hypot lets infinity win over NaN, which the sum of the two does not. */
        both = tensor_where(tensor_unary(EXPR_ISNAN, tensor_binary(EXPR_ADD, carries[2], spread)),
                            tensor_real(wide->graph, DTYPE_FLOAT64, NAN), both);
        spread = tensor_where(
            tensor_unary(EXPR_ISNAN, both), both,
            tensor_binary(EXPR_HYPOT, both,
                          tensor_binary(EXPR_MULTIPLY, tensor_unary(EXPR_ABS, gap), weight)));
        mean = tensor_binary(EXPR_ADD, carries[1], with_real(EXPR_MULTIPLY, gap, share));
        count = total;
    }
    carries[0] = count;
    carries[1] = mean;
    carries[2] = spread;

    struct tensor *freedom = tensor_with_real(
        EXPR_MAXIMUM, tensor_with_real(EXPR_SUBTRACT, count, joining->reducer.ddof), 0);
    struct tensor *deviation = tensor_binary(EXPR_DIVIDE, spread, tensor_unary(EXPR_SQRT, freedom));
    if (joining->reducer.skip_nan)
        deviation = tensor_where(tensor_binary(EXPR_MULTIPLY, freedom, count), deviation,
                                 tensor_real(wide->graph, DTYPE_FLOAT64, NAN));
    return joining->reducer.kind == REDUCER_STD
               ? deviation
               : tensor_binary(EXPR_MULTIPLY, deviation, deviation);
}

/* Where the piece's reduced elements are among all of them. */
static struct window reduced_part(const struct joining *joining)
{
    const struct piece *piece = joining->piece;
    struct shape whole = {0};
    int axis = 0;

    for (int i = 0; i < piece->split_count; i++)
        if (piece->splits[i].is_joined)
            whole.dims[whole.ndim++] = piece->splits[i].length;
    struct window part = window_of(&whole);
    for (int i = 0; i < piece->split_count; i++)
        if (piece->splits[i].is_joined)
            window_slice(&part, axis++, piece->starts[i], joining->x->shape.dims[i], 1);
    return part;
}

/* The carries are the best value and its position. A later piece may hold earlier positions. */
static struct tensor *join_position(const struct joining *joining)
{
    const enum reducer_kind kind = joining->reducer.kind;
    const struct window part = reduced_part(joining);
    struct tensor **carries = joining->carries;
    struct tensor *value =
        reduce_piece(joining, joining->x, kind == REDUCER_ARGMIN ? REDUCER_MIN : REDUCER_MAX);
    struct tensor *local = reduce_piece(joining, joining->x, kind);
    struct tensor *position =
        tensor_where(tensor_with_int(EXPR_LESS, local, 0), local, tensor_locate(local, &part));

    if (!joining->piece->is_first) {
        struct tensor *is_earlier = tensor_binary(EXPR_LESS, position, carries[1]);
        struct tensor *first = tensor_where(is_earlier, value, carries[0]);
        struct tensor *winner =
            reduce_pair(first, tensor_where(is_earlier, carries[0], value), joining->reducer);
        struct tensor *is_new =
            tensor_binary(EXPR_XOR, is_earlier, tensor_with_int(EXPR_EQUAL, winner, 1));

        value = tensor_where(is_new, value, carries[0]);
        position = tensor_where(is_new, position, carries[1]);
    }
    carries[0] = value;
    return carries[1] = position;
}

static struct tensor *join_by_kind(const struct joining *joining)
{
    const enum reducer_kind kind = joining->reducer.kind;
    struct tensor **carry = joining->carries, *x = joining->x;

    switch (kind) {
    case REDUCER_SUM:
    case REDUCER_PROD:
        return accumulate(carry, kind == REDUCER_SUM ? EXPR_ADD : EXPR_MULTIPLY,
                          reduce_piece(joining, tensor_for_accumulating(x), kind));
    case REDUCER_MEAN:
        return join_mean(joining);
    case REDUCER_VAR:
    case REDUCER_STD:
        return join_moments(joining);
    case REDUCER_ARGMIN:
    case REDUCER_ARGMAX:
        return join_position(joining);
    case REDUCER_MIN:
    case REDUCER_MAX:
    case REDUCER_NORM:
        break;
    }
    x = reduce_piece(joining, x, kind);
    return *carry = *carry ? reduce_pair(*carry, x, joining->reducer) : x;
}

static void join_reduce(struct piece *piece)
{
    const struct reduce_params *params = piece->whole->params;
    struct tensor *x = piece->inputs[0];
    struct tensor *result =
        join_by_kind(&(struct joining){piece, x, piece->carries, axes_of(params, x->shape.ndim),
                                       reducer_unpack(&params->reducer)});

    if (piece->is_last)
        piece->results[0] = tensor_cast(result, piece->whole->dtype);
}

#define REDUCE                                                                                     \
    "reduce", {FORM_FUSED}, .launch = launch_reduce, .may_write_to_host = true,                    \
                            .splits = reduce_splits, .join = join_reduce
static const struct primitive reduce = {REDUCE}, shared_reduce = {REDUCE, .shares_devices = true};

static struct tensor *apply(const struct primitive *primitive, struct tensor *x, axis_set axes,
                            struct reducer reducer)
{
    const struct reduce_params params = {reducer_pack(reducer), mirrored(axes, x->shape.ndim)};
    struct tensor_type type = {reducer_dtype(reducer.kind, x->dtype), .device = x->graph->device};

    for (int i = 0; i < x->shape.ndim; i++)
        if (!(axes >> i & 1))
            type.shape.dims[type.shape.ndim++] = x->shape.dims[i];
    return primitive_apply(x->graph, &(struct application){primitive, WITH_PARAMS(params),
                                                           WITH_INPUTS(x), WITH_RESULT(type)});
}

struct tensor *tensor_reduce(struct tensor *x, axis_set axes, struct reducer reducer)
{
    return apply(&reduce, x, axes, reducer);
}

struct tensor *tensor_reduce_shared(struct tensor *x, axis_set axes, struct reducer reducer)
{
    return apply(&shared_reduce, x, axes, reducer);
}

bool tensor_is_reduction(const struct tensor *node, axis_set axes, struct reducer *reducer)
{
    const struct reduce_params *params = node->params;

    if (node->primitive != &reduce || axes_of(params, node->inputs[0]->shape.ndim) != axes)
        return false;
    *reducer = reducer_unpack(&params->reducer);
    return true;
}

static bool launch_row_map(struct invocation *call, struct error *err)
{
    const struct row_map_work work = {call->expr, (int)*(const int64_t *)call->params,
                                      call->results[0].data};

    return invoke(call, KERNEL_ROW_MAP, &work, err);
}

/* It needs no splits, since it is made only once a graph, or a tile of one, is lowered. */
const struct primitive primitive_row_map = {
    "row_map", {FORM_FUSED}, .launch = launch_row_map, .may_write_to_host = true};

struct tensor *tensor_reduce_all(struct tensor *x, enum reducer_kind kind)
{
    return tensor_reduce(x, shape_all_axes(&x->shape), (struct reducer){.kind = kind});
}

bool tensor_as_reduction(const struct tensor *node, axis_set *axes, struct reducer *reducer)
{
    const struct reduce_params *params = node->params;

    if (node->primitive != &reduce && node->primitive != &shared_reduce)
        return false;
    *axes = axes_of(params, node->inputs[0]->shape.ndim);
    *reducer = reducer_unpack(&params->reducer);
    return true;
}

struct tensor *tensor_first_true(struct tensor *bad)
{
    const struct window all = window_of(&bad->shape);
    struct tensor *position = tensor_index(bad->graph, &all.shape, all.strides);

    return tensor_reduce_all(tensor_where(bad, position, tensor_int(bad->graph, STATUS_OK)),
                             REDUCER_MIN);
}
