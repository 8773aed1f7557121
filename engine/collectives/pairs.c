/* send, recv and send_recv, which involve only two ranks of a group. */
#include <inttypes.h>

#include "engine/collectives/collectives.h"
#include "engine/program/lockstep.h"
#include "engine/program/operands.h"

struct pair_args {
    struct tensor *x;
    const char *group, *tag;
    int64_t rank, peer;
    struct rendezvous rendezvous;
    struct tensor *sent;
    int sent_output;             /* of one to oneself */
    struct tensor_type received; /* has a device if anything comes from the peer */
    struct parcel parcel;        /* what a rank has sent to itself */
};

static bool is_to_self(const struct rendezvous *rendezvous)
{
    return rendezvous->peer == rendezvous->group->first_rank + rendezvous->local_rank;
}

static bool attend(struct call *call)
{
    struct pair_args *args = call->args;
    struct rendezvous *rendezvous = &args->rendezvous;
    struct program *program = call->context;
    struct error later, *err = call->graph->failed ? &later : call->graph->err;

    *rendezvous = lockstep_new_rendezvous(program);
    if (!rendezvous_find(rendezvous, args->group, NULL, NULL, err))
        return graph_require(call->graph, false);
    const struct group *group = rendezvous->group;
    const bool has_rank = call_has(call, &args->rank);
    const int64_t local_rank = has_rank ? args->rank - group->first_rank : 0;
    if (local_rank < 0 || local_rank >= group->devices.count ||
        (!has_rank && group->devices.count > 1))
        return call_refuse(call, "rank", "rank must be one of this server's, which are %d to %d",
                           group->first_rank, group->first_rank + group->devices.count - 1);
    if (args->peer >= group->world_size)
        return call_refuse(call, "peer", "there is no rank %" PRId64 " among %d", args->peer,
                           group->world_size);
    rendezvous->local_rank = (int)local_rank;
    rendezvous->peer = (int)args->peer;
    rendezvous->proposal = proposal_make(call->op->name, args->tag, 0, 0);
    return is_to_self(rendezvous) || rendezvous_enter(rendezvous, 2, err) ||
           graph_require(call->graph, false);
}

static bool receives(const struct call *call)
{
    return *(const bool *)call->op->variant;
}

/* A send to oneself cannot wait for its recv, so it leaves the array with the group. */
static bool take_parcel(struct pair_args *args, struct graph *graph)
{
    struct rendezvous *rendezvous = &args->rendezvous;

    args->parcel = (struct parcel){rendezvous->peer, rendezvous->proposal.tag};
    return group_take_parcel(rendezvous->group, &args->parcel, rendezvous_wait(rendezvous),
                             graph->err) &&
           (arena_defer(graph->arena, buffer_release, args->parcel.array.buffer) ||
            error_no_memory(graph->err));
}

static bool agree_with_peer(struct call *call)
{
    struct pair_args *args = call->args;
    struct rendezvous *rendezvous = &args->rendezvous;
    const struct proposal *theirs = rendezvous_round(rendezvous, &args->sent, call->graph->err);

    if (!theirs ||
        !agreement_of_pair(&rendezvous->proposal, theirs, rendezvous->peer, call->graph->err)) {
        rendezvous->rounds_due = 0;
        return false;
    }
    if (receives(call) && proposal_array(theirs, &args->received.dtype, &args->received.shape))
        args->received.device = call->graph->device;
    return true;
}

static void prepare_pair(struct call *call)
{
    struct pair_args *args = call->args;
    const struct step *step = ((const struct program *)call->context)->call;
    struct graph *graph = call->graph;

    if (!attend(call))
        return;
    graph->device = args->rendezvous.group->devices.items[args->rendezvous.local_rank];
    if (args->x) {
        operand_bring(graph, step->operands, step->common.transfer);
        args->sent = args->x;
    }
    if (!graph->failed && !is_to_self(&args->rendezvous))
        graph_require(graph, agree_with_peer(call));
    else if (!graph->failed && !args->sent)
        graph_require(graph, take_parcel(args, graph));
}

