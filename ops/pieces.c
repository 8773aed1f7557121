/* The part of tiling.h for operations that treat each item of a batch alone. An item is an element
 * or a matrix, and a piece is a run of items that is contiguous in every array. */
#include <string.h>

#include "ops/tiling.h"

/* Nothing is used twice, so larger pieces would only delay the first and the last. */
enum { MAX_PIECE_ELEMENTS = 1 << 24, MAX_ARRAYS = OP_MAX_TILED_OPERANDS + OP_MAX_RESULTS };

struct pieces {
    const struct call *call;
    int operand_count, array_count; /* the results follow the operands */
    struct tensor *arrays[MAX_ARRAYS];
    int batch_ndims[MAX_ARRAYS];
    size_t members[OP_MAX_TILED_OPERANDS]; /* where in the arguments */
    struct shape batch;
    int axis;       /* a piece has one position on earlier axes, and all on later ones */
    int64_t length; /* along that axis */
};

static struct shape batch_of(const struct pieces *pieces, int array)
{
    struct shape batch = pieces->arrays[array]->shape;

    batch.ndim = pieces->batch_ndims[array];
    return batch;
}

static int64_t item_elements(const struct pieces *pieces, int array)
{
    const struct shape *shape = &pieces->arrays[array]->shape;

    return shape_span(shape, pieces->batch_ndims[array], shape->ndim);
}

static int64_t items_after_axis(const struct pieces *pieces)
{
    return shape_span(&pieces->batch, pieces->axis + 1, pieces->batch.ndim);
}

static struct cut cut_pieces(void *context, struct tile_size size)
{
    struct pieces *pieces = context;
    int64_t elements = 1;
    size_t item_bytes = 0;

    for (int i = 0; i < pieces->array_count; i++) {
        elements = MAX(elements, item_elements(pieces, i));
        item_bytes = MAX(item_bytes,
                         (size_t)item_elements(pieces, i) * dtype_size(pieces->arrays[i]->dtype));
    }
    const int64_t fitting = MAX(MIN(size.side * size.side, MAX_PIECE_ELEMENTS) / elements, 1);
    const int64_t items = MIN(fitting, divide_up(shape_count(&pieces->batch), size.lanes));
    pieces->axis = 0;
    while (items_after_axis(pieces) > items)
        pieces->axis++;
    pieces->length = MIN(items / items_after_axis(pieces), pieces->batch.dims[pieces->axis]);
    return (struct cut){1, (size_t)(pieces->length * items_after_axis(pieces)) * item_bytes};
}

static int64_t pieces_along_axis(const struct pieces *pieces)
{
    return divide_up(pieces->batch.dims[pieces->axis], pieces->length);
}

static struct wave all_pieces(const void *context, int64_t wave)
{
    const struct pieces *pieces = context;

    (void)wave;
    return (struct wave){shape_span(&pieces->batch, 0, pieces->axis) * pieces_along_axis(pieces),
                         1};
}

/* The piece that starts at item `first` of the batch, and has `length` positions on the axis. */
static struct tensor *piece_of(const struct pieces *pieces, const struct tile_step *step, int array,
                               int64_t first, int64_t length)
{
    const struct tensor *x = pieces->arrays[array];
    const struct shape batch = batch_of(pieces, array);
    const int axis = pieces->axis - (pieces->batch.ndim - batch.ndim);
    struct shape shape = x->shape;

    if (x->op == EXPR_SCALAR)
        return tensor_scalar(step->graph, x->dtype, x->value);
    for (int i = 0; i <= axis; i++)
        shape.dims[i] = MIN(shape.dims[i], i == axis ? length : 1);
    const int64_t count = shape_count(&shape);
    const int64_t offset =
        broadcast_position(&batch, &pieces->batch, first) * item_elements(pieces, array);
    const struct matrices block = {(char *)tensor_data(x) + offset * (int64_t)dtype_size(x->dtype),
                                   x->dtype,
                                   1,
                                   1,
                                   count,
                                   0,
                                   count};
    return tensor_reshape(array < pieces->operand_count
                              ? tile_read(step->tiles, block)
                              : tile_write(step->tiles, block, NULL, true),
                          &shape);
}

static void run_piece(const void *context, const struct tile_step *step)
{
    const struct pieces *pieces = context;
    const int64_t axis_length = pieces->batch.dims[pieces->axis];
    const int64_t start = step->chain % pieces_along_axis(pieces) * pieces->length;
    const int64_t length = MIN(pieces->length, axis_length - start);
    const int64_t first =
        (step->chain / pieces_along_axis(pieces) * axis_length + start) * items_after_axis(pieces);
    struct call call = *pieces->call;

    call.graph = step->graph;
    call.in_place = false;
    call.args = graph_alloc(call.graph, call.op->args_bytes);
    if (!call.args)
        return;
    memcpy(call.args, pieces->call->args, call.op->args_bytes);
    for (int i = 0; i < pieces->operand_count; i++)
        *(struct tensor **)((char *)call.args + pieces->members[i]) =
            piece_of(pieces, step, i, first, length);
    if (!call.graph->failed)
        call.op->infer(&call);
    for (int i = pieces->operand_count; !call.graph->failed && i < pieces->array_count; i++)
        tensor_assign(piece_of(pieces, step, i, first, length),
                      call.results[i - pieces->operand_count]);
    for (struct check *check = call.graph->checks; check; check = check->next)
        check->origin = first * MAX(check->number, 1);
}

static bool tile_in_pieces(struct call *call, int item_ndim)
{
    static const struct tiled_work work = {sizeof(struct pieces), cut_pieces, all_pieces,
                                           run_piece};
    struct pieces pieces = {call};
    int count = 0;

    for (const struct param *param = call->op->params; param->name; param++) {
        struct tensor *x = param->kind == PARAM_ARRAY
                               ? *(struct tensor **)((char *)call->args + param->offset)
                               : NULL;

        if (!x)
            continue;
        pieces.arrays[count] = x;
        pieces.members[count] = param->offset;
        pieces.batch_ndims[count] = MAX(x->shape.ndim - item_ndim, 0);
        const struct shape batch = batch_of(&pieces, count++);
        shape_broadcast(&pieces.batch, &batch);
    }
    pieces.operand_count = count;
    for (int i = 0; i < call->result_count; i++) {
        pieces.arrays[count] = call->results[i];
        pieces.batch_ndims[count++] = pieces.batch.ndim;
    }
    pieces.array_count = count;
    return shape_count(&pieces.batch) > 1 &&
           tiling_record(call, &work, &pieces, pieces.arrays, (size_t)count);
}

bool tile_elementwise(struct call *call)
{
    return tile_in_pieces(call, 0);
}

bool tile_batch(struct call *call)
{
    return tile_in_pieces(call, 2);
}
