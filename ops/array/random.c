/* Counter-based random numbers: element i depends only on the key and on the counter plus i. */
#include <inttypes.h>
#include <math.h>

#include "core/graph/reduce.h"
#include "ops/base/arguments.h"
#include "ops/base/casts.h"
#include "ops/base/variables.h"

enum distribution { UNIFORM, NORMAL, INTEGERS, POISSON };

struct random_args {
    int distribution;
    struct int_list shape;
    enum dtype dtype;
    struct variable seed, low, high, loc, scale;
    struct tensor *lam;
};

static const struct param random_params[] = {
    {PARAM(random_args, distribution, PARAM_ENUM), .required = true,
     .choices = (const char *const[]){"uniform", "normal", "integers", "poisson", NULL},
     .doc = "The law."},
    {PARAM(random_args, shape, PARAM_INTS), .required = true, AT_LEAST(0), .doc = "Its lengths."},
    {PARAM(random_args, dtype, PARAM_DTYPE), .no_default = true,
     .doc =
         "By default float64, or int64 for integers and Poisson. Each part of a complex uniform is "
         "uniform, and each of a complex normal has half the variance."},
    {PARAM(random_args, seed, PARAM_INT), OR_INTEGER_ARRAY, .no_default = true,
     .doc = "Gives the same stream on any device. Without it, the device's own stream goes on."},
    {PARAM(random_args, low, PARAM_NUMBERS), OR_REAL_ARRAY,
     .doc = "Uniform and integers: the least value, or 0."},
    {PARAM(random_args, high, PARAM_NUMBERS), OR_REAL_ARRAY,
     .doc = "The end, not included: 1 for uniform by default, and needed for integers."},
    {PARAM(random_args, loc, PARAM_REAL), OR_REAL_ARRAY, .doc = "Normal: the mean."},
    {PARAM(random_args, scale, PARAM_REAL), OR_REAL_ARRAY, .fallback = 1, AT_LEAST(0),
     .doc = "Normal: the standard deviation."},
    {PARAM(random_args, lam, PARAM_ARRAY), .kinds = KINDS_REAL, .own_dtype = true,
     .doc = "Poisson: the mean, from 0 to 1e15, or 1. An array must broadcast to `shape`."},
    {0},
};

/* Two independent uint64 for each element. What a distribution does not use is never computed. */
struct draws {
    struct tensor *first, *second;
};

static struct tensor *word(struct graph *graph, uint64_t value)
{
    return tensor_parameter(graph, DTYPE_UINT64, (union scalar){.u = value});
}

static struct tensor *from_stream(struct graph *graph, enum parameter_source source, int64_t draws)
{
    return tensor_variable(
        graph, DTYPE_UINT64,
        (struct parameter){.source = source, .stream = graph->device, .draws = (uint64_t)draws});
}

static struct tensor *key_of(struct call *call)
{
    const struct variable *seed = &((const struct random_args *)call->args)->seed;
    struct graph *graph = call->graph;

    if (seed->array && call_is_number(call, seed->array, "seed"))
        return tensor_cast(seed->array, DTYPE_UINT64);
    return call_has(call, seed) ? word(graph, (uint64_t)seed->integer)
                                : from_stream(graph, PARAMETER_RANDOM_KEY, 0);
}

static struct draws draw(struct call *call, const struct shape *shape)
{
    const struct random_args *args = call->args;
    const bool is_seeded = call_has(call, &args->seed);
    const struct window all = window_of(shape);
    struct graph *graph = call->graph;
    struct tensor *key = key_of(call);
    struct tensor *start = is_seeded
                               ? word(graph, 0)
                               : from_stream(graph, PARAMETER_RANDOM_COUNTER, shape_count(shape));
    struct tensor *counter = tensor_binary(
        EXPR_ADD, tensor_cast(tensor_index(graph, shape, all.strides), DTYPE_UINT64), start);

    return (struct draws){
        tensor_binary(EXPR_RANDOM, key, counter),
        tensor_binary(EXPR_RANDOM, key, tensor_unary(EXPR_INVERT, counter)),
    };
}

