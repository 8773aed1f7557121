#include "ops/linalg/matrix_kernels.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "ops/linalg/matrix.h"

struct matrices matrices_of(const struct view *view)
{
    const int last = view->shape.ndim - 1;
    const int64_t rows = view->shape.dims[last - 1], columns = view->shape.dims[last];
    struct matrices matrices = {
        view->data, view->dtype, shape_span(&view->shape, 0, last - 1),
        rows,       columns,     .row_stride = rows > 1 ? view->strides[last - 1] : columns};

    matrices.batch_stride = rows * matrices.row_stride;
    for (int i = 0; i < last - 1; i++)
        if (view->shape.dims[i] > 1)
            matrices.batch_stride = view->strides[i];
    return matrices;
}

static bool describe(const struct shape *shape, const int64_t *strides, struct strided_matrices *x)
{
    const int last = shape->ndim - 1;
    const int64_t rows = shape->dims[last - 1], columns = shape->dims[last];
    const int64_t row_stride = rows > 1 ? strides[last - 1] : columns;
    const int64_t column_stride = columns > 1 ? strides[last] : 1;
    int64_t lengths[] = {1, 1}, steps[] = {0, 0};
    int level = 0;

    for (int i = last - 2; i >= 0; i--) {
        if (shape->dims[i] == 1)
            continue;
        if (lengths[level] > 1 && strides[i] != steps[level] * lengths[level] && ++level > 1)
            return false;
        if (lengths[level] == 1)
            steps[level] = strides[i];
        lengths[level] *= shape->dims[i];
    }
    *x = (struct strided_matrices){NULL,
                                   (int)rows,
                                   (int)columns,
                                   (int)row_stride,
                                   (int)column_stride,
                                   level ? lengths[0] : INT64_MAX,
                                   steps[0],
                                   steps[1]};
    return llabs(row_stride) <= INT_MAX && llabs(column_stride) <= INT_MAX;
}

bool strided_accepts(const struct tensor *node, int input, const struct window *window)
{
    struct strided_matrices unused;

    (void)node;
    (void)input;
    return describe(&window->shape, window->strides, &unused);
}

struct strided_matrices strided_matrices_of(const struct view *view)
{
    struct strided_matrices x = {0};

    describe(&view->shape, view->strides, &x);
    x.data = view->data;
    return x;
}

/* A single matrix is repeated for each of the batch. */
static struct matrices for_batch(const struct view *view, int64_t batch)
{
    struct matrices matrices = matrices_of(view);

    if (matrices.batch != batch)
        matrices.batch_stride = 0;
    matrices.batch = batch;
    return matrices;
}

double matrix_flops(const struct tensor *node, int64_t order, double factor)
{
    return factor * (double)order * (double)shape_count(&node->shape) *
           (dtype_is(node->dtype, KIND_COMPLEX) ? 4 : 1);
}

/* Whether matrices_of can describe it. */
static bool suits_backend(const struct shape *shape, const int64_t *strides)
{
    const int last = shape->ndim - 1;
    int64_t next_stride = 0;

    if ((shape->dims[last] > 1 && strides[last] != 1) ||
        (shape->dims[last - 1] > 1 &&
         (strides[last - 1] < shape->dims[last] || strides[last - 1] > INT_MAX)))
        return false;
    for (int i = last - 2; i >= 0; i--) {
        if (shape->dims[i] == 1)
            continue;
        if (strides[i] <= 0 || (next_stride && strides[i] != next_stride))
            return false;
        next_stride = strides[i] * shape->dims[i];
    }
    return true;
}

static bool accepts_as_it_is(const struct tensor *node, int input, const struct window *window)
{
    (void)node;
    (void)input;
    return suits_backend(&window->shape, window->strides);
}

/* With the dtype of `out`, and one matrix or as many as it has. */
static struct tensor *as_operand(struct tensor *x, const struct tensor *out)
{
    return x->graph->failed ? x : matrix_with_batch(tensor_cast(x, out->dtype), &out->shape);
}

/* The inputs are a, b and c. */
struct gemm_params {
    double alpha, beta;
    int32_t trans[2];
};

/* A transposed operand is read where it is, unless it has to be conjugated too. */
static bool gemm_accepts(const struct tensor *node, int input, const struct window *window)
{
    struct window turned = *window;

    window_swap_axes(&turned, turned.shape.ndim - 2, turned.shape.ndim - 1);
    return suits_backend(&window->shape, window->strides) ||
           (((const struct gemm_params *)node->params)->trans[input] != TRANSPOSE_CONJUGATE &&
            suits_backend(&turned.shape, turned.strides));
}

