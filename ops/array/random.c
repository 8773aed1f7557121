/* Counter-based random numbers: element i depends only on the key and on the counter plus i. */
#include <math.h>

#include "ops/base/arguments.h"
#include "ops/base/casts.h"

enum distribution { UNIFORM, NORMAL, INTEGERS };

struct random_args {
    int distribution;
    struct int_list shape;
    enum dtype dtype;
    int64_t seed;
    struct numbers low, high;
    double loc, scale;
};

static const struct param random_params[] = {
    {PARAM(random_args, distribution, PARAM_ENUM), .required = true,
     .choices = (const char *const[]){"uniform", "normal", "integers", NULL}, .doc = "The law."},
    {PARAM(random_args, shape, PARAM_INTS), .required = true, AT_LEAST(0), .doc = "Its lengths."},
    {PARAM(random_args, dtype, PARAM_DTYPE), .no_default = true,
     .doc = "By default float64, or int64 for integers."},
    {PARAM(random_args, seed, PARAM_INT), .no_default = true,
     .doc = "Gives the same stream on any device. Without it, the device's own stream goes on."},
    {PARAM(random_args, low, PARAM_NUMBERS), .doc = "Uniform and integers: the least value, or 0."},
    {PARAM(random_args, high, PARAM_NUMBERS),
     .doc = "The end, not included: 1 for uniform by default, and needed for integers."},
    {PARAM(random_args, loc, PARAM_REAL), .doc = "Normal: the mean."},
    {PARAM(random_args, scale, PARAM_REAL), .fallback = 1, AT_LEAST(0),
     .doc = "Normal: the standard deviation."},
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

static struct draws draw(struct call *call, const struct shape *shape)
{
    const struct random_args *args = call->args;
    const bool is_seeded = call_has(call, &args->seed);
    const struct window all = window_of(shape);
    struct graph *graph = call->graph;
    struct tensor *key = word(graph, is_seeded ? (uint64_t)args->seed : graph->device->random_key);
    struct tensor *start =
        is_seeded ? word(graph, 0) : tensor_random_counter(graph, (uint64_t)shape_count(shape));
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
};

static bool read_bounds(struct call *call, struct bound *low, struct bound *high)
{
    const struct random_args *args = call->args;

    *low = (struct bound){DTYPE_INT64, {.i = 0}};
    *high = (struct bound){DTYPE_INT64, {.i = 1}};
    return (!call_has(call, &args->low) ||
            call_number(call, &args->low, "low", &low->dtype, &low->value)) &&
           (!call_has(call, &args->high) ||
            call_number(call, &args->high, "high", &high->dtype, &high->value));
}

static struct tensor *uniform(struct call *call, struct draws draws, enum dtype dtype)
{
    struct graph *graph = call->graph;
    struct bound given_low, given_high;

    if (!read_bounds(call, &given_low, &given_high))
        return NULL;
    const double low = scalar_cast(given_low.value, given_low.dtype, DTYPE_FLOAT64).re;
    const double high = scalar_cast(given_high.value, given_high.dtype, DTYPE_FLOAT64).re;
    if (!(low <= high) || !isfinite(high - low))
        call_refuse(call, "high", "low and high must be finite and in order, not %g and %g", low,
                    high);
    call_reaches(call, (union scalar){.re = MAX(-low, high)}, DTYPE_FLOAT64, dtype);
    if (low == 0 && high == 1)
        return fraction(draws.first, dtype);
    struct tensor *scaled =
        tensor_with_real(EXPR_MULTIPLY, fraction(draws.first, DTYPE_FLOAT64), high - low);
    struct tensor *below_high =
        tensor_with_real(EXPR_NEXTAFTER, tensor_real(graph, dtype, high), low);
    return tensor_binary(EXPR_MINIMUM, tensor_cast(tensor_with_real(EXPR_ADD, scaled, low), dtype),
                         below_high);
}

/* Box and Muller's method. */
static struct tensor *normal(struct call *call, struct draws draws, enum dtype dtype)
{
    const struct random_args *args = call->args;
    struct tensor *tail = tensor_unary(EXPR_NEGATIVE, fraction(draws.first, DTYPE_FLOAT64));
    struct tensor *radius = tensor_unary(
        EXPR_SQRT, tensor_with_real(EXPR_MULTIPLY, tensor_unary(EXPR_LOG1P, tail), -2));
    struct tensor *angle =
        tensor_with_real(EXPR_MULTIPLY, fraction(draws.second, DTYPE_FLOAT64), 2 * M_PI);
    struct tensor *x = tensor_binary(EXPR_MULTIPLY, radius, tensor_unary(EXPR_COS, angle));

    /* No radius that 53 bits give is above 8.6. */
    call_reaches(call, (union scalar){.re = fabs(args->loc) + 8.6 * args->scale}, DTYPE_FLOAT64,
                 dtype);
    return tensor_cast(
        tensor_with_real(EXPR_ADD, tensor_with_real(EXPR_MULTIPLY, x, args->scale), args->loc),
        dtype);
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

/* The whole part of a 128-bit fraction times the range, whose bias is below 2^-64. */
static struct tensor *below(struct draws draws, uint64_t range)
{
    struct tensor *size = word(draws.first->graph, range);
    struct tensor *rest = tensor_binary(EXPR_MULTIPLY, draws.first, size);
    struct tensor *sum =
        tensor_binary(EXPR_ADD, rest, tensor_binary(EXPR_MULTIPLY_HIGH, draws.second, size));

    return tensor_binary(EXPR_ADD, tensor_binary(EXPR_MULTIPLY_HIGH, draws.first, size),
                         tensor_binary(EXPR_LESS, sum, rest));
}

static struct tensor *integers(struct call *call, struct draws draws, enum dtype dtype)
{
    const struct random_args *args = call->args;
    const __int128 least = scalar_limit(dtype, false).i, most = scalar_limit(dtype, true).u;
    struct bound given_low, given_high;
    __int128 low = 0, high = 0;

    if (!read_bounds(call, &given_low, &given_high))
        return NULL;
    if (!call_has(call, &args->high) || !as_integer(given_low, &low) ||
        !as_integer(given_high, &high) || low >= high || low < least || high - 1 > most) {
        call_refuse(call, "high",
                    "integers need a high above low, with low and high - 1 integers that %s holds",
                    dtype_name(dtype));
        return NULL;
    }
    const uint64_t range = (uint64_t)(high - low); /* zero for all 2^64 values */
    return tensor_cast(tensor_binary(EXPR_ADD, range ? below(draws, range) : draws.first,
                                     word(call->graph, (uint64_t)low)),
                       dtype);
}

static bool check_arguments(struct call *call, enum dtype dtype)
{
    const struct random_args *args = call->args;
    const bool is_normal = args->distribution == NORMAL;
    const char *name = random_params[0].choices[args->distribution];

    if (!dtype_is(dtype, args->distribution == INTEGERS ? KINDS_EXACT : KIND_FLOAT))
        return call_refuse(call, "dtype", "the distribution \"%s\" cannot be %s", name,
                           dtype_name(dtype));
    if (is_normal ? call_has(call, &args->low) || call_has(call, &args->high)
                  : call_has(call, &args->loc) || call_has(call, &args->scale))
        return call_refuse(call, NULL, "the distribution \"%s\" takes %s", name,
                           is_normal ? "loc and scale" : "low and high");
    return true;
}

static void infer_random(struct call *call)
{
    static struct tensor *(*const laws[])(struct call *, struct draws, enum dtype) = {
        [UNIFORM] = uniform, [NORMAL] = normal, [INTEGERS] = integers};
    const struct random_args *args = call->args;
    const enum dtype usual = args->distribution == INTEGERS ? DTYPE_INT64 : DTYPE_FLOAT64;
    const enum dtype dtype = call_has(call, &args->dtype) ? args->dtype : usual;
    struct shape shape;

    if (!check_arguments(call, dtype) || !call_shape(call, &args->shape, "shape", &shape))
        return;
    if (graph_require(call->graph, shape_check(&shape, dtype, "shape", call->graph->err)))
        call->results[0] = laws[args->distribution](call, draw(call, &shape), dtype);
}

const struct op random_ops[] = {
    {"random", "Random numbers, from the counter-based generator Philox4x32-10.",
     "{\"distribution\": \"normal\", \"shape\": [4], \"seed\": 1}", TAKES(random),
     .infer = infer_random},
    {0},
};