/* In [0, 1), with no more bits than `dtype` holds, so that none rounds up to 1. */
static struct tensor *fraction(struct tensor *bits, enum dtype dtype)
{
    const int digits = dtype == DTYPE_FLOAT64 ? 53 : dtype == DTYPE_FLOAT32 ? 24 : 11;
    struct tensor *whole = tensor_with_int(EXPR_SHIFT_RIGHT, bits, 64 - digits);

    return tensor_with_real(EXPR_MULTIPLY, tensor_cast(whole, dtype), ldexp(1, -digits));
}

struct bound {
    enum dtype dtype;
    union scalar value;
    struct tensor *array; /* stands for the value, unless it is NULL */
};

static bool read_bound(struct call *call, const struct variable *given, const char *param,
                       int64_t fallback, struct bound *bound)
{
    *bound = (struct bound){DTYPE_INT64, {.i = fallback}, given->array};
    if (given->array)
        return call_is_number(call, given->array, param);
    return !call_has(call, given) ||
           call_number(call, &given->numbers, param, &bound->dtype, &bound->value);
}

static bool read_bounds(struct call *call, struct bound *low, struct bound *high)
{
    const struct random_args *args = call->args;

    return read_bound(call, &args->low, "low", 0, low) &&
           read_bound(call, &args->high, "high", 1, high);
}

static struct tensor *spread_over(struct tensor *bits, struct tensor *low, struct tensor *high,
                                  struct tensor *span, enum dtype dtype)
{
    struct tensor *scaled = tensor_binary(EXPR_MULTIPLY, fraction(bits, DTYPE_FLOAT64), span);
    struct tensor *end = tensor_cast(high, dtype);
    struct tensor *below_high = tensor_binary(EXPR_NEXTAFTER, end, tensor_cast(low, dtype));

    return tensor_binary(EXPR_MINIMUM, tensor_cast(tensor_binary(EXPR_ADD, scaled, low), dtype),
                         below_high);
}

static void explain_interval(const struct check *check, int64_t status, struct error *err)
{
    error_record(err, ERROR_INVALID_ARGUMENT, check->param,
                 "low and high must be finite and in order, and high - low is %g",
                 status_real(status));
}

/* It gives the values that the same bounds give as numbers. */
static struct tensor *uniform_between(struct tensor *bits, struct tensor *low, struct tensor *high,
                                      enum dtype dtype)
{
    struct tensor *is_unit = tensor_binary(EXPR_AND, tensor_with_real(EXPR_EQUAL, low, 0),
                                           tensor_with_real(EXPR_EQUAL, high, 1));

    tensor_require_interval(low, high,
                            (struct check){.explain = explain_interval, .param = "high"});
    cast_implicitly(tensor_binary(EXPR_MAXIMUM, tensor_unary(EXPR_NEGATIVE, low), high), dtype);
    struct tensor *x = spread_over(bits, low, high, tensor_binary(EXPR_SUBTRACT, high, low), dtype);
    return tensor_where(is_unit, fraction(bits, dtype), x);
}

static struct tensor *real_uniform(struct call *call, struct tensor *bits, enum dtype dtype)
{
    struct bound given_low, given_high;

    if (!read_bounds(call, &given_low, &given_high))
        return NULL;
    const double low = scalar_cast(given_low.value, given_low.dtype, DTYPE_FLOAT64).re;
    const double high = scalar_cast(given_high.value, given_high.dtype, DTYPE_FLOAT64).re;
    struct tensor *from =
        call_real(call, &(struct variable){.real = low, .array = given_low.array}, "low");
    struct tensor *to =
        call_real(call, &(struct variable){.real = high, .array = given_high.array}, "high");
    if (given_low.array || given_high.array)
        return uniform_between(bits, from, to, dtype);
    if (!(low <= high) || !isfinite(high - low))
        call_refuse(call, "high", "low and high must be finite and in order, not %g and %g", low,
                    high);
    call_reaches(call, (union scalar){.re = MAX(-low, high)}, DTYPE_FLOAT64, dtype);
    if (low == 0 && high == 1)
        return fraction(bits, dtype);
    return spread_over(bits, from, to, tensor_real(call->graph, DTYPE_FLOAT64, high - low), dtype);
}

