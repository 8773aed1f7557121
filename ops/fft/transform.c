#include "ops/fft/transform.h"

#include <string.h>

#include "core/graph/fourier.h"
#include "ops/base/rearrange.h"
#include "ops/fft/distributed.h"
#include "ops/fft/split.h"

double transform_size(const struct transform *transform)
{
    double size = 1;

    for (int i = 0; i < transform->axis_count; i++)
        size *= (double)transform->lengths[i];
    return size;
}

/* The shape of the real side, or with `halved` that of its spectrum. */
static struct shape side_of(const struct transform *transform, struct shape shape, bool halved)
{
    for (int i = 0; i < transform->axis_count; i++)
        shape.dims[transform->axes[i]] = halved && i == transform->axis_count - 1
                                             ? transform->lengths[i] / 2 + 1
                                             : transform->lengths[i];
    return shape;
}

static struct tensor *fit(struct tensor *x, const struct shape *shape, enum dtype dtype)
{
    struct shape kept = *shape;

    for (int i = 0; i < kept.ndim; i++)
        kept.dims[i] = MIN(kept.dims[i], x->shape.dims[i]);
    x = crop(x, NULL, &kept);
    return shape_equal(&kept, shape) ? tensor_cast(x, dtype)
                                     : embed(x, NULL, shape, tensor_real(x->graph, dtype, 0));
}

/* The order of the complex axes does not change the result, so it does not change the key. */
static void fill_key(struct fft_key *key, const struct transform *transform,
                     const struct shape *shape, bool is_double)
{
    const int sorted = transform->axis_count - (transform->type != FFT_COMPLEX);
    axis_set axes = 0;

    memset(key, 0, sizeof *key);
    key->shape.ndim = shape->ndim;
    memcpy(key->shape.dims, shape->dims, (size_t)shape->ndim * sizeof *shape->dims);
    key->type = transform->type;
    key->is_double = is_double;
    for (int i = 0; i < sorted; i++)
        axes |= 1U << transform->axes[i];
    for (int axis = 0; axis < shape->ndim; axis++)
        if (axes >> axis & 1)
            key->axes[key->axis_count++] = (int8_t)axis;
    if (sorted < transform->axis_count)
        key->axes[key->axis_count++] = (int8_t)transform->axes[sorted];
}

static void set_devices(struct fft_key *key, struct device *const *devices, int count)
{
    memset(key->devices, 0, sizeof key->devices);
    for (key->device_count = 0; key->device_count < count; key->device_count++)
        key->devices[key->device_count] = (int8_t)devices[key->device_count]->index;
}

static const struct fft_plan *request_shares(struct graph *graph, const struct fft_key *key,
                                             int *number)
{
    struct fft_part *parts =
        graph_alloc(graph, (size_t)key->device_count * MAX_PASSES * sizeof *parts);
    struct fft_request request = {.parts = parts};

    memcpy(&request.key, key, sizeof *key);
    for (int i = 0; parts && i < key->device_count; i++) {
        struct passes passes;

        split_passes(&passes, key, i);
        for (int j = 0; j < passes.count; j++)
            parts[request.part_count++] = (struct fft_part){
                &graph->context->pool->devices[key->devices[i]], passes.items[j].layout};
    }
    return graph_request_fft(graph, &request, number);
}

static const struct fft_plan *request_split(struct graph *graph, struct fft_key *key, int *number,
                                            bool *refused)
{
    const struct device_list *devices = graph->devices;
    const int axis = split_batch_axis(key, devices->count);
    struct fft_request request = {.is_spread = true};

    if (axis >= 0) {
        set_devices(key, devices->items, (int)MIN(devices->count, key->shape.dims[axis]));
        return request_shares(graph, key, number);
    }
    set_devices(key, devices->items, devices->count);
    memcpy(&request.key, key, sizeof *key);
    *refused = !split_can_spread(key, &request.spread);
    const struct fft_plan *plan = *refused ? NULL : graph_request_fft(graph, &request, number);
    *refused = *refused || (!plan && graph->err->code == ERROR_UNSUPPORTED);
    return plan;
}

static enum dtype spectral_dtype(const struct tensor *x)
{
    return dtype_promote(dtype_for_library(x->dtype), DTYPE_COMPLEX64);
}

