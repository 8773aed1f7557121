#include "ops/reduce/collective.h"

#include <inttypes.h>

#include "core/graph/sharding/exchange.h"
#include "ops/base/order_keys.h"

bool collective_sends(const struct collective *collective, int rank)
{
    return !collective_pattern(collective->kind).from_root || rank == collective->root;
}

static bool receives(const struct collective *collective, int rank)
{
    return !collective_pattern(collective->kind).to_root || rank == collective->root;
}

bool collective_check(const struct collective *collective, struct error *err)
{
    const struct collective_pattern pattern = collective_pattern(collective->kind);
    const struct shape *shape = &collective->shape;

    if (collective->axis < 0 && pattern.splits &&
        (shape->ndim == 0 || shape->dims[0] != collective->world_size))
        return error_invalid(err, "x",
                             "x needs a leading axis of %d, one for each rank, not shape %s",
                             collective->world_size, shape_format(shape).text);
    if (collective->axis < 0 && pattern.gathers && !pattern.splits && shape->ndim == MAX_DIMS)
        return error_invalid(err, "x", "x has %d dimensions, so none is left for the rank",
                             MAX_DIMS);
    if (pattern.reduces && collective->reducer != REDUCER_SUM &&
        dtype_is(collective->dtype, KIND_COMPLEX))
        return error_invalid(err, "reducer", "complex values can only be summed");
    for (int rank = 1; collective->axis >= 0 && pattern.reduces && rank < collective->world_size;
         rank++)
        if (collective->lengths[rank] != collective->lengths[0])
            return error_invalid(
                err, "x",
                "arrays that are combined must be of one length, and rank 0 has %" PRId64
                " where rank %d has %" PRId64,
                collective->lengths[0], rank, collective->lengths[rank]);
    return true;
}

bool collective_uses_wire(const struct collective *collective)
{
    return collective->axis < 0 ? collective->has_comms
                                : collective->devices->count < collective->world_size;
}

static struct shape block_shape(const struct collective *collective)
{
    const int skipped = collective_pattern(collective->kind).splits;
    struct shape block = {.ndim = collective->shape.ndim - skipped};

    for (int i = 0; i < block.ndim; i++)
        block.dims[i] = collective->shape.dims[i + skipped];
    return block;
}

static struct shape result_shape(const struct collective *collective)
{
    const struct shape block = block_shape(collective);
    struct shape shape = {collective_pattern(collective->kind).gathers, {collective->world_size}};

    for (int i = 0; i < block.ndim; i++)
        shape.dims[shape.ndim++] = block.dims[i];
    return shape;
}

static bool is_local(const struct collective *collective, int rank)
{
    return rank >= collective->first_rank &&
           rank < collective->first_rank + collective->devices->count;
}

/* What the sender has for the receiver, where it is. Of a sender elsewhere, only a stand-in. */
static struct tensor *block_of(const struct collective *collective, struct graph *graph, int sender,
                               int receiver)
{
    const int axis = MAX(collective->axis, 0), count = collective->world_size;
    struct shape shape = collective->shape;

    if (collective->axis >= 0)
        shape.dims[axis] = collective->lengths[sender];
    struct tensor *x = is_local(collective, sender)
                           ? collective->inputs[sender - collective->first_rank]
                           : tensor_empty(graph, collective->dtype, &shape);
    if (!collective_pattern(collective->kind).splits)
        return x;
    const int64_t least = shape.dims[axis] / count, longer = shape.dims[axis] % count;
    x = tensor_slice(x, axis, receiver * least + MIN(receiver, longer), least + (receiver < longer),
                     1);
    shape = block_shape(collective);
    return collective->axis < 0 ? tensor_reshape(x, &shape) : x;
}

/* `blocks` has a row for each local rank, with an entry for each sender. */
static void exchange_blocks(const struct collective *collective, struct graph *graph,
                            struct tensor **blocks)
{
    const int world_size = collective->world_size;
    GRAPH_LIST(struct crossing) crossings = {0};