static struct tensor *uniform(struct call *call, struct draws draws, enum dtype dtype)
{
    struct tensor *real = real_uniform(call, draws.first, dtype_real(dtype));

    if (call->graph->failed || !dtype_is(dtype, KIND_COMPLEX))
        return real;
    struct tensor *imag = real_uniform(call, draws.second, dtype_real(dtype));
    return imag ? tensor_binary(EXPR_COMPLEX, real, imag) : NULL;
}

static void explain_scale(const struct check *check, int64_t status, struct error *err)
{
    error_record(err, ERROR_INVALID_ARGUMENT, check->param, "scale must be at least 0, not %g",
                 status_real(status));
}

/* Box and Muller's method. */
static struct tensor *normal(struct call *call, struct draws draws, enum dtype dtype)
{
    static const double largest_radius = 8.6; /* that 53 bits give */
    const struct random_args *args = call->args;
    const bool is_complex = dtype_is(dtype, KIND_COMPLEX);
    struct tensor *tail = tensor_unary(EXPR_NEGATIVE, fraction(draws.first, DTYPE_FLOAT64));
    struct tensor *radius =
        tensor_unary(EXPR_SQRT, tensor_with_real(EXPR_MULTIPLY, tensor_unary(EXPR_LOG1P, tail),
                                                 is_complex ? -1 : -2));
    struct tensor *angle =
        tensor_with_real(EXPR_MULTIPLY, fraction(draws.second, DTYPE_FLOAT64), 2 * M_PI);
    struct tensor *x = tensor_binary(EXPR_MULTIPLY, radius, tensor_unary(EXPR_COS, angle));
    struct tensor *loc = call_real(call, &args->loc, "loc");
    struct tensor *scale = call_real(call, &args->scale, "scale");

    if (args->scale.array)
        tensor_require(tensor_binary(EXPR_LESS_EQUAL, tensor_zero(scale), scale), scale,
                       (struct check){.explain = explain_scale, .param = "scale"});
    if (args->loc.array || args->scale.array) {
        struct tensor *reach = tensor_with_real(EXPR_MULTIPLY, scale, largest_radius);

        cast_implicitly(tensor_binary(EXPR_ADD, tensor_unary(EXPR_ABS, loc), reach), dtype);
    } else {
        call_reaches(call,
                     (union scalar){.re = fabs(args->loc.real) + largest_radius * args->scale.real},
                     DTYPE_FLOAT64, dtype);
    }
    x = tensor_binary(EXPR_ADD, tensor_binary(EXPR_MULTIPLY, x, scale), loc);
    if (is_complex) {
        struct tensor *y = tensor_binary(EXPR_MULTIPLY, radius, tensor_unary(EXPR_SIN, angle));

        x = tensor_binary(EXPR_COMPLEX, x, tensor_binary(EXPR_MULTIPLY, y, scale));
    }
    return tensor_cast(x, dtype);
}

static void explain_mean(const struct check *check, int64_t status, struct error *err)
{
    error_record(err, ERROR_INVALID_ARGUMENT, check->param,
                 "entry %" PRId64 " of lam is not between 0 and 1e15", status);
    error_add_detail(err, "position", status);
}

/* Counts are whole numbers in float64, which bounds the mean. */
static struct tensor *poisson(struct call *call, struct draws draws, enum dtype dtype)
{
    struct tensor *lam = ((const struct random_args *)call->args)->lam;
    struct shape shape = draws.first->shape;

