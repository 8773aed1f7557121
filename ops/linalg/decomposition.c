#include "ops/linalg/decomposition.h"

#include <float.h>
#include <inttypes.h>
#include <limits.h>
#include <math.h>

#include "core/graph/reduce.h"
#include "ops/base/rearrange.h"
#include "ops/base/reducers.h"
#include "ops/base/scaling.h"
#include "ops/linalg/matrix_kernels.h"
#include "ops/linalg/second_try.h"

bool call_matrices(struct call *call, const struct tensor *x, const char *param)
{
    return x->shape.ndim >= 2 || call_refuse(call, param, "%s must have shape (..., m, n), not %s",
                                             param, shape_format(&x->shape).text);
}

/* In both, the check's number is how many positions each matrix has. */
static void explain_not_finite(const struct check *check, int64_t status, struct error *err)
{
    error_record(err, ERROR_INVALID_ARGUMENT, check->param,
                 "matrix %" PRId64 " of %s holds NaN or infinity; it must be finite",
                 status / check->number, check->param);
    error_add_detail(err, "batch_index", status / check->number);
}

static void explain_divergence(const struct check *check, int64_t status, struct error *err)
{
    error_record(err, ERROR_INVALID_ARGUMENT, check->param,
                 "the decomposition of matrix %" PRId64 " of %s did not converge; try it in double "
                 "precision, or perturb it slightly",
                 status / check->number, check->param);
    error_add_detail(err, "batch_index", status / check->number);
}

/* Unlike a complex magnitude, it cannot overflow. */
static struct tensor *larger_part(struct tensor *x)
{
    if (!dtype_is(x->dtype, KIND_COMPLEX))
        return tensor_unary(EXPR_ABS, x);
    return tensor_binary(EXPR_MAXIMUM, tensor_unary(EXPR_ABS, tensor_unary(EXPR_REAL, x)),
                         tensor_unary(EXPR_ABS, tensor_unary(EXPR_IMAG, x)));
}

/* The power of two at or below each size, as far as it and its reciprocal stay normal. */
static struct tensor *unit_of(struct tensor *sizes)
{
    const double least = sizes->dtype == DTYPE_FLOAT32 ? FLT_MIN : DBL_MIN;
    const int64_t exponent_bits = INT64_C(0x7ff) << 52;
    struct tensor *within =
        tensor_with_real(EXPR_MINIMUM, tensor_with_real(EXPR_MAXIMUM, sizes, least), 1 / least);
    struct tensor *bits = tensor_bitcast(tensor_cast(within, DTYPE_FLOAT64), DTYPE_INT64);

    return tensor_cast(
        tensor_bitcast(tensor_with_int(EXPR_AND, bits, exponent_bits), DTYPE_FLOAT64),
        sizes->dtype);
}

struct scaled scaled_from(struct tensor *x, enum scaled_part part, const char *param)
{
    struct graph *graph = x->graph;

    x = tensor_cast(x, dtype_for_library(x->dtype));
    if (graph->failed)
        return (struct scaled){x, x};
    const axis_set axes = (part == SCALED_COLUMNS ? 1U : 3U) << (x->shape.ndim - 2);
    struct tensor *one = tensor_real(graph, dtype_real(x->dtype), 1);
    if (shape_count(&x->shape) == 0)
        return (struct scaled){x, with_trailing_axes(one, x->shape.ndim)};

    struct tensor *largest = reduction_keep_dims(
        tensor_reduce(larger_part(x), axes, (struct reducer){REDUCER_MAX}), x->shape, axes);
    struct tensor *is_finite = tensor_is_finite(largest), *units = unit_of(largest);
    struct tensor *items = times_real(x, tensor_binary(EXPR_DIVIDE, one, units));

    tensor_check(tensor_first_true(tensor_not(is_finite)),
                 (struct check){explain_not_finite, .param = param,
                                .number = part == SCALED_COLUMNS ? matrix_columns(x) : 1});
    return (struct scaled){tensor_where(is_finite, items, tensor_zero(items)),
                           tensor_where(is_finite, units, one)};
}

struct tensor *scaled_restore(struct tensor *values, struct tensor *units)
{
    struct shape shape = units->shape;

    if (values->graph->failed)
        return values;
    shape.ndim--;
    return times_real(values, tensor_reshape(units, &shape));
}

