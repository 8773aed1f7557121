#include "core/graph/fourier.h"

enum { FLOPS_PER_POINT = 40, MAX_VIEW_DEPTH = 8 };

const struct primitive primitive_fourier = {"fft", {FORM_FUSED}};

static bool is_zero(const struct tensor *x)
{
    return x->kind == NODE_SCALAR && x->index < 0 && x->value.i == 0 &&
           (!dtype_is(x->dtype, KIND_COMPLEX) || x->value.im == 0);
}

/* If `x` is some values and then zeros along the axis, those values. Otherwise `x`. */
static struct tensor *without_padding(struct tensor *x, int axis)
{
    if (x->primitive != &primitive_update || !is_zero(x->inputs[1]))
        return x;
    const struct window part = window_unpack(x->params);
    struct window start = window_of(&x->shape);

    if (part.shape.ndim != x->shape.ndim)
        return x;
    window_slice(&start, axis, 0, part.shape.dims[axis], 1);
    return window_equal(&part, &start) ? x->inputs[0] : x;
}

/* Whether it sees, as complex values, floats that were stored for that alone. */
static bool views_computed_parts(const struct tensor *x)
{
    const struct tensor *base = x->kind == NODE_WINDOW ? x->inputs[0] : NULL;

    return base && x->dtype != base->dtype && dtype_real(x->dtype) == base->dtype &&
           base->primitive == &primitive_store && base->users == 1 &&
           base->inputs[0]->kind == NODE_ELEMENTWISE;
}

static struct tensor *joined_parts(const struct tensor *view)
{
    struct tensor *parts = view->inputs[0]->inputs[0];
    struct window window = tensor_layout(view);

    window.offset *= 2;
    for (int i = 0; i < window.shape.ndim; i++)
        window.strides[i] *= 2;
    struct tensor *re = tensor_window(parts, &window);
    window.offset++;
    return tensor_binary(EXPR_COMPLEX, re, tensor_window(parts, &window));
}

/* Integer samples become complex by a cast and a view, which stores them. Two windows on the cast
 * need not. Only what nothing else uses is rebuilt. */
static struct tensor *without_views(struct tensor *x, int depth)
{
    struct tensor model = *x, *inputs[3];
    bool has_changed = false;

    if (x->users == 1 && views_computed_parts(x))
        return joined_parts(x);
    if (x->users != 1 || x->kind != NODE_ELEMENTWISE || depth > MAX_VIEW_DEPTH)
        return x;
    for (int i = 0; i < x->input_count; i++) {
        inputs[i] =
            i < tensor_argument_count(x) ? without_views(x->inputs[i], depth + 1) : x->inputs[i];
        has_changed |= inputs[i] != x->inputs[i];
    }
    if (!has_changed)
        return x;
    model.inputs = inputs;
    struct tensor *copy = graph_add(x->graph, &model);
    copy->step = x->step;
    return copy;
}

struct tensor *tensor_fourier(enum expr_op op, struct tensor *x, int axis, int64_t length)
{
    if (x->graph->failed)
        return x;
    struct tensor_type type = {op == EXPR_IRFFT ? dtype_real(x->dtype)
                                                : dtype_promote(x->dtype, DTYPE_COMPLEX64),
                               x->shape, x->graph->device};

    type.shape.dims[axis] = op == EXPR_RFFT ? length / 2 + 1 : length;
    x = without_views(without_padding(x, axis), 0);
    const struct fourier_params params = {op, axis, (int32_t)length, (int32_t)x->shape.dims[axis]};
    return primitive_apply(x->graph, &(struct application){&primitive_fourier, WITH_PARAMS(params),
                                                           WITH_INPUTS(x), WITH_RESULT(type)});
}

/* Where the results go, in the array that they are written to. */
struct placed_chain {
    struct chain_params chain;
    int64_t offset, strides[MAX_DIMS];
};

static struct placed_chain placed(const struct chain_params *params, const struct window *part)
{
    struct placed_chain chain = {*params, part->offset};

    for (int i = 0; i < part->shape.ndim; i++)
        chain.strides[i] = part->strides[i];
    return chain;
}

static bool launch_chain(struct invocation *call, struct error *err)
{
    const struct placed_chain *where = call->params;
    const struct chain_params *params = &where->chain;
    const struct view *result = call->results;
    const struct chain_work work = {
        call->expr,
        params->first.axis,
        params->first.length,
        params->first.given,
        params->ending,
        params->combine,
        params->group_rows,
        params->parts,
        params->skipped,
        (char *)result->data + where->offset * (int64_t)dtype_size(result->dtype),
        where->strides};

    return invoke(call, KERNEL_FFT_CHAIN, &work, err);
}

static double chain_flops(const struct tensor *node)
{
    const struct placed_chain *params = node->params;

    return FLOPS_PER_POINT * params->chain.transform_count *
           (double)shape_count(&node->inputs[0]->shape);
}

static const struct primitive chain = {"fused_fft",
                                       {FORM_FUSED},
                                       .launch = launch_chain,
                                       .may_read_host = true,
                                       .may_write_to_host = true,
                                       .flops = chain_flops};
static const struct primitive updating_chain = {
    "fused_fft", {FORM_FUSED, FORM_OVERWRITTEN}, .launch = launch_chain, .flops = chain_flops};

struct tensor *tensor_chain(struct tensor *x, const struct chain_params *params)
{
    const int axis = params->first.axis;
    struct tensor_type type = {x->dtype, x->shape, x->graph->device};

    if (params->ending != CHAIN_STORE)
        type.dtype = dtype_promote(x->dtype, DTYPE_FLOAT64);
    if (params->ending == CHAIN_REDUCE_ALONG)
        type.shape.dims[axis] = 1;
    if (params->ending == CHAIN_REDUCE_ACROSS)
        type.shape = (struct shape){3,
                                    {shape_span(&x->shape, 0, axis) / params->group_rows,
                                     params->parts, x->shape.dims[axis]}};
    struct shape stored = x->shape;
    const int last = stored.ndim - 1;
    stored.dims[last] += params->padding;
    struct window part = window_of(&stored);
    window_slice(&part, last, 0, x->shape.dims[last], 1);
    const struct placed_chain where = placed(params, &part);
    if (params->ending == CHAIN_STORE)
        type.shape = stored;
    struct tensor *result =
        primitive_apply(x->graph, &(struct application){&chain, WITH_PARAMS(where), WITH_INPUTS(x),
                                                        WITH_RESULT(type)});
    return params->padding ? tensor_window(result, &part) : result;
}

struct tensor *tensor_chain_into(struct tensor *old, const struct window *part, struct tensor *x,
                                 const struct chain_params *params)
{
    const struct tensor_type type = tensor_type_of(old);
    const struct placed_chain into = placed(params, part);

    return primitive_apply(x->graph, &(struct application){&updating_chain, WITH_PARAMS(into),
                                                           WITH_INPUTS(x, old), WITH_RESULT(type)});
}