    lam = lam ? tensor_cast(lam, DTYPE_FLOAT64) : tensor_real(call->graph, DTYPE_FLOAT64, 1);
    if (!shape_broadcast(&shape, &lam->shape) || !shape_equal(&shape, &draws.first->shape))
        call_refuse(call, "lam", "lam of shape %s does not broadcast to %s",
                    shape_format(&lam->shape).text, shape_format(&draws.first->shape).text);
    struct tensor *fits =
        tensor_binary(EXPR_AND, tensor_binary(EXPR_LESS_EQUAL, tensor_zero(lam), lam),
                      tensor_with_real(EXPR_LESS_EQUAL, lam, 1e15));
    tensor_check(tensor_first_true(tensor_not(fits)),
                 (struct check){.explain = explain_mean, .param = "lam"});
    struct tensor *seed = tensor_with_int(EXPR_SHIFT_RIGHT, draws.first, 11);
    struct tensor *counts = tensor_binary(EXPR_POISSON, seed, lam);
    return cast_implicitly(tensor_cast(counts, DTYPE_INT64), dtype);
}

static bool as_integer(struct bound bound, __int128 *integer)
{
    if (bound.dtype == DTYPE_FLOAT64 &&
        !(fabs(bound.value.re) <= 0x1p64 && bound.value.re == trunc(bound.value.re)))
        return false;
    if (bound.dtype == DTYPE_FLOAT64)
        *integer = (__int128)bound.value.re;
    else
        *integer = bound.dtype == DTYPE_UINT64 ? (__int128)bound.value.u : bound.value.i;
    return true;
}

/* The whole part of a 128-bit fraction times the size, whose bias is below 2^-64. */
static struct tensor *below(struct draws draws, struct tensor *size)
{
    struct tensor *rest = tensor_binary(EXPR_MULTIPLY, draws.first, size);
    struct tensor *sum =
        tensor_binary(EXPR_ADD, rest, tensor_binary(EXPR_MULTIPLY_HIGH, draws.second, size));

    return tensor_binary(EXPR_ADD, tensor_binary(EXPR_MULTIPLY_HIGH, draws.first, size),
                         tensor_binary(EXPR_LESS, sum, rest));
}

#define BAD_INTEGERS "integers need a high above low, with low and high - 1 integers that %s holds"

static void explain_integers(const struct check *check, int64_t status, struct error *err)
{
    (void)status;
    error_record(err, ERROR_INVALID_ARGUMENT, check->param, BAD_INTEGERS,
                 dtype_name((enum dtype)check->number));
}

/* Whether a bound, less `minus`, can be a value of the dtype. For a number, that is `*end`. */
static bool read_end(struct bound bound, int minus, enum dtype dtype, __int128 *end)
{
    if (bound.array)
        return dtype_is(bound.array->dtype, KINDS_INTEGER);
    if (!as_integer(bound, end))
        return false;
    *end -= minus;
    return *end >= scalar_limit(dtype, false).i && *end <= scalar_limit(dtype, true).u;
}

/* That end modulo 2^64. For an array, `*fits` comes to include that the dtype holds it. */
static struct tensor *end_of(struct bound bound, int minus, __int128 end, enum dtype dtype,
                             struct tensor **fits)
{
    struct graph *graph = (*fits)->graph;

    if (!bound.array)
        return word(graph, (uint64_t)end);
    const enum dtype own = bound.array->dtype;
    const __int128 least = (__int128)scalar_limit(dtype, false).i + minus;
    const __int128 most = (__int128)scalar_limit(dtype, true).u + minus;
    const union scalar first = {.i = (int64_t)MAX(least, (__int128)scalar_limit(own, false).i)};
    const union scalar last = {.u = (uint64_t)MIN(most, (__int128)scalar_limit(own, true).u)};
    *fits = tensor_binary(
        EXPR_AND, *fits,
        tensor_binary(EXPR_LESS_EQUAL, tensor_scalar(graph, own, first), bound.array));
    *fits =
        tensor_binary(EXPR_AND, *fits,
                      tensor_binary(EXPR_LESS_EQUAL, bound.array, tensor_scalar(graph, own, last)));
    return tensor_with_int(EXPR_SUBTRACT, tensor_cast(bound.array, DTYPE_UINT64), minus);
}

