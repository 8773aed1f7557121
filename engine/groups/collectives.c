/* Collectives, within this server or across a group. */
#include <inttypes.h>

#include "engine/groups/rendezvous.h"
#include "engine/program/operands.h"
#include "ops/reduce/collective.h"

struct collective_args {
    struct tensor_list x;
    const char *group, *tag;
    int64_t root;
    int reducer;
    struct rendezvous rendezvous;
    struct collective collective;
};

static bool choose_devices(struct call *call, struct device_list *devices)
{
    const struct collective_args *args = call->args;
    struct pool *pool = call->graph->context->pool;
    const int count = call->op->variant ? args->x.count : pool->device_count;
    device_set seen = 0;

    *devices = call->devices;
    if (devices->count > 0)
        return true;
    for (int i = 0; i < count; i++) {
        const struct tensor *x = call->op->variant ? args->x.items[i] : NULL;
        struct device *device = call->op->variant ? (x ? x->device : NULL) : &pool->devices[i];

        if (!device || seen & device_bit(device))
            break;
        seen |= device_bit(device);
        devices->items[devices->count++] = device;
    }
    return (count > 0 && devices->count == count) ||
           call_refuse(call, "x", "give devices or a group, or name arrays on distinct devices");
}

/* Whatever happens after this, the other ranks hear of it. */
static bool attend(struct call *call)
{
    struct collective_args *args = call->args;
    struct device_list devices = {0};

    if (!args->group && !choose_devices(call, &devices))
        return false;
    return rendezvous_find(&args->rendezvous, call->context, args->group, &devices) &&
           rendezvous_enter(&args->rendezvous,
                            proposal_make(call->op->name, args->tag,
                                          (int)MIN(args->root, INT32_MAX), args->reducer));
}

static bool check_arguments(struct call *call, const struct collective *collective)
{
    const struct collective_args *args = call->args;
    const struct step *step = ((const struct program *)call->context)->call;
    const int count = collective->devices->count;

    if (args->root >= collective->world_size)
        return call_refuse(call, "root", "there is no rank %" PRId64 " among %d", args->root,
                           collective->world_size);
    if (args->x.count != count || (step->common.out && step->out_count != count))
        return call_refuse(call, args->x.count != count ? "x" : "out",
                           "x and out need an entry for each of this server's %d ranks", count);
    for (int i = 0; i < count; i++)
        if (!args->x.items[i] && collective_sends(collective, collective->first_rank + i))
            return call_refuse(call, "x", "rank %d sends, so its entry of x cannot be null",
                               collective->first_rank + i);
    return true;
}

/* An array on a rank that only receives is ignored. */
static bool place_inputs(struct call *call, const struct collective *collective)
{
    const struct step *step = ((const struct program *)call->context)->call;

    for (const struct operand *operand = step->operands; operand; operand = operand->next) {
        const int i = (int)(operand->tensor - collective->inputs);

        call->graph->device = collective->devices->items[i];
        if (collective_sends(collective, collective->first_rank + i))
            operand_bring(call->graph, operand, step->common.transfer);
        else
            *operand->tensor = NULL;
    }
    call->graph->device = collective->devices->items[0];
    return !call->graph->failed;
}

static bool agree(struct call *call, struct collective *collective)
{
    struct rendezvous *rendezvous = &((struct collective_args *)call->args)->rendezvous;
    struct error *err = call->graph->err;
    const struct proposal *proposals = rendezvous_round(rendezvous, collective->inputs, err),
                          *array;
    bool agreed = proposals && agreement_of_all(proposals, collective->world_size, &array, err);

    if (agreed && call->op->variant)
        agreed = array && proposal_array(array, &collective->dtype, &collective->shape)
                     ? collective_check(collective, err)
                     : error_set(err, ERROR_COLLECTIVE_FAILED, "x", "no rank has an array");
    /* A refusal here is everyone's, and a second round is only for what goes on the wire. */
    if (!agreed || !call->op->variant || !rendezvous->group->has_comms)
        rendezvous->rounds_due = 0;
    return graph_require(call->graph, agreed);
}

static bool run_works(void *context, struct collective_work *works, struct error *err)
{
    struct rendezvous *rendezvous = &((struct collective_args *)context)->rendezvous;

    return rendezvous_confirm(rendezvous, err) &&
           (works->count == 0 ||
            group_run_all(rendezvous->group, works, &rendezvous->request, err));
}

