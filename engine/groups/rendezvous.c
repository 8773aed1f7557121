#include "engine/groups/rendezvous.h"

#include <stdlib.h>

#include "engine/base/namespace.h"

struct rendezvous rendezvous_make(const struct request *call, int64_t patience_ms)
{
    return (struct rendezvous){call, patience_ms, .peer = -1};
}

const struct request *rendezvous_wait(struct rendezvous *rendezvous)
{
    rendezvous->request = *rendezvous->call;
    if (rendezvous->patience_ms)
        request_limit_time(&rendezvous->request, rendezvous->patience_ms);
    return &rendezvous->request;
}

bool rendezvous_find(struct rendezvous *rendezvous, const char *name,
                     const struct device_list *devices, struct scheduler *scheduler,
                     struct error *err)
{
    struct groups *groups = rendezvous->call->caller.space->groups;

    rendezvous->group =
        name ? groups_find(groups, name, err)
             : groups_of_devices(groups, devices, scheduler, rendezvous_wait(rendezvous), err);
    return rendezvous->group != NULL;
}

bool rendezvous_enter(struct rendezvous *rendezvous, int64_t round_count, struct error *err)
{
    const rank_set ranks =
        rendezvous->peer < 0 ? UINT32_MAX : UINT32_C(1) << rendezvous->local_rank;

    if (!group_take_turn(rendezvous->group, ranks, rendezvous_wait(rendezvous), err))
        return false;
    rendezvous->ranks = ranks;
    rendezvous->rounds_due = round_count;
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
                          rendezvous_wait(rendezvous), err)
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
    return group_run_all(group, works, rendezvous_wait(rendezvous), err) ? all : NULL;
}

const struct proposal *rendezvous_round(struct rendezvous *rendezvous, struct tensor *const *arrays,
                                        struct error *err)
{
    rendezvous->rounds_due--;
    return rendezvous->peer < 0 ? ask_all(rendezvous, arrays, err)
                                : ask_peer(rendezvous, arrays ? arrays[0] : NULL, err);
}

const struct proposal *rendezvous_agree(struct rendezvous *rendezvous, struct tensor *const *arrays,
                                        struct error *err)
{
    const struct proposal *proposals = rendezvous_round(rendezvous, arrays, err);

    if (proposals && agreement_of_all(proposals, rendezvous->group->world_size, err))
        return proposals;
    rendezvous->rounds_due = 0;
    return NULL;
}

bool rendezvous_confirm(struct rendezvous *rendezvous, struct error *err)
{
    if (rendezvous->peer < 0)
        return rendezvous_agree(rendezvous, NULL, err) != NULL;
    const struct proposal *theirs = rendezvous_round(rendezvous, NULL, err);
    return theirs && agreement_all_well(theirs, 1, rendezvous->peer, err);
}

/* Puts one local rank's transfers at `next`, and returns how many it has. */
static int list_transfers(const struct group *group, const struct invocation *exchange, int rank,
                          struct comm_transfer *next)
{
    const struct member_transfer *transfers = exchange->params;
    const struct view *sent = exchange->inputs, *received = exchange->results + 1;
    int count = 0;

    for (int i = 0; i < exchange->input_count + exchange->result_count - 1; i++) {
        const int to = transfers[i].to, from = transfers[i].from;
        const bool receives =
            to >= group->first_rank && to < group->first_rank + group->devices.count;
        const struct view *view = receives ? received++ : sent++;

        if (rank == (receives ? to : from))
            next[count++] = (struct comm_transfer){receives ? from : to, receives, view->data,
                                                   shape_bytes(&view->shape, view->dtype)};
    }
    return count;
}

static bool transfer(struct rendezvous *rendezvous, const struct invocation *exchange,
                     struct comm_transfer *room, struct error *err)
{
    struct group *group = rendezvous->group;
    struct collective_work works[POOL_MAX_DEVICES];

    for (int i = 0; i < group->devices.count; i++) {
        const int count = list_transfers(group, exchange, group->first_rank + i, room);

        works[i] = (struct collective_work){.kind = COLLECTIVE_TRANSFERS, .transfers = room, count};
        room += count;
    }
    return group_run_all(group, works, rendezvous_wait(rendezvous), err);
}

bool rendezvous_exchange(struct rendezvous *rendezvous, const struct invocation *exchange,
                         int count, uint64_t digest, struct error *err)
{
    struct comm_transfer *room =
        calloc((size_t)exchange->input_count + (size_t)exchange->result_count, sizeof *room);
    bool ok = room || error_no_memory(err);

    if (ok && rendezvous->exchanges_due == 0) {
        rendezvous->proposal = proposal_of_stage(STAGE_EXCHANGE, digest);
        ok = rendezvous_confirm(rendezvous, err);
        rendezvous->exchanges_due = ok ? count : 0;
    }
    ok = ok && transfer(rendezvous, exchange, room, err);
    rendezvous->exchanges_due -= ok;
    free(room);
    return ok;
}

void rendezvous_close(struct rendezvous *rendezvous, enum error_code code)
{
    struct error ignored;

    if (!rendezvous->group)
        return;
    if (rendezvous->exchanges_due > 0) {
        group_break(rendezvous->group,
                    "a call ended here while other ranks were waiting for its data");
    } else if (rendezvous->rounds_due > 0) {
        rendezvous->proposal.failure = 1 + (int32_t)code;
        rendezvous_round(rendezvous, NULL, &ignored);
    }
    group_end_turn(rendezvous->group, rendezvous->ranks);
    group_release(rendezvous->group);
    rendezvous->group = NULL;
}