static struct matrices gemm_operand(struct view view, int64_t batch, enum transposition *trans)
{
    if (!suits_backend(&view.shape, view.strides)) {
        struct window turned = {view.shape};

        memcpy(turned.strides, view.strides, sizeof turned.strides);
        window_swap_axes(&turned, view.shape.ndim - 2, view.shape.ndim - 1);
        memcpy(view.strides, turned.strides, sizeof turned.strides);
        view.shape = turned.shape;
        *trans = *trans == TRANSPOSE_NO ? TRANSPOSE_YES : TRANSPOSE_NO;
    }
    return for_batch(&view, batch);
}

static bool launch_gemm(struct invocation *call, struct error *err)
{
    const struct gemm_params *params = call->params;
    struct gemm_work work = {.c = matrices_of(call->results),
                             params->trans[0],
                             params->trans[1],
                             params->alpha,
                             params->beta};

    work.a = gemm_operand(call->inputs[0], work.c.batch, &work.trans_a);
    work.b = gemm_operand(call->inputs[1], work.c.batch, &work.trans_b);
    return invoke(call, KERNEL_GEMM, &work, err);
}

/* The axis of an operand that is its rows, or with `columns` its columns, once op() is applied. */
static signed char gemm_axis(const struct tensor *node, int input, bool columns)
{
    const bool is_turned = ((const struct gemm_params *)node->params)->trans[input] != TRANSPOSE_NO;

    return (signed char)(node->inputs[input]->shape.ndim - 2 + (columns != is_turned));
}

static double gemm_flops(const struct tensor *node)
{
    return matrix_flops(node, node->inputs[0]->shape.dims[gemm_axis(node, 0, true)], 2);
}

static int gemm_splits(const struct tensor *node, struct split *splits)
{
    const int batch = splits_of_batch(node, (const int[]){2, 2, 2}, (const int[]){2}, splits);
    struct split *depth = &splits[batch + 2];

    for (int i = 0; i < 2; i++) {
        splits[batch + i] = split_new(node->shape.dims[batch + i], false);
        splits[batch + i].inputs[i] = gemm_axis(node, i, i == 1);
        splits[batch + i].inputs[2] = splits[batch + i].results[0] = (signed char)(batch + i);
    }
    *depth = split_new(node->inputs[0]->shape.dims[gemm_axis(node, 0, true)], true);
    depth->inputs[0] = gemm_axis(node, 0, true);
    depth->inputs[1] = gemm_axis(node, 1, false);
    return batch + 3;
}

/* A float16 product is carried in float32, and rounded once. */
static void join_gemm(struct piece *piece)
{
    const struct gemm_params *params = piece->whole->params;
    const bool is_half = piece->whole->dtype == DTYPE_FLOAT16;
    struct tensor **sum = is_half ? piece->carries : piece->results;
    const double beta = !piece->is_first ? 1 : piece_starts_afresh(piece) ? 0 : params->beta;
    const enum dtype dtype = dtype_for_library(piece->whole->dtype);

    if (piece->is_first)
        *sum = beta == 0 ? tensor_empty(piece->graph, dtype, &piece->types[0].shape)
                         : tensor_cast(piece->inputs[2], dtype);
    *sum = matrix_multiply(*sum, params->alpha, piece->inputs[0], params->trans[0],
                           piece->inputs[1], params->trans[1], beta);
    if (is_half && piece->is_last)
        piece->results[0] = tensor_cast(*sum, DTYPE_FLOAT16);
}

static void merge_gemm(struct piece *piece, const struct piece *later)
{
    if (piece->whole->dtype != DTYPE_FLOAT16) {
        piece->results[0] = tensor_binary(EXPR_ADD, piece->results[0], later->results[0]);
        return;
    }
    piece->carries[0] = tensor_binary(EXPR_ADD, piece->carries[0], later->carries[0]);
    piece->results[0] = tensor_cast(piece->carries[0], DTYPE_FLOAT16);
}

static const struct primitive gemm = {"gemm",
                                      {FORM_STRIDED, FORM_STRIDED, FORM_OVERWRITTEN},
                                      .accepts = gemm_accepts,
                                      .launch = launch_gemm,
                                      .flops = gemm_flops,
                                      .splits = gemm_splits,
                                      .join = join_gemm,
                                      .merge = merge_gemm,
                                      .shares_devices = true};

