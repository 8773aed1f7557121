/* The frequencies of a transform's bins, and their order. */
#include "ops/base/arguments.h"
#include "ops/base/rearrange.h"
#include "ops/base/variables.h"

#define BAD_SPACING "d cannot be zero"

struct frequency_args {
    int64_t n;
    struct variable d;
    enum dtype dtype;
};

static const struct param frequency_params[] = {
    {PARAM(frequency_args, n, PARAM_INT), .required = true, AT_LEAST(1),
     .doc = "The transform's length."},
    {PARAM(frequency_args, d, PARAM_REAL), .fallback = 1, OR_REAL_ARRAY,
     .doc = "The spacing of the samples."},
    {PARAM(frequency_args, dtype, PARAM_DTYPE), .fallback = DTYPE_FLOAT64, .doc = "A real float."},
    {0},
};

static void explain_spacing(const struct check *check, int64_t status, struct error *err)
{
    (void)status;
    error_record(err, ERROR_INVALID_ARGUMENT, check->param, BAD_SPACING);
}

static void infer_frequencies(struct call *call)
{
    const struct frequency_args *args = call->args;
    const bool is_real = *(const bool *)call->op->variant;
    struct tensor *bins = tensor_iota(call->graph, is_real ? args->n / 2 + 1 : args->n, 0);
    struct tensor *d = call_real(call, &args->d, "d");

    if (!dtype_is(args->dtype, KIND_FLOAT))
        call_refuse(call, "dtype", "frequencies are real floats, not %s", dtype_name(args->dtype));
    if (args->d.array)
        tensor_require(tensor_cast(d, DTYPE_BOOL), d,
                       (struct check){.explain = explain_spacing, .param = "d"});
    else if (args->d.real == 0)
        call_refuse(call, "d", BAD_SPACING);
    if (!is_real)
        bins = tensor_where(tensor_with_int(EXPR_LESS, bins, args->n - args->n / 2), bins,
                            tensor_with_int(EXPR_SUBTRACT, bins, args->n));
    struct tensor *step = tensor_binary(EXPR_DIVIDE, tensor_real(call->graph, DTYPE_FLOAT64, 1),
                                        tensor_with_real(EXPR_MULTIPLY, d, (double)args->n));
    call->results[0] = tensor_cast(tensor_binary(EXPR_MULTIPLY, bins, step), args->dtype);
}

struct shift_args {
    struct tensor *x;
    struct int_list axes;
};

static const struct param shift_params[] = {
    {PARAM(shift_args, x, PARAM_ARRAY), .required = true, .doc = "Any array."},
    {PARAM(shift_args, axes, PARAM_INTS), .doc = "All by default."},
    {0},
};

static void infer_shift(struct call *call)
{
    const struct shift_args *args = call->args;
    const bool inverse = *(const bool *)call->op->variant;
    int64_t shifts[MAX_DIMS] = {0};
    axis_set axes;

    if (!call_axis_set(call, &args->x->shape, &args->axes, "axes", &axes))
        return;
    for (int i = 0; i < args->x->shape.ndim; i++)
        shifts[i] = axes >> i & 1 ? (args->x->shape.dims[i] + inverse) / 2 : 0;
    call->results[0] = roll_axes(args->x, shifts);
}

const struct op frequency_ops[] = {
    {"fftshift", "Move the zero frequency to the centre.", "{\"x\": [0, 1, 2, -2, -1]}",
     TAKES(shift), .variant = &(const bool){false}, .infer = infer_shift},
    {"ifftshift", "Inverse of fftshift.", "{\"x\": [-2, -1, 0, 1, 2]}", TAKES(shift),
     .variant = &(const bool){true}, .infer = infer_shift},
    {"fftfreq", "The frequency of each bin of fft.", "{\"n\": 8, \"d\": 0.1}", TAKES(frequency),
     .variant = &(const bool){false}, .infer = infer_frequencies},
    {"rfftfreq", "The frequency of each bin of rfft.", "{\"n\": 8, \"d\": 0.1}", TAKES(frequency),
     .variant = &(const bool){true}, .infer = infer_frequencies},
    {0},
};
