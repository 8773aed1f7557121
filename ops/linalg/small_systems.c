#include "ops/linalg/small_systems.h"

#include "core/graph/reduce.h"
#include "ops/linalg/matrix_kernels.h"

/* The inputs are a, b and a status word. The results are x, that status, and perhaps the outcomes.
 */
static bool launch_solve(struct invocation *call, struct error *err)
{
    const struct system_params *params = call->params;
    const struct matrices x = matrices_of(call->results);
    const struct small_solve_work work = {x.dtype,
                                          x.batch,
                                          strided_matrices_of(&call->inputs[0]),
                                          strided_matrices_of(&call->inputs[1]),
                                          x.data,
                                          params->form,
                                          params->conjugates,
                                          call->result_count > 2 ? call->results[2].data : NULL,
                                          call->results[1].data};

    return invoke(call, KERNEL_SMALL_SOLVE, &work, err);
}

static int solve_splits(const struct tensor *node, struct split *splits)
{
    return splits_of_batch(node, (const int[]){2, 2, 0}, (const int[]){2, 0, 0}, splits);
}

/* The lanes spend most of their time passing values around, not on arithmetic. */
enum { FLOPS_PER_TERM = 12 };

static double solve_flops(const struct tensor *node)
{
    const bool factors = ((const struct system_params *)node->params)->form == SYSTEM_GENERAL;
    const int64_t n = matrix_rows(node), sides = matrix_columns(node);

    return matrix_flops(node, n, FLOPS_PER_TERM * (1 + (factors ? (double)n / (double)sides : 0)));
}

static bool divide_solve(const struct tensor *node, size_t most_bytes, struct tensor **results);

#define SOLVE                                                                                      \
    "small_solve", {FORM_STRIDED, FORM_STRIDED, FORM_OVERWRITTEN},                                 \
        .overwritten_by = {[2] = 1}, .accepts = strided_accepts, .launch = launch_solve,           \
        .flops = solve_flops, .may_read_host = true, .may_write_to_host = true,                    \
        .shares_devices = true, .is_on_tiny_matrices = true
static const struct primitive solve = {SOLVE, .divide = divide_solve};
/* Where nothing looks at the status, which would count from the start of a piece. */
static const struct primitive unchecked_solve = {SOLVE, .splits = solve_splits};

static struct tensor *apply(const struct primitive *primitive, struct tensor *a, struct tensor *b,
                            const struct shape *shape, const struct system_params *params,
                            bool has_outcomes)
{
    struct graph *graph = a->graph;
    struct tensor_type types[] = {{a->dtype, *shape, graph->device},
                                  {DTYPE_INT64, {0}, graph->device},
                                  {DTYPE_INT32, *shape, graph->device}};
    struct tensor *status = tensor_int(graph, STATUS_OK);

    types[2].shape.ndim -= 2;
    return primitive_apply(graph, &(struct application){primitive, WITH_PARAMS(*params),
                                                        WITH_INPUTS(a, b, status), types,
                                                        2 + has_outcomes});
}

static struct tensor *info_of(struct tensor *outcomes)
{
    return tensor_with_int(EXPR_MAXIMUM, outcomes, 0);
}

static bool divide_solve(const struct tensor *node, size_t most_bytes, struct tensor **results)
{
    struct graph *graph = node->graph;

    (void)most_bytes;
    if (matrix_batch(node) < 2)
        return false;
    results[0] =
        apply(&unchecked_solve, node->inputs[0], node->inputs[1], &node->shape, node->params, true);
    struct tensor *outcomes = primitive_result(results[0], 2);
    if (graph->failed)
        return false;
    struct tensor *statuses =
        tensor_where(tensor_with_int(EXPR_LESS, outcomes, 0), tensor_int(graph, STATUS_DOUBTFUL),
                     tensor_int(graph, STATUS_OK));
    if (node->result_count > 2)
        results[2] = outcomes;
    else
        statuses = tensor_binary(EXPR_MINIMUM, statuses,
                                 matrix_statuses_of_info(info_of(outcomes), matrix_rows(node)));
    results[1] = tensor_reduce_all(statuses, REDUCER_MIN);
    return true;
}

bool system_is_small(const struct shape *shape)
{
    return shape_count(shape) > 0 && shape->dims[shape->ndim - 2] <= SMALL_MAX_ORDER &&
           shape->dims[shape->ndim - 1] <= SMALL_MAX_SIDES;
}

void small_infer_solve(struct call *call, struct tensor *a, struct tensor *b,
                       const struct shape *shape, struct system_params params)
{
    const bool gives_info = call->result_count > 1;
    struct tensor *x = apply(&solve, matrix_with_batch(a, shape), matrix_with_batch(b, shape),
                             shape, &params, gives_info);

    call->results[0] = x;
    if (gives_info)
        call->results[1] = info_of(primitive_result(x, 2));
    matrix_check_status(primitive_result(x, 1), shape->dims[shape->ndim - 2], ERROR_SINGULAR,
                        call->op->params[0].name);
}

static bool launch_determinant(struct invocation *call, struct error *err)
{
    const struct view *results = call->results;
    const struct small_determinant_work work = {results[0].dtype, shape_count(&results[0].shape),
                                                strided_matrices_of(call->inputs), results[0].data,
                                                results[1].data};

    return invoke(call, KERNEL_SMALL_DETERMINANT, &work, err);
}

static int determinant_splits(const struct tensor *node, struct split *splits)
{
    return splits_of_batch(node, (const int[]){2}, (const int[]){0, 0}, splits);
}

static double determinant_flops(const struct tensor *node)
{
    return matrix_flops(node->inputs[0], matrix_rows(node->inputs[0]), FLOPS_PER_TERM / 2.0);
}

static const struct primitive determinant = {
    "small_determinant",        {FORM_STRIDED},
    .accepts = strided_accepts, .launch = launch_determinant,
    .flops = determinant_flops, .splits = determinant_splits,
    .shares_devices = true};

struct determinants small_determinants(struct tensor *x)
{
    struct graph *graph = x->graph;
    const enum dtype dtype = dtype_for_library(x->dtype);
    struct shape batch = x->shape;

    batch.ndim -= 2;
    const struct tensor_type types[] = {{dtype, batch, graph->device},
                                        {DTYPE_INT32, batch, graph->device}};
    struct tensor *a = tensor_cast(x, dtype);
    struct tensor *node =
        primitive_apply(graph, &(struct application){&determinant, WITH_INPUTS(a), types, 2});
    return (struct determinants){tensor_cast(node, dtype_promote(dtype, DTYPE_FLOAT64)),
                                 tensor_cast(primitive_result(node, 1), DTYPE_INT64)};
}
