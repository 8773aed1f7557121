#include "ops/linalg/small.h"

#include "core/graph/reduce.h"
#include "ops/linalg/matrix_kernels.h"

/* The inputs are the matrices and a status word. The results are the matrices, that status, and
 * perhaps an info for each. */
static bool launch_small(struct invocation *call, struct error *err)
{
    const struct small_params *params = call->params;
    const struct view *a = call->inputs[0].data ? &call->inputs[0] : &call->results[0];
    const bool has_info = call->result_count > 2;
    const struct small_work work = {matrices_of(a),
                                    call->results[0].data,
                                    params->upper,
                                    params->clean,
                                    has_info ? call->results[2].data : NULL,
                                    params->inverts || !has_info ? call->results[1].data : NULL};

    return invoke(call, params->inverts ? KERNEL_SMALL_INVERSE : KERNEL_SMALL_CHOLESKY, &work, err);
}

static int small_splits(const struct tensor *node, struct split *splits)
{
    return splits_of_batch(node, (const int[]){2, 0}, (const int[]){2, 0, 0}, splits);
}

static bool divide_small(const struct tensor *node, size_t most_bytes, struct tensor **results);

#define SMALL                                                                                      \
    "small", .launch = launch_small, .may_read_host = true, .may_write_to_host = true,             \
             .shares_devices = true, .overwritten_by = {0, 1}, .is_on_tiny_matrices = true
static const struct primitive small = {SMALL, .forms = {FORM_DENSE, FORM_OVERWRITTEN},
                                       .divide = divide_small};
static const struct primitive small_in_place = {
    SMALL, .forms = {FORM_OVERWRITTEN, FORM_OVERWRITTEN}, .divide = divide_small};
/* Where nothing looks at the status, which would count from the start of a piece. */
static const struct primitive unchecked_small = {SMALL, .forms = {FORM_DENSE, FORM_OVERWRITTEN},
                                                 .splits = small_splits};

static struct tensor *apply(const struct primitive *primitive, struct tensor *a,
                            const struct small_params *params, bool has_info)
{
    struct graph *graph = a->graph;
    struct tensor_type types[] = {{a->dtype, a->shape, graph->device},
                                  {DTYPE_INT64, {0}, graph->device},
                                  {DTYPE_INT32, a->shape, graph->device}};
    struct tensor *status = tensor_int(graph, STATUS_OK);

    types[2].shape.ndim -= 2;
    return primitive_apply(graph,
                           &(struct application){primitive, WITH_PARAMS(*params),
                                                 WITH_INPUTS(a, status), types, 2 + has_info});
}

static struct tensor *greatest_row_sum(struct tensor *a)
{
    const int last = a->shape.ndim - 1;
    struct tensor *sums =
        tensor_reduce(tensor_unary(EXPR_ABS, a), 1U << last, (struct reducer){REDUCER_SUM});

    return tensor_reduce(sums, 1U << (last - 1), (struct reducer){REDUCER_MAX});
}

/* What the kernel lowers its status to STATUS_DOUBTFUL for. */
static struct tensor *doubt(struct tensor *a, struct tensor *inverse, struct tensor *info)
{
    struct graph *graph = a->graph;
    struct tensor *condition =
        tensor_binary(EXPR_MULTIPLY, greatest_row_sum(a), greatest_row_sum(inverse));
    struct tensor *is_sound =
        tensor_binary(EXPR_OR, tensor_cast(info, DTYPE_BOOL),
                      tensor_with_real(EXPR_LESS, condition, condition_limit(a->dtype)));

    return tensor_reduce_all(
        tensor_where(is_sound, tensor_int(graph, STATUS_OK), tensor_int(graph, STATUS_DOUBTFUL)),
        REDUCER_MIN);
}

static bool divide_small(const struct tensor *node, size_t most_bytes, struct tensor **results)
{
    const struct small_params *params = node->params;
    struct tensor *a = node->inputs[0];

    (void)most_bytes;
    if (matrix_batch(a) < 2)
        return false;
    results[0] = apply(&unchecked_small, a, params, true);
    struct tensor *info = primitive_result(results[0], 2);
    if (node->graph->failed)
        return false;
    results[1] = node->result_count > 2 ? tensor_int(node->graph, STATUS_OK)
                                        : matrix_status_of_info(info, matrix_rows(a));
    if (params->inverts)
        results[1] = tensor_binary(EXPR_MINIMUM, results[1], doubt(a, results[0], info));
    if (node->result_count > 2)
        results[2] = info;
    return true;
}

void small_infer(struct call *call, struct tensor *x, struct small_params params)
{
    const bool has_info = call->result_count > 1;
    struct tensor *a = tensor_cast(x, dtype_for_library(x->dtype));
    struct shape batch = x->shape;

    batch.ndim -= 2;
    if (call->graph->failed || shape_count(&x->shape) == 0) {
        call->results[0] = a;
        call->results[1] = tensor_broadcast(tensor_real(call->graph, DTYPE_INT32, 0), &batch);
        return;
    }
    /* What has to be stored for the kernel can be stored where the result goes. */
    struct tensor *node = apply(call->in_place || !tensor_is_dense(a) ? &small_in_place : &small, a,
                                &params, has_info);
    call->results[0] = node;
    if (has_info)
        call->results[1] = primitive_result(node, 2);
    if (params.inverts || !has_info)
        matrix_check_status(primitive_result(node, 1), matrix_rows(x),
                            params.inverts ? ERROR_SINGULAR : ERROR_NOT_POSITIVE_DEFINITE, "x");
}
