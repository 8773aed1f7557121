/* send, recv and send_recv, which involve only two ranks of a group. */
#include <inttypes.h>

#include "engine/meeting.h"
#include "engine/operands.h"

struct pair_args {
    struct tensor *x;
    const char *group, *tag;
    int64_t rank, peer;
    struct meeting meeting;
    struct tensor *sent, *received;
};

static bool is_to_self(const struct meeting *meeting)
{
    return meeting->peer == meeting->group->first_rank + meeting->local_rank;
}

static bool attend(struct call *call)
{
    struct pair_args *args = call->args;
    struct meeting *meeting = &args->meeting;

    if (!meeting_find(meeting, call->context, args->group, NULL))
        return false;
    const struct group *group = meeting->group;
    const bool has_rank = call_has(call, &args->rank);
    const int64_t local_rank = has_rank ? args->rank - group->first_rank : 0;
    if (local_rank < 0 || local_rank >= group->devices.count ||
        (!has_rank && group->devices.count > 1))
        return call_refuse(call, "rank", "rank must be one of this server's, which are %d to %d",
                           group->first_rank, group->first_rank + group->devices.count - 1);
    if (args->peer >= group->world_size)
        return call_refuse(call, "peer", "there is no rank %" PRId64 " among %d", args->peer,
                           group->world_size);
    meeting->local_rank = (int)local_rank;
    meeting->peer = (int)args->peer;
    meeting->proposal = proposal_make(call->op->name, args->tag, 0, 0);
    return is_to_self(meeting) || meeting_enter(meeting, meeting->proposal);
}

/* A send to oneself cannot wait for its recv, so it leaves the array with the group. */
static void infer_to_self(struct call *call)
{
    struct pair_args *args = call->args;
    struct meeting *meeting = &args->meeting;
    struct graph *graph = call->graph;
    struct parcel parcel = {meeting->peer, meeting->proposal.tag};

    if (!*(const bool *)call->op->variant) {
        tensor_keep(args->sent);
    } else if (args->sent) {
        call->results[0] = args->sent;
    } else if (!group_take_parcel(meeting->group, &parcel, &meeting->request, graph->err)) {
        graph->failed = true;
    } else if (arena_defer(graph->arena, buffer_release, parcel.array.buffer)) {
        call->results[0] = tensor_from_array(graph, &parcel.array);
    } else {
        graph->failed = !error_no_memory(graph->err);
    }
}

static bool run_exchange(struct task *task, struct error *err)
{
    struct pair_args *args = *(struct pair_args **)task->context;
    struct meeting *meeting = &args->meeting;
    struct collective_job job = {.root = meeting->peer};

    if (launch_is_preparing(&task->launch))
        return true;
    if (args->sent) {
        job.in = tensor_data(args->sent);
        job.count = args->sent->slot->size_bytes;
    }
    if (args->received) {
        job.out = tensor_data(args->received);
        job.received_count = args->received->slot->size_bytes;
    }
    return meeting_confirm(meeting, err) &&
           group_exchange(meeting->group, meeting->local_rank, &job, &meeting->request, err);
}

static void infer_with_peer(struct call *call)
{
    struct pair_args *args = call->args;
    struct meeting *meeting = &args->meeting;
    struct graph *graph = call->graph;
    const struct proposal *theirs = meeting_round(meeting, &args->sent, graph->err);
    enum dtype dtype;
    struct shape shape;

    if (!theirs || !agreement_of_pair(&meeting->proposal, theirs, meeting->peer, graph->err)) {
        meeting->rounds_due = 0;
        graph->failed = true;
        return;
    }
    if (*(const bool *)call->op->variant && proposal_array(theirs, &dtype, &shape))
        call->results[0] = args->received = tensor_empty(graph, dtype, &shape);
    struct task *task = graph_add_task(graph, run_exchange, &args, sizeof(struct pair_args *));
    if (task)
        task->blocking = true;
    task_use_slot(task, args->sent ? args->sent->slot : NULL);
    task_use_slot(task, args->received ? args->received->slot : NULL);
}

static void infer_pair(struct call *call)
{
    struct pair_args *args = call->args;
    const struct step *step = ((const struct program *)call->context)->steps;

    if (!attend(call))
        return;
    call->graph->device = args->meeting.group->devices.items[args->meeting.local_rank];
    if (args->x) {
        operand_bring(call->graph, step->operands, step->common.transfer);
        args->sent = tensor_whole(args->x);
    }
    if (!call->graph->failed)
        (is_to_self(&args->meeting) ? infer_to_self : infer_with_peer)(call);
}

static void conclude_pair(struct call *call)
{
    struct pair_args *args = call->args;
    struct meeting *meeting = &args->meeting;
    struct graph *graph = call->graph;

    if (!meeting->program)
        attend(call);
    if (!graph->failed && is_to_self(meeting) && !*(const bool *)call->op->variant) {
        const struct parcel parcel = {
            meeting->peer,
            meeting->proposal.tag,
            {args->sent->slot->buffer, args->sent->dtype, args->sent->shape},
        };

        graph->failed =
            !group_post_parcel(meeting->group, parcel, &meeting->request.caller, graph->err);
    }
    meeting_close(meeting);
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
            sizeof(struct pair_args), .variant = &(const bool){receives}, .infer = infer_pair,     \
                                      .conclude = conclude_pair                                    \
    }

const struct op pair_ops[] = {
    PAIR("send", "Send an array to a rank that calls recv.", "\"x\": [1, 2], ", pair_params, false),
    PAIR("send_recv", "Swap arrays with a rank that calls it too.", "\"x\": [1, 2], ", pair_params,
         true),
    PAIR("recv", "Receive an array of any dtype and shape.", "", pair_params + 1, true),
    {0},
};