/* A node's results, of which it has the first three at least. Its matrices are transposed. */
enum { RESULT_A, RESULT_VALUES, RESULT_INFO, RESULT_U, RESULT_VH, MOST_RESULTS };

struct decomposition_params {
    int32_t kind, vector_count;
    int64_t first, count; /* of a run: its matrices */
};

static struct decomposition_work work_of(const struct decomposition_params *params,
                                         enum dtype dtype, const struct shape *shape)
{
    return (struct decomposition_work){params->kind,
                                       dtype,
                                       shape_span(shape, 0, shape->ndim - 2),
                                       (int)shape->dims[shape->ndim - 1],
                                       (int)shape->dims[shape->ndim - 2],
                                       params->vector_count};
}

/* Does again each matrix of the work that is flagged. The host has to wait for the flags. */
static bool retry(struct invocation *call, const struct decomposition_work *work, int64_t first,
                  struct error *err)
{
    const struct backend *backend = call->backend;
    struct decomposition_work one = decomposition_part(work, 0, 1);
    uint8_t flags[1024];
    bool ok = true;

    if (launch_is_preparing(&call->launch)) {
        call->launch.is_unrecordable = true;
        return invoke(call, KERNEL_DECOMPOSE, &one, err);
    }
    for (int64_t i = 0; ok && i < work->batch; i++) {
        const size_t place = (size_t)i % sizeof flags;
        const struct copy_work fetch =
            copy_flat(flags, (const char *)call->inputs[0].data + first + i,
                      MIN((size_t)(work->batch - i), sizeof flags));

        if (place == 0)
            ok = backend->copy(call->launch.stream, &fetch, err) &&
                 backend->stream_sync(call->launch.stream, err);
        one = decomposition_part(work, i, 1);
        ok = ok && (!flags[place] || invoke(call, KERNEL_DECOMPOSE, &one, err));
    }
    return ok;
}

/* The flags, if it has any, are its first input. */
static bool launch_run(struct invocation *call, struct error *err)
{
    const struct decomposition_params *params = call->params;
    const struct view *results = call->results;
    struct decomposition_work work = work_of(params, results->dtype, &results->shape);

    work.a = results[RESULT_A].data;
    work.values = results[RESULT_VALUES].data;
    work.info = results[RESULT_INFO].data;
    work.u = call->result_count > RESULT_U ? results[RESULT_U].data : NULL;
    work.vh = call->result_count > RESULT_VH ? results[RESULT_VH].data : NULL;
    work = decomposition_part(&work, params->first, params->count);
    return call->input_count > call->result_count ? retry(call, &work, params->first, err)
                                                  : invoke(call, KERNEL_DECOMPOSE, &work, err);
}

static double forecast_flops(const struct decomposition_work *work, const struct device *device)
{
    enum { FLOPS_PER_CPU_CALL = 4000, FIXED_COLUMNS = 16, SMALL_SLOWNESS = 8 };
    /* Flops for each item and each value. Serial steps for each value in a GPU's library, and for
     * each pair of values in its kernels for small matrices. */
    static const struct cost {
        double flops, library_steps, small_steps;
    } costs[] = {[DECOMPOSITION_EIGH] = {10, 15, 0.3},
                 [DECOMPOSITION_EIG] = {100, 150, 3},
                 [DECOMPOSITION_QR] = {4, 5, 0.1},
                 [DECOMPOSITION_SVD] = {25, 40, 0.6}};
    const struct cost *cost = &costs[work->kind];
    const double batch = (double)work->batch, k = MIN(work->rows, work->columns);
    const double flops = batch * cost->flops * k * work->rows *
                         MAX(work->columns, work->vector_count) *
                         (dtype_is(work->dtype, KIND_COMPLEX) ? 4 : 1);

    if (device && device->facts.is_main_memory)
        return flops + batch * FLOPS_PER_CPU_CALL;
    if (decomposition_is_small(work))
        return flops * SMALL_SLOWNESS + cost->small_steps * k * k * FLOPS_PER_SERIAL_STEP;
    return flops + (double)divide_up(work->batch, decomposition_group(work)) * cost->library_steps *
                       (k + FIXED_COLUMNS) * FLOPS_PER_SERIAL_STEP;
}

