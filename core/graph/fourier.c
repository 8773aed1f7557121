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

static bool launch_chain(struct invocation *call, struct error *err)
{
    const struct chain_params *params = call->params;
    const struct chain_work work = {call->expr,          params->first.axis, params->first.length,
                                    params->first.given, params->ending,     params->combine,
                                    params->group_rows,  params->parts,      call->results[0].data};

    return invoke(call, KERNEL_FFT_CHAIN, &work, err);
}

static double chain_flops(const struct tensor *node)
{
    const struct chain_params *params = node->params;

    return FLOPS_PER_POINT * params->transform_count * (double)shape_count(&node->inputs[0]->shape);
}

static const struct primitive chain = {
    "fused_fft", {FORM_FUSED}, .launch = launch_chain, .flops = chain_flops};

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
    return primitive_apply(x->graph, &(struct application){&chain, WITH_PARAMS(*params),
                                                           WITH_INPUTS(x), WITH_RESULT(type)});
}
