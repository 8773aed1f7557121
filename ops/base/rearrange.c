#include "ops/base/rearrange.h"

#include "core/graph/reduce.h"

struct tensor *as_positions(struct tensor *integers)
{
    if (integers->dtype == DTYPE_UINT64)
        integers = tensor_with_int(EXPR_MINIMUM, integers, INT64_MAX);
    return tensor_cast(integers, DTYPE_INT64);
}

struct tensor *positions_from_start(struct tensor *positions, int64_t length)
{
    return tensor_where(tensor_with_int(EXPR_LESS, positions, 0),
                        tensor_with_int(EXPR_ADD, positions, length), positions);
}

struct tensor *with_trailing_axes(struct tensor *x, int count)
{
    struct shape shape = x->shape;

    while (count-- > 0)
        shape.dims[shape.ndim++] = 1;
    return tensor_reshape(x, &shape);
}

struct tensor *take_along(struct tensor *x, struct tensor *positions, int axis)
{
    struct shape shape = {0};
    struct gather_axes axes = {0};
    int64_t dense[MAX_DIMS], strides[MAX_DIMS] = {0};

    if (x->graph->failed)
        return x;
    if (x->shape.ndim == 1)
        return tensor_gather(x, positions);
    shape_dense_strides(&x->shape, dense);
    for (int i = 0; i < x->shape.ndim; i++) {
        for (int j = 0; i == axis && j < positions->shape.ndim; j++)
            shape.dims[shape.ndim++] = positions->shape.dims[j];
        if (i != axis) {
            axes.from_end[i] = (int8_t)(x->shape.ndim - 1 + positions->shape.ndim - shape.ndim);
            strides[shape.ndim] = dense[i];
            shape.dims[shape.ndim++] = x->shape.dims[i];
        }
    }
    positions = with_trailing_axes(positions, x->shape.ndim - 1 - axis);
    return tensor_gather_batch(
        x,
        tensor_binary(EXPR_ADD, tensor_index(x->graph, &shape, strides),
                      tensor_with_int(EXPR_MULTIPLY, positions, dense[axis])),
        &axes);
}

struct tensor *remap_axes(struct tensor *x, struct tensor *const *positions)
{
    struct shape shape = x->shape;
    struct gather_axes axes = {0};
    int64_t dense[MAX_DIMS], strides[MAX_DIMS] = {0};

    if (x->graph->failed)
        return x;
    if (shape.ndim == 1 && positions[0])
        return tensor_gather(x, positions[0]);
    shape_dense_strides(&x->shape, dense);
    for (int i = 0; i < shape.ndim; i++) {
        axes.from_end[i] = (int8_t)(positions[i] ? 0 : shape.ndim - i);
        strides[i] = positions[i] ? 0 : dense[i];
        shape.dims[i] = positions[i] ? positions[i]->shape.dims[0] : shape.dims[i];
    }
    struct tensor *flat = tensor_index(x->graph, &shape, strides);
    for (int i = 0; i < shape.ndim; i++)
        if (positions[i]) {
            struct tensor *scaled = tensor_with_int(EXPR_MULTIPLY, positions[i], dense[i]);

            flat = tensor_binary(EXPR_ADD, flat, with_trailing_axes(scaled, shape.ndim - 1 - i));
        }
    return tensor_gather_batch(x, flat, &axes);
}

struct tensor *reversed_along(struct tensor *x, int axis)
{
    return tensor_slice(x, axis, x->shape.dims[axis] - 1, x->shape.dims[axis], -1);
}

struct tensor *roll_axes(struct tensor *x, const int64_t *shifts)
{
    struct tensor *sources[MAX_DIMS] = {NULL};
    bool moves = false;

    for (int i = 0; i < x->shape.ndim; i++) {
        const int64_t length = x->shape.dims[i];

        if (length == 0 || shifts[i] % length == 0)
            continue;
        const int64_t shift = (shifts[i] % length + length) % length;
        /* A gather would need the whole axis in one place. */
        if (x->graph->is_sharded) {
            x = tensor_join((struct tensor *[]){tensor_slice(x, i, length - shift, shift, 1),
                                                tensor_slice(x, i, 0, length - shift, 1)},
                            2, i);
            continue;
        }
        struct tensor *moved =
            tensor_with_int(EXPR_SUBTRACT, tensor_iota(x->graph, length, 0), shift);
        sources[i] = positions_from_start(moved, length);
        moves = true;
    }
    return moves ? remap_axes(x, sources) : x;
}

struct tensor *crop(struct tensor *x, const int64_t *starts, const struct shape *shape)
{
    for (int i = 0; i < shape->ndim; i++)
        x = tensor_slice(x, i, starts ? starts[i] : 0, shape->dims[i], 1);
    return x;
}

struct tensor *embed(struct tensor *x, const int64_t *starts, const struct shape *shape,
                     struct tensor *fill)
{
    struct tensor *result = tensor_broadcast(fill, shape);

    if (x->graph->failed)
        return x;
    struct window part = window_of(shape);
    for (int i = 0; i < shape->ndim; i++)
        window_slice(&part, i, starts ? starts[i] : 0, x->shape.dims[i], 1);
    return tensor_update(result, &part, x);
}

struct tensor *mask_ranks(struct tensor *mask)
{
    return tensor_running_sum(tensor_cast(mask, DTYPE_INT64), 0);
}

struct tensor *mask_total(struct tensor *ranks)
{
    return tensor_gather(ranks, tensor_int(ranks->graph, shape_count(&ranks->shape) - 1));
}

struct tensor *mask_select(struct tensor *x, int axis, struct tensor *mask, struct tensor *ranks,
                           int64_t count)
{
    struct graph *graph = x->graph;
    struct tensor *targets =
        tensor_where(mask, tensor_with_int(EXPR_SUBTRACT, ranks, 1), tensor_int(graph, -1));

    if (x->shape.ndim == 1)
        return tensor_scatter(crop(x, NULL, &mask->shape), targets, count, SCATTER_STORE);
    struct tensor *sources = tensor_iota(graph, mask->shape.dims[0], 0);
    return take_along(x, tensor_scatter(sources, targets, count, SCATTER_STORE), axis);
}

struct tensor *diagonal_numbers(struct graph *graph, int64_t rows, int64_t columns)
{
    return tensor_index(graph, &(struct shape){2, {rows, columns}}, (const int64_t[]){-1, 1});
}

struct tensor *triangle_mask(int64_t rows, int64_t columns, struct tensor *k, bool upper)
{
    struct tensor *numbers = diagonal_numbers(k->graph, rows, columns);

    return tensor_binary(EXPR_LESS_EQUAL, upper ? k : numbers, upper ? numbers : k);
}
