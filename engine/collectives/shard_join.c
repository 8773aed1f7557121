/* Makes one sharded array of plain ones, which stay where they are. */
#include "core/graph/sharded.h"
#include "engine/collectives/collectives.h"
#include "engine/program/program.h"

struct join_args {
    struct tensor_list x;
    int64_t axis;
    struct device_list devices;
    struct shape shape;
    struct sharding *sharding;
};

static bool find_members(struct call *call)
{
    struct join_args *args = call->args;
    const struct members *members = call->graph->context->members;

    if (members && call->graph->context->dry_run)
        return call_refuse(call, "dry_run",
                           "shard_join involves other ranks, so it has no dry run");
    if (members)
        args->devices = members->devices;
    else if (!collective_choose_devices(call, &args->x, &args->devices))
        return false;
    return args->x.count == args->devices.count ||
           call_refuse(call, "x", "x needs an entry for each of this server's %d ranks",
                       args->devices.count);
}

/* What each member has, in the form in which the nodes of a group tell each other. */
static const struct proposal *describe_parts(struct call *call)
{
    struct join_args *args = call->args;
    struct rendezvous *rendezvous = &((struct program *)call->context)->rendezvous;
    struct proposal proposal = proposal_make(call->op->name, NULL, 0, 0);

    if (call->graph->context->members) {
        rendezvous->proposal = proposal;
        proposal_set_axis(&rendezvous->proposal, args->axis);
        return rendezvous_agree(rendezvous, args->x.items, call->graph->err);
    }
    struct proposal *parts = graph_alloc(call->graph, (size_t)args->x.count * sizeof *parts);
    for (int i = 0; parts && i < args->x.count; i++) {
        parts[i] = proposal;
        proposal_set_array(&parts[i], args->x.items[i]->dtype, &args->x.items[i]->shape);
    }
    return parts;
}

static bool lay_out(struct join_args *args, const struct proposal *parts, bool is_group,
                    struct error *err)
{
    struct sharding *sharding = args->sharding;
    enum dtype dtype;
    int64_t length = 0;

    if (!agreement_of_arrays(parts, sharding->count, &args->axis, &dtype, &args->shape, err))
        return false;
    sharding->axis = (int32_t)args->axis;
    for (int i = 0; i < sharding->count; i++) {
        sharding->shards[i] = (struct shard){is_group ? i : args->devices.items[i]->index, length};
        if (parts[i].dtype < 0 ||
            __builtin_add_overflow(length, parts[i].dims[args->axis], &length))
            return error_invalid(err, "x", "rank %d has no array that could be joined", i);
        sharding->shards[i].stop = length;
    }
    args->shape.dims[args->axis] = length;
    return shape_check(&args->shape, dtype, "x", err);
}

static void prepare_join(struct call *call)
{
    struct join_args *args = call->args;
    struct graph *graph = call->graph;
    const struct members *members = graph->context->members;

    if (!find_members(call))
        return;
    args->sharding = graph_new_sharding(graph, 0, members ? members->count : args->devices.count);
    const struct proposal *parts = args->sharding ? describe_parts(call) : NULL;
    graph_require(graph, parts && lay_out(args, parts, members != NULL, graph->err));
}

static void infer_join(struct call *call)
{
    const struct join_args *args = call->args;

    call->graph->device = args->devices.items[0];
    call->results[0] =
        tensor_shard_join(args->x.items, args->x.count, &args->shape, args->sharding);
}

static const struct param join_params[] = {
    {PARAM(join_args, x, PARAM_ARRAYS), .required = true, .stays = true,
     .doc = "One array for each of this server's ranks of `group`, or else on each of several "
            "devices."},
    {PARAM(join_args, axis, PARAM_INT), .doc = "To join along. Their lengths may differ there."},
    {0},
};

const struct op op_shard_join = {
    "shard_join",
    "Make one sharded array of plain ones, without copying those that are in place.",
    "{\"x\": [[1, 2]], \"devices\": [0], \"out\": \"whole\"}",
    join_params,
    sizeof(struct join_args),
    .needs_out = true,
    .splits = true,
    .prepare = prepare_join,
    .infer = infer_join,
};