    for (int from = 0; from < world_size; from++) {
        const int first = is_local(collective, from) ? 0 : collective->first_rank;
        const int end =
            is_local(collective, from) ? world_size : first + collective->devices->count;

        for (int to = first; collective_sends(collective, from) && to < end && !graph->failed;
             to++) {
            const ptrdiff_t row = to - collective->first_rank;
            const bool is_sent = is_local(collective, from);

            if (is_sent == is_local(collective, to) || !receives(collective, to))
                continue;
            struct tensor **x = is_sent ? graph_alloc(graph, sizeof(struct tensor *))
                                        : &blocks[row * world_size + from];
            if (x && is_sent)
                *x = block_of(collective, graph, from, to);
            if (x && is_sent && !tensor_is_dense(*x))
                *x = tensor_copy(*x);
            if (x && tensor_bytes(*x) > 0)
                (void)GRAPH_APPEND(
                    graph, crossings,
                    (struct crossing){from, to, is_sent ? NULL : collective->devices->items[row],
                                      x});
        }
    }
    exchange_build(graph, collective->devices->items[0], crossings.items, crossings.count);
}

/* Ranks are combined in order, so every receiver gets the same bits. */
static struct tensor *combine(const struct collective *collective, struct graph *graph,
                              struct tensor **blocks)
{
    static const enum expr_op functions[] = {[REDUCER_SUM] = EXPR_ADD,
                                             [REDUCER_PROD] = EXPR_MULTIPLY,
                                             [REDUCER_MIN] = EXPR_MINIMUM,
                                             [REDUCER_MAX] = EXPR_MAXIMUM};
    const bool gathers = collective_pattern(collective->kind).gathers;
    const enum dtype wide = collective->dtype == DTYPE_FLOAT16 ? DTYPE_FLOAT32 : collective->dtype;
    struct tensor *result = NULL;

    for (int sender = 0; sender < collective->world_size; sender++) {
        struct tensor *block =
            blocks[sender] ? tensor_to_device(blocks[sender], graph->device) : NULL;

        if (block && gathers && collective->axis < 0) {
            struct shape row = result_shape(collective);

            row.dims[0] = 1;
            block = tensor_reshape(block, &row);
        }
        blocks[sender] = block;
        if (block && !gathers)
            result = result ? tensor_binary(functions[collective->reducer], result,
                                            tensor_cast(block, wide))
                            : block;
    }
    if (gathers)
        return tensor_join(blocks, collective->world_size, MAX(collective->axis, 0));
    return result ? tensor_cast(result, collective->dtype) : NULL;
}

static void build_from_blocks(const struct collective *collective, struct graph *graph)
{
    const struct device_list *devices = collective->devices;
    const ptrdiff_t world_size = collective->world_size;
    struct tensor **blocks =
        graph_alloc(graph, (size_t)(devices->count * world_size) * sizeof(struct tensor *));

    for (int i = 0; blocks && i < devices->count; i++) {
        graph->device = devices->items[i];
        for (int from = 0; from < world_size; from++)
            if (collective_sends(collective, from) &&
                receives(collective, collective->first_rank + i))
                blocks[i * world_size + from] =
                    block_of(collective, graph, from, collective->first_rank + i);
    }
    if (blocks && collective_uses_wire(collective))
        exchange_blocks(collective, graph, blocks);
    for (int i = 0; blocks && !graph->failed && i < devices->count; i++) {
        graph->device = devices->items[i];
        if (receives(collective, collective->first_rank + i))
            collective->results[i] = combine(collective, graph, &blocks[i * world_size]);
    }
}

/* NCCL's minimum and maximum drop NaN, so floats travel as integers that sort the same way. */
static bool travels_as_key(const struct collective *collective)
{
    return collective_pattern(collective->kind).reduces && collective->reducer >= REDUCER_MIN &&
           dtype_is(collective->dtype, KIND_FLOAT);
}

/* NCCL has no bool or 16-bit integers, and would add halves in half precision. */
static enum dtype wire_dtype(const struct collective *collective)
{
    const enum dtype dtype = collective->dtype;
    enum dtype wide = dtype;

    if (!collective_pattern(collective->kind).reduces)
        return dtype;
    if (travels_as_key(collective))
        return DTYPE_INT64;
    if (dtype_size(dtype) == 2)
        dtype_find(dtype_kind(dtype), 4, &wide);
    return dtype == DTYPE_BOOL ? DTYPE_UINT8 : wide;
}

