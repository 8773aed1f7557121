#include "ops/linalg/matmul.h"

#include <limits.h>

#include "core/graph/reduce.h"
#include "ops/base/rearrange.h"
#include "ops/linalg/matrix.h"
#include "ops/linalg/matrix_kernels.h"

struct matmul_args {
    struct tensor *a, *b;
};

static const struct param matmul_params[] = {
    {PARAM(matmul_args, a, PARAM_ARRAY), .required = true, .doc = "Shape (k) or (..., m, k)."},
    {PARAM(matmul_args, b, PARAM_ARRAY), .required = true,
     .doc = "Shape (k) or (..., k, n); leading axes broadcast."},
    {0},
};

/* The operands as matrices, and the shape of their product. */
struct product {
    struct tensor *a, *b;
    struct shape shape;
};

/* False if they cannot be multiplied. */
static bool product_begin(struct product *product, struct tensor *a, struct tensor *b)
{
    struct shape columns = b->shape;

    *product = (struct product){a, b, a->shape};
    product->shape.dims[product->shape.ndim - 1] = columns.dims[columns.ndim - 2] = 1;
    return matrix_columns(a) == matrix_rows(b) && shape_broadcast(&product->shape, &columns);
}

static struct tensor *with_axis_at(struct tensor *x, int from_end)
{
    struct shape shape = x->shape;

    for (int i = shape.ndim++; i >= shape.ndim - from_end; i--)
        shape.dims[i] = i == shape.ndim - from_end ? 1 : shape.dims[i - 1];
    return tensor_reshape(x, &shape);
}

static bool launch_small_product(struct invocation *call, struct error *err)
{
    const struct matrices c = matrices_of(call->results);
    const struct small_product_work work = {c.dtype, c.batch, strided_matrices_of(&call->inputs[0]),
                                            strided_matrices_of(&call->inputs[1]), c.data};

    return invoke(call, KERNEL_SMALL_PRODUCT, &work, err);
}

static int small_product_splits(const struct tensor *node, struct split *splits)
{
    return splits_of_batch(node, (const int[]){2, 2}, (const int[]){2}, splits);
}

static const struct primitive small_product = {"small_product",
                                               {FORM_STRIDED, FORM_STRIDED},
                                               .accepts = strided_accepts,
                                               .launch = launch_small_product,
                                               .splits = small_product_splits,
                                               .shares_devices = true};

static struct tensor *multiply_small(const struct product *product, enum dtype dtype)
{
    struct graph *graph = product->a->graph;
    const struct tensor_type type = {dtype, product->shape, graph->device};
    struct tensor *a = matrix_with_batch(tensor_cast(product->a, dtype), &type.shape);
    struct tensor *b = matrix_with_batch(tensor_cast(product->b, dtype), &type.shape);

    return primitive_apply(
        graph, &(struct application){&small_product, WITH_INPUTS(a, b), WITH_RESULT(type)});
}

enum method { BY_REDUCTION, BY_SMALL_KERNEL, BY_LIBRARY };

/* A product with a vector is no more than a pass over memory, and as a reduction it fuses with the
 * steps that make its operands. Only on a CPU is the library faster for a matrix and a vector. The
 * kernel for small matrices is compiled for each shape, which a few of them would not repay. Some
 * thousands of rows times a tiny matrix take less time than the library does to start. */
static enum method choose_method(const struct product *product, enum dtype dtype)
{
    enum { MAX_TINY_ORDER = 8, MIN_SMALL_BATCH = 256, MAX_TALL_ITEMS = 1 << 17 };
    const int64_t m = matrix_rows(product->a), n = matrix_columns(product->b);
    const int64_t longest = MAX(MAX(m, n), matrix_rows(product->b));
    const int64_t batch = shape_span(&product->shape, 0, product->shape.ndim - 2);
    const bool can_reduce = product->shape.ndim < MAX_DIMS;
    const bool is_on_gpu = !product->a->graph->device->facts.is_main_memory;

