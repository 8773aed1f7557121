#include "ops/fft/passes.h"

#include "ops/base/rearrange.h"

/* Leading axes can be transformed where they are, with the batch interleaved. */
static bool are_leading(const struct shape *shape, axis_set axes)
{
    bool batch_seen = false;

    for (int i = 0; i < shape->ndim; i++) {
        if (axes >> i & 1 && batch_seen)
            return false;
        batch_seen |= !(axes >> i & 1) && shape->dims[i] > 1;
    }
    return batch_seen;
}

static void describe_pass(struct pass *pass, const struct shape *shape, const int8_t *axes)
{
    struct fft_layout *layout = &pass->layout;
    axis_set transformed = 0;
    int placed = 0;

    for (int i = 0; i < layout->rank; i++) {
        layout->lengths[i] = shape->dims[axes[i]];
        transformed |= 1U << axes[i];
    }
    layout->interleaved = layout->type == FFT_COMPLEX && are_leading(shape, transformed);
    layout->batch = 1;
    for (int i = 0; i < shape->ndim; i++) {
        if (!(transformed >> i & 1))
            layout->batch *= shape->dims[i];
        if (layout->interleaved || !(transformed >> i & 1))
            pass->order[placed++] = i;
    }
    for (int i = 0; placed < shape->ndim; i++)
        pass->order[placed++] = (unsigned char)axes[i];
}

void passes_choose(struct passes *passes, const struct fft_key *key, const struct shape *shape)
{
    struct shape spectrum = *shape;

    if (key->type != FFT_COMPLEX) {
        int64_t *halved = &spectrum.dims[key->axes[key->axis_count - 1]];

        *halved = *halved / 2 + 1;
    }
    passes->count = (int)divide_up(key->axis_count, FFT_MAX_RANK);
    /* The last axes come first, since they include the real one; a transform to reals ends there.
     */
    for (int i = 0; i < passes->count; i++) {
        struct pass *pass = &passes->items[key->type == FFT_TO_REAL ? passes->count - 1 - i : i];
        const int end = key->axis_count - i * FFT_MAX_RANK, rank = MIN(end, FFT_MAX_RANK);

        pass->layout = (struct fft_layout){
            .type = i == 0 ? key->type : FFT_COMPLEX, .is_double = key->is_double, .rank = rank};
        describe_pass(pass, i == 0 ? shape : &spectrum, key->axes + end - rank);
    }
}

/* A real signal's spectrum is Hermitian within its zero and Nyquist planes. NumPy ignores any other
 * part, while cuFFT's result would depend on it, so that part is removed. */
static struct tensor *made_hermitian(struct tensor *spectrum, const struct fft_layout *layout)
{
    const int last = spectrum->shape.ndim - 1;
    const int64_t length = layout->lengths[layout->rank - 1];
    struct window part = window_of(&spectrum->shape);
    struct tensor *mirror[MAX_DIMS] = {NULL};

    window_slice(&part, last, 0, length % 2 ? 1 : 2, MAX(length / 2, 1));
    spectrum = tensor_dense(spectrum);
    struct tensor *planes = tensor_window(spectrum, &part);
    if (spectrum->graph->failed || layout->rank == 1)
        return tensor_update(spectrum, &part, tensor_unary(EXPR_REAL, planes));
    for (int axis = last - layout->rank + 1; axis < last; axis++) {
        const int64_t count = spectrum->shape.dims[axis];

        mirror[axis] = tensor_with_int(
            EXPR_REMAINDER, tensor_unary(EXPR_NEGATIVE, tensor_iota(spectrum->graph, count, 0)),
            count);
    }
    struct tensor *reflected = tensor_unary(EXPR_CONJ, remap_axes(tensor_copy(planes), mirror));
    return tensor_update(
        spectrum, &part,
        tensor_with_real(EXPR_MULTIPLY, tensor_binary(EXPR_ADD, planes, reflected), 0.5));
}

struct pass_params {
    struct part_number number;
    int32_t inverse;
};

/* A transform to reals destroys its input, which is therefore its second result. */
static bool launch_pass(struct invocation *call, struct error *err)
{
    const struct pass_params *params = call->params;
    const struct fft_work work = {
        call->ffts[params->number.plan]->parts[params->number.part].handle, params->inverse,
        (call->result_count > 1 ? &call->results[1] : call->inputs)->data, call->results[0].data};

    return invoke(call, KERNEL_FFT, &work, err);
}

static double pass_flops(const struct tensor *node)
{
    return 40 * (double)shape_count(&node->shape);
}

static const struct primitive keeping_pass = {"fft", .launch = launch_pass, .may_read_host = true,
                                              .may_write_to_host = true, .flops = pass_flops};
static const struct primitive destroying_pass = {
    "fft", {FORM_OVERWRITTEN}, {1}, .launch = launch_pass, .flops = pass_flops};

static struct tensor *build_pass(const struct pass *pass, struct pass_params params,
                                 struct tensor *x)
{
    const struct fft_layout *layout = &pass->layout;
    const int64_t length = layout->lengths[layout->rank - 1];
    const bool to_real = layout->type == FFT_TO_REAL;
    struct tensor *in = tensor_permute(x, pass->order);
    struct tensor_type types[] = {
        {layout->is_double ? DTYPE_COMPLEX128 : DTYPE_COMPLEX64, in->shape, x->graph->device},
        {in->dtype, in->shape, x->graph->device}};
    struct shape *shape = &types[0].shape;
    int back[MAX_DIMS];

    if (x->graph->failed)
        return in;
    if (to_real) {
        in = made_hermitian(in, layout);
        types[0].dtype = dtype_real(types[0].dtype);
    }
    if (layout->type != FFT_COMPLEX)
        shape->dims[shape->ndim - 1] = to_real ? length : length / 2 + 1;
    for (int i = 0; i < shape->ndim; i++)
        back[pass->order[i]] = i;
    return tensor_permute(
        primitive_apply(x->graph, &(struct application){to_real ? &destroying_pass : &keeping_pass,
                                                        WITH_PARAMS(params), WITH_INPUTS(in), types,
                                                        1 + to_real}),
        back);
}

struct tensor *passes_build(const struct passes *passes, struct part_number first, struct tensor *x,
                            bool inverse)
{
    for (int i = 0; i < passes->count; i++, first.part++)
        x = build_pass(&passes->items[i], (struct pass_params){first, inverse}, x);
    return x;
}
