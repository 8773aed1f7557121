/* The inputs are x and y; for a product v and what it adds to; and last any settings. */
#include "ops/pairwise/pairwise.h"

#include "ops/linalg/matrix.h"
#include "ops/linalg/matrix_kernels.h"

#define MAX_SCRATCH_BYTES (256 * MIB)
/* What the function itself costs for each pair. */
enum { FUNCTION_FLOPS = 60 };

struct pairwise_params {
    double scale, beta, gamma, degree;
    int32_t kind, has_settings, paired, accumulates;
};

/* It must not grow with a cap, or the least cap that an error names would not do. */
static size_t scratch_limit(const struct invocation *call)
{
    size_t array_bytes = shape_bytes(&call->results->shape, call->results->dtype);

    for (int i = 0; i < call->input_count; i++)
        array_bytes +=
            call->inputs[i].data ? shape_bytes(&call->inputs[i].shape, call->inputs[i].dtype) : 0;
    return MIN(MAX_SCRATCH_BYTES,
               call->is_capped ? array_bytes / 2 : call->device->ledger.budget_bytes / 16);
}

static struct pairwise_work work_of(const struct invocation *call)
{
    const struct pairwise_params *params = call->params;
    const void *settings = params->has_settings ? call->inputs[call->input_count - 1].data : NULL;
    const bool is_radial = params->kind < PAIRWISE_LINEAR;

    return (struct pairwise_work){
        .function = {params->kind, params->scale, is_radial ? settings : NULL, params->beta,
                     params->gamma, params->degree, is_radial ? NULL : settings},
        .x = matrices_of(&call->inputs[0]),
        .y = matrices_of(&call->inputs[1]),
        .out = matrices_of(call->results),
        .paired = params->paired,
        .accumulate = params->accumulates,
        .scratch_limit_bytes = scratch_limit(call),
    };
}

static bool launch_matrix(struct invocation *call, struct error *err)
{
    const struct pairwise_work work = work_of(call);

    return invoke(call, KERNEL_PAIRWISE_MATRIX, &work, err);
}

static bool launch_product(struct invocation *call, struct error *err)
{
    struct pairwise_work work = work_of(call);

    work.v = matrices_of(&call->inputs[2]);
    return invoke(call, KERNEL_PAIRWISE_PRODUCT, &work, err);
}

static double matrix_pair_flops(const struct tensor *node)
{
    return (double)shape_count(&node->shape) *
           (2 * (double)matrix_columns(node->inputs[0]) + FUNCTION_FLOPS);
}

static double product_flops(const struct tensor *node)
{
    const double each =
        2 * (double)(matrix_columns(node->inputs[0]) + matrix_columns(node)) + FUNCTION_FLOPS;

    return (double)matrix_rows(node) * (double)matrix_rows(node->inputs[1]) * each;
}

static int matrix_splits(const struct tensor *node, struct split *splits)
{
    const bool paired = ((const struct pairwise_params *)node->params)->paired;

    for (int i = 0; i < 2; i++) {
        splits[i] = split_new(node->shape.dims[i], false);
        splits[i].results[0] = (signed char)i;
    }
    splits[0].inputs[0] = splits[!paired].inputs[1] = 0;
    return 2;
}

static int product_splits(const struct tensor *node, struct split *splits)
{
    splits[0] = split_new(matrix_rows(node), false);
    splits[0].inputs[0] = splits[0].inputs[3] = splits[0].results[0] = 0;
    splits[1] = split_new(matrix_rows(node->inputs[1]), true);
    splits[1].inputs[1] = splits[1].inputs[2] = 0;
    return 2;
}

static void join_product(struct piece *piece)
{
    struct pairwise_params params = *(const struct pairwise_params *)piece->whole->params;
    struct tensor *const inputs[] = {piece->inputs[0], piece->inputs[1], piece->inputs[2],
                                     piece->is_first ? piece->inputs[3] : piece->results[0],
                                     piece->inputs[4]};

    params.accumulates = (params.accumulates && !piece_starts_afresh(piece)) || !piece->is_first;
    piece->results[0] = primitive_apply(
        piece->graph, &(struct application){piece->whole->primitive, WITH_PARAMS(params), inputs,
                                            piece->whole->input_count, piece->types, 1});
}

static void merge_product(struct piece *piece, const struct piece *later)
{
    piece->results[0] = tensor_binary(EXPR_ADD, piece->results[0], later->results[0]);
}

static const struct primitive matrix = {"kernel_matrix", .launch = launch_matrix,
                                        .flops = matrix_pair_flops, .splits = matrix_splits,
                                        .shares_devices = true};
static const struct primitive product = {"kernel_product",         {[3] = FORM_OVERWRITTEN},
                                         .launch = launch_product, .flops = product_flops,
                                         .splits = product_splits, .join = join_product,
                                         .merge = merge_product,   .shares_devices = true};

/* `inputs` has room for the settings. */
static struct tensor *apply(const struct primitive *primitive, const struct pairwise *pairwise,
                            struct pairwise_params params, struct tensor **inputs, int count,
                            const struct shape *shape)
{
    const struct pairwise_function *function = &pairwise->function;
    struct graph *graph = inputs[0]->graph;
    const struct tensor_type type = {pairwise->dtype, *shape, graph->device};

    params =
        (struct pairwise_params){function->scale,  function->beta,    function->gamma,
                                 function->degree, function->kind,    pairwise->settings != NULL,
                                 params.paired,    params.accumulates};
    if (pairwise->settings)
        inputs[count++] = pairwise->settings;
    for (int i = 0; i < count; i++)
        inputs[i] = tensor_cast(tensor_to_device(inputs[i], graph->device), type.dtype);
    return primitive_apply(graph, &(struct application){primitive, WITH_PARAMS(params), inputs,
                                                        count, WITH_RESULT(type)});
}

struct tensor *pairwise_matrix(struct pairwise pairwise, struct tensor *x, struct tensor *y,
                               bool paired)
{
    return apply(&matrix, &pairwise, (struct pairwise_params){.paired = paired},
                 (struct tensor *[3]){x, y}, 2,
                 &(struct shape){2, {matrix_rows(x), paired ? 1 : matrix_rows(y)}});
}

struct tensor *pairwise_product(struct pairwise pairwise, struct tensor *x, struct tensor *y,
                                struct tensor *v, struct tensor *w)
{
    struct graph *graph = x->graph;

    if (graph->failed)
        return x;
    const struct shape shape = {2, {matrix_rows(x), matrix_columns(v)}};
    if (matrix_rows(y) == 0)
        return w ? tensor_cast(w, pairwise.dtype)
                 : tensor_broadcast(tensor_real(graph, pairwise.dtype, 0), &shape);
    return apply(&product, &pairwise, (struct pairwise_params){.accumulates = w != NULL},
                 (struct tensor *[5]){x, y, v, w ? w : tensor_empty(graph, pairwise.dtype, &shape)},
                 4, &shape);
}
