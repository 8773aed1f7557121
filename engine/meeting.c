#include "engine/meeting.h"

bool meeting_find(struct meeting *meeting, struct program *program, const char *name,
                  const struct device_list *devices)
{
    struct engine *engine = program->engine;
    struct graph *graph = &program->graph;
    struct error later, *err = graph->failed ? &later : graph->err;

    *meeting = (struct meeting){program, program->request, .peer = -1};
    if (!program->common.timeout_ms)
        request_limit_time(&meeting->request, engine->limits.group_wait_ms);
    meeting->group = name ? groups_find(program->request.caller.tenant->groups, name, err)
                          : groups_of_devices(program->request.caller.tenant->groups, devices,
                                              &meeting->request, err);
    graph_require(graph, meeting->group != NULL);
    return meeting->group != NULL;
}

bool meeting_enter(struct meeting *meeting, struct proposal proposal)
{
    struct graph *graph = &meeting->program->graph;
    const rank_set ranks = meeting->peer < 0 ? UINT32_MAX : UINT32_C(1) << meeting->local_rank;
    struct error later;

    meeting->proposal = proposal;
    if (!group_take_turn(meeting->group, ranks, &meeting->request,
                         graph->failed ? &later : graph->err)) {
        graph_require(graph, false);
        return false;
    }
    meeting->ranks = ranks;
    meeting->rounds_due = 2;
    return true;
}

static struct proposal *propose(const struct meeting *meeting, int local_rank,
                                const struct tensor *array)
{
    struct proposal *proposal = group_proposals(meeting->group, local_rank);

    *proposal = meeting->proposal;
    if (array)
        proposal_set_array(proposal, array->dtype, &array->shape);
    return proposal;
}

static const struct proposal *ask_peer(struct meeting *meeting, const struct tensor *array,
                                       struct error *err)
{
    struct proposal *mine = propose(meeting, meeting->local_rank, array);
    struct collective_job job = {.root = meeting->peer,
                                 .in = mine,
                                 .out = mine + 1,
                                 .count = sizeof *mine,
                                 .received_count = sizeof *mine};

    return group_exchange(meeting->group, meeting->local_rank, &job, &meeting->request, err)
               ? mine + 1
               : NULL;
}

static const struct proposal *ask_all(struct meeting *meeting, struct tensor *const *arrays,
                                      struct error *err)
{
    struct group *group = meeting->group;
    struct proposal *all = group_proposals(group, 0) + 1;
    struct collective_job jobs[POOL_MAX_DEVICES];

    for (int i = 0; i < group->devices.count; i++) {
        struct proposal *mine = propose(meeting, i, arrays ? arrays[i] : NULL);

        all[group->first_rank + i] = *mine;
        jobs[i] = (struct collective_job){.kind = COLLECTIVE_ALL_GATHER,
                                          .dtype = DTYPE_UINT8,
                                          .in = mine,
                                          .out = mine + 1,
                                          .count = sizeof *mine};
    }
    if (group->devices.count == group->world_size)
        return all;
    return group_run_all(group, jobs, &meeting->request, err) ? all : NULL;
}

const struct proposal *meeting_round(struct meeting *meeting, struct tensor *const *arrays,
                                     struct error *err)
{
    meeting->rounds_due--;
    return meeting->peer < 0 ? ask_all(meeting, arrays, err)
                             : ask_peer(meeting, arrays ? arrays[0] : NULL, err);
}

bool meeting_confirm(struct meeting *meeting, struct error *err)
{
    const struct proposal *proposals = meeting_round(meeting, NULL, err);

    return proposals &&
           (meeting->peer < 0 ? agreement_all_well(proposals, meeting->group->world_size, 0, err)
                              : agreement_all_well(proposals, 1, meeting->peer, err));
}

void meeting_close(struct meeting *meeting)
{
    struct error ignored;

    if (!meeting->group)
        return;
    if (meeting->rounds_due > 0) {
        meeting->proposal.failure = 1 + (int32_t)meeting->program->graph.err->code;
        meeting_round(meeting, NULL, &ignored);
    }
    group_end_turn(meeting->group, meeting->ranks);
    group_release(meeting->group);
}