static const struct fft_plan *request_plan(struct graph *graph, const struct transform *transform,
                                           const struct tensor *x, int *number)
{
    const struct shape whole = side_of(transform, x->shape, false);
    const struct fft_plan *plan = NULL;
    struct fft_key key;
    bool refused = false;

    fill_key(&key, transform, &whole, spectral_dtype(x) == DTYPE_COMPLEX128);
    if (graph->devices)
        plan = request_split(graph, &key, number, &refused);
    if (refused)
        graph_warn_not_split(graph);
    if (!graph->devices || refused) {
        set_devices(&key, &graph->device, 1);
        plan = request_shares(graph, &key, number);
    }
    graph_require(graph, plan != NULL);
    return plan;
}

/* Planning is slow and takes memory of its own, so a hopeless size is refused before it. */
const struct fft_plan *transform_plan(const struct transform *transform, const struct tensor *x)
{
    struct graph *graph = x->graph;
    const struct shape whole = side_of(transform, x->shape, false);
    const size_t budget_bytes = graph->device->ledger.budget_bytes;
    int number;

    if (graph->failed ||
        !graph_require(graph, shape_check(&whole, spectral_dtype(x), NULL, graph->err)))
        return NULL;
    if (shape_bytes(&whole, spectral_dtype(x)) > budget_bytes)
        graph_fail(graph, ERROR_OUT_OF_MEMORY, NULL,
                   "the transform needs over %zu bytes on device %d, which has %zu; work on "
                   "smaller pieces, or raise --device-memory",
                   shape_bytes(&whole, spectral_dtype(x)), graph->device->index, budget_bytes);
    return graph->failed || shape_count(&whole) == 0 ? NULL
                                                     : request_plan(graph, transform, x, &number);
}

/* The node's input has the dtype and lengths that the transform takes. */
struct transform_params {
    int32_t type, inverse, axis_count, prefers_library;
    int8_t axes[MAX_DIMS]; /* from the end */
};

static struct transform transform_of(const struct tensor *node)
{
    const struct transform_params *params = node->params;
    const struct shape *real_side =
        params->type == FFT_TO_REAL ? &node->shape : &node->inputs[0]->shape;
    struct transform transform = {params->type, params->inverse, params->prefers_library,
                                  params->axis_count};

    for (int i = 0; i < transform.axis_count; i++) {
        transform.axes[i] = node->shape.ndim - 1 - params->axes[i];
        transform.lengths[i] = real_side->dims[transform.axes[i]];
    }
    return transform;
}

/* The key's last axis is the real one, where there is one. */
static enum expr_op op_along(const struct fft_key *key, int position, bool inverse)
{
    if (key->type != FFT_COMPLEX && position == key->axis_count - 1)
        return inverse ? EXPR_IRFFT : EXPR_RFFT;
    return inverse ? EXPR_IFFT : EXPR_FFT;
}

/* This does not depend on the nodes around the transform. So its bits do not either, and a loop
 * gives those of its steps written out. */
static bool suits_chains(const struct pool *pool, const struct fft_key *key)
{
    bool suits = key->device_count == 1, has_clusters = true;

    for (int i = 0; i < pool->device_count; i++)
        has_clusters &= pool->devices[i].facts.has_clusters;
    for (int i = 0; i < key->axis_count; i++)
        suits &=
            chain_serves(&key->shape, key->axes[i], expr_is_real_transform(op_along(key, i, false)),
                         key->is_double, has_clusters);
    return suits;
}

/* An inverse starts with the axis that a forward transform ends with, so the two share a kernel. */
static struct tensor *axis_by_axis(const struct fft_key *key, struct tensor *x, bool inverse)
{
    for (int i = 0; i < key->axis_count; i++) {
        const int position = inverse ? i : key->axis_count - 1 - i;
        const int axis = (unsigned char)key->axes[position];

        x = tensor_fourier(op_along(key, position, inverse), x, axis, key->shape.dims[axis]);
    }
    return x;
}

/* A transform takes its place in the plan cache even if it then does without the library. */
static void expand_transform(const struct tensor *node, struct tensor **results)
{
    const struct transform transform = transform_of(node);
    const struct tensor_type type = tensor_type_of(node);
    struct tensor *x = node->inputs[0];
    struct passes passes;
    int number = 0;
    const struct fft_plan *plan = request_plan(node->graph, &transform, x, &number);

    if (!plan)
        return;
    if (!transform.prefers_library && suits_chains(node->graph->context->pool, &plan->key)) {
        results[0] = axis_by_axis(&plan->key, x, transform.inverse);
        return;
    }
    split_passes(&passes, &plan->key, 0);
    results[0] = plan->key.device_count > 1
                     ? split_build(plan, number, x, &type, transform.inverse)
                     : passes_build(&passes, (struct part_number){number}, x, transform.inverse);
}

