#include "engine/groups/rendezvous.h"

#include "engine/groups/groups.h"

bool rendezvous_find(struct rendezvous *rendezvous, struct program *program, const char *name,
                     const struct device_list *devices)
{
    struct engine *engine = program->engine;
    struct graph *graph = &program->graph;
    struct error later, *err = graph->failed ? &later : graph->err;

    *rendezvous = (struct rendezvous){program, program->request, .peer = -1};
    if (!program->common.timeout_ms)
        request_limit_time(&rendezvous->request, engine->limits.group_wait_ms);
    rendezvous->group = name ? groups_find(program->request.caller.space->groups, name, err)
                             : groups_of_devices(program->request.caller.space->groups, devices,
                                                 engine->scheduler, &rendezvous->request, err);
    graph_require(graph, rendezvous->group != NULL);
    return rendezvous->group != NULL;
}

bool rendezvous_enter(struct rendezvous *rendezvous, struct proposal proposal)
{
    struct graph *graph = &rendezvous->program->graph;
    const rank_set ranks =
        rendezvous->peer < 0 ? UINT32_MAX : UINT32_C(1) << rendezvous->local_rank;
    struct error later;

    rendezvous->proposal = proposal;
    if (!group_take_turn(rendezvous->group, ranks, &rendezvous->request,
                         graph->failed ? &later : graph->err)) {
        graph_require(graph, false);
        return false;
    }
    rendezvous->ranks = ranks;
    rendezvous->rounds_due = 2;
    return true;
}

static struct proposal *propose(const struct rendezvous *rendezvous, int local_rank,
                                const struct tensor *array)
{
    struct proposal *proposal = group_proposals(rendezvous->group, local_rank);

    *proposal = rendezvous->proposal;
    if (array)
        proposal_set_array(proposal, array->dtype, &array->shape);
    return proposal;
}

static const struct proposal *ask_peer(struct rendezvous *rendezvous, const struct tensor *array,
                                       struct error *err)
{
    struct proposal *mine = propose(rendezvous, rendezvous->local_rank, array);
    const struct exchange exchange = {rendezvous->peer, mine, mine + 1, sizeof *mine, sizeof *mine};

    return group_exchange(rendezvous->group, rendezvous->local_rank, &exchange,
                          &rendezvous->request, err)
               ? mine + 1
               : NULL;
}

static const struct proposal *ask_all(struct rendezvous *rendezvous, struct tensor *const *arrays,
                                      struct error *err)
{
    struct group *group = rendezvous->group;
    struct proposal *all = group_proposals(group, 0) + 1;
    struct collective_work works[POOL_MAX_DEVICES];

    for (int i = 0; i < group->devices.count; i++) {
        struct proposal *mine = propose(rendezvous, i, arrays ? arrays[i] : NULL);

        all[group->first_rank + i] = *mine;
        works[i] = (struct collective_work){.kind = COLLECTIVE_ALL_GATHER,
                                            .dtype = DTYPE_UINT8,
                                            .in = mine,
                                            .out = mine + 1,
                                            .count = sizeof *mine};
    }
    if (group->devices.count == group->world_size)
        return all;
    return group_run_all(group, works, &rendezvous->request, err) ? all : NULL;
}

const struct proposal *rendezvous_round(struct rendezvous *rendezvous, struct tensor *const *arrays,
                                        struct error *err)
{
    rendezvous->rounds_due--;
    return rendezvous->peer < 0 ? ask_all(rendezvous, arrays, err)
                                : ask_peer(rendezvous, arrays ? arrays[0] : NULL, err);
}

bool rendezvous_confirm(struct rendezvous *rendezvous, struct error *err)
{
    const struct proposal *proposals = rendezvous_round(rendezvous, NULL, err);

    return proposals && (rendezvous->peer < 0
                             ? agreement_all_well(proposals, rendezvous->group->world_size, 0, err)
                             : agreement_all_well(proposals, 1, rendezvous->peer, err));
}

void rendezvous_close(struct rendezvous *rendezvous)
{
    struct error ignored;

    if (!rendezvous->group)
        return;
    if (rendezvous->rounds_due > 0) {
        rendezvous->proposal.failure = 1 + (int32_t)rendezvous->program->graph.err->code;
        rendezvous_round(rendezvous, NULL, &ignored);
    }
    group_end_turn(rendezvous->group, rendezvous->ranks);
    group_release(rendezvous->group);
}
