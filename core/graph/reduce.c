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
    struct tensor *x;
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

/* The count, the mean, and the root of the sum of the squared deviations, which stays in range
 * where that sum would not. */
static void summarise_moments(const struct joining *joining, struct tensor **own)
{
    struct tensor *count = own[0] = count_values(joining), *zero = tensor_zero(count);
    struct tensor *mean, *deviation;

    if (dtype_is(joining->x->dtype, KIND_COMPLEX)) {
        struct tensor *wide = tensor_for_accumulating(joining->x);

        mean = reduce_piece(joining, wide, REDUCER_MEAN);
        deviation = reduce_piece(joining, wide, REDUCER_STD);
    } else {
        struct tensor *both = reduce_piece(joining, joining->x, REDUCER_MOMENTS);

        mean = tensor_unary(EXPR_REAL, both);
        deviation = tensor_unary(EXPR_IMAG, both);
    }
    own[1] = tensor_where(count, mean, zero);
    own[2] = tensor_where(
        count, tensor_binary(EXPR_MULTIPLY, deviation, tensor_unary(EXPR_SQRT, count)), zero);
}

/* Chan's method. */
static void merge_moments(struct tensor **carries, struct tensor *const *later)
{
    struct tensor *total = tensor_binary(EXPR_ADD, carries[0], later[0]);
    struct tensor *share =
        tensor_binary(EXPR_DIVIDE, later[0], tensor_with_real(EXPR_MAXIMUM, total, 1));
    struct tensor *gap = tensor_binary(EXPR_SUBTRACT, later[1], carries[1]);
    struct tensor *weight =
        tensor_unary(EXPR_SQRT, tensor_binary(EXPR_MULTIPLY, carries[0], share));
    struct tensor *both = tensor_binary(EXPR_HYPOT, carries[2], later[2]);

    /* hypot lets infinity win over NaN, which the sum of the two does not. */
    both = tensor_where(tensor_unary(EXPR_ISNAN, tensor_binary(EXPR_ADD, carries[2], later[2])),
                        tensor_real(total->graph, DTYPE_FLOAT64, NAN), both);
    carries[2] = tensor_where(
        tensor_unary(EXPR_ISNAN, both), both,
        tensor_binary(EXPR_HYPOT, both,
                      tensor_binary(EXPR_MULTIPLY, tensor_unary(EXPR_ABS, gap), weight)));
    carries[1] = tensor_binary(EXPR_ADD, carries[1], with_real(EXPR_MULTIPLY, gap, share));
    carries[0] = total;
}

static struct tensor *finish_moments(struct tensor *const *carries, struct reducer reducer)
{
    struct tensor *count = carries[0];
    struct tensor *freedom =
        tensor_with_real(EXPR_MAXIMUM, tensor_with_real(EXPR_SUBTRACT, count, reducer.ddof), 0);
    struct tensor *deviation =
        tensor_binary(EXPR_DIVIDE, carries[2], tensor_unary(EXPR_SQRT, freedom));

    if (reducer.skip_nan)
        deviation = tensor_where(tensor_binary(EXPR_MULTIPLY, freedom, count), deviation,
                                 tensor_real(count->graph, DTYPE_FLOAT64, NAN));
    if (reducer.kind == REDUCER_MOMENTS)
        return tensor_binary(EXPR_COMPLEX, carries[1], deviation);
    return reducer.kind == REDUCER_STD ? deviation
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

/* The best value and its position. */
static void summarise_position(const struct joining *joining, struct tensor **own)
{
    const enum reducer_kind kind = joining->reducer.kind;
    const struct window part = reduced_part(joining);

    own[0] = reduce_piece(joining, joining->x, kind == REDUCER_ARGMIN ? REDUCER_MIN : REDUCER_MAX);
    struct tensor *local = reduce_piece(joining, joining->x, kind);
    own[1] = tensor_where(tensor_with_int(EXPR_LESS, local, 0), local, tensor_locate(local, &part));
}

/* A later piece may hold earlier positions. */
static void merge_positions(struct tensor **carries, struct tensor *const *later,
                            struct reducer reducer)
{
    struct tensor *is_earlier = tensor_binary(EXPR_LESS, later[1], carries[1]);
    struct tensor *first = tensor_where(is_earlier, later[0], carries[0]);
    struct tensor *winner =
        reduce_pair(first, tensor_where(is_earlier, carries[0], later[0]), reducer);
    struct tensor *is_new =
        tensor_binary(EXPR_XOR, is_earlier, tensor_with_int(EXPR_EQUAL, winner, 1));