/* A size of zero stands for all 2^64 values. */
static struct tensor *integers(struct call *call, struct draws draws, enum dtype dtype)
{
    const struct random_args *args = call->args;
    struct graph *graph = call->graph;
    struct bound low, high;
    __int128 first = 0, last = 0;

    if (!read_bounds(call, &low, &high))
        return NULL;
    const bool varies = low.array || high.array;
    if (!call_has(call, &args->high) || !read_end(low, 0, dtype, &first) ||
        !read_end(high, 1, dtype, &last) || (!varies && first > last)) {
        call_refuse(call, "high", BAD_INTEGERS, dtype_name(dtype));
        return NULL;
    }
    if (!varies) {
        const uint64_t size = (uint64_t)(last - first + 1);
        struct tensor *offsets = size ? below(draws, word(graph, size)) : draws.first;

        return tensor_cast(tensor_binary(EXPR_ADD, offsets, word(graph, (uint64_t)first)), dtype);
    }
    struct tensor *fits = tensor_scalar(graph, DTYPE_BOOL, (union scalar){.i = 1});
    struct tensor *from = end_of(low, 0, first, dtype, &fits);
    struct tensor *to = end_of(high, 1, last, dtype, &fits);
    struct tensor *is_ordered =
        tensor_binary(EXPR_LESS_EQUAL, tensor_cast(from, dtype), tensor_cast(to, dtype));
    struct tensor *size = tensor_with_int(EXPR_ADD, tensor_binary(EXPR_SUBTRACT, to, from), 1);
    tensor_require(tensor_binary(EXPR_AND, fits, is_ordered), tensor_int(graph, 0),
                   (struct check){.explain = explain_integers, .param = "high", .number = dtype});
    return tensor_cast(
        tensor_binary(EXPR_ADD, tensor_where(size, below(draws, size), draws.first), from), dtype);
}

static const struct law {
    struct tensor *(*build)(struct call *call, struct draws draws, enum dtype dtype);
    enum dtype usual_dtype;
    unsigned kinds;
    const char *takes;
} laws[] = {
    [UNIFORM] = {uniform, DTYPE_FLOAT64, KINDS_INEXACT, "low and high"},
    [NORMAL] = {normal, DTYPE_FLOAT64, KINDS_INEXACT, "loc and scale"},
    [INTEGERS] = {integers, DTYPE_INT64, KINDS_EXACT, "low and high"},
    [POISSON] = {poisson, DTYPE_INT64, KINDS_INTEGER | KIND_FLOAT, "lam"},
};

static bool check_arguments(struct call *call, enum dtype dtype)
{
    const struct random_args *args = call->args;
    const enum distribution given = args->distribution;
    const char *name = random_params[0].choices[given];
    const bool has_bounds = call_has(call, &args->low) || call_has(call, &args->high);
    const bool has_moments = call_has(call, &args->loc) || call_has(call, &args->scale);

    if (!dtype_is(dtype, laws[given].kinds))
        return call_refuse(call, "dtype", "the distribution \"%s\" cannot be %s", name,
                           dtype_name(dtype));
    if ((has_bounds && given != UNIFORM && given != INTEGERS) || (has_moments && given != NORMAL) ||
        (args->lam && given != POISSON))
        return call_refuse(call, NULL, "the distribution \"%s\" takes %s", name, laws[given].takes);
    return true;
}

static void infer_random(struct call *call)
{
    const struct random_args *args = call->args;
    const struct law *law = &laws[args->distribution];
    const enum dtype dtype = call_has(call, &args->dtype) ? args->dtype : law->usual_dtype;
    struct shape shape;

    if (!check_arguments(call, dtype) || !call_shape(call, &args->shape, "shape", &shape))
        return;
    if (graph_require(call->graph, shape_check(&shape, dtype, "shape", call->graph->err)))
        call->results[0] = law->build(call, draw(call, &shape), dtype);
}

const struct op random_ops[] = {
    {"random", "Random numbers, from the counter-based generator Philox4x32-10.",
     "{\"distribution\": \"normal\", \"shape\": [4], \"seed\": 1}", TAKES(random),
     .infer = infer_random},
    {0},
};
