#include "ops/pairwise/function.h"

#include <inttypes.h>
#include <math.h>

#include "core/graph/reduce.h"
#include "ops/base/arguments.h"
#include "ops/base/variables.h"

enum kernel_name { GAUSSIAN, LAPLACIAN, MATERN, LINEAR, POLYNOMIAL, SIGMOID };

static const char *const names[] = {"gaussian",   "laplacian", "matern", "linear",
                                    "polynomial", "sigmoid",   NULL};

const struct param kernel_spec_fields[] = {
    {PARAM(kernel_spec, name, PARAM_ENUM), .required = true, .choices = names,
     .doc = "The first three are functions of distance, and the others of beta + gamma·x·y."},
    {PARAM(kernel_spec, sigma, PARAM_NUMBERS), OR_REAL_ARRAY,
     .doc = "The unit of distance, or one for each coordinate; 1 by default."},
    {PARAM(kernel_spec, nu, PARAM_NUMBERS), .doc = "For matern: 0.5, 1.5 or 2.5."},
    {PARAM(kernel_spec, beta, PARAM_NUMBERS), OR_REAL_ARRAY, .doc = "0 by default."},
    {PARAM(kernel_spec, gamma, PARAM_NUMBERS), OR_REAL_ARRAY, .doc = "1 by default."},
    {PARAM(kernel_spec, degree, PARAM_NUMBERS), OR_REAL_ARRAY, .doc = "For polynomial: the power."},
    {0},
};

static bool is_given(const struct variable *given)
{
    return given->array || given->numbers.bytes || given->numbers.shape.ndim > 0;
}

/* Other libraries give these keys other meanings, so one that would be ignored is refused. */
static bool is_wanted(struct call *call, const struct variable *given, const char *key, bool wanted,
                      enum kernel_name name)
{
    return wanted || !is_given(given) ||
           call_refuse(call, "kernel", "the %s kernel takes no %s", names[name], key);
}

/* A `*value` that is NaN is no default. */
static bool read_number(struct call *call, const struct variable *given, const char *key,
                        bool wanted, enum kernel_name name, double *value)
{
    const struct numbers *numbers = &given->numbers;

    if (!wanted)
        return is_wanted(call, given, key, false, name);
    if (given->array)
        return call_is_number(call, given->array, key);
    if (is_given(given))
        *value = shape_count(&numbers->shape) == 1 && dtype_is(numbers->dtype, KINDS_REAL)
                     ? numbers_at(numbers, 0, DTYPE_FLOAT64).re
                     : NAN;
    return isfinite(*value) ||
           call_refuse(call, "kernel", "the %s kernel needs one finite number as %s", names[name],
                       key);
}

static bool check_sigma_type(struct call *call, enum dtype dtype, const struct shape *shape,
                             int64_t width)
{
    const int64_t count = shape_count(shape);

    return ((count == 1 || count == width) && shape->ndim <= 1 && dtype_is(dtype, KINDS_REAL)) ||
           call_refuse(call, "kernel",
                       "sigma must be a real number, or %" PRId64
                       " of them, one for each coordinate",
                       width);
}

#define BAD_SIGMA "sigma must be positive, with an inverse that fits %s; %g is not"