static double run_flops(const struct tensor *node)
{
    const struct decomposition_params *params = node->params;
    struct decomposition_work work = work_of(params, node->dtype, &node->shape);

    work.batch = params->count;
    return forecast_flops(&work, node->device);
}

static double whole_flops(const struct tensor *node)
{
    const struct decomposition_work work = work_of(node->params, node->dtype, &node->shape);

    return forecast_flops(&work, node->device);
}

static int whole_splits(const struct tensor *node, struct split *splits)
{
    return splits_of_batch(node, (const int[]){2}, (const int[MOST_RESULTS]){2, 1, 0, 2, 2},
                           splits);
}

static void expand_to_runs(const struct tensor *node, struct tensor **results);

// clang-format off
#define FIVE_OVERWRITTEN \
    FORM_OVERWRITTEN, FORM_OVERWRITTEN, FORM_OVERWRITTEN, FORM_OVERWRITTEN, FORM_OVERWRITTEN
#define PRIMITIVES(name) \
    {{name, .expand = expand_to_runs, .flops = whole_flops, .splits = whole_splits, \
      .shares_devices = true}, \
     {name, {FIVE_OVERWRITTEN}, {0, 1, 2, 3, 4}, .launch = launch_run, .flops = run_flops}, \
     {name "_retry", {FORM_DENSE, FIVE_OVERWRITTEN}, {0, 0, 1, 2, 3, 4}, .launch = launch_run, \
      .flops = run_flops}}
// clang-format on

/* A run takes all the results so far, and fills in those of some matrices. */
static const struct {
    struct primitive whole, run, rerun;
} primitives[] = {[DECOMPOSITION_EIGH] = PRIMITIVES("eigh"),
                  [DECOMPOSITION_EIG] = PRIMITIVES("eig"),
                  [DECOMPOSITION_QR] = PRIMITIVES("qr"),
                  [DECOMPOSITION_SVD] = PRIMITIVES("svd")};

/* A call stops, or lets another have the device, only between tasks. So a long batch is several,
 * but none so short that it would leave most of a GPU idle. */
static int count_runs(const struct tensor *node)
{
    enum { RUN_US = 10000, MOST_RUNS = 1024, LEAST_SMALL_RUN = 2048 };
    const struct decomposition_work work = work_of(node->params, node->dtype, &node->shape);
    const struct device_facts *facts = &node->device->facts;
    const int64_t least = facts->is_main_memory           ? 1
                          : decomposition_is_small(&work) ? LEAST_SMALL_RUN
                                                          : decomposition_group(&work);
    const int64_t most = divide_up(work.batch, least);

    return (int)fmin(ceil(whole_flops(node) / (RUN_US * facts->flops_per_us)),
                     (double)MIN(most, MOST_RUNS));
}

/* Of all the matrices, or again of those that `flags` has. */
static void add_runs(const struct tensor *node, struct tensor *flags, struct tensor **results)
{
    struct decomposition_params params = *(const struct decomposition_params *)node->params;
    const int count = node->result_count, runs = count_runs(node);
    const int64_t batch = matrix_batch(node);
    struct tensor *inputs[1 + MOST_RESULTS] = {flags};
    struct tensor_type types[MOST_RESULTS];

    for (int run = 0; run < runs; run++) {
        params.first = share_start(batch, runs, run);
        params.count = share_start(batch, runs, run + 1) - params.first;
        for (int i = 0; i < count; i++) {
            inputs[1 + i] = results[i];
            types[i] = tensor_result_type(node, i);
        }
        struct tensor *done = primitive_apply(
            node->graph, &(struct application){
                             flags ? &primitives[params.kind].rerun : &primitives[params.kind].run,
                             WITH_PARAMS(params), inputs + !flags, count + !!flags, types, count});

        for (int i = 0; i < count; i++)
            results[i] = primitive_result(done, i);
    }
}

