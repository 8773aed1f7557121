/* The scatters of reduce.h. The inputs are an EXPR_PLACE and the vector that it lands in. */
#include "core/graph/reduce.h"

static bool launch_scatter(struct invocation *call, struct error *err)
{
    const struct scatter_work work = {call->expr, *(const enum scatter_mode *)call->params,
                                      call->results[0].data, call->results[0].shape.dims[0]};

    return invoke(call, KERNEL_SCATTER, &work, err);
}

/* Each piece of the vector takes in all the values, and drops those that land elsewhere. */
static int scatter_splits(const struct tensor *node, struct split *splits)
{
    const struct shape *shape = &node->inputs[0]->shape;

    splits[0] = split_new(node->shape.dims[0], false);
    splits[0].inputs[1] = splits[0].results[0] = 0;
    for (int i = 0; i < shape->ndim; i++) {
        splits[1 + i] = split_new(shape->dims[i], true);
        splits[1 + i].inputs[0] = (signed char)i;
    }
    return 1 + shape->ndim;
}

static struct tensor *place(struct tensor *values, struct tensor *positions)
{
    struct tensor *const inputs[] = {values, tensor_cast(positions, DTYPE_INT64)};

    return tensor_like(values->graph,
                       &(struct tensor){.dtype = values->dtype, .op = EXPR_PLACE, .input_count = 2},
                       inputs);
}

static bool adds(const struct piece *piece)
{
    return *(const enum scatter_mode *)piece->whole->params == SCATTER_ADD;
}

static void join_scatter(struct piece *piece)
{
    struct tensor *const *placed = piece->inputs[0]->inputs;
    struct tensor *inputs[] = {
        place(placed[0], tensor_with_int(EXPR_SUBTRACT, placed[1], piece->starts[0])),
        piece->is_first ? piece->inputs[1] : piece->results[0]};

    if (adds(piece) && piece_starts_afresh(piece))
        inputs[1] = tensor_broadcast(tensor_zero(inputs[1]), &inputs[1]->shape);
    piece->results[0] = primitive_reapply(piece->graph, piece->whole, inputs, piece->types);
}

static void merge_scatter(struct piece *piece, const struct piece *later)
{
    piece->results[0] =
        tensor_binary(adds(piece) ? EXPR_ADD : EXPR_MAXIMUM, piece->results[0], later->results[0]);
}

#define SCATTER                                                                                    \
    "scatter", {FORM_FUSED, FORM_OVERWRITTEN}, .launch = launch_scatter, .splits = scatter_splits, \
                                               .join = join_scatter, .always_joins = true
static const struct primitive storing = {SCATTER}, combining = {SCATTER, .merge = merge_scatter};

struct tensor *tensor_scatter_into(struct tensor *vector, struct tensor *values,
                                   struct tensor *positions, enum scatter_mode mode)
{
    const struct tensor_type type = {values->dtype, vector->shape, values->graph->device};
    struct tensor *placed = place(values, positions);

    if (shape_count(&placed->shape) == 0)
        return vector;
    return primitive_apply(values->graph,
                           &(struct application){mode == SCATTER_STORE ? &storing : &combining,
                                                 WITH_PARAMS(mode), WITH_INPUTS(placed, vector),
                                                 WITH_RESULT(type)});
}

struct tensor *tensor_scatter(struct tensor *values, struct tensor *positions, int64_t count,
                              enum scatter_mode mode)
{
    struct tensor *zeros = tensor_broadcast(tensor_zero(values), &(struct shape){1, {count}});

    return tensor_scatter_into(zeros, values, positions, mode);
}