static bool read_sigma(struct call *call, const struct numbers *sigma, enum dtype dtype,
                       int64_t width, struct pairwise_function *function, struct tensor **scales)
{
    const int64_t count = shape_count(&sigma->shape);

    if (!check_sigma_type(call, sigma->dtype, &sigma->shape, width))
        return false;
    char *bytes = graph_alloc(call->graph, (size_t)count * dtype_size(dtype));
    for (int64_t i = 0; bytes && i < count; i++) {
        const double length = numbers_at(sigma, i, DTYPE_FLOAT64).re;
        const union scalar scale =
            scalar_cast((union scalar){.re = 1 / length}, DTYPE_FLOAT64, dtype);

        if (!(length > 0) || !isfinite(scale.re))
            return call_refuse(call, "kernel", BAD_SIGMA, dtype_name(dtype), length);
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

static void explain_sigma(const struct check *check, int64_t status, struct error *err)
{
    error_record(err, ERROR_INVALID_ARGUMENT, check->param, BAD_SIGMA,
                 dtype_name((enum dtype)check->number), status_real(status));
}

static struct tensor *inverse_of(struct tensor *lengths, enum dtype dtype)
{
    return tensor_cast(
        tensor_binary(EXPR_DIVIDE, tensor_real(lengths->graph, DTYPE_FLOAT64, 1), lengths), dtype);
}

/* If any length is bad, the least is. */
static struct tensor *scales_from(struct call *call, struct tensor *sigma, enum dtype dtype,
                                  int64_t width)
{
    if (!check_sigma_type(call, sigma->dtype, &sigma->shape, width))
        return NULL;
    sigma = tensor_cast(sigma, DTYPE_FLOAT64);
    struct tensor *least = sigma->shape.ndim ? tensor_reduce_all(sigma, REDUCER_MIN) : sigma;
    struct tensor *is_positive = tensor_binary(EXPR_LESS, tensor_zero(least), least);
    tensor_require(tensor_binary(EXPR_AND, is_positive, tensor_is_finite(inverse_of(least, dtype))),
                   least,
                   (struct check){.explain = explain_sigma, .param = "kernel", .number = dtype});
    return tensor_broadcast(inverse_of(sigma, dtype), &(struct shape){2, {1, width}});
}

enum { COEFFICIENT_COUNT = 3 };
static const char *const coefficient_names[COEFFICIENT_COUNT] = {"beta", "gamma", "degree"};

static void explain_coefficient(const struct check *check, int64_t status, struct error *err)
{
    error_record(err, ERROR_INVALID_ARGUMENT, check->param,
                 "the kernel needs one finite number as %s, not %g",
                 coefficient_names[check->number], status_real(status));
}

static struct tensor *coefficients_from(struct call *call, const struct kernel_spec *spec,
                                        const struct pairwise_function *function)
{
    const struct variable given[COEFFICIENT_COUNT] = {
        {.real = function->beta, .array = spec->beta.array},
        {.real = function->gamma, .array = spec->gamma.array},
        {.real = function->degree, .array = spec->degree.array},
    };
    struct tensor *places = tensor_iota(call->graph, COEFFICIENT_COUNT, 0), *row = NULL;

    for (int i = 0; i < COEFFICIENT_COUNT; i++) {
        struct tensor *value = call_real(call, &given[i], coefficient_names[i]);

        if (given[i].array)
            tensor_require(
                tensor_is_finite(value), value,
                (struct check){.explain = explain_coefficient, .param = "kernel", .number = i});
        row = row ? tensor_where(tensor_with_int(EXPR_EQUAL, places, i), value, row) : value;
    }
    return tensor_reshape(row, &(struct shape){2, {1, COEFFICIENT_COUNT}});
}

bool call_kernel_function(struct call *call, const struct kernel_spec *spec, enum dtype dtype,
                          int64_t width, struct pairwise_function *function,
                          struct tensor **settings)
{
    static const enum pairwise_kind kinds[] = {
        [GAUSSIAN] = PAIRWISE_GAUSSIAN,     [LAPLACIAN] = PAIRWISE_LAPLACIAN,
        [MATERN] = PAIRWISE_LAPLACIAN,      [LINEAR] = PAIRWISE_LINEAR,
        [POLYNOMIAL] = PAIRWISE_POLYNOMIAL, [SIGMOID] = PAIRWISE_SIGMOID,
    };
    const enum kernel_name name = spec->name;
    double nu = name == MATERN ? NAN : 0.5;

    *settings = NULL;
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
    if (spec->sigma.array)
        *settings = scales_from(call, spec->sigma.array, dtype, width);
    else if (spec->beta.array || spec->gamma.array || spec->degree.array)
        *settings = coefficients_from(call, spec, function);
    else if (is_given(&spec->sigma))
        read_sigma(call, &spec->sigma.numbers, dtype, width, function, settings);
    return !call->graph->failed;
}
