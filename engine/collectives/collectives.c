/* Collectives, within this server or across a group. */
#include "engine/collectives/collectives.h"

#include <inttypes.h>

#include "engine/program/lockstep.h"
#include "engine/program/operands.h"
#include "ops/reduce/collective.h"

struct collective_args {
    struct tensor_list x;
    const char *group, *tag;
    int64_t root, axis;
    int reducer;
    struct rendezvous own, *rendezvous; /* which is the program's, if there is a named group */
    struct collective collective;
};

bool collective_choose_devices(struct call *call, const struct tensor_list *x,
                               struct device_list *devices)
{
    struct pool *pool = call->graph->context->pool;
    const int count = x ? x->count : pool->device_count;
    device_set seen = 0;

    *devices = call->devices;
    if (devices->count > 0)
        return true;
    for (int i = 0; i < count; i++) {
        struct device *device = !x ? &pool->devices[i] : x->items[i] ? x->items[i]->device : NULL;

        if (!device || seen & device_bit(device))
            break;
        seen |= device_bit(device);
        devices->items[devices->count++] = device;
    }
    return (count > 0 && devices->count == count) ||
           call_refuse(call, "x", "give devices or a group, or name arrays on distinct devices");
}

static bool is_in_programs_group(const struct call *call)
{
    const struct program *program = call->context;

    return ((const struct collective_args *)call->args)->group || program->members;
}

/* Whatever happens after this, the other ranks hear of it. */
static bool attend(struct call *call)
{
    struct collective_args *args = call->args;
    struct program *program = call->context;
    struct error later, *err = call->graph->failed ? &later : call->graph->err;
    struct rendezvous *rendezvous = is_in_programs_group(call) ? &program->rendezvous : &args->own;
    struct device_list devices = {0};

    args->rendezvous = rendezvous;
    if (rendezvous == &args->own &&
        !collective_choose_devices(call, call->op->variant ? &args->x : NULL, &devices))
        return false;
    if (!rendezvous->group) {
        *rendezvous = lockstep_new_rendezvous(program);
        if (!rendezvous_find(rendezvous, args->group, &devices, program->engine->scheduler, err) ||
            !rendezvous_enter(rendezvous, 2, err))
            return graph_require(call->graph, false);
    }
    rendezvous->proposal =
        proposal_make(call->op->name, args->tag, (int)MIN(args->root, INT32_MAX), args->reducer);
    if (call_has(call, &args->axis))
        proposal_set_axis(&rendezvous->proposal, args->axis);
    return true;
}

static const struct step *step_of(const struct call *call)
{
    return ((const struct program *)call->context)->steps[call->graph->step];
}

static bool check_arguments(struct call *call, const struct collective *collective)
{
    const struct collective_args *args = call->args;
    const struct step *step = step_of(call);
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
    const struct step *step = step_of(call);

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

static bool agree_on_arrays(struct call *call, const struct proposal *proposals)
{
    struct collective_args *args = call->args;
    struct collective *collective = &args->collective;
    const bool has_axis = call_has(call, &args->axis);
    struct error *err = call->graph->err;

    if (!agreement_of_arrays(proposals, collective->world_size, has_axis ? &args->axis : NULL,
                             &collective->dtype, &collective->shape, err))
        return false;
    collective->axis = has_axis ? (int)args->axis : -1;
    for (int rank = 0; has_axis && rank < collective->world_size; rank++)
        collective->lengths[rank] =
            proposals[rank].dtype < 0 ? 0 : proposals[rank].dims[args->axis];
    return collective_check(collective, err);
}

static void agree(struct call *call, struct collective *collective)
{
    struct collective_args *args = call->args;
    struct rendezvous *rendezvous = args->rendezvous;
    struct graph *graph = call->graph;

    if (call_has(call, &args->axis))
        collective->lengths =
            graph_alloc(graph, (size_t)collective->world_size * sizeof *collective->lengths);
    if (graph->failed)
        return;
    const struct proposal *proposals = rendezvous_agree(rendezvous, collective->inputs, graph->err);
    const bool agreed = proposals && (!call->op->variant || agree_on_arrays(call, proposals));
    const bool is_programs =
        ((const struct program *)call->context)->is_in_lockstep && is_in_programs_group(call);
    /* A refusal here is everyone's, and a second round is only for what goes on the wire. */
    if (!agreed || (!is_programs && (!call->op->variant || !collective_uses_wire(collective))))
        rendezvous->rounds_due = 0;
    graph_require(graph, agreed);
}

static bool run_works(void *context, struct collective_work *works, struct error *err)
{
    struct rendezvous *rendezvous = ((struct collective_args *)context)->rendezvous;

    return rendezvous_confirm(rendezvous, err) &&
           (works->count == 0 ||
            group_run_all(rendezvous->group, works, rendezvous_wait(rendezvous), err));
}

static void prepare_collective(struct call *call)
{
    struct collective_args *args = call->args;

    if (!attend(call))
        return;
    const struct group *group = args->rendezvous->group;
    struct collective *collective = &args->collective;
    *collective = (struct collective){
        .reducer = args->reducer,
        .root = (int)MIN(args->root, INT32_MAX),
        .world_size = group->world_size,
        .first_rank = group->first_rank,
        .devices = &group->devices,
        .has_comms = group->has_comms,
        .inputs = args->x.items,
        .results = call->results,
    };
    if (is_in_programs_group(call) && call->devices.count > 0 &&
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

    if (call->op->variant)
        collective_build(&args->collective, call->graph, run_works);
}

static void conclude_collective(struct call *call)
{
    struct collective_args *args = call->args;

    if (!args->rendezvous && args->group && call->is_alone && !call->graph->context->dry_run)
        attend(call);
    if (args->rendezvous == &args->own || (args->rendezvous && call->is_alone))
        rendezvous_close(args->rendezvous, call->graph->err->code);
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
#define AXIS_PARAM                                                                                 \
    PARAM(collective_args, axis, PARAM_INT),                                                       \
        .no_default = true,                                                                        \
        .doc = "Cut as numpy.array_split does and concatenate along this axis, where lengths may " \
               "differ, instead of giving each rank a row."
#define REDUCER_PARAM                                                                              \
    PARAM(collective_args, reducer, PARAM_ENUM),                                                   \
        .choices = (const char *const[]){"sum", "prod", "min", "max", NULL},                       \
        .doc = "The dtype is kept. Complex values can only be summed."

static const struct param barrier_params[] = {GROUP_PARAMS, {0}};
static const struct param plain_params[] = {{X_PARAM}, {AXIS_PARAM}, GROUP_PARAMS, {0}};
static const struct param broadcast_params[] = {{X_PARAM}, {ROOT_PARAM}, GROUP_PARAMS, {0}};
static const struct param rooted_params[] = {
    {X_PARAM}, {ROOT_PARAM}, {AXIS_PARAM}, GROUP_PARAMS, {0}};
static const struct param reducing_params[] = {{X_PARAM}, {REDUCER_PARAM}, GROUP_PARAMS, {0}};
static const struct param reduce_scatter_params[] = {
    {X_PARAM}, {REDUCER_PARAM}, {AXIS_PARAM}, GROUP_PARAMS, {0}};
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
    COLLECTIVE("reduce_scatter", "Combine the ranks' arrays; rank r gets row r.", reduce_scatter,
               REDUCE_SCATTER),
    COLLECTIVE("reduce", "Combine the ranks' arrays, for the root.", reduce, REDUCE),
    COLLECTIVE("broadcast", "Give every rank the root's array.", broadcast, BROADCAST),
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