static bool launch_exchange(struct invocation *call, struct error *err)
{
    if (launch_is_preparing(&call->launch))
        return true;
    struct rendezvous *rendezvous = &((struct pair_args *)call->services->call_context)->rendezvous;
    struct exchange swap = {.peer = rendezvous->peer,
                            .received_bytes =
                                shape_bytes(&call->results->shape, call->results->dtype)};

    if (((struct pair_args *)call->services->call_context)->received.device)
        swap.received = call->results->data;
    if (call->input_count > 0) {
        swap.sent = call->inputs->data;
        swap.sent_bytes = shape_bytes(&call->inputs->shape, call->inputs->dtype);
    }
    return rendezvous_confirm(rendezvous, err) &&
           group_exchange(rendezvous->group, rendezvous->local_rank, &swap,
                          rendezvous_wait(rendezvous), err);
}

static const struct primitive exchange = {"exchange", .launch = launch_exchange,
                                          .is_blocking = true, .has_effect = true};

static void infer_pair(struct call *call)
{
    struct pair_args *args = call->args;
    struct graph *graph = call->graph;

    if (!is_to_self(&args->rendezvous)) {
        const struct tensor_type type = args->received.device
                                            ? args->received
                                            : (struct tensor_type){DTYPE_UINT8, {1}, graph->device};
        struct tensor *node = primitive_apply(
            graph, &(struct application){&exchange, .inputs = &args->sent,
                                         .input_count = args->sent != NULL, WITH_RESULT(type)});

        tensor_output(node, OUTPUT_EFFECT);
        call->results[0] = args->received.device ? node : NULL;
    } else if (receives(call)) {
        call->results[0] = args->sent ? args->sent : tensor_from_array(graph, &args->parcel.array);
    } else {
        args->sent_output = tensor_output(args->sent, OUTPUT_KEPT);
        args->parcel = (struct parcel){args->rendezvous.peer,
                                       args->rendezvous.proposal.tag,
                                       {NULL, args->sent->dtype, args->sent->shape}};
    }
}

static void conclude_pair(struct call *call)
{
    struct pair_args *args = call->args;
    struct rendezvous *rendezvous = &args->rendezvous;
    struct graph *graph = call->graph;

    if (!rendezvous->call && !graph->context->dry_run)
        attend(call);
    if (!graph->failed && is_to_self(rendezvous) && !receives(call)) {
        args->parcel.array.buffer =
            ((struct program *)call->context)->outputs[args->sent_output].buffer;
        graph_require(graph, group_post_parcel(rendezvous->group, args->parcel,
                                               &rendezvous->call->caller, graph->err));
    }
    rendezvous_close(rendezvous, graph->err->code);
}

static const struct param pair_params[] = {
    {PARAM(pair_args, x, PARAM_ARRAY), .required = true, .stays = true, .doc = "Any array."},
    {PARAM(pair_args, peer, PARAM_INT), .required = true, AT_LEAST(0),
     .doc = "The other rank, which may be this one."},
    {PARAM(pair_args, group, PARAM_NAME), .required = true, .doc = "The group of both."},
    {PARAM(pair_args, rank, PARAM_INT), AT_LEAST(0), .no_default = true,
     .doc = "This end; needed where the server has several ranks."},
    {PARAM(pair_args, tag, PARAM_STRING), .doc = "Must be the same at both ends."},
    {0},
};

/* The variant says whether it receives. */
#define PAIR(op_name, text, data, table, receives)                                                 \
    {                                                                                              \
        (op_name), (text), "{" data "\"group\": \"world\", \"rank\": 0, \"peer\": 1}", (table),    \
            sizeof(struct pair_args), .variant = &(const bool){receives}, .is_never_step = true,   \
                                      .prepare = prepare_pair, .infer = infer_pair,                \
                                      .conclude = conclude_pair                                    \
    }

const struct op pair_ops[] = {
    PAIR("send", "Send an array to a rank that calls recv.", "\"x\": [1, 2], ", pair_params, false),
    PAIR("send_recv", "Swap arrays with a rank that calls it too.", "\"x\": [1, 2], ", pair_params,
         true),
    PAIR("recv", "Receive an array of any dtype and shape.", "", pair_params + 1, true),
    {0},
};
