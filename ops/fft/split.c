#include "ops/fft/split.h"

int split_batch_axis(const struct fft_key *key, int device_count)
{
    const int64_t *dims = key->shape.dims;
    axis_set transformed = 0;
    int best = -1;

    for (int i = 0; i < key->axis_count; i++)
        transformed |= 1U << key->axes[i];
    /* The outermost that gives every device a share, since its shares are the least scattered. */
    for (int i = 0; i < key->shape.ndim && (best < 0 || dims[best] < device_count); i++)
        if (!(transformed >> i & 1) && dims[i] > (best < 0 ? 1 : dims[best]))
            best = i;
    return best;
}

static int64_t share_length(int64_t length, int count, int member)
{
    return share_start(length, count, member + 1) - share_start(length, count, member);
}

static struct window share_of(const struct shape *shape, int axis, int count, int member)
{
    const int64_t length = shape->dims[axis];
    struct window share = window_of(shape);

    window_slice(&share, axis, share_start(length, count, member),
                 share_length(length, count, member), 1);
    return share;
}

void split_passes(struct passes *passes, const struct fft_key *key, int member)
{
    const int axis = split_batch_axis(key, key->device_count);
    struct shape share = key->shape;

    if (axis >= 0)
        share.dims[axis] = share_length(share.dims[axis], key->device_count, member);
    passes_choose(passes, key, &share);
}

bool split_can_spread(const struct fft_key *key, struct fft_layout *layout)
{
    const int count = (unsigned char)key->device_count;

    if (key->type != FFT_COMPLEX || key->axis_count > FFT_MAX_RANK || count > SPREAD_MAX_DEVICES)
        return false;
    *layout = (struct fft_layout){FFT_COMPLEX, key->is_double, .rank = key->axis_count, .batch = 1};
    for (int i = 0; i < layout->rank; i++) {
        layout->lengths[i] = key->shape.dims[key->axes[i]];
        if (layout->lengths[i] < 32)
            return false;
    }
    const int64_t length = layout->lengths[0];
    return layout->rank > 1 || ((length & (length - 1)) == 0 && (count & (count - 1)) == 0 &&
                                length >= (count > 8   ? 1024
                                           : count > 4 ? 128
                                                       : 64));
}

static struct device *member_device(const struct fft_plan *plan, int member)
{
    return &plan->pool->devices[plan->key.devices[member]];
}

/* One transform while its nodes are built. Its axis is the one that the devices share. */
struct sharing {
    const struct fft_plan *plan;
    int number, axis, count;
    bool inverse;
    struct tensor *shares[POOL_MAX_DEVICES];
};

static void transform_shares(struct sharing *sharing, struct graph *graph)
{
    struct part_number first = {sharing->number};

    for (int i = 0; i < sharing->count; i++) {
        struct passes passes;

        split_passes(&passes, &sharing->plan->key, i);
        graph->device = member_device(sharing->plan, i);
        sharing->shares[i] = passes_build(&passes, first, sharing->shares[i], sharing->inverse);
        first.part += passes.count;
    }
}

struct spread_params {
    int32_t number, inverse;
};

/* Each device has an input, which is destroyed and so is for this node alone. The results are each
 * device's piece, and then each one's scratch. */
static bool launch_spread(struct invocation *call, struct error *err)
{
    const struct spread_params *params = call->params;
    struct spread_fft_work work = {call->ffts[params->number]->spread, params->inverse,
                                   shape_bytes(&call->inputs->shape, call->inputs->dtype)};

    for (int i = 0; i < call->input_count; i++) {
        work.in[i] = call->inputs[i].data;
        work.out[i] = call->results[i].data;
        work.scratch[i] = call->results[call->input_count + i].data;
    }
    return launch_is_preparing(&call->launch) || call->backend->spread_fft(&work, err);
}

static const struct primitive spread = {"spread_fft", .launch = launch_spread, .is_blocking = true};

/* The library shares out the second axis on the way, which may take more room than the first. */
static int64_t piece_count(const struct fft_key *key)
{
    const int64_t total = shape_count(&key->shape);
    int64_t most = 0;

    for (int i = 0; i < MIN(key->axis_count, 2); i++) {
        const int64_t length = key->shape.dims[key->axes[i]];

        most = MAX(most, total / length * divide_up(length, key->device_count));
    }
    return most;
}

static void transform_spread(struct sharing *sharing, struct graph *graph)
{
    const struct spread_params params = {sharing->number, sharing->inverse};
    const struct shape piece = {1, {piece_count(&sharing->plan->key)}},
                       scratch = {1, {(int64_t)sharing->plan->scratch_bytes}};
    struct tensor *inputs[SPREAD_MAX_DEVICES];
    struct tensor_type types[2 * SPREAD_MAX_DEVICES];

    for (int i = 0; i < sharing->count; i++) {
        struct tensor *share = sharing->shares[i];
        const struct window start = window_of(&share->shape);

        graph->device = member_device(sharing->plan, i);
        inputs[i] = tensor_update(tensor_empty(graph, share->dtype, &piece), &start, share);
        types[i] = (struct tensor_type){share->dtype, piece, graph->device};
        types[sharing->count + i] = (struct tensor_type){DTYPE_UINT8, scratch, graph->device};
    }
    struct tensor *node =
        primitive_apply(graph, &(struct application){&spread, WITH_PARAMS(params), inputs,
                                                     sharing->count, types, 2 * sharing->count});
    for (int i = 0; i < sharing->count; i++) {
        const struct window start = window_of(&sharing->shares[i]->shape);

        sharing->shares[i] = tensor_window(primitive_result(node, i), &start);
    }
}

/* Every share is sent before any is transformed, so that the devices work at the same time. */
struct tensor *split_build(const struct fft_plan *plan, int number, struct tensor *x,
                           const struct tensor_type *type, bool inverse)
{
    struct graph *graph = x->graph;
    const int count = (unsigned char)plan->key.device_count;
    struct sharing sharing = {plan, number,
                              plan->spread ? (unsigned char)plan->key.axes[0]
                                           : split_batch_axis(&plan->key, count),
                              count, inverse};

    for (int i = 0; i < count; i++) {
        const struct window share = share_of(&x->shape, sharing.axis, count, i);

        sharing.shares[i] = tensor_to_device(tensor_window(x, &share), member_device(plan, i));
    }
    (plan->spread ? transform_spread : transform_shares)(&sharing, graph);
    graph->device = type->device;
    struct tensor *result = tensor_empty(graph, type->dtype, &type->shape);
    for (int i = 0; i < count; i++) {
        const struct window share = share_of(&type->shape, sharing.axis, count, i);

        result = tensor_update(result, &share, tensor_to_device(sharing.shares[i], type->device));
    }
    return result;
}
