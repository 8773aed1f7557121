#include "ops/fft/distributed.h"

#include <math.h>

/* Shorter lines go whole to the members of a small batch, though that leaves others idle. */
enum { LEAST_LONG_LINE = 1 << 16 };
/* The square of a position must fit 64 bits. */
#define MAX_CHIRP_LENGTH (INT64_C(1) << 32)

static struct tensor *cut_along(const struct distribution *how, struct tensor *x, int axis)
{
    const struct sharding *sharding =
        partition_evenly(how->partition, how->sharding, &x->shape, axis);

    return sharding ? tensor_shard(x, sharding) : x;
}

/* The part of a transform that is along these of its axes. Only one with the last can be real. */
static struct tensor *build_part(const struct distribution *how, const struct transform *whole,
                                 axis_set axes, struct tensor *x)
{
    const bool has_last = axes >> whole->axes[whole->axis_count - 1] & 1;
    struct transform part = {has_last ? whole->type : FFT_COMPLEX, whole->inverse,
                             whole->prefers_library};

    for (int i = 0; i < whole->axis_count; i++)
        if (axes >> whole->axes[i] & 1) {
            part.axes[part.axis_count] = whole->axes[i];
            part.lengths[part.axis_count++] = whole->lengths[i];
        }
    return part.axis_count > 0 ? how->build(&part, x) : x;
}

/* Of these axes, the first that gives every member a share, or else the longest. */
static int next_cut(const struct distribution *how, const struct shape *shape, axis_set axes)
{
    int best = -1;

    for (int i = 0; i < shape->ndim && (best < 0 || shape->dims[best] < how->sharding->count); i++)
        if (axes >> i & 1 && (best < 0 || shape->dims[i] > shape->dims[best]))
            best = i;
    return best;
}

/* The axes that are whole, one exchange, and the rest. A real axis has to be the first on the way
 * from reals and the last on the way back, which can take a second exchange. */
static struct tensor *in_two_parts(const struct distribution *how, const struct transform *whole,
                                   axis_set axes, struct tensor *x)
{
    const axis_set cut = 1U << how->sharding->axis;
    const axis_set real = (axis_set)(whole->type != FFT_COMPLEX)
                          << whole->axes[whole->axis_count - 1];
    const int next = next_cut(how, &x->shape, axes & ~cut & ~real);

    if (whole->type == FFT_FROM_REAL && cut == real)
        return how->build(whole, cut_along(how, x, next));
    if (whole->type != FFT_TO_REAL || cut == real)
        return build_part(how, whole, cut, build_part(how, whole, axes & ~cut, x));
    if (next < 0)
        return build_part(how, whole, real, build_part(how, whole, cut, x));
    x = build_part(how, whole, axes & ~cut & ~real, x);
    return build_part(how, whole, cut | real, cut_along(how, x, next));
}

/* exp(i · angle · numbers), for whole numbers. */
static struct tensor *turns(struct tensor *numbers, double angle, enum dtype dtype)
{
    struct tensor *angles =
        tensor_with_real(EXPR_MULTIPLY, tensor_cast(numbers, DTYPE_FLOAT64), angle);

    return tensor_cast(
        tensor_binary(EXPR_COMPLEX, tensor_unary(EXPR_COS, angles), tensor_unary(EXPR_SIN, angles)),
        dtype);
}

static struct tensor *along(const struct distribution *how, struct tensor *x, int axis,
                            int64_t length, bool inverse)
{
    return how->build(&(struct transform){FFT_COMPLEX, inverse, .axis_count = 1, {axis}, {length}},
                      x);
}

/* The line is a matrix: its columns are transformed, then its rows, and it is read by columns. */
static struct tensor *as_matrix(const struct distribution *how, struct tensor *x, int axis,
                                int64_t rows, bool inverse)
{
    const struct shape line = x->shape;
    const int64_t length = line.dims[axis], columns = length / rows;
    const int trailing = line.ndim - 1 - axis;
    struct shape matrix = line;

    for (int i = matrix.ndim++; i > axis; i--)
        matrix.dims[i] = i == axis + 1 ? columns : matrix.dims[i - 1];
    matrix.dims[axis] = rows;
    x = along(how, cut_along(how, tensor_reshape(x, &matrix), axis + 1), axis, rows, inverse);
    struct tensor *products =
        tensor_binary(EXPR_MULTIPLY, tensor_iota(x->graph, rows, trailing + 1),
                      tensor_iota(x->graph, columns, trailing));
    x = tensor_binary(EXPR_MULTIPLY, x,
                      turns(products, (inverse ? 2 : -2) * M_PI / (double)length, x->dtype));
    x = along(how, cut_along(how, x, axis), axis + 1, columns, inverse);
    return tensor_reshape(cut_along(how, tensor_swap_axes(x, axis, axis + 1), axis), &line);
}