static void prepare_collective(struct call *call)
{
    struct collective_args *args = call->args;

    if (!attend(call))
        return;
    const struct group *group = args->rendezvous.group;
    struct collective *collective = &args->collective;
    *collective = (struct collective){
        .reducer = args->reducer,
        .root = (int)MIN(args->root, INT32_MAX),
        .world_size = group->world_size,
        .first_rank = group->first_rank,
        .devices = &group->devices,
        .inputs = args->x.items,
        .results = call->results,
    };
    if (args->group && call->devices.count > 0 &&
        !call_refuse(call, "devices", "the group has its devices already"))
        return;
    if (call->op->variant) {
        collective->kind = *(const enum collective_kind *)call->op->variant;
        call->result_count = group->devices.count;
    }
    if (!call->op->variant || (check_arguments(call, collective) && place_inputs(call, collective)))
        agree(call, collective);
}

static void infer_collective(struct call *call)
{
    const struct collective_args *args = call->args;

    if (call->op->variant && args->rendezvous.group->has_comms)
        collective_build_works(&args->collective, call->graph, run_works);
    else if (call->op->variant)
        collective_build_copies(&args->collective, call->graph);
}

static void conclude_collective(struct call *call)
{
    struct collective_args *args = call->args;

    if (!args->rendezvous.program && args->group)
        attend(call);
    rendezvous_close(&args->rendezvous);
}

#define GROUP_PARAMS                                                                               \
    {PARAM(collective_args, group, PARAM_NAME),                                                    \
     .doc = "Without one, the ranks are `devices`, or else the devices that hold `x`."},           \
    {                                                                                              \
        PARAM(collective_args, tag, PARAM_STRING), .doc = "Must be the same on every node."        \
    }
#define X_PARAM                                                                                    \
    PARAM(collective_args, x, PARAM_ARRAYS),                                                       \
        .required = true, .stays = true, .has_gaps = true,                                         \
        .doc = "One array for each of this server's ranks; null on those that only receive."
#define ROOT_PARAM PARAM(collective_args, root, PARAM_INT), AT_LEAST(0), .doc = "A rank."
#define REDUCER_PARAM                                                                              \
    PARAM(collective_args, reducer, PARAM_ENUM),                                                   \
        .choices = (const char *const[]){"sum", "prod", "min", "max", NULL},                       \
        .doc = "The dtype is kept. Complex values can only be summed."

static const struct param barrier_params[] = {GROUP_PARAMS, {0}};
static const struct param plain_params[] = {{X_PARAM}, GROUP_PARAMS, {0}};
static const struct param rooted_params[] = {{X_PARAM}, {ROOT_PARAM}, GROUP_PARAMS, {0}};
static const struct param reducing_params[] = {{X_PARAM}, {REDUCER_PARAM}, GROUP_PARAMS, {0}};
static const struct param reduce_params[] = {
    {X_PARAM}, {REDUCER_PARAM}, {ROOT_PARAM}, GROUP_PARAMS, {0}};

#define COLLECTIVE(op_name, text, table, kind)                                                     \
    {                                                                                              \
        (op_name), (text), "{\"x\": [[[1, 2]]], \"devices\": [0]}", table##_params,                \
            sizeof(struct collective_args),                                                        \
            .variant = &(const enum collective_kind){COLLECTIVE_##kind}, .splits = true,           \
            .lists_results = true, .prepare = prepare_collective, .infer = infer_collective,       \
            .conclude = conclude_collective                                                        \
    }

const struct op collective_ops[] = {
    COLLECTIVE("all_reduce", "Combine the ranks' arrays, for every rank.", reducing, ALL_REDUCE),
    COLLECTIVE("reduce_scatter", "Combine the ranks' arrays; rank r gets row r.", reducing,
               REDUCE_SCATTER),
    COLLECTIVE("reduce", "Combine the ranks' arrays, for the root.", reduce, REDUCE),
    COLLECTIVE("broadcast", "Give every rank the root's array.", rooted, BROADCAST),
    COLLECTIVE("gather", "Stack the ranks' arrays, for the root.", rooted, GATHER),
    COLLECTIVE("scatter", "Give rank r row r of the root's array.", rooted, SCATTER),
    COLLECTIVE("all_gather", "Stack the ranks' arrays, for every rank.", plain, ALL_GATHER),
    COLLECTIVE("all_to_all", "Row j of rank r's result is row r of rank j's array.", plain,
               ALL_TO_ALL),
    {"barrier", "Wait until every rank has called.", "{}", barrier_params,
     sizeof(struct collective_args), .splits = true, .prepare = prepare_collective,
     .infer = infer_collective, .conclude = conclude_collective},
    {0},
};