static struct tensor *to_wire(const struct collective *collective, struct tensor *x)
{
    return travels_as_key(collective) ? order_key_of(x, collective->reducer == REDUCER_MAX)
                                      : tensor_cast(x, wire_dtype(collective));
}

static struct tensor *from_wire(const struct collective *collective, struct tensor *x)
{
    return travels_as_key(collective) ? order_key_value(x, collective->dtype)
                                      : tensor_cast(x, collective->dtype);
}

static struct collective_work common_work(const struct collective *collective)
{
    const struct shape block = block_shape(collective);
    const enum dtype wire = wire_dtype(collective);
    struct collective_work work = {
        .kind = collective->kind, .reducer = collective->reducer, .root = collective->root};

    work.dtype = collective_pattern(collective->kind).reduces ? dtype_real(wire) : DTYPE_UINT8;
    work.count = shape_bytes(&block, wire) / dtype_size(work.dtype);
    if (collective->dtype == DTYPE_BOOL && work.reducer < REDUCER_MIN)
        work.reducer = work.reducer == REDUCER_SUM ? REDUCER_MAX : REDUCER_MIN;
    return work;
}

/* The inputs are those of the local ranks that send, and the results of those that receive. */
struct wire_params {
    collective_runner *runner;
    uint64_t count;
    int32_t kind, reducer, dtype, root;
    uint32_t senders, receivers; /* bit i is local rank i */
};

static bool launch_wire(struct invocation *call, struct error *err)
{
    const struct wire_params *params = call->params;
    const struct view *input = call->inputs, *result = call->results;
    struct collective_work works[POOL_MAX_DEVICES];

    for (int i = 0; i < POOL_MAX_DEVICES; i++)
        works[i] = (struct collective_work){NULL,
                                            params->kind,
                                            params->reducer,
                                            params->dtype,
                                            params->root,
                                            params->senders >> i & 1 ? input++->data : NULL,
                                            params->receivers >> i & 1 ? result++->data : NULL,
                                            params->count};
    return launch_is_preparing(&call->launch) ||
           params->runner(call->services->call_context, works, err);
}

static const struct primitive wire = {"collective", .launch = launch_wire, .is_blocking = true,
                                      .has_effect = true};

static void build_works(const struct collective *collective, struct graph *graph,
                        collective_runner *runner)
{
    const struct collective_work work = common_work(collective);
    const struct device_list *devices = collective->devices;
    struct wire_params params = {runner,       work.count, work.kind,
                                 work.reducer, work.dtype, work.root};
    /* A node needs a result, even where no local rank receives. */
    struct tensor_type types[POOL_MAX_DEVICES] = {{DTYPE_UINT8, {1}, devices->items[0]}};
    struct tensor *inputs[POOL_MAX_DEVICES];
    int input_count = 0, result_count = 0;

    for (int i = 0; i < devices->count; i++) {
        graph->device = devices->items[i];
        if (collective_sends(collective, collective->first_rank + i)) {
            params.senders |= 1U << i;
            inputs[input_count++] = to_wire(collective, collective->inputs[i]);
        }
        if (receives(collective, collective->first_rank + i)) {
            params.receivers |= 1U << i;
            types[result_count++] = (struct tensor_type){wire_dtype(collective),
                                                         result_shape(collective), graph->device};
        }
    }
    struct tensor *node =
        primitive_apply(graph, &(struct application){&wire, WITH_PARAMS(params), inputs,
                                                     input_count, types, MAX(result_count, 1)});
    tensor_output(node, OUTPUT_EFFECT);
    for (int i = 0, result = 0; i < devices->count; i++) {
        graph->device = devices->items[i];
        if (params.receivers >> i & 1)
            collective->results[i] = from_wire(collective, primitive_result(node, result++));
    }
}

void collective_build(const struct collective *collective, struct graph *graph,
                      collective_runner *runner)
{
    if (collective->has_comms && collective->axis < 0)
        build_works(collective, graph, runner);
    else
        build_from_blocks(collective, graph);
    graph->device = collective->devices->items[0];
}