static void expand_to_runs(const struct tensor *node, struct tensor **results)
{
    const struct decomposition_work work = work_of(node->params, node->dtype, &node->shape);

    results[RESULT_A] = node->inputs[0];
    for (int i = 1; i < node->result_count; i++) {
        const struct tensor_type type = tensor_result_type(node, i);

        results[i] = tensor_empty(node->graph, type.dtype, &type.shape);
    }
    add_runs(node, NULL, results);
    if (decomposition_is_small(&work) || node->graph->failed)
        return;
    const struct attempt attempt = {&work,
                                    node->inputs[0],
                                    results[RESULT_A],
                                    results[RESULT_VALUES],
                                    results[RESULT_INFO],
                                    node->result_count > RESULT_U ? results[RESULT_U] : NULL,
                                    node->result_count > RESULT_VH ? results[RESULT_VH] : NULL};
    struct tensor *suspects = second_try_suspects(&attempt);
    results[RESULT_A] = second_try_input(&attempt, suspects);
    add_runs(node, suspects, results);
}

/* Any basis is as good as another for a matrix with no items. */
static struct decomposition decomposition_of_nothing(struct tensor *a,
                                                     const struct tensor_type *types)
{
    const struct shape *shape = &types[RESULT_U].shape;
    struct tensor *identity = tensor_cast(
        tensor_not(diagonal_numbers(a->graph, shape->dims[shape->ndim - 2], matrix_rows(a))),
        a->dtype);
    struct tensor *vectors = matrix_transposed(tensor_broadcast(identity, shape));
    struct tensor *values = tensor_broadcast(tensor_real(a->graph, types[RESULT_VALUES].dtype, 0),
                                             &types[RESULT_VALUES].shape);

    return (struct decomposition){a, values, vectors, vectors};
}

/* A library may give NaN, and report no failure. */
static void check_convergence(struct tensor *node, struct tensor *values, const char *param)
{
    struct tensor *failed =
        tensor_cast(with_trailing_axes(primitive_result(node, RESULT_INFO), 1), DTYPE_BOOL);

    if (!node->graph->failed)
        tensor_check(
            tensor_first_true(tensor_binary(EXPR_OR, failed, tensor_unary(EXPR_ISNAN, values))),
            (struct check){explain_divergence, .param = param, .number = matrix_rows(node)});
}

struct decomposition decomposition_of(struct tensor *a, enum decomposition_kind kind,
                                      int64_t vector_count, const char *param)
{
    struct graph *graph = a->graph;
    struct tensor *turned = matrix_transposed(a);

    if (graph->failed)
        return (struct decomposition){a, a, a, a};
    const int64_t m = matrix_rows(a), n = matrix_columns(a);
    const int last = a->shape.ndim - 1;
    struct tensor_type types[MOST_RESULTS];
    for (int i = 0; i < MOST_RESULTS; i++) {
        types[i] = (struct tensor_type){a->dtype, turned->shape, graph->device};
        types[i].shape.dims[last - 1] = i == RESULT_A ? n : i < RESULT_U ? MIN(m, n) : vector_count;
    }
    types[RESULT_VALUES].dtype = decomposition_value_dtype(kind, a->dtype);
    types[RESULT_VALUES].shape.ndim -= 1;
    types[RESULT_INFO].dtype = DTYPE_INT32;
    types[RESULT_INFO].shape.ndim -= 2;
    if (shape_count(&a->shape) == 0)
        return decomposition_of_nothing(a, types);
    if (MAX(n, vector_count) > INT_MAX / m)
        graph_fail(graph, ERROR_TOO_LARGE, param,
                   "decomposing %s takes a matrix of %" PRId64 " by %" PRId64
                   ", and the most is %d items",
                   param, m, MAX(n, vector_count), INT_MAX);

    const struct decomposition_params params = {kind, (int32_t)vector_count};
    const bool has_u = vector_count > 0 && kind != DECOMPOSITION_EIGH;
    const bool has_vh = has_u && kind == DECOMPOSITION_SVD;
    struct tensor *node = primitive_apply(
        graph, &(struct application){&primitives[kind].whole, WITH_PARAMS(params),
                                     WITH_INPUTS(turned), types, RESULT_U + has_u + has_vh});
    struct tensor *values = primitive_result(node, RESULT_VALUES);
    if (kind != DECOMPOSITION_QR)
        check_convergence(node, values, param);
    return (struct decomposition){
        matrix_transposed(node), values,
        has_u ? matrix_transposed(primitive_result(node, RESULT_U)) : NULL,
        has_vh ? matrix_transposed(primitive_result(node, RESULT_VH)) : NULL};
}
