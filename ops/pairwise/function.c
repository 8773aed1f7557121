#include "ops/pairwise/function.h"

#include <inttypes.h>
#include <math.h>

#include "ops/base/arguments.h"

enum kernel_name { GAUSSIAN, LAPLACIAN, MATERN, LINEAR, POLYNOMIAL, SIGMOID };

static const char *const names[] = {"gaussian",   "laplacian", "matern", "linear",
                                    "polynomial", "sigmoid",   NULL};

const struct param kernel_spec_fields[] = {
    {PARAM(kernel_spec, name, PARAM_ENUM), .required = true, .choices = names,
     .doc = "The first three are functions of distance, and the others of beta + gamma·x·y."},
    {PARAM(kernel_spec, sigma, PARAM_NUMBERS),
     .doc = "The unit of distance, or one for each coordinate; 1 by default."},
    {PARAM(kernel_spec, nu, PARAM_NUMBERS), .doc = "For matern: 0.5, 1.5 or 2.5."},
    {PARAM(kernel_spec, beta, PARAM_NUMBERS), .doc = "0 by default."},
    {PARAM(kernel_spec, gamma, PARAM_NUMBERS), .doc = "1 by default."},
    {PARAM(kernel_spec, degree, PARAM_NUMBERS), .doc = "For polynomial: the power."},
    {0},
};

static bool is_given(const struct numbers *numbers)
{
    return numbers->bytes || numbers->shape.ndim > 0;
}

/* Other libraries give these keys other meanings, so one that would be ignored is refused. */
static bool is_wanted(struct call *call, const struct numbers *numbers, const char *key,
                      bool wanted, enum kernel_name name)
{
    return wanted || !is_given(numbers) ||
           call_refuse(call, "kernel", "the %s kernel takes no %s", names[name], key);
}

/* A `*value` that is NaN is no default. */
static bool read_number(struct call *call, const struct numbers *numbers, const char *key,
                        bool wanted, enum kernel_name name, double *value)
{
    if (!wanted)
        return is_wanted(call, numbers, key, false, name);
    if (is_given(numbers))
        *value = shape_count(&numbers->shape) == 1 && dtype_is(numbers->dtype, KINDS_REAL)
                     ? numbers_at(numbers, 0, DTYPE_FLOAT64).re
                     : NAN;
    return isfinite(*value) ||
           call_refuse(call, "kernel", "the %s kernel needs one finite number as %s", names[name],
                       key);
}

static bool read_sigma(struct call *call, const struct numbers *sigma, enum dtype dtype,
                       int64_t width, struct pairwise_function *function, struct tensor **scales)
{
    const int64_t count = shape_count(&sigma->shape);

    if ((count != 1 && count != width) || sigma->shape.ndim > 1 ||
        !dtype_is(sigma->dtype, KINDS_REAL))
        return call_refuse(
            call, "kernel",
            "sigma must be a real number, or %" PRId64 " of them, one for each coordinate", width);
    char *bytes = graph_alloc(call->graph, (size_t)count * dtype_size(dtype));
    for (int64_t i = 0; bytes && i < count; i++) {
        const double length = numbers_at(sigma, i, DTYPE_FLOAT64).re;
        const union scalar scale =
            scalar_cast((union scalar){.re = 1 / length}, DTYPE_FLOAT64, dtype);

        if (!(length > 0) || !isfinite(scale.re))
            return call_refuse(call, "kernel",
                               "sigma must be positive, with an inverse that fits %s; %g is not",
                               dtype_name(dtype), length);
        function->scale = 1 / length;
        scalar_store(dtype, bytes + (size_t)i * dtype_size(dtype), scale);
    }
    if (count > 1)
        *scales = tensor_to_device(tensor_input(call->graph,
                                                &(struct tensor_type){dtype, {2, {1, count}}},
                                                (struct graph_input){.bytes = bytes}),
                                   call->graph->device);
    return !call->graph->failed;
}

bool call_kernel_function(struct call *call, const struct kernel_spec *spec, enum dtype dtype,
                          int64_t width, struct pairwise_function *function, struct tensor **scales)
{
    static const enum pairwise_kind kinds[] = {
        [GAUSSIAN] = PAIRWISE_GAUSSIAN,     [LAPLACIAN] = PAIRWISE_LAPLACIAN,
        [MATERN] = PAIRWISE_LAPLACIAN,      [LINEAR] = PAIRWISE_LINEAR,
        [POLYNOMIAL] = PAIRWISE_POLYNOMIAL, [SIGMOID] = PAIRWISE_SIGMOID,
    };
    const enum kernel_name name = spec->name;
    double nu = name == MATERN ? NAN : 0.5;

    *scales = NULL;
    *function = (struct pairwise_function){kinds[name], 1, .gamma = 1,
                                           .degree = name == POLYNOMIAL ? NAN : 1};
    if (!is_wanted(call, &spec->sigma, "sigma", name < LINEAR, name) ||
        !read_number(call, &spec->nu, "nu", name == MATERN, name, &nu) ||
        !read_number(call, &spec->beta, "beta", name >= LINEAR, name, &function->beta) ||
        !read_number(call, &spec->gamma, "gamma", name >= LINEAR, name, &function->gamma) ||
        !read_number(call, &spec->degree, "degree", name == POLYNOMIAL, name, &function->degree))
        return false;
    if (nu == 1.5 || nu == 2.5)
        function->kind = nu == 1.5 ? PAIRWISE_MATERN_3_2 : PAIRWISE_MATERN_5_2;
    else if (nu != 0.5)
        return call_refuse(call, "kernel", "nu must be 0.5, 1.5 or 2.5, not %g", nu);
    return !is_given(&spec->sigma) ||
           read_sigma(call, &spec->sigma, dtype, width, function, scales);
}
