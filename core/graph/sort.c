/* The parameter of a sort is whether it descends. */
#include "core/graph/sort.h"

static bool launch_sort(struct invocation *call, struct error *err)
{
    const struct view *x = call->inputs;
    const bool is_ragged = call->input_count > 1, has_positions = call->result_count > 1;
    const struct sort_work work = {
        .dtype = x->dtype,
        .descending = *(const bool *)call->params,
        .is_ragged = is_ragged,
        .has_positions = has_positions,
        .count = shape_count(&x->shape),
        .list_count = is_ragged ? call->inputs[1].shape.dims[0] - 1
                                : shape_span(&x->shape, 0, x->shape.ndim - 1),
        .in = x->data,
        .offsets = is_ragged ? call->inputs[1].data : NULL,
        .status = is_ragged ? call->inputs[2].data : NULL,
        .values = call->results[0].data,
        .positions = has_positions ? call->results[1].data : NULL,
    };

    return invoke(call, KERNEL_SORT, &work, err);
}

int splits_of_rows(const struct tensor *node, struct split *splits)
{
    return splits_of_batch(node, (const int[]){1}, (const int[]){1, 1}, splits);
}

/* It takes about as long as that many. */
static double sort_flops(const struct tensor *node)
{
    return 100 * (double)tensor_bytes(node->inputs[0]);
}

/* Three stable sorts, from the key that matters least. */
static void expand_complex(const struct tensor *node, struct tensor **results)
{
    const bool descending = *(const bool *)node->params;
    struct tensor *x = node->inputs[0], *positions = NULL, *next = NULL;
    const int last = x->shape.ndim - 1;

    tensor_sort(tensor_unary(EXPR_IMAG, x), descending, &positions);
    tensor_sort(tensor_unary(EXPR_REAL, tensor_gather_along(x, positions, last)), descending,
                &next);
    positions = tensor_gather_along(positions, next, last);
    tensor_sort(tensor_unary(EXPR_ISNAN, tensor_gather_along(x, positions, last)), false, &next);
    positions = tensor_gather_along(positions, next, last);
    results[0] = tensor_gather_along(x, positions, last);
    if (node->result_count > 1)
        results[1] = positions;
}

static const struct primitive sort = {"sort", .launch = launch_sort, .flops = sort_flops,
                                      .splits = splits_of_rows};
static const struct primitive complex_sort = {"sort", .expand = expand_complex,
                                              .splits = splits_of_rows};
static const struct primitive segment_sort = {"segment_sort", .launch = launch_sort,
                                              .flops = sort_flops};

static struct tensor *apply(struct application model, bool descending, struct tensor **positions)
{
    struct tensor *x = model.inputs[0];
    const struct tensor_type types[] = {{x->dtype, x->shape, x->graph->device},
                                        {DTYPE_INT64, x->shape, x->graph->device}};
    struct tensor *values = primitive_apply(
        x->graph, &(struct application){model.primitive, WITH_PARAMS(descending), model.inputs,
                                        model.input_count, types, positions ? 2 : 1});

    if (positions)
        *positions = primitive_result(values, 1);
    return values;
}

struct tensor *tensor_sort(struct tensor *x, bool descending, struct tensor **positions)
{
    const struct primitive *primitive = dtype_is(x->dtype, KIND_COMPLEX) ? &complex_sort : &sort;

    return apply((struct application){primitive, WITH_INPUTS(x)}, descending, positions);
}

struct tensor *tensor_segment_sort(struct tensor *x, struct tensor *offsets, struct tensor *status,
                                   bool descending, struct tensor **positions)
{
    return apply((struct application){&segment_sort, WITH_INPUTS(x, offsets, status)}, descending,
                 positions);
}