    carries[0] = tensor_where(is_new, later[0], carries[0]);
    carries[1] = tensor_where(is_new, later[1], carries[1]);
}

/* The carries of the piece alone. */
static void summarise(const struct joining *joining, struct tensor **own)
{
    const enum reducer_kind kind = joining->reducer.kind;

    switch (kind) {
    case REDUCER_SUM:
    case REDUCER_PROD:
        own[0] = reduce_piece(joining, tensor_for_accumulating(joining->x), kind);
        break;
    case REDUCER_MEAN:
        own[0] = reduce_piece(joining, tensor_for_accumulating(joining->x), REDUCER_SUM);
        own[1] = count_values(joining);
        break;
    case REDUCER_VAR:
    case REDUCER_STD:
    case REDUCER_MOMENTS:
        summarise_moments(joining, own);
        break;
    case REDUCER_ARGMIN:
    case REDUCER_ARGMAX:
        summarise_position(joining, own);
        break;
    case REDUCER_MIN:
    case REDUCER_MAX:
    case REDUCER_NORM:
        own[0] = reduce_piece(joining, joining->x, kind);
        break;
    }
}

static void merge_carries(struct tensor **carries, struct tensor *const *later,
                          struct reducer reducer)
{
    switch (reducer.kind) {
    case REDUCER_SUM:
    case REDUCER_PROD:
        carries[0] = tensor_binary(reducer_function(reducer.kind), carries[0], later[0]);
        break;
    case REDUCER_MEAN:
        for (int i = 0; i < 2; i++)
            carries[i] = tensor_binary(EXPR_ADD, carries[i], later[i]);
        break;
    case REDUCER_VAR:
    case REDUCER_STD:
    case REDUCER_MOMENTS:
        merge_moments(carries, later);
        break;
    case REDUCER_ARGMIN:
    case REDUCER_ARGMAX:
        merge_positions(carries, later, reducer);
        break;
    case REDUCER_MIN:
    case REDUCER_MAX:
    case REDUCER_NORM:
        carries[0] = reduce_pair(carries[0], later[0], reducer);
        break;
    }
}

static struct reducer reducer_of(const struct piece *piece)
{
    return reducer_unpack(&((const struct reduce_params *)piece->whole->params)->reducer);
}

static void finish_if_last(struct piece *piece)
{
    const struct reducer reducer = reducer_of(piece);
    struct tensor *result = piece->carries[0];

    if (!piece->is_last)
        return;
    if (reducer.kind == REDUCER_MEAN)
        result = with_real(EXPR_DIVIDE, result, piece->carries[1]);
    else if (reducer_spreads(reducer.kind))
        result = finish_moments(piece->carries, reducer);
    else if (reducer.kind == REDUCER_ARGMIN || reducer.kind == REDUCER_ARGMAX)
        result = piece->carries[1];
    piece->results[0] = tensor_cast(result, piece->whole->dtype);
}

static void merge_reduce(struct piece *piece, const struct piece *later)
{
    merge_carries(piece->carries, later->carries, reducer_of(piece));
    finish_if_last(piece);
}

static void join_reduce(struct piece *piece)
{
    struct tensor *x = piece->inputs[0], *own[PIECE_MAX_CARRIES] = {0};

    summarise(&(struct joining){piece, x, axes_of(piece->whole->params, x->shape.ndim),
                                reducer_of(piece)},
              piece->is_first ? piece->carries : own);
    if (!piece->is_first)
        merge_carries(piece->carries, own, reducer_of(piece));
    finish_if_last(piece);
}

#define REDUCE                                                                                     \
    "reduce", {FORM_FUSED}, .launch = launch_reduce, .may_write_to_host = true,                    \
                            .splits = reduce_splits, .join = join_reduce, .merge = merge_reduce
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