/* Bluestein's method: a convolution with a chirp, at a length that is a power of two. */
static struct tensor *by_chirp(const struct distribution *how, struct tensor *x, int axis,
                               bool inverse)
{
    struct graph *graph = x->graph;
    const int64_t length = x->shape.dims[axis];
    const double angle = (inverse ? M_PI : -M_PI) / (double)length;
    int64_t padded = 1;

    while (padded < 2 * length)
        padded *= 2;
    struct tensor *n = tensor_iota(graph, padded, x->shape.ndim - 1 - axis);
    n = tensor_binary(EXPR_MINIMUM, n, tensor_binary(EXPR_SUBTRACT, tensor_int(graph, padded), n));
    n = tensor_cast(n, DTYPE_UINT64);
    struct tensor *squares =
        tensor_with_int(EXPR_REMAINDER, tensor_binary(EXPR_MULTIPLY, n, n), 2 * length);
    struct tensor *chirp = tensor_slice(turns(squares, angle, x->dtype), 0, 0, length, 1);
    struct tensor *filter =
        along(how, cut_along(how, turns(squares, -angle, x->dtype), 0), 0, padded, false);

    x = along(how, tensor_binary(EXPR_MULTIPLY, x, chirp), axis, padded, false);
    x = along(how, tensor_binary(EXPR_MULTIPLY, x, filter), axis, padded, true);
    x = tensor_binary(EXPR_MULTIPLY, tensor_slice(x, axis, 0, length, 1), chirp);
    return cut_along(how, tensor_with_real(EXPR_MULTIPLY, x, 1 / (double)padded), axis);
}

/* The greatest divisor that is at most the square root. */
static int64_t rows_for(int64_t length)
{
    int64_t rows = (int64_t)sqrt((double)length);

    while (length % rows != 0)
        rows--;
    return rows;
}

static struct tensor *one_line(const struct distribution *how, const struct transform *transform,
                               struct tensor *x)
{
    const int axis = transform->axes[0];
    const int64_t length = transform->lengths[0], rows = rows_for(length), half = length / 2 + 1;
    const bool is_factored = rows >= MIN(how->sharding->count, (int64_t)sqrt((double)length) / 2);

    if (x->shape.ndim == MAX_DIMS || rows == length || (!is_factored && length > MAX_CHIRP_LENGTH))
        return NULL;
    x = tensor_cast(x, dtype_promote(x->dtype, DTYPE_COMPLEX64));
    if (transform->type == FFT_TO_REAL) {
        struct tensor *mirror = tensor_slice(x, axis, length - half, length - half, -1);

        x = tensor_join((struct tensor *[]){x, tensor_unary(EXPR_CONJ, mirror)}, 2, axis);
    }
    x = is_factored ? as_matrix(how, x, axis, rows, transform->inverse)
                    : by_chirp(how, x, axis, transform->inverse);
    if (transform->type == FFT_FROM_REAL)
        return cut_along(how, tensor_slice(x, axis, 0, half, 1), axis);
    return transform->type == FFT_TO_REAL ? tensor_unary(EXPR_REAL, x) : x;
}

struct tensor *distributed_transform(const struct distribution *how,
                                     const struct transform *transform, struct tensor *x)
{
    axis_set axes = 0;

    for (int i = 0; i < transform->axis_count; i++)
        axes |= 1U << transform->axes[i];
    const int batch = next_cut(how, &x->shape, shape_all_axes(&x->shape) & ~axes);
    const int64_t batch_length = batch < 0 ? 1 : x->shape.dims[batch];
    if (!(axes >> how->sharding->axis & 1) || batch_length >= how->sharding->count)
        return NULL;
    if (transform->axis_count > 1)
        return in_two_parts(how, transform, axes, x);
    return batch_length > 1 && transform->lengths[0] < LEAST_LONG_LINE
               ? NULL
               : one_line(how, transform, x);
}