    if (!dtype_is(dtype, KINDS_INEXACT) || longest > INT_MAX)
        return BY_REDUCTION;
    if (can_reduce && (is_on_gpu ? MIN(m, n) : MAX(m, n)) == 1)
        return BY_REDUCTION;
    if (longest <= SMALL_MAX_ORDER && MIN(m, n) > 0 && batch >= MIN_SMALL_BATCH &&
        dtype != DTYPE_FLOAT16)
        return BY_SMALL_KERNEL;
    const bool is_tall = MAX(n, matrix_rows(product->b)) <= MAX_TINY_ORDER &&
                         shape_count(&product->shape) <= MAX_TALL_ITEMS && is_on_gpu;
    return can_reduce && (longest <= MAX_TINY_ORDER || is_tall) ? BY_REDUCTION : BY_LIBRARY;
}

/* Also for what the libraries cannot take. Integers wrap as in NumPy, and bools give any(a and b).
 */
static struct tensor *sum_of_products(struct tensor *a, struct tensor *b, enum dtype dtype)
{
    const enum dtype wide = dtype_is(dtype, KINDS_EXACT) ? DTYPE_INT64 : dtype_for_library(dtype);
    struct tensor *terms = tensor_binary(EXPR_MULTIPLY, tensor_cast(with_axis_at(a, 1), wide),
                                         tensor_cast(with_axis_at(b, 3), wide));

    if (a->graph->failed)
        return terms;
    return tensor_cast(
        tensor_reduce_shared(terms, 1U << (terms->shape.ndim - 2), (struct reducer){REDUCER_SUM}),
        dtype);
}

static struct tensor *multiply(const struct product *product)
{
    struct graph *graph = product->a->graph;
    const enum dtype dtype = dtype_promote(product->a->dtype, product->b->dtype);

    if (!graph_require(graph, shape_check(&product->shape, dtype, NULL, graph->err)) ||
        matrix_rows(product->b) == 0)
        return tensor_broadcast(tensor_real(graph, dtype, 0), &product->shape);
    switch (choose_method(product, dtype)) {
    case BY_SMALL_KERNEL:
        return multiply_small(product, dtype);
    case BY_LIBRARY:
        return matrix_multiply(tensor_empty(graph, dtype, &product->shape), 1, product->a,
                               TRANSPOSE_NO, product->b, TRANSPOSE_NO, 0);
    case BY_REDUCTION:
        break;
    }
    if (product->shape.ndim < MAX_DIMS)
        return sum_of_products(product->a, product->b, dtype);
    graph_fail(graph, ERROR_INVALID_ARGUMENT, "a", "a product of %s can have at most %d dimensions",
               dtype_name(dtype), MAX_DIMS - 1);
    return product->a;
}

struct tensor *matmul_build(struct tensor *a, struct tensor *b)
{
    struct product product;

    return !a->graph->failed && product_begin(&product, a, b) ? multiply(&product) : a;
}

static void infer_matmul(struct call *call)
{
    const struct matmul_args *args = call->args;
    struct tensor *a = args->a, *b = args->b;
    struct product product;

    if (!call_min_rank(call, a, 1, "a") || !call_min_rank(call, b, 1, "b"))
        return;
    if (a->shape.ndim == 1)
        a = tensor_reshape(a, &(struct shape){2, {1, a->shape.dims[0]}});
    b = with_trailing_axes(b, b->shape.ndim == 1);
    if (call->graph->failed)
        return;
    if (!product_begin(&product, a, b)) {
        call_refuse(call, "b", "a of shape %s cannot be multiplied by b of shape %s",
                    shape_format(&args->a->shape).text, shape_format(&args->b->shape).text);
        return;
    }
    struct shape shape = product.shape;
    shape.ndim -= 2;
    if (args->a->shape.ndim > 1)
        shape.dims[shape.ndim++] = matrix_rows(a);
    if (args->b->shape.ndim > 1)
        shape.dims[shape.ndim++] = matrix_columns(b);
    call->results[0] = tensor_reshape(multiply(&product), &shape);
}

const struct op matmul_ops[] = {
    {"matmul", "Multiply matrices. A vector is a row on the left, and a column on the right.",
     "{\"a\": [[1, 2], [3, 4]], \"b\": [1, 0.5]}", TAKES(matmul), .splits = true,
     .infer = infer_matmul},
    {0},
};