static int transform_splits(const struct tensor *node, struct split *splits)
{
    const struct transform transform = transform_of(node);
    axis_set transformed = 0;
    int count = 0;

    for (int i = 0; i < transform.axis_count; i++)
        transformed |= 1U << transform.axes[i];
    for (int axis = 0; axis < node->shape.ndim; axis++) {
        if (transformed >> axis & 1)
            continue;
        splits[count] = split_new(node->shape.dims[axis], false);
        splits[count].inputs[0] = splits[count].results[0] = (signed char)axis;
        count++;
    }
    return count;
}

/* Transforms of some of the axes are batches along the others. The last axes come first, since they
 * include the real one; a transform to reals ends with them. */
static bool divide_transform(const struct tensor *node, size_t most_bytes, struct tensor **results)
{
    const struct transform whole = transform_of(node);
    const double most_points = (double)most_bytes / (double)dtype_size(spectral_dtype(node));
    struct transform parts[MAX_DIMS];
    int count = 0;

    for (int end = whole.axis_count, first; end > 0; end = first) {
        double points = (double)whole.lengths[first = end - 1];

        while (first > 0 && points * (double)whole.lengths[first - 1] <= most_points)
            points *= (double)whole.lengths[--first];
        parts[count] = (struct transform){count == 0 ? whole.type : FFT_COMPLEX, whole.inverse,
                                          whole.prefers_library, end - first};
        memcpy(parts[count].axes, whole.axes + first, (size_t)(end - first) * sizeof *whole.axes);
        memcpy(parts[count++].lengths, whole.lengths + first,
               (size_t)(end - first) * sizeof *whole.lengths);
    }
    results[0] = node->inputs[0];
    for (int i = 0; count > 1 && i < count; i++)
        results[0] =
            transform_build(&parts[whole.type == FFT_TO_REAL ? count - 1 - i : i], results[0]);
    return count > 1;
}

static bool distribute_transform(struct partition *partition, const struct tensor *node,
                                 struct spread *results)
{
    const struct transform transform = transform_of(node);
    struct tensor *x = node->inputs[0];

    x = distributed_transform(
        &(struct distribution){partition, transform_build, partition_value(partition, x)->sharding},
        &transform, x);
    if (x)
        *results = partition_new_value(partition, x);
    return x != NULL;
}

static const struct primitive fourier = {"fft", .expand = expand_transform,
                                         .splits = transform_splits, .divide = divide_transform,
                                         .distribute = distribute_transform};

struct tensor *transform_build(const struct transform *transform, struct tensor *x)
{
    struct graph *graph = x->graph;
    const bool from_real = transform->type == FFT_FROM_REAL,
               to_real = transform->type == FFT_TO_REAL;
    const enum dtype spectral = spectral_dtype(x);
    const struct shape in_shape = side_of(transform, x->shape, to_real),
                       whole = side_of(transform, x->shape, false);
    const struct tensor_type type = {to_real ? dtype_real(spectral) : spectral,
                                     side_of(transform, x->shape, from_real), graph->device};
    struct transform_params params = {transform->type, transform->inverse, transform->axis_count,
                                      transform->prefers_library};

    if (graph->failed || !graph_require(graph, shape_check(&whole, spectral, NULL, graph->err)) ||
        shape_count(&whole) == 0)
        return tensor_empty(graph, type.dtype, &type.shape);
    for (int i = 0; i < transform->axis_count; i++)
        params.axes[i] = (int8_t)(x->shape.ndim - 1 - transform->axes[i]);
    x = fit(x, &in_shape, from_real ? dtype_real(spectral) : spectral);
    return primitive_apply(graph, &(struct application){&fourier, WITH_PARAMS(params),
                                                        WITH_INPUTS(x), WITH_RESULT(type)});
}

struct tensor *transform_convolve(struct transform transform, struct tensor *a, struct tensor *b)
{
    const bool real = !dtype_is(a->dtype, KIND_COMPLEX);

    transform.type = real ? FFT_FROM_REAL : FFT_COMPLEX;
    a = transform_build(&transform, a);
    b = tensor_with_real(EXPR_MULTIPLY, transform_build(&transform, b),
                         1 / transform_size(&transform));
    transform.type = real ? FFT_TO_REAL : FFT_COMPLEX;
    transform.inverse = true;
    return transform_build(&transform, tensor_binary(EXPR_MULTIPLY, a, b));
}