struct tensor *matrix_multiply(struct tensor *c, double alpha, struct tensor *a,
                               enum transposition trans_a, struct tensor *b,
                               enum transposition trans_b, double beta)
{
    const struct gemm_params params = {alpha, beta, {trans_a, trans_b}};
    const struct tensor_type type = tensor_type_of(c);
    const bool are_half =
        a->dtype == DTYPE_FLOAT16 && b->dtype == DTYPE_FLOAT16 && c->dtype == DTYPE_FLOAT32;

    a = are_half ? matrix_with_batch(a, &c->shape) : as_operand(a, c);
    b = are_half ? matrix_with_batch(b, &c->shape) : as_operand(b, c);
    return primitive_apply(
        c->graph,
        &(struct application){&gemm, WITH_PARAMS(params), WITH_INPUTS(a, b, c), WITH_RESULT(type)});
}

static bool launch_herk(struct invocation *call, struct error *err)
{
    const struct herk_work work = {matrices_of(call->inputs), matrices_of(call->results),
                                   *(const bool *)call->params};

    return invoke(call, KERNEL_HERK, &work, err);
}

static double herk_flops(const struct tensor *node)
{
    return matrix_flops(node, shape_count(&node->inputs[0]->shape) / matrix_rows(node), 1);
}

static const struct primitive herk = {"herk",
                                      {FORM_STRIDED, FORM_OVERWRITTEN},
                                      .accepts = accepts_as_it_is,
                                      .launch = launch_herk,
                                      .flops = herk_flops};

struct tensor *matrix_subtract_gram(struct tensor *c, struct tensor *a, bool upper)
{
    const struct tensor_type type = tensor_type_of(c);

    a = as_operand(a, c);
    return primitive_apply(c->graph, &(struct application){&herk, WITH_PARAMS(upper),
                                                           WITH_INPUTS(a, c), WITH_RESULT(type)});
}

/* The inputs are a and b, and for a repair what b was at first. */
static bool launch_trsm(struct invocation *call, struct error *err)
{
    const struct triangle_params *how = call->params;
    const struct matrices b = matrices_of(call->results);
    const bool repairs = call->input_count > 2;
    const struct trsm_work work = {
        for_batch(call->inputs, b.batch),     b, how->upper, how->trans, how->right, repairs,
        repairs ? call->inputs[2].data : NULL};

    return invoke(call, KERNEL_TRSM, &work, err);
}

static double trsm_flops(const struct tensor *node)
{
    const int64_t n = matrix_rows(node->inputs[0]);

    return node->input_count > 2
               ? 0
               : matrix_flops(node, n, 1) + (double)n * FLOPS_PER_SERIAL_STEP / 16;
}

static const struct primitive trsm = {"trsm",
                                      {FORM_STRIDED, FORM_OVERWRITTEN},
                                      .accepts = accepts_as_it_is,
                                      .launch = launch_trsm,
                                      .flops = trsm_flops};

struct tensor *matrix_solve_triangle(struct tensor *a, struct tensor *b, struct triangle_params how)
{
    const struct tensor_type type = {b->dtype, b->shape, b->graph->device};

    a = as_operand(a, b);
    return primitive_apply(b->graph, &(struct application){&trsm, WITH_PARAMS(how),
                                                           WITH_INPUTS(a, b), WITH_RESULT(type)});
}

struct tensor *matrix_solve_any_triangle(struct tensor *a, struct tensor *b,
                                         struct triangle_params how)
{
    a = tensor_dense(as_operand(a, b));
    b = tensor_dense(b);

    struct tensor *x = matrix_solve_triangle(a, b, how);
    const struct tensor_type type = tensor_type_of(x);
    return primitive_apply(
        b->graph,
        &(struct application){&trsm, WITH_PARAMS(how), WITH_INPUTS(a, x, b), WITH_RESULT(type)});
}

static bool launch_transpose(struct invocation *call, struct error *err)
{
    const struct matrices a = matrices_of(call->results);

    return invoke(call, KERNEL_TRANSPOSE, &a, err);
}

static const struct primitive transpose = {
    "transpose", {FORM_OVERWRITTEN}, .launch = launch_transpose};

struct tensor *matrix_transpose_in_place(struct tensor *a)
{
    const struct tensor_type type = tensor_type_of(a);

    return primitive_apply(a->graph,
                           &(struct application){&transpose, WITH_INPUTS(a), WITH_RESULT(type)});
}
